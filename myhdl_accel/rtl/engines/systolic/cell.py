"""A cell of the grid, and a column of cells."""

from myhdl import always, block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.common.wiring import connect, tie_low, unpack
from myhdl_accel.rtl.engines.systolic.edges import column_feeder


class RowLink(Interface[Forward]):
    """From a cell to its right neighbour. The operand with `update` is the first of a tile."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.streamed = self.forward(arithmetic.make_streamed_signal())
        self.update = self.forward(flag())


class ColumnLink(Interface[Forward]):
    """From a cell to the one below it."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.shadow = self.forward(arithmetic.make_held_signal())
        self.partial_sum = self.forward(arithmetic.make_sum_signal())


@block
def systolic_cell(
    clk: Input,
    left: RowLink[Input],
    above: ColumnLink[Input],
    shift_enable: Input,
    right: RowLink[Output],
    below: ColumnLink[Output],
    arithmetic: Arithmetic,
) -> Instances:
    """Adds its product to the sum from above, in every cycle: it has no valid bit and no reset.

    Every output is a register. With `left.update`, the working register takes the shadow register,
    which takes the one above while `shift_enable` is high.
    """
    working, product = arithmetic.make_held_signal(), arithmetic.make_sum_signal()
    multiplier = arithmetic.multiplier(clk, working, right.streamed, product)
    adder = arithmetic.adder(clk, above.partial_sum, product, below.partial_sum)

    @always(clk.posedge)
    def shift_operands() -> None:
        right.streamed.next = left.streamed
        right.update.next = left.update
        if left.update:
            working.next = below.shadow
        if shift_enable:
            below.shadow.next = above.shadow

    return instances()


@block
def systolic_column(
    clk: Input,
    reset: Input,
    load: Input,
    held_row: Input,
    left: tuple[RowLink[Input], ...],
    right: tuple[RowLink[Output], ...],
    bottom: ColumnLink[Output],
    arithmetic: Arithmetic,
) -> Instances:
    """The cells of one held row. `load` starts to shift `held_row` into their shadow registers.

    Where an adder takes more than a cycle, all that passes from row to row is delayed to match.
    """
    extra_cycles = arithmetic.adder_latency - 1
    links = (*(ColumnLink(arithmetic) for _ in left), bottom)
    shift_mask, shift_enables = unsigned(len(left)), tuple(flag() for _ in left)
    inputs, enables = links, shift_enables
    if extra_cycles:
        inputs = (links[0], *(ColumnLink(arithmetic) for _ in left[1:]))
        enables = tuple(flag() for _ in left)
        shadow_delays = [
            (
                delay(clk, links[row].shadow, inputs[row].shadow, extra_cycles),
                connect(links[row].partial_sum, inputs[row].partial_sum),
            )
            for row in range(1, len(left))
        ]
        enable_delays = [
            delay(clk, shift_enables[row], enable, row * extra_cycles, reset)
            for row, enable in enumerate(enables)
        ]

    feeder = column_feeder(clk, reset, load, held_row, links[0].shadow, shift_mask)
    chain_start = tie_low(clk, links[0].partial_sum)
    unpacker = unpack(shift_mask, shift_enables)
    cells = [
        systolic_cell(clk, left[row], inputs[row], enable, right[row], links[row + 1], arithmetic)
        for row, enable in enumerate(enables)
    ]
    return instances()
