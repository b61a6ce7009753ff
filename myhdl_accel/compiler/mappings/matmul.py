"""A matrix product, with both operands read in place."""

from collections.abc import Iterator

from myhdl_accel.compiler.mappings.mapping import Mapping, build_row_nests
from myhdl_accel.ir.layers import Layer, MatMulLayer
from myhdl_accel.spec.design import Design


def map_matmul(design: Design, layer: Layer) -> Iterator[Mapping]:
    if isinstance(layer, MatMulLayer):
        operands = layer.streamed, layer.output, layer.streamed_zero, layer.held
        yield Mapping(build_row_nests(*operands, get_line_length(design)))


def get_line_length(design: Design) -> int | None:
    """The rows that an engine which slides a window takes at once."""
    return design.shape.window.output_columns if design.shape.window else None
