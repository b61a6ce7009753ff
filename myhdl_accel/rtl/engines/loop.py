"""The counter of one loop over a window or a patch."""

from myhdl import always_seq, block

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.spec.integers import index_bits


class LoopState(Interface[Forward]):
    def __init__(self, max_trips: int) -> None:
        self.index = self.forward(unsigned(index_bits(max_trips)))
        self.last = self.forward(flag())


@block
def loop_counter(
    clk: Input, reset: Input, trips: Input, step: Input, loop: LoopState[Output]
) -> Instances:
    """Each `step` advances to the next iteration, or after the `last` to the first.

    `trips` may change during the first iteration, and takes effect in the next cycle.
    """
    bits = len(loop.index)
    # The index plus 2, so that no adder precedes the comparison.
    lookahead = unsigned(bits, 2 % (1 << bits))
    initial_lookahead = int(lookahead)
    first = flag(True)

    @always_seq(clk.posedge, reset)
    def update_index() -> None:
        if step and not loop.last:
            loop.index.next = loop.index + 1
            lookahead.next = lookahead + 1
            loop.last.next = lookahead == trips[bits:]
            first.next = False
        elif step or first:
            loop.index.next = 0
            lookahead.next = initial_lookahead
            loop.last.next = trips[bits:] == 1
            first.next = True

    return update_index
