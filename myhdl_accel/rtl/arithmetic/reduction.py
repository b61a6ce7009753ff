"""Pipelined sums of many addends."""

from collections.abc import Callable
from itertools import batched

from myhdl import block

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like
from myhdl_accel.rtl.common.wiring import connect

type Reduction = Callable[[Input, tuple[Input, ...], Output, Arithmetic], Instances]
"""A block `(clk, addends, total, arithmetic)`."""


@block
def adder_chain(
    clk: Input, addends: tuple[Input, ...], total: Output, arithmetic: Arithmetic
) -> Instances:
    """Each addend follows the previous one, and `total` the last, by an adder's latency."""
    partial_sums = (*(like(total) for _ in addends[1:]), total)
    first_stage = delay(clk, addends[0], partial_sums[0], arithmetic.adder_latency)
    adders = [
        arithmetic.adder(clk, partial_sums[index - 1], addends[index], partial_sums[index])
        for index in range(1, len(addends))
    ]
    return first_stage, adders


@block
def adder_tree(
    clk: Input, addends: tuple[Input, ...], total: Output, arithmetic: Arithmetic
) -> Instances:
    """`total` is the sum of the addends, after an adder's latency for each level of the tree."""
    if len(addends) == 1:
        return connect(addends[0], total)
    levels, adders = [addends], []
    while len(levels[-1]) > 1:
        pairs = list(batched(levels[-1], 2, strict=False))
        outputs = tuple(like(total) for _ in pairs) if len(pairs) > 1 else (total,)
        levels.append(outputs)
        for pair, output in zip(pairs, outputs, strict=True):
            if len(pair) == 2:
                adders.append(arithmetic.adder(clk, pair[0], pair[1], output))
            else:
                adders.append(delay(clk, pair[0], output, arithmetic.adder_latency))
    return adders
