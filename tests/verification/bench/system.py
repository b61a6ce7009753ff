"""The converted accelerator between cocotbext-axi's memory and host. This runs inside Icarus."""

import json
import logging
import os
import random
from dataclasses import dataclass

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiResp, AxiSlave

from myhdl_accel import Design
from myhdl_accel.compiler.pipeline import compile_layers
from myhdl_accel.ir.layers import MatMulLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.soak.check import check_memory, create_stale_memory
from myhdl_accel.soak.layers import RandomLayers
from myhdl_accel.spec.registers import ERROR_SHIFT, Control, ErrorCode, Register, Status

DESIGN = Design.from_options(json.loads(os.environ["BENCH_DESIGN"]))
EXHAUSTIVE = bool(os.environ.get("MYHDL_ACCEL_EXHAUSTIVE"))
BUS_BYTES = DESIGN.sizes.bus_bytes
PAGE = 0x1000
GUARD_BYTES, GUARD = 2 * BUS_BYTES, 0xA5
PERIOD_NS = 10
TIMEOUT_CYCLES = 20_000

_PAYLOADS = {
    "m_axi_ar": "addr len size burst id lock cache prot",
    "m_axi_aw": "addr len size burst id lock cache prot",
    "m_axi_w": "data strb last",
    "m_axi_r": "last",
    "m_axi_b": "resp",
    "s_axil_r": "data resp",
    "s_axil_b": "resp",
}


def sample_values(values, count):
    """All the values in an exhaustive run, and otherwise `count` of them."""
    values = list(values)
    return values if EXHAUSTIVE else sorted(random.sample(values, min(count, len(values))))


class Job:
    """Layers, and their program at `base`."""

    def __init__(self, *layers, base=0x8000, design=DESIGN):
        self.layers, self.base = layers, base
        self.program = compile_layers(design, layers)
        self.image = create_stale_memory(self.program)

    def get_offset(self, tensor):
        return self.program.offsets[tensor.root]

    def relocate(self, tensor, address):
        """Moves the whole image, so that `tensor` lies at `address`."""
        self.base = address - self.get_offset(tensor)
        return self


def build_product(rows, terms, channels):
    draw = RandomLayers(DESIGN, random.getrandbits(32))
    streamed = draw.draw_tensor("a", 1, rows, terms)
    held = draw.draw_tensor("b", 1, channels, terms)
    return MatMulLayer(
        "product", streamed, held, output=Tensor("sums", (1, rows, channels), draw.wide)
    )


class Memory:
    """An image between guard bytes, and errors elsewhere. AxiRam would wrap a stray address."""

    def __init__(self, clk):
        self.clk, self.write_cycles = clk, 0
        self.unbounded = False
        """Whether all other addresses read as noise, and take writes, with no error."""
        self.load(0, np.zeros(0, np.uint8))

    def load(self, base, image):
        self.start = base - GUARD_BYTES
        self.bytes = np.pad(image, GUARD_BYTES, constant_values=GUARD)
        self.read_error_address = self.write_error_address = None

    @property
    def image(self):
        return self.bytes[GUARD_BYTES:-GUARD_BYTES]

    def check_guards(self):
        guards = np.concatenate([self.bytes[:GUARD_BYTES], self.bytes[-GUARD_BYTES:]])
        assert (guards == GUARD).all(), "a guard byte changed"

    async def read(self, address, length):
        return self._get_bytes(address, length, self.read_error_address).tobytes()

    async def write(self, address, data):
        if self.write_cycles:
            await ClockCycles(self.clk, self.write_cycles)
        self._get_bytes(address, len(data), self.write_error_address)[:] = np.frombuffer(
            data, np.uint8
        )

    def _get_bytes(self, address, length, error_address):
        """The model responds to an exception with SLVERR."""
        offset = address - self.start
        if error_address is not None and address <= error_address < address + length:
            raise OSError("a faulty word")
        if 0 <= offset <= len(self.bytes) - length:
            return self.bytes[offset : offset + length]
        if self.unbounded:
            return np.frombuffer(bytearray(random.randbytes(length)), np.uint8)
        raise IndexError(address)


@dataclass
class Transfer:
    cycle: int
    payload: dict


class BusMonitor:
    """Records each transfer, and fails if `valid` falls early, or a payload changes or is X."""

    def __init__(self, dut):
        self.dut, self.cycle = dut, 0
        self.clear_transfers()
        cocotb.start_soon(self._record_transfers())

    def clear_transfers(self):
        self.transfers = {name: [] for name in _PAYLOADS}
        self.stalled_payloads = {}

    def list_bursts(self, channel):
        """The address and the beat count of each."""
        payloads = (transfer.payload for transfer in self.transfers[f"m_axi_{channel}"])
        return [(payload["addr"], payload["len"] + 1) for payload in payloads]

    def check_bus_idle(self):
        """Every burst that was started is complete."""
        assert not self.stalled_payloads.keys() & {"m_axi_ar", "m_axi_aw", "m_axi_w"}
        for address, data in (("ar", "r"), ("aw", "w")):
            beats = sum(beats for _, beats in self.list_bursts(address))
            assert len(self.transfers[f"m_axi_{data}"]) == beats, f"{data} beats are missing"
        assert len(self.transfers["m_axi_b"]) == len(self.list_bursts("aw")), (
            "a response is outstanding"
        )

    async def _record_transfers(self):
        dut, edge = self.dut, RisingEdge(self.dut.clk)
        channels = [
            (
                name,
                dut[f"{name}valid"],
                dut[f"{name}ready"],
                [(f, dut[name + f]) for f in text.split()],
            )
            for name, text in _PAYLOADS.items()
        ]
        while True:
            await edge
            self.cycle += 1
            if dut.rst.value != DESIGN.reset_active_low:
                self.clear_transfers()
                continue
            for name, valid, ready, fields in channels:
                previous = self.stalled_payloads.pop(name, None)
                payload = (
                    {key: int(signal.value) for key, signal in fields} if valid.value else None
                )
                assert previous in (None, payload), f"{name} changed before its transfer"
                if payload and ready.value:
                    self.transfers[name].append(Transfer(self.cycle, payload))
                    assert payload.get("len", 0) < DESIGN.max_burst
                elif payload:
                    self.stalled_payloads[name] = payload


