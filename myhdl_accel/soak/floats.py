"""Random products and convolutions for a floating-point design."""

from typing import Any

import numpy as np

from myhdl_accel.compiler.passes.floating_point import get_summation
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.floats import get_dtype, round_floats
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design

_SPECIAL_VALUES = (0.0, -0.0, np.inf, -np.inf, np.nan)


def draw_float_layer(design: Design, rng: np.random.Generator) -> Layer:
    """Operands are near 1, or near either end of their range, or include special values."""
    assert design.float_encoding
    dtype, bias = get_dtype(design.float_encoding.dtype_name), design.float_encoding.bias

    def draw_count(maximum: int) -> int:
        return int(rng.integers(maximum)) + 1

    def draw_values(*shape: int) -> Array:
        exponents = rng.choice([0, 0, 0, -bias - 2, -bias // 2, bias // 2]) + rng.integers(
            -4, 4, shape
        )
        values = np.ldexp(rng.standard_normal(shape), exponents)
        is_special = rng.random(shape) < rng.choice([0, 0, 0.02])
        return np.where(is_special, rng.choice(_SPECIAL_VALUES, shape), values)

    def draw_operand(name: str, *shape: int) -> Tensor:
        return Tensor.from_array(name, round_floats(draw_values(*shape), dtype))

    def draw_output(*shape: int) -> dict[str, Any]:
        epilogue, output_type = None, np.dtype(np.float32)
        if design.vector_lanes and rng.random() < 0.6:
            biases = round_floats(draw_values(shape[-1]), output_type)
            epilogue = Epilogue(biases, low=0 if rng.random() < 0.4 else None)
            output_type = dtype if rng.random() < 0.5 else output_type
        output = Tensor("output", shape, output_type)
        return {"output": output, "epilogue": epilogue, "summation": get_summation(design)}

    if rng.random() < 0.5:
        batches, rows, terms, columns = map(draw_count, (2, 24, 40, 40))
        streamed, held = (draw_operand("operand", batches, n, terms) for n in (rows, columns))
        return MatMulLayer("product", streamed, held, **draw_output(batches, rows, columns))
    top, left, bottom, right = map(int, rng.integers(3, size=4))
    kernel, stride, dilation = ((draw_count(n), draw_count(n)) for n in (3, 2, 2))
    window = Window(kernel, stride, (top, left, bottom, right), dilation)
    groups, depth, batches = int(rng.choice([1, 1, 3])), draw_count(7), draw_count(2)
    height, width = (window.get_span(axis) + draw_count(6) - 1 for axis in (0, 1))
    image = draw_operand("input", batches, height, width, groups * depth)
    weights = draw_operand("weights", groups * draw_count(8), *kernel, depth)
    output = draw_output(batches, *window.get_output_size(height, width), weights.shape[0])
    return ConvolutionLayer("convolution", image, weights, window, groups, **output)
