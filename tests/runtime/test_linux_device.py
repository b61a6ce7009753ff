"""`examples/linux_device.py`, with files for Linux's devices and a simulator behind them."""

import mmap
import socket
import sys

import numpy as np
import pytest

from examples.linux_device import LinuxDevice
from myhdl_accel import Accelerator, InputError
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.simulator import open_simulator
from myhdl_accel.spec.registers import Register
from tests.support.designs import TINY

BUS_ADDRESS, BUFFER_BYTES = 0x1F30_0000, 2048


class KernelModel:
    """Stands for the mapped registers and the UIO file. Time passes once `irq` is unmasked."""

    def __init__(self, simulator, directory, sockets):
        self.simulator, self.directory, self.sockets = simulator, directory, sockets
        self.fileno, self.read = sockets[0].fileno, sockets[0].recv
        simulator.reserve_memory(BUFFER_BYTES)

    def __getitem__(self, index):
        return self.simulator.read_register(4 * index)

    def __setitem__(self, index, value):
        if 4 * index == Register.CONTROL:
            assert (self.directory / "sync_for_device").read_text() == "1"
            self.simulator.write_memory(BUS_ADDRESS, (self.directory / "buffer").read_bytes())
        self.simulator.write_register(4 * index, value)

    def write(self, data):
        assert int.from_bytes(data, sys.byteorder) == 1
        assert self.simulator.wait_for_interrupt(10_000)
        with (self.directory / "buffer").open("r+b") as file:
            file.write(self.simulator.read_memory(BUS_ADDRESS, BUFFER_BYTES))
        self.sockets[1].send(data)


@pytest.fixture
def device(tmp_path):
    (tmp_path / "uio").write_bytes(bytes(range(256)).ljust(mmap.PAGESIZE))
    (tmp_path / "buffer").write_bytes(bytes(BUFFER_BYTES))
    (tmp_path / "phys_addr").write_text(f"{BUS_ADDRESS:#018x}\n")
    (tmp_path / "size").write_text(f"{BUFFER_BYTES}\n")
    device = LinuxDevice(1000, tmp_path / "uio", tmp_path / "buffer", tmp_path)
    with device.uio:
        yield device


def test_product_runs_through_the_buffer_and_the_interrupt(device, tmp_path):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 3, 3))
    sockets = socket.socketpair()
    options = SimulationOptions(base_address=BUS_ADDRESS, memory_latency=3)
    with sockets[0], sockets[1], open_simulator(TINY, "myhdl", options) as simulator:
        device.registers = device.uio = KernelModel(simulator, tmp_path, sockets)
        assert (Accelerator(TINY, device).matmul(a, b).output == a @ b).all()
    assert (tmp_path / "sync_for_cpu").read_text() == "1"


def test_registers_are_words_of_the_mapping(device):
    assert device.read_register(8) == int.from_bytes(bytes([8, 9, 10, 11]), sys.byteorder)


def test_job_larger_than_the_buffer_is_refused(device):
    with pytest.raises(InputError, match="the buffer has 2,048"):
        device.reserve_memory(BUFFER_BYTES + 1)
