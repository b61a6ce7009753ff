"""An arithmetic circuit: a row of the input, a kernel memory and the multiply-adders."""

from myhdl import always, block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like
from myhdl_accel.rtl.engines.rowconv.interfaces import RowCommand, SumCommand


@block
def rowconv_circuit(
    clk: Input,
    row_command: RowCommand[Input],
    sum_command: SumCommand[Input],
    local: tuple[Input, ...],
    broadcast: tuple[Input, ...],
    weight: Input,
    result: Output,
    adder_count: int,
    arithmetic: Arithmetic,
) -> Instances:
    """It serves one output channel, and its multiply-adders serve adjacent output pixels.

    In a row operation they all take the same `weight`, and the row shifts past them. The row loads
    from the circuit's own channel, `local`, or from the channel that all share, `broadcast`.
    """
    row = tuple(arithmetic.make_streamed_signal() for _ in local)
    sums = (result, *(like(result) for _ in range(adder_count - 1)))
    # The values that enter at the far end of either chain are never used.
    next_elements, next_sums = (*row[1:], row[-1]), (*sums[1:], sums[-1])

    elements = [
        row_element(clk, row_command, local[n], broadcast[n], next_elements[n], element)
        for n, element in enumerate(row)
    ]
    cells = [
        multiply_adder(clk, sum_command, row[n], weight, next_sums[n], total, arithmetic)
        for n, total in enumerate(sums)
    ]
    return instances()


@block
def row_element(
    clk: Input,
    command: RowCommand[Input],
    local: Input,
    broadcast: Input,
    neighbour: Input,
    element: Output,
) -> Instances:
    """A register of the row. It loads the input that `command` selects."""

    @always(clk.posedge)
    def update_element() -> None:
        if command.shift_enable:
            element.next = neighbour
        elif command.load_broadcast:
            element.next = broadcast.signed()
        elif command.load_local:
            element.next = local

    return update_element


@block
def multiply_adder(
    clk: Input,
    command: SumCommand[Input],
    element: Input,
    weight: Input,
    neighbour: Input,
    result: Output,
    arithmetic: Arithmetic,
) -> Instances:
    """It accumulates in place. Results shift out through its neighbours during the next sum."""
    product, total = like(result), like(result)
    multiplier = arithmetic.multiplier(clk, element, weight, product)

    @always(clk.posedge)
    def accumulate_product() -> None:
        if command.finish:
            result.next = total + product
        elif command.drain:
            result.next = neighbour
        if command.clear:
            total.next = 0
        elif command.add:
            total.next = total + product

    return instances()
