"""The layers of a topology as a graph, with random data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from myhdl_accel.frontends.arrays.job import Job
from myhdl_accel.frontends.arrays.operands import get_sum_type
from myhdl_accel.frontends.arrays.random_data import draw_operand
from myhdl_accel.frontends.scalesim.topology_file import LayerShape
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import Convolution, MatMul, Operator
from myhdl_accel.ir.tensor import Array, Shape, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design


def build_random_job(
    layers: Sequence[LayerShape], design: Design, random: np.random.Generator
) -> Job:
    """The layers are not connected: each has an input and an output with its name."""
    inputs, values, operators, outputs = {}, {}, [], {}
    for index, layer in enumerate(layers):
        name = f"{layer.name} ({index + 1})" if layer.name in inputs else layer.name
        inputs[name], values[name], operator = _draw_operator(layer, design, random)
        operators.append(operator)
        outputs[name] = operator.output
    return Job(Graph(inputs, operators, outputs), values)


def _draw_operator(
    layer: LayerShape, design: Design, random: np.random.Generator
) -> tuple[Tensor, Array, Operator]:
    """Results have the type of the operands, as in a network, if the design can."""
    input_shape, weight_shape, output_shape = get_tensor_shapes(layer)
    values = draw_operand(input_shape, design, random)
    weight_values = draw_operand(weight_shape, design, random)
    rescale, output_type = 1.0, values.dtype if design.vector_lanes else get_sum_type(design)
    if design.vector_lanes and not design.float_format:
        # This puts three standard deviations of the sums at the limits of the results.
        rescale = 1 / (2 ** (design.bits - 1) * math.sqrt(_count_terms(layer)))
    source = Tensor("input", input_shape, values.dtype)
    weights = Tensor.from_array("weights", weight_values)
    output = Tensor("output", output_shape, output_type)
    common: dict[str, Any] = {"output": output, "rescale": rescale}
    if _is_matmul(layer):
        return source, values, MatMul(layer.name, source, weights.move_axis(1, 2), "b", **common)
    window = Window(layer.kernel, layer.stride)
    return source, values, Convolution(layer.name, source, weights, window, layer.groups, **common)


def _count_terms(layer: LayerShape) -> int:
    return math.prod(layer.kernel) * layer.input_channels // layer.groups


def _is_matmul(layer: LayerShape) -> bool:
    """Contiguous windows that neither overlap nor leave gaps are the rows of a matrix.

    Topologies write fully connected layers in this way.
    """
    is_contiguous = layer.kernel in ((1, 1), (1, layer.input_size[1]), layer.input_size)
    covered_pixels = math.prod(layer.output_size) * math.prod(layer.kernel)
    return layer.groups == 1 and is_contiguous and covered_pixels == math.prod(layer.input_size)


def get_tensor_shapes(layer: LayerShape) -> tuple[Shape, Shape, Shape]:
    """Return the shapes of the input, the weights and the output."""
    channels, output_size = layer.output_channels, layer.output_size
    if _is_matmul(layer):
        batch = layer.batch if layer.op == "MatMul" else 1
        rows, terms = layer.batch // batch * math.prod(output_size), _count_terms(layer)
        return (batch, rows, terms), (batch, channels, terms), (batch, rows, channels)
    return (
        (layer.batch, *layer.input_size, layer.input_channels),
        (channels, *layer.kernel, layer.input_channels // layer.groups),
        (layer.batch, *output_size, channels),
    )
