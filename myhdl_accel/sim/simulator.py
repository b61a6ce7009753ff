"""A simulated accelerator as a `runtime.device.Device`, on any back end."""

from __future__ import annotations

import importlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from myhdl_accel.sim.options import SIMULATORS, SimulationOptions
from myhdl_accel.sim.progress import Progress, ignore_progress
from myhdl_accel.sim.testbench import MAX_ACCESS_CYCLES, SimulationContext, Testbench
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import (
    NO_WORD,
    RESET_CYCLES,
    Fault,
    Operation,
    Settings,
    compute_stall_state,
    compute_stall_threshold,
)
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.util.errors import HardwareError, InputError, SumOverflowError

if TYPE_CHECKING:
    from myhdl_accel.sim.tracing.writer import TraceWriter

EXCLUSIVE_BACKENDS = ("myhdl", "icarus")
"""These use MyHDL's simulator, of which a process has one."""
GUARD_BYTE = 0xA5
"""Fills the first and last word around the reserved memory."""
_FAULT_DESCRIPTIONS = {
    Fault.READ_ADDRESS_CHANGED: "a read request changed before it was accepted",
    Fault.READ_BURST_ILLEGAL: "a read burst is too long, unaligned, narrow or not INCR",
    Fault.READ_CROSSES_PAGE: "a read burst crosses a 4 KiB boundary",
    Fault.WRITE_ADDRESS_CHANGED: "a write request changed before it was accepted",
    Fault.WRITE_BURST_ILLEGAL: "a write burst is too long, unaligned, narrow or not INCR",
    Fault.WRITE_CROSSES_PAGE: "a write burst crosses a 4 KiB boundary",
    Fault.WRITE_DATA_CHANGED: "write data changed before it was accepted",
    Fault.WRONG_LAST: "WLAST does not mark the last beat of a burst",
    Fault.EARLY_INTERRUPT: "the interrupt came before the last write's response",
    Fault.READS_OUTSTANDING: "the program ended with reads outstanding",
    Fault.REGISTER_ACCESS_FAILED: "a register access got no response, or an error",
}


