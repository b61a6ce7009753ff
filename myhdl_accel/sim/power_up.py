"""Random power-up values that depend only on the seed and on each register's hierarchical name.

So the optimised, the plain and the tracing build start from one state, and a register that lacks
a reset misbehaves equally in each.
"""

import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from myhdl_accel.hdl.netlist import Module, list_written_nets, walk_instances

MACRO = '`define POWER_UP(key, word) $c64("get_power_up_bits(", key, ", ", word, ")")\n'
"""Gives 64 bits. The function is in `verilator_testbench.cpp`."""


class StateElement(NamedTuple):
    """A register or a memory."""

    path: str
    width: int
    depth: int


def list_state_elements(top: Module) -> Iterator[StateElement]:
    """Those in custom Verilog are left out, because their names are unknown. They start at zero."""
    for path, module in walk_instances(top):
        for process in () if module.custom_code else module.processes:
            for net in list_written_nets(process.body) if process.clock else ():
                if not net.variable:
                    yield StateElement(".".join([*path, net.name]), net.type.width, net.depth)


def format_power_up(targets: Mapping[StateElement, tuple[str, str]]) -> list[str]:
    """A block that initialises each element. A target is its text before and after an address."""
    lines = ["begin: Words reg [31:0] Word;"]
    for (path, width, depth), (name, suffix) in targets.items():
        keys = (zlib.crc32(f"{path} {low}".encode()) for low in range(0, width, 64))
        parts = ", ".join(f"`POWER_UP(32'd{key}, {'Word' if depth else 0})" for key in keys)
        loop = f"for (Word = 0; Word != {depth}; Word = Word + 1) {name}[Word]" if depth else name
        lines.append(f"{loop}{suffix} = {{{parts}}};")
    return [*lines, "end"]
