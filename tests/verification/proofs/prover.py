"""Unbounded proofs, with Yosys and the model checker that comes with it.

A claim is a block `(clk, rst, free, violations, ...)`. The prover chooses `free` in every cycle,
and tries to raise a flag of `violations`. All state starts at any value; `rst` is high at the first
clock edge, and again whenever the prover chooses.
"""

import re

from myhdl import always, always_comb, block, instances

from myhdl_accel.hdl.conversion import convert_block
from myhdl_accel.rtl.common.interfaces import Interface
from myhdl_accel.rtl.common.signals import flag, synchronous_reset
from myhdl_accel.util.processes import run_tool

_SCRIPT = (
    "read_verilog claim.v; hierarchy -top claim; proc; "
    "setattr -set init 1'b0 claim/w:initialized; flatten; opt_clean; memory -nordff; "
    "opt -fast -keepdc; techmap; dffunmap; setundef -anyseq; aigmap; opt_clean; "
    "write_aiger -zinit -map claim.map claim.aig"
)
_TIMEOUT_SECONDS = 60


class Signals(Interface):
    """An interface with the given members."""

    def __init__(self, **members):
        for name, member in members.items():
            setattr(self, name, member)


@block
def _initialized_claim(clk, reset_request, free, failed, claim, settings):
    rst, initialized = synchronous_reset(False), flag()
    violations = Signals(**{name: flag() for name in vars(failed)})
    body = claim(clk, rst, free, violations, *settings)
    gates = [
        _and_gate(initialized, getattr(violations, name), sink)
        for name, sink in vars(failed).items()
    ]

    @always(clk.posedge)
    def set_initialized():
        initialized.next = True

    @always_comb
    def drive_reset():
        rst.next = reset_request or not initialized

    return instances()


@block
def _and_gate(enable, source, sink):
    @always_comb
    def drive_sink():
        sink.next = enable and source

    return drive_sink


def find_counterexample(directory, claim, free, properties, *settings):
    """None if every property is proved, and otherwise one that can be violated."""
    failed = Signals(**{name: flag() for name in properties})
    top = _initialized_claim(flag(), flag(), free, failed, claim, settings)
    convert_block(top, "verilog", directory, "claim", [f"failed_{name}" for name in properties])
    run_tool(["yosys", "-q", "-p", _SCRIPT], directory)
    lines = []
    commands = f"read claim.aig; strash; scorr; pdr -T {_TIMEOUT_SECONDS}"
    run_tool(["yosys-abc", "-c", commands], directory, lines.append)
    output = "\n".join(lines)
    if match := re.search(r"Output (\d+) of miter .* was asserted", output):
        names = (directory / "claim.map").read_text()
        return re.search(rf"^output {match[1]} 0 failed_(\w+)$", names, re.MULTILINE)[1]
    assert "Property proved" in output, output
    return None
