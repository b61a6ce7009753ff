"""The decomposition pass, and which function decomposes each kind of operator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from myhdl_accel.compiler.passes.decomposition.data_movement import (
    decompose_concat,
    decompose_gather,
    decompose_pad,
    fold_padding,
)
from myhdl_accel.compiler.passes.decomposition.parameters import (
    move_channels_last,
    resolve_rescale,
)
from myhdl_accel.compiler.passes.decomposition.pooling import decompose_pool, decompose_reduce
from myhdl_accel.compiler.passes.decomposition.transposed_convolution import (
    decompose_transposed_convolution,
)
from myhdl_accel.compiler.passes.decomposition.vector_operators import (
    decompose_parametric_relu,
    decompose_row_function,
)
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import (
    Concat,
    Gather,
    Normalization,
    Operator,
    Pad,
    ParametricRelu,
    Pool,
    Reduce,
    Softmax,
    TransposedConvolution,
)
from myhdl_accel.util.errors import UnsupportedOnDeviceError

DECOMPOSITIONS: dict[type[Operator], Callable[[Any], Iterator[Operator]]] = {
    Concat: decompose_concat,
    Gather: decompose_gather,
    Normalization: decompose_row_function,
    Pad: decompose_pad,
    ParametricRelu: decompose_parametric_relu,
    Pool: decompose_pool,
    Reduce: decompose_reduce,
    Softmax: decompose_row_function,
    TransposedConvolution: decompose_transposed_convolution,
}


@dataclass(frozen=True)
class Primitive:
    operator: Operator
    source: Operator
    """The graph's operator, of which this is a part."""


def decompose_operators(graph: Graph) -> list[Primitive]:
    """Each primitive has its `rescale`, which like its `bias` varies only along its channels."""
    primitives = []
    for source, operator in fold_padding(graph):
        if any(tensor.size == 0 for tensor in (operator.output, *operator.inputs)):
            raise UnsupportedOnDeviceError("a tensor is empty")
        decompose = DECOMPOSITIONS.get(type(operator))
        resolved = resolve_rescale(operator)
        for part in decompose(resolved) if decompose else [resolved]:
            primitives.append(Primitive(move_channels_last(resolve_rescale(part)), source))
    return primitives