class Simulator:
    """Simulated time passes only during register accesses and waits for the interrupt."""

    def __init__(
        self,
        design: Design,
        backend: str,
        options: SimulationOptions,
        testbench: Testbench,
        trace: TraceWriter | None,
    ) -> None:
        self.backend = backend
        self.on_progress: Callable[[int], None] = ignore_progress
        """Called with `cycle` at intervals during a wait."""
        self._design, self._options, self._testbench = design, options, testbench
        self._trace, self._reserved = trace, slice(0, 0)
        self.reserve_memory(0)
        for cycle in range(RESET_CYCLES):
            testbench.inputs["power_up"] = int(cycle == 0)
            testbench.advance(1)

    @property
    def cycle(self) -> int:
        """The number of cycles since power-up."""
        return self._testbench.cycle

    def get_toggle_count(self) -> int:
        return self._testbench.read_output("toggles")

    def reserve_memory(self, size: int) -> int:
        options, word_bytes = self._options, self._design.sizes.bus_bytes
        start = int(options.base_address) % word_bytes

        def get_word_index(offset: int | None) -> int:
            return NO_WORD if offset is None else (start + offset) // word_bytes

        settings = Settings(
            base_address=int(options.base_address),
            word_count=ceil_div(start + size, word_bytes),
            latency=int(options.memory_latency),
            stall_threshold=compute_stall_threshold(options.stall),
            stall_state=compute_stall_state(int(options.seed)),
            read_error_word=get_word_index(options.read_error_at),
            write_error_word=get_word_index(options.write_error_at),
        )
        self._testbench.memory = np.full(settings.word_count * word_bytes, GUARD_BYTE, np.uint8)
        self._testbench.inputs |= {f"settings_{name}": n for name, n in vars(settings).items()}
        self._reserved = slice(start, start + size)
        return settings.base_address

    def write_memory(self, address: int, data: memoryview) -> None:
        values = np.frombuffer(data, np.uint8)
        self._testbench.memory[self._locate(address, len(values))] = values

    def read_memory(self, address: int, size: int) -> bytes:
        memory, reserved = self._testbench.memory, self._reserved
        if {*memory[: reserved.start], *memory[reserved.stop :]} - {GUARD_BYTE}:
            raise HardwareError("the accelerator wrote just outside its memory image")
        return memory[self._locate(address, size)].tobytes()

    def write_register(self, offset: int, value: int) -> None:
        self._testbench.inputs |= {"command_address": int(offset), "command_data": int(value)}
        self._execute(Operation.WRITE_REGISTER, MAX_ACCESS_CYCLES)

    def read_register(self, offset: int) -> int:
        self._testbench.inputs["command_address"] = int(offset)
        self._execute(Operation.READ_REGISTER, MAX_ACCESS_CYCLES)
        return self._testbench.read_output("response_data")

    def wait_for_interrupt(self, timeout_cycles: int) -> bool:
        return self._execute(Operation.WAIT_FOR_INTERRUPT, timeout_cycles)

    def _locate(self, address: int, size: int) -> slice:
        base, reserved = int(self._options.base_address), self._reserved
        start = address - base + reserved.start
        if not reserved.start <= start <= start + size <= reserved.stop:
            raise InputError(
                f"{size:,} bytes at {address:#x} are outside the "
                f"{reserved.stop - reserved.start:,} bytes reserved at {base:#x}"
            )
        return slice(start, start + size)

    def _execute(self, operation: Operation, timeout_cycles: int) -> bool:
        """Whether the command completed in time."""
        testbench = self._testbench
        deadline = testbench.cycle + timeout_cycles
        # `response_valid` in this cycle belongs to an earlier wait, which ended as it timed out.
        testbench.inputs["command_operation"] = operation.value
        testbench.advance(1)
        testbench.inputs["command_operation"] = Operation.NONE.value
        while not testbench.advance(min(testbench.cycles_per_call, deadline - testbench.cycle)):
            self.on_progress(testbench.cycle)
            if self._trace:
                self._trace.write(testbench.read_trace(), testbench.cycle)
            if testbench.cycle >= deadline:
                return False
        if faults := testbench.read_output("response_faults"):
            causes = (text for fault, text in _FAULT_DESCRIPTIONS.items() if fault & faults)
            raise HardwareError(f"the accelerator broke the bus protocol: {'; '.join(causes)}")
        return True


@contextmanager
def open_simulator(
    design: Design,
    backend: str,
    options: SimulationOptions,
    progress: Progress = ignore_progress,
    estimated_cycles: int = 0,
) -> Iterator[Simulator]:
    """Build the simulator if necessary, and power it up.

    Its trace is saved on exit, even if the hardware failed. `estimated_cycles` lets a trace that
    would be too large be refused early.
    """
    if backend not in SIMULATORS:
        raise InputError(f"backend must be one of {', '.join(SIMULATORS)}, not {backend!r}")
    module = importlib.import_module(f"myhdl_accel.sim.backends.{backend}")
    trace, failure = None, None
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="myhdl-accel-"))
        if options.vcd:
            from myhdl_accel.sim.tracing.writer import open_trace

            trace = stack.enter_context(open_trace(design, options, estimated_cycles))
        context = SimulationContext(design, options, Path(directory), progress)
        with module.open_testbench(context) as testbench:
            if trace:
                trace.start(testbench.hierarchy)
            try:
                yield Simulator(design, backend, options, testbench, trace)
            except (HardwareError, SumOverflowError) as error:
                failure = error
        if trace:
            progress("Writing the trace")
            trace.write(testbench.read_trace(), testbench.cycle, is_last=True)
    if failure:
        raise failure
