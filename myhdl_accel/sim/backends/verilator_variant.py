"""The kinds of Verilator build."""

from dataclasses import dataclass

from myhdl_accel.sim.testbench import OUTPUT_NAMES


@dataclass(frozen=True)
class Variant:
    """Each is a build of its own, so that a run pays only for what it uses."""

    trace: bool
    toggles: bool
    optimized: bool
    """False for the Verilog as it is delivered."""
    quick: bool
    """Builds in a fraction of the time, and runs several times slower."""
    avx2: bool
    """Machines may share a cache, so this processor's instruction set is part of the key."""

    @property
    def output_names(self) -> tuple[str, ...]:
        return (*OUTPUT_NAMES, *["toggles"] * self.toggles)
