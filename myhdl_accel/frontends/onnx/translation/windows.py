"""ONNX's sliding windows and image layouts, as the graph's: two-dimensional and NHWC."""

from collections.abc import Sequence
from dataclasses import replace

from myhdl_accel.frontends.onnx.translation.context import TranslationContext
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Padding, Pair, Window
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def convert_to_nhwc(image: Tensor, channels_last: bool = False) -> Tensor:
    """A one-dimensional signal becomes an image of height 1."""
    if image.ndim not in (3, 4):
        raise UnsupportedOnDeviceError(
            "only windows of one or two dimensions run on the accelerator"
        )
    image = image if channels_last else image.move_axis(1, -1)
    return image if image.ndim == 4 else image.reshape(image.shape[0], 1, *image.shape[1:])


def convert_from_nhwc(image: Tensor, rank: int, channels_last: bool = False) -> Tensor:
    image = image if rank == 4 else image.reshape(image.shape[0], *image.shape[2:])
    return image if channels_last else image.move_axis(-1, 1)


def read_window(
    context: TranslationContext, size: Sequence[int], kernel: Sequence[int]
) -> tuple[Window, Padding]:
    """Returns the window on an image of `size`, and its padding without what `ceil_mode` adds."""
    window, mode = _read_attributes(context, kernel), context.get_attribute("auto_pad", "NOTSET")
    stated, extended = list(window.padding), list(window.padding)
    for axis, (length, stride) in enumerate(zip(size, window.stride, strict=True)):
        span, before, after = window.get_span(axis), stated[axis], stated[axis + 2]
        if mode == "VALID":
            before = after = 0
        elif mode.startswith("SAME"):
            total = max(0, (ceil_div(length, stride) - 1) * stride + span - length)
            before, after = _split_padding(total, mode)
        stated[axis::2] = extended[axis::2] = before, after
        if context.get_attribute("ceil_mode"):
            last_start = ceil_div(before + length + after - span, stride) * stride
            if last_start < before + length:  # ONNX drops a window that starts in the padding.
                extended[axis + 2] = max(after, last_start + span - before - length)
    window = replace(window, padding=_as_padding(extended))
    if min(window.get_output_size(*size)) < 1:
        raise UnsupportedOnDeviceError("the kernel is larger than the padded input")
    return window, _as_padding(stated)


def read_transposed_window(
    context: TranslationContext, size: Sequence[int], kernel: Sequence[int]
) -> tuple[Window, Pair]:
    """Returns a ConvTranspose's window on an image of `size`, and its output size."""
    window, mode = _read_attributes(context, kernel), context.get_attribute("auto_pad", "NOTSET")
    output_padding = [0, 0, *context.get_attribute("output_padding", [])][-2:]
    output_shape = context.get_attribute("output_shape", [])[-len(kernel) :]
    padding, output_size = list(window.padding), [1, *output_shape][-2:] if output_shape else [0, 0]
    for axis, (length, stride) in enumerate(zip(size, window.stride, strict=True)):
        full_length = (length - 1) * stride + window.get_span(axis) + output_padding[axis]
        if output_shape or mode.startswith("SAME"):
            total = max(0, full_length - (output_size[axis] if output_shape else length * stride))
            padding[axis::2] = _split_padding(total, mode)
        elif mode == "VALID":
            padding[axis::2] = 0, 0
        if not output_shape:
            output_size[axis] = full_length - sum(padding[axis::2])
    if min(output_size) < 1:
        raise UnsupportedOnDeviceError("the padding is larger than the output")
    return replace(window, padding=_as_padding(padding)), (output_size[0], output_size[1])


def _read_attributes(context: TranslationContext, kernel: Sequence[int]) -> Window:
    rank = len(kernel)
    strides = context.get_attribute("strides") or [1] * rank
    dilations = context.get_attribute("dilations") or [1] * rank
    pads = context.get_attribute("pads") or [0] * 2 * rank
    is_stated_kernel = context.get_attribute("kernel_shape", list(kernel)) == list(kernel)
    if rank == 1:
        kernel, strides, dilations = ([1, *values] for values in (kernel, strides, dilations))
        pads = [0, *pads[:1], 0, *pads[1:]]
    counts = (*kernel, *strides, *dilations)
    if (
        len(counts) != 6
        or len(pads) != 4
        or min(counts) < 1
        or min(pads) < 0
        or not is_stated_kernel
    ):
        raise UnsupportedOnDeviceError("kernel_shape, strides, dilations or pads is invalid")
    return Window(counts[0:2], counts[2:4], _as_padding(pads), counts[4:6])


def _split_padding(total: int, mode: str) -> Pair:
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return before, total - before


def _as_padding(values: Sequence[int]) -> Padding:
    top, left, bottom, right = values
    return top, left, bottom, right
