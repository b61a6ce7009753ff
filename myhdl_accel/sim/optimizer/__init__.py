"""Rewrites a design's netlist into one Verilog process that Verilator runs faster.

Verilator makes straight-line code of a design, which overflows the instruction cache. The optimised
module has the same outputs after every clock edge. `schedule.optimize` runs the passes in order:

    flattening  one list of processes and wires; refuses what the later passes cannot preserve
    inlining    wires that only move bits are replaced by their values
    activity    predicts the processes that change state in nearly every cycle
    folding     equal processes become loops over arrays
    regions     groups the processes that are skipped together
    task        prints a region, which updates its registers in place, with the help of `printing`
    publishing  prints the copies of shared registers, which wake the regions that read them
"""
