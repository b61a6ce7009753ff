"""Chooses the operand that the engine holds, and transposes each product that holds A."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from myhdl_accel.compiler.passes.decomposition.parameters import transform_output
from myhdl_accel.compiler.passes.fusion import FusedOperator
from myhdl_accel.ir.operators import MatMul
from myhdl_accel.ir.tensor import Tensor


def choose_held_operands(
    fused_operators: Sequence[FusedOperator], estimate_cycles: Callable[[FusedOperator], int]
) -> list[FusedOperator]:
    """Afterwards each product holds its `b`. Where `held` is "a", that is the original A.

    Between layers, holding B gives the layout which the next one reads. Where the host lays out the
    operands and reads the result, A is held unless holding B saves cycles.
    """
    written = {fused.output.root for fused in fused_operators}
    read = {tensor.root for fused in fused_operators for tensor in _get_inputs(fused)}

    def choose(fused: FusedOperator) -> FusedOperator:
        anchor = fused.anchor
        if not isinstance(anchor, MatMul) or anchor.held == "b":
            return fused
        if anchor.held == "a":
            return _transpose_product(fused, anchor)
        if fused.output.root in read or any(x.root in written for x in _get_inputs(fused)):
            return fused
        return min(_transpose_product(fused, anchor), fused, key=estimate_cycles)

    return [choose(fused) for fused in fused_operators]


def _get_inputs(fused: FusedOperator) -> tuple[Tensor, ...]:
    return (*fused.anchor.inputs, fused.side) if fused.side else fused.anchor.inputs


def _transpose_product(fused: FusedOperator, anchor: MatMul) -> FusedOperator:
    def transpose(tensor: Tensor) -> Tensor:
        return tensor.move_axis(-1, -2)

    swapped = replace(anchor, a=transpose(anchor.b), b=transpose(anchor.a), held="a")
    return replace(
        fused,
        anchor=transform_output(swapped, transpose),
        output=transpose(fused.output),
        side=fused.side and transpose(fused.side),
    )
