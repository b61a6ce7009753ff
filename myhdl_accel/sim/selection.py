"""The back end that `auto` selects."""

import shutil
from collections import Counter

from myhdl_accel.sim.backends import verilator
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.spec.design import Design

BUILD_CYCLES = 2500
"""MyHDL simulates about this many cycles in the time of a Verilator build. Both grow with the
design, so it holds for small and large ones."""
HOST_CYCLES = 200
"""For starting a program and reading the counters."""

_interpreted_cycles: Counter[Design] = Counter()


def has_verilator() -> bool:
    return all(map(shutil.which, verilator.TOOLS))


def select_backend(design: Design, options: SimulationOptions, estimated_cycles: int) -> str:
    """MyHDL, until this process's runs of the design have taken as long as a build would."""
    if not has_verilator():
        return "myhdl"
    if verilator.is_built(design, verilator.select_variant(options)):
        return "verilator"
    cycles = (estimated_cycles + 4 * options.memory_latency) / (1 - options.stall)
    _interpreted_cycles[design] += int(cycles) + HOST_CYCLES
    return "myhdl" if _interpreted_cycles[design] < BUILD_CYCLES else "verilator"
