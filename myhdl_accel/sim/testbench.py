"""What a back end provides: the accelerator and the harness, with a clock and a memory array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.progress import Progress
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import RESET_CYCLES, Settings

if TYPE_CHECKING:
    from myhdl_accel.hdl.netlist import Module

MAX_ACCESS_CYCLES = 512
"""Within this time, the harness completes a register access or reports a fault."""
INPUT_NAMES = (
    "power_up",
    "command_operation",
    "command_address",
    "command_data",
    *(f"settings_{field.name}" for field in fields(Settings)),
)
"""The harness's ports that the host drives."""
OUTPUT_NAMES = (
    *(f"response_{name}" for name in ("valid", "data", "faults")),
    *(f"storage_{name}" for name in ("read", "read_address", "write", "write_address")),
)


@dataclass(frozen=True)
class SimulationContext:
    design: Design
    options: SimulationOptions
    directory: Path
    """For temporary files."""
    progress: Progress

    @property
    def trace_file(self) -> Path | None:
        """Where a simulator that writes files puts its VCD."""
        return self.directory / "trace.vcd" if self.options.vcd else None


class Testbench(ABC):
    cycles_per_call = 32
    """How far to advance between two reports of progress."""

    hierarchy: Module
    """The accelerator's, if it is traced."""

    def __init__(self) -> None:
        self.inputs = dict.fromkeys(INPUT_NAMES, 0)
        self.memory = np.zeros(0, np.uint8)
        """Whole bus words. The back end modifies it in place."""
        self.cycle = 0

    @abstractmethod
    def advance(self, max_cycles: int) -> bool:
        """Apply `inputs`, and simulate until `response_valid` is high. Return whether it is."""

    @abstractmethod
    def read_output(self, name: str) -> int:
        """The value of one of OUTPUT_NAMES or, if they are counted, of `toggles`."""

    @abstractmethod
    def read_trace(self) -> bytes:
        """The VCD written since the last call. The rest can be read after the testbench is closed.

        Cycle n lasts from n to n + 1 periods, with its rising edge in the middle.
        """


class SteppedTestbench(Testbench):
    """For a simulator that is slow enough for Python to serve its memory in every cycle."""

    def __init__(self, context: SimulationContext) -> None:
        super().__init__()
        self._word_bytes = context.design.sizes.bus_bytes
        self._trace_file, self._trace_offset = context.trace_file, 0
        self.inputs["storage_read_data"] = 0

    @abstractmethod
    def simulate_cycle(self) -> None:
        """Apply `inputs`, and simulate one clock period."""

    def read_write_data(self, index: int) -> int:
        """Byte `index` of `storage_write_data`. The other bytes may be undefined."""
        return self.read_output("storage_write_data") >> 8 * index & 0xFF

    def advance(self, max_cycles: int) -> bool:
        for _ in range(max_cycles):
            self.simulate_cycle()
            self.cycle += 1
            if self.cycle >= RESET_CYCLES:
                self._serve_memory()
                if self.read_output("response_valid"):
                    return True
        return False

    def read_trace(self) -> bytes:
        if not (self._trace_file and self._trace_file.exists()):
            return b""
        with self._trace_file.open("rb") as file:
            file.seek(self._trace_offset)
            data = file.read()
        self._trace_offset += len(data)
        return data

    def _serve_memory(self) -> None:
        memory, size = self.memory.data, self._word_bytes
        if self.read_output("storage_write"):
            start = self.read_output("storage_write_address") * size
            strobes = self.read_output("storage_write_strobes")
            for index in range(size):
                if strobes >> index & 1:
                    memory[start + index] = self.read_write_data(index)
        if self.read_output("storage_read"):
            start = self.read_output("storage_read_address") * size
            word = memory[start : start + size]
            self.inputs["storage_read_data"] = int.from_bytes(word, "little")
