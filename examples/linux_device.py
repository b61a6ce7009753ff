"""A `Device` for a processor that runs Linux beside the FPGA, as a Zynq's does.

The registers and the interrupt come from UIO, and the DMA buffer from the u-dma-buf module.
On the board: python -m examples.linux_device convert/xilinx-zynq.toml
"""

import mmap
import select
import sys
import time
from pathlib import Path

import numpy as np

from myhdl_accel import Accelerator, InputError, read_design

INTERRUPT_REGISTER = 0x10


class LinuxDevice:
    def __init__(
        self,
        clock_hz: float = 100e6,
        uio_path: Path = Path("/dev/uio0"),
        buffer_path: Path = Path("/dev/udmabuf0"),
        buffer_attributes: Path = Path("/sys/class/u-dma-buf/udmabuf0"),
    ) -> None:
        self.clock_hz, self.attributes = clock_hz, buffer_attributes
        self.uio = uio_path.open("r+b", buffering=0)
        # Each element is one 32-bit access.
        self.registers = memoryview(mmap.mmap(self.uio.fileno(), mmap.PAGESIZE)).cast("I")
        self.bus_address = int((buffer_attributes / "phys_addr").read_text(), 16)
        with buffer_path.open("r+b") as file:
            self.buffer = mmap.mmap(file.fileno(), int((buffer_attributes / "size").read_text()))

    def reserve_memory(self, size: int) -> int:
        if size > len(self.buffer):
            raise InputError(f"the job needs {size:,} bytes; the buffer has {len(self.buffer):,}")
        return self.bus_address

    def write_memory(self, address: int, data: memoryview) -> None:
        offset = address - self.bus_address
        self.buffer[offset : offset + len(data)] = data
        (self.attributes / "sync_for_device").write_text("1")  # Writes back the caches.

    def read_memory(self, address: int, size: int) -> bytes:
        (self.attributes / "sync_for_cpu").write_text("1")  # Invalidates the caches.
        offset = address - self.bus_address
        return self.buffer[offset : offset + size]

    def write_register(self, offset: int, value: int) -> None:
        self.registers[offset // 4] = value

    def read_register(self, offset: int) -> int:
        return self.registers[offset // 4]

    def wait_for_interrupt(self, timeout_cycles: int) -> bool:
        deadline = time.monotonic() + timeout_cycles / self.clock_hz
        while not self.read_register(INTERRUPT_REGISTER):
            if (seconds := deadline - time.monotonic()) < 0:
                return False
            self.uio.write((1).to_bytes(4, sys.byteorder))  # Unmasks the interrupt.
            if select.select([self.uio], [], [], seconds)[0]:
                self.uio.read(4)
        return True


if __name__ == "__main__":
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 64, 64))
    stats = Accelerator(read_design(sys.argv[1]), LinuxDevice()).matmul(a, b).stats
    print(f"exact, in {stats.cycles:,} cycles")