class System:
    @classmethod
    async def power_up(cls, dut):
        """One clock edge of reset. In a simulation's first test, all state is X before it."""
        for logger_name in ("gpi", "py.warnings", f"cocotb.{dut._name}"):
            logging.getLogger(logger_name).setLevel(logging.ERROR)
        dut.rst.value = not DESIGN.reset_active_low
        Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await RisingEdge(dut.clk)
        await FallingEdge(dut.clk)
        dut.rst.value = DESIGN.reset_active_low
        return cls(dut)

    def __init__(self, dut):
        self.dut, self.memory, self.monitor = dut, Memory(dut.clk), BusMonitor(dut)
        timing = {"clock": dut.clk, "reset": dut.rst}
        timing["reset_active_level"] = not DESIGN.reset_active_low
        subordinate = AxiSlave(AxiBus.from_prefix(dut, "m_axi"), target=self.memory, **timing)
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **timing)
        self.channels = {
            f"{prefix}_{name}": getattr(
                model.read_if if "r" in name else model.write_if, f"{name}_channel"
            )
            for prefix, model in (("m_axi", subordinate), ("s_axil", self.host))
            for name in ("ar", "r", "aw", "w", "b")
        }
        # The model's queues hold two items, which would hide faults that need many in flight.
        for name in ("m_axi_ar", "m_axi_aw", "m_axi_w", "m_axi_b"):
            self.channels[name].queue_occupancy_limit = 256

    def stall_channel(self, name, when):
        """The channel stalls in each cycle in which `when()` is true."""
        self.channels[name].set_pause_generator(iter(when, None))

    def stall_randomly(self, probability, names=None):
        for name in names or self.channels:
            self.stall_channel(name, lambda: random.random() < probability)

    def clear_stalls(self):
        for channel in self.channels.values():
            channel.clear_pause_generator()
            channel.pause = False

    async def wait_cycles(self, count):
        await ClockCycles(self.dut.clk, count)

    async def reset(self):
        await FallingEdge(self.dut.clk)
        self.dut.rst.value = not DESIGN.reset_active_low
        await FallingEdge(self.dut.clk)
        self.dut.rst.value = DESIGN.reset_active_low

    async def write(self, address, value, size=4):
        response = await _await_with_timeout(
            self.host.write(address, int(value).to_bytes(size, "little"))
        )
        assert response.resp == AxiResp.OKAY

    async def read(self, address, size=4):
        response = await _await_with_timeout(self.host.read(address, size))
        assert response.resp == AxiResp.OKAY
        return int.from_bytes(response.data, "little")

    async def load_job(self, job):
        self.memory.load(job.base, job.image)
        self.monitor.clear_transfers()
        await self.write(Register.PROGRAM_LOW, job.base, size=8)
        working_area = job.base + len(job.program.image.constants)
        await self.write(Register.WORKING_LOW, working_area, size=8)
        await self.write(Register.INTERRUPT_ENABLE, 1)

    async def start(self, job, control=Control.START):
        await self.load_job(job)
        await self.write(Register.CONTROL, control)

    async def wait_for_interrupt(self):
        await self.wait_cycles(2)  # The previous interrupt takes this long to fall.
        if not self.dut.irq.value:
            await _await_with_timeout(RisingEdge(self.dut.irq))

    async def wait_for_end(self):
        """The error code, once the program has ended and left the bus idle."""
        await self.wait_for_interrupt()
        self.monitor.check_bus_idle()
        status = await self.read(Register.STATUS)
        assert not status & (Status.BUSY | Status.PAUSED)
        self.monitor.check_bus_idle()
        return ErrorCode(status >> ERROR_SHIFT)

    async def verify_results(self, job):
        """The results must be right at the interrupt, with no other byte changed."""
        await self.wait_for_interrupt()
        image = self.memory.image.copy()
        assert await self.wait_for_end() == ErrorCode.NONE
        check_memory(job.program, job.image, image)
        self.memory.check_guards()

    async def run(self, job):
        """The cycles from the start to the end."""
        await self.start(job)
        started = self.monitor.cycle
        await self.verify_results(job)
        return self.monitor.cycle - started


async def _await_with_timeout(awaited):
    return await with_timeout(awaited, TIMEOUT_CYCLES * PERIOD_NS, "ns")
