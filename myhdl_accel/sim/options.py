"""The options of a simulation."""

import numbers
from dataclasses import dataclass
from pathlib import Path

from myhdl_accel.spec.harness import MAX_LATENCY, MAX_STALL
from myhdl_accel.util.errors import InputError

SIMULATORS = ("myhdl", "icarus", "ghdl", "verilator")
BACKENDS = ("auto", *SIMULATORS)
MAX_CYCLE = 1 << 40


@dataclass(frozen=True, kw_only=True)
class SimulationOptions:
    seed: int = 0
    """Of the stalls, and of the registers' power-up values in Verilator."""
    memory_latency: int = 32
    stall: float = 0.0
    """The probability that a channel of the bus stalls in a cycle."""
    vcd: Path | None = None
    vcd_cycles: tuple[int, int] | None = None
    """The first and last cycle to trace, counted from power-up."""
    count_toggles: bool = False
    """Count the bits that change at the multipliers' inputs. The ghdl back end cannot."""
    base_address: int = 0
    """The bus address of the memory's first byte."""
    read_error_at: int | None = None
    """An offset in the memory. A read of the beat that holds it gets an error response."""
    write_error_at: int | None = None

    def __post_init__(self) -> None:
        _check_range("seed", self.seed, (1 << 64) - 1)
        _check_range("memory_latency", self.memory_latency, MAX_LATENCY)
        _check_range("base_address", self.base_address, (1 << 64) - 1)
        if not (isinstance(self.stall, numbers.Real) and 0 <= float(self.stall) <= MAX_STALL):
            raise InputError(f"stall must be a probability up to {MAX_STALL}, not {self.stall!r}")
        if self.vcd is not None and Path(self.vcd).suffix.lower() == ".gtkw":
            raise InputError(f"{self.vcd} is the name of the trace's view; end it in .vcd or .fst")
        if self.vcd_cycles is not None:
            self._check_window(self.vcd_cycles)

    @property
    def trace_window(self) -> tuple[int, int]:
        first, last = (min(int(cycle), MAX_CYCLE) for cycle in self.vcd_cycles or (0, MAX_CYCLE))
        return first, last

    def _check_window(self, cycles: tuple[int, int]) -> None:
        if self.vcd is None:
            raise InputError("vcd_cycles needs a vcd file to write")
        is_pair = isinstance(cycles, tuple | list) and len(cycles) == 2
        if not (is_pair and all(map(_is_integer, cycles)) and 0 <= cycles[0] <= cycles[1]):
            raise InputError(f"vcd_cycles must be a first and a last cycle, not {cycles!r}")


def _is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _check_range(name: str, value: int, maximum: int) -> None:
    if not (_is_integer(value) and 0 <= value <= maximum):
        raise InputError(f"{name} must be a whole number from 0 to {maximum}, not {value!r}")
