"""Pooling, and reductions over whole axes."""

from myhdl_accel.frontends.onnx.nodes import get_operator
from myhdl_accel.frontends.onnx.translation.context import TranslationContext, normalize_axes
from myhdl_accel.frontends.onnx.translation.windows import (
    convert_from_nhwc,
    convert_to_nhwc,
    read_window,
)
from myhdl_accel.ir.operators import Pool, Reduce, Reduction
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import NO_PADDING
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_pool(context: TranslationContext) -> Tensor:
    operand, channels_last = context.get_operand(0), bool(context.get_attribute("channels_last"))
    image = convert_to_nhwc(operand, channels_last)
    kernel = context.get_attribute("kernel_shape", [])
    if len(kernel) != operand.ndim - 2:
        raise UnsupportedOnDeviceError(f"kernel_shape {kernel} does not fit rank {operand.ndim}")
    window, counted_padding = read_window(context, image.shape[1:3], kernel)
    if window.dilation != (1, 1) and context.get_attribute("auto_pad", "").startswith("SAME"):
        raise UnsupportedOnDeviceError("onnxruntime pads a dilated pool other than ONNX specifies")
    if not context.get_attribute("count_include_pad"):
        counted_padding = NO_PADDING
    elif get_operator(context.fused_op.main_node) == "QLinearAveragePool":
        counted_padding = window.padding  # Unlike AveragePool, it counts what ceil_mode adds.
    shape = (image.shape[0], *window.get_output_size(*image.shape[1:3]), image.shape[3])
    reduction = _get_reduction(context)
    output = context.add_operator(Pool, shape, image, reduction, window, counted_padding)
    return convert_from_nhwc(output, operand.ndim, channels_last)


def translate_global_pool(context: TranslationContext) -> Tensor:
    operand = context.get_operand(0)
    if operand.ndim < 3:
        raise UnsupportedOnDeviceError(f"its input has the rank {operand.ndim}")
    first_axis = 1 if context.get_attribute("channels_last") else 2
    return _reduce_axes(context, operand, list(range(first_axis, first_axis + operand.ndim - 2)))


def translate_reduction(context: TranslationContext) -> Tensor:
    operand, axes = context.get_operand(0), context.get_integers(1, "axes")
    if not axes:
        axes = [] if context.get_attribute("noop_with_empty_axes") else range(operand.ndim)
    axes = normalize_axes(axes, operand.ndim)
    output = _reduce_axes(context, operand, axes)
    if context.get_attribute("keepdims", 1):
        return output
    return output.reshape(*(size for axis, size in enumerate(output.shape) if axis not in axes))


def _reduce_axes(context: TranslationContext, operand: Tensor, axes: list[int]) -> Tensor:
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(operand.shape))
    return context.add_operator(Reduce, shape, operand, _get_reduction(context))


def _get_reduction(context: TranslationContext) -> Reduction:
    kind = context.fused_op.kind
    return "max" if "Max" in kind else "sum" if "Sum" in kind else "average"
