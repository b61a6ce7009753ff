"""Translates the operators that accumulate: products, convolutions, pools and reductions."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from myhdl_accel.frontends.tflite.context import Translation, TranslationContext
from myhdl_accel.ir.operators import (
    Convolution,
    MatMul,
    Pool,
    Reduce,
    Rounding,
    TransposedConvolution,
)
from myhdl_accel.ir.tensor import Array, Quantization, Shape, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_convolution(context: TranslationContext) -> Tensor:
    image, weights = context.get_operand(0), _get_weights(context)
    if context.operator.type == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    window = _get_window(context.options, weights.shape[1:3], image.shape, context.output_shape)
    return context.add_operator(
        Convolution,
        _get_pooled_shape(window, image.shape, weights.shape[0]),
        input=image,
        weights=weights,
        window=window,
        groups=image.shape[-1] // weights.shape[-1],
        bias=_get_bias(context, 2),
        rescale=_compute_rescale(context, image, weights),
    )


def translate_transposed_convolution(context: TranslationContext) -> Tensor:
    image, weights = context.get_operand(2), _get_weights(context)
    return context.add_operator(
        TransposedConvolution,
        input=image,
        weights=weights,
        window=_get_window(context.options, weights.shape[1:3], context.output_shape, image.shape),
        bias=_get_bias(context, 3),
        rescale=_compute_rescale(context, image, weights),
    )


def translate_fully_connected(context: TranslationContext) -> Tensor:
    weights = context.get_operand(1)
    if getattr(context.options, "weightsFormat", 0):
        raise UnsupportedOnDeviceError("its weights are shuffled")
    rows = context.get_operand(0).reshape(-1, weights.shape[1])
    return context.add_operator(
        MatMul,
        (rows.shape[0], weights.shape[0]),
        a=rows,
        b=weights.transpose(1, 0),
        bias=_get_bias(context, 2),
        rescale=_compute_matmul_rescale(context, rows, weights),
    )


def translate_batch_matmul(context: TranslationContext) -> Tensor:
    a, b = context.get_operand(0), context.get_operand(1)
    a = a.move_axis(-1, -2) if getattr(context.options, "adjX", False) else a
    b = b.move_axis(-1, -2) if getattr(context.options, "adjY", False) else b
    if not b.quantization.is_per_tensor:
        raise UnsupportedOnDeviceError(f"{b.name} has a scale per channel")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    rescale = _compute_matmul_rescale(context, a, b)
    return context.add_operator(MatMul, shape, a=a, b=b, rescale=rescale)


def translate_pool(context: TranslationContext) -> Tensor:
    """The kernels reduce the integers themselves, so an average's ties round away from 0."""
    image, options = context.get_operand(), context.options
    kernel = options.filterHeight, options.filterWidth
    window = _get_window(options, kernel, image.shape, context.output_shape)
    return context.add_operator(
        Pool,
        _get_pooled_shape(window, image.shape, image.shape[-1]),
        Quantization(),
        input=image.with_quantization(Quantization()),
        reduction="max" if context.operator.type == "MAX_POOL_2D" else "average",
        window=window,
    )


def translate_reduction(context: TranslationContext) -> Tensor:
    operand = context.get_operand()
    axes = {int(axis) % max(operand.ndim, 1) for axis in context.get_parameter(1).flat}
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(operand.shape))
    if context.operator.type == "REDUCE_MAX":
        return context.add_operator(Reduce, shape, input=context.get_raw_operand(), reduction="max")
    if context.operator.type == "MEAN":
        return context.add_operator(
            Reduce, shape, input=operand, reduction="average", rounding=Rounding.TFLITE_MEAN
        )
    return context.add_operator(Reduce, shape, input=operand, reduction="sum")


def _get_weights(context: TranslationContext) -> Tensor:
    """Convolution kernels ignore the weights' zero point."""
    weights = context.get_operand(1)
    quantization = Quantization(weights.quantization.scale)
    return Tensor.from_array(weights.name, context.get_parameter(1), quantization)


def _get_bias(context: TranslationContext, index: int) -> Array | int:
    return context.get_parameter(index).reshape(-1) if context.has_input(index) else 0


def _compute_rescale(context: TranslationContext, operand: Tensor, weights: Tensor) -> Array:
    product = operand.quantization.scale * weights.quantization.scale.reshape(-1)
    return product / context.output_quantization.scale


def _compute_matmul_rescale(context: TranslationContext, a: Tensor, b: Tensor) -> Array:
    """With one scale per tensor, these kernels multiply the operands' scales in float32."""
    if not b.quantization.is_per_tensor:
        return _compute_rescale(context, a, b)
    product = np.float32(a.quantization.scale) * np.float32(b.quantization.scale)
    return np.asarray(float(product) / context.output_quantization.scale)


def _get_window(options: Any, kernel: Shape, wide_shape: Shape, strided_shape: Shape) -> Window:
    """The window slides over `wide_shape`, and has a position for each pixel of `strided_shape`."""
    stride = options.strideH, options.strideW
    dilation = getattr(options, "dilationHFactor", 1), getattr(options, "dilationWFactor", 1)
    window = Window((kernel[0], kernel[1]), stride, dilation=dilation)
    if options.padding == schema.Padding.VALID:
        return window
    vertical, horizontal = (
        max(0, (strided_shape[axis + 1] - 1) * stride[axis] + window.get_span(axis) - size)
        for axis, size in enumerate(wide_shape[1:3])
    )
    top, left = vertical // 2, horizontal // 2
    return Window(window.kernel, stride, (top, left, vertical - top, horizontal - left), dilation)


def _get_pooled_shape(window: Window, input_shape: Shape, channels: int) -> Shape:
    return input_shape[0], *window.get_output_size(*input_shape[1:3]), channels


TRANSLATIONS: dict[str, Translation] = {
    "CONV_2D": translate_convolution,
    "DEPTHWISE_CONV_2D": translate_convolution,
    "TRANSPOSE_CONV": translate_transposed_convolution,
    "FULLY_CONNECTED": translate_fully_connected,
    "BATCH_MATMUL": translate_batch_matmul,
    "AVERAGE_POOL_2D": translate_pool,
    "MAX_POOL_2D": translate_pool,
    "MEAN": translate_reduction,
    "SUM": translate_reduction,
    "REDUCE_MAX": translate_reduction,
}
