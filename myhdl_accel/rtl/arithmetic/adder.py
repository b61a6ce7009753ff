"""The integer adder."""

from myhdl import always, block

from myhdl_accel.rtl.common.signals import Input, Instances, Output


@block
def adder(clk: Input, augend: Input, addend: Input, total: Output) -> Instances:
    """`total` is the sum of two signed values, a cycle later. It must be wide enough."""

    @always(clk.posedge)
    def add_operands() -> None:
        total.next = augend + addend

    return add_operands
