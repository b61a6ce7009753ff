"""MatMul, Gemm, Conv and ConvTranspose, with their biases and output scales."""

from collections.abc import Callable
from typing import Any

import numpy as np

from myhdl_accel.frontends.onnx.nodes import get_operator
from myhdl_accel.frontends.onnx.translation.affine import apply_affine_nodes
from myhdl_accel.frontends.onnx.translation.context import (
    OutputFormat,
    TranslationContext,
    broadcast_shapes,
)
from myhdl_accel.frontends.onnx.translation.windows import (
    convert_from_nhwc,
    convert_to_nhwc,
    read_transposed_window,
    read_window,
)
from myhdl_accel.ir.operators import Convolution, MatMul, TransposedConvolution
from myhdl_accel.ir.tensor import Array, Quantization, Shape, Tensor, collapse_uniform_axes
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_matmul(context: TranslationContext) -> Tensor:
    a, b = context.get_operand(0), context.get_operand(1)
    is_gemm = context.fused_op.kind == "Gemm"
    if not (a.ndim and b.ndim) or (is_gemm and (a.ndim, b.ndim) != (2, 2)):
        raise UnsupportedOnDeviceError(f"its operands have the ranks {a.ndim} and {b.ndim}")
    vector_axes = [axis for axis, operand in ((-2, a), (-1, b)) if operand.ndim == 1]
    a = a.reshape(1, a.size) if a.ndim == 1 else a
    b = b.reshape(b.size, 1) if b.ndim == 1 else b
    a = a.transpose(1, 0) if is_gemm and context.get_attribute("transA") else a
    b = b.transpose(1, 0) if is_gemm and context.get_attribute("transB") else b
    if a.shape[-1] != b.shape[-2]:
        raise UnsupportedOnDeviceError(f"the shapes {a.shape} and {b.shape} have no shared axis")
    if any(np.atleast_2d(x.quantization.scale).shape[axis] > 1 for x, axis in ((a, -1), (b, -2))):
        raise UnsupportedOnDeviceError("a scale varies along the shared dimension")
    shape = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    model_shape = tuple(np.delete(shape, vector_axes).tolist())
    scale = a.quantization.scale * b.quantization.scale * context.get_attribute("alpha", 1.0)
    keywords = _read_output_stage(
        context,
        model_shape,
        collapse_uniform_axes(np.broadcast_to(scale, shape).reshape(model_shape)),
        _read_bias(context),
        lambda values: values.reshape(shape),
    )
    return context.add_operator(MatMul, shape, a, b, **keywords).reshape(*model_shape)


def translate_convolution(context: TranslationContext) -> Tensor:
    operand, weights = context.get_operand(0), context.get_operand(1, as_constant=True)
    channels_last = bool(context.get_attribute("channels_last"))
    groups, is_transposed = context.get_attribute("group", 1), context.fused_op.kind != "Conv"
    image, kernels = convert_to_nhwc(operand, channels_last), convert_to_nhwc(weights)
    mismatch = f"weights of shape {weights.shape} in {groups} groups do not fit {operand.shape}"
    if operand.ndim != weights.ndim or groups < 1 or kernels.shape[0] % groups or not weights.size:
        raise UnsupportedOnDeviceError(mismatch)
    if is_transposed:
        kernels = kernels.reshape(groups, -1, *kernels.shape[1:]).transpose(0, 4, 2, 3, 1)
        kernels = kernels.reshape(-1, *kernels.shape[2:])
    if kernels.shape[3] * groups != image.shape[3]:
        raise UnsupportedOnDeviceError(mismatch)
    weight_scale = kernels.quantization.scale
    if not image.quantization.is_per_tensor or weight_scale.shape[1:] not in ((), (1, 1, 1)):
        raise UnsupportedOnDeviceError("a scale varies other than by output channel")
    if is_transposed:
        window, size = read_transposed_window(context, image.shape[1:3], weights.shape[2:])
    else:
        window, _ = read_window(context, image.shape[1:3], weights.shape[2:])
        size = window.get_output_size(*image.shape[1:3])
    shape = (image.shape[0], *size, kernels.shape[0])
    channel_shape = (-1, *[1] * (operand.ndim - 2))
    keywords = _read_output_stage(
        context,
        (shape[0], shape[3], *size[4 - operand.ndim :]),
        (image.quantization.scale * weight_scale).reshape(channel_shape),
        _read_bias(context).reshape(channel_shape),
        lambda values: np.moveaxis(values, 1, -1).reshape(shape),
    )
    operator_type = TransposedConvolution if is_transposed else Convolution
    output = context.add_operator(operator_type, shape, image, kernels, window, groups, **keywords)
    return convert_from_nhwc(output, operand.ndim, channels_last)


def _read_bias(context: TranslationContext) -> Array:
    operands = context.fused_op.operands
    return context.read_real_values(operands[2]) if len(operands) > 2 else np.zeros(())


def _read_output_stage(
    context: TranslationContext,
    model_shape: Shape,
    sum_scale: Array,
    bias: Array,
    to_operator_layout: Callable[[Array], Array],
) -> dict[str, Any]:
    """Returns the operator's output format, bias and rescale factor.

    `sum_scale` is the real value of one unit of the sums. It and `bias` broadcast to `model_shape`.
    """
    fused_op = context.fused_op
    if context.gives_integer_sums:
        return {"output_format": OutputFormat(np.dtype(np.int32), Quantization()), "rescale": 1.0}
    if broadcast_shapes(bias.shape, model_shape) != model_shape:
        raise UnsupportedOnDeviceError(f"the bias of shape {bias.shape} does not fit {model_shape}")
    # A float operator has a real bias, and an integer operator one in units of the sums.
    is_float_operator = get_operator(fused_op.main_node) == fused_op.kind
    offset = bias * (context.get_attribute("beta", 1.0) if is_float_operator else sum_scale)
    factor, offset = apply_affine_nodes(context, model_shape, sum_scale, offset)
    if not (factor.all() and np.isfinite(factor).all() and np.isfinite(offset).all()):
        raise UnsupportedOnDeviceError("a factor of its sums is 0, or a parameter is not finite")
    output_format = context.get_product_format()

    def arrange_axes(values: Array) -> Array:
        return collapse_uniform_axes(to_operator_layout(np.broadcast_to(values, model_shape)))

    return {
        "output_format": output_format,
        "bias": arrange_axes(offset / factor),
        "rescale": arrange_axes(factor / output_format.quantization.scale),
    }
