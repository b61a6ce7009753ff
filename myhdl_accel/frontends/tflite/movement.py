"""Translates the operators that only move elements, as views where strides can express them."""

import itertools
from collections.abc import Mapping

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from myhdl_accel.frontends.tflite.context import Translation, TranslationContext, round_half_away
from myhdl_accel.ir.operators import Concat, Gather, Pad
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_reshape(context: TranslationContext) -> Tensor:
    return context.reshape_output(context.get_raw_operand())


def translate_transpose(context: TranslationContext) -> Tensor:
    return context.get_raw_operand().transpose(*context.get_parameter(1).tolist())


def translate_broadcast(context: TranslationContext) -> Tensor:
    return context.get_raw_operand().broadcast_to(context.output_shape)


def translate_slice(context: TranslationContext) -> Tensor:
    view, starts = context.get_raw_operand(), context.get_parameter(1).tolist()
    for axis, (start, length) in enumerate(zip(starts, context.output_shape, strict=True)):
        view = view.slice_axis(axis, start, start + length)
    return context.reshape_output(view)


def translate_strided_slice(context: TranslationContext) -> Tensor:
    view, options = context.get_raw_operand(), context.options
    if options.ellipsisMask or options.newAxisMask:
        raise UnsupportedOnDeviceError("it has an ellipsis or a new axis")
    bounds = zip(*(context.get_parameter(index).tolist() for index in (1, 2, 3)), strict=True)
    for axis, (start, stop, step) in enumerate(bounds):
        stop = None if options.endMask >> axis & 1 else stop + start * options.offset
        start = None if options.beginMask >> axis & 1 else start
        if options.shrinkAxisMask >> axis & 1:
            start = (start or 0) % view.shape[axis]
            stop, step = start + 1, 1
        view = view.slice_axis(axis, start, stop, step)
    return context.reshape_output(view)


def translate_split(context: TranslationContext) -> list[Tensor]:
    """SPLIT, SPLIT_V and UNPACK. The outputs' shapes give the lengths."""
    outputs = context.operator.outputs
    if context.operator.type == "UNPACK":
        source, axis, lengths = context.get_operand(), context.options.axis, [1] * len(outputs)
    else:
        source_index, axis_index = (1, 0) if context.operator.type == "SPLIT" else (0, 2)
        source, axis = context.get_operand(source_index), context.get_parameter(axis_index).item()
        lengths = [output.shape[axis] for output in outputs]
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [
        context.reshape_output(source.slice_axis(axis, start, stop), index)
        for index, (start, stop) in enumerate(bounds)
    ]


def translate_space_to_depth(context: TranslationContext) -> Tensor:
    image, block = context.get_raw_operand(), context.options.blockSize
    batch, height, width, channels = image.shape
    blocks = image.reshape(batch, height // block, block, width // block, block, channels)
    return context.reshape_output(blocks.transpose(0, 1, 3, 2, 4, 5))


def translate_depth_to_space(context: TranslationContext) -> Tensor:
    image, block = context.get_raw_operand(), context.options.blockSize
    blocks = image.reshape(*image.shape[:3], block, block, -1)
    return context.reshape_output(blocks.transpose(0, 1, 3, 2, 4, 5))


def translate_concatenation(context: TranslationContext) -> Tensor:
    """CONCATENATION and PACK."""
    axis = context.options.axis % len(context.output_shape)
    operands = [context.get_raw_operand(index) for index in range(len(context.operator.inputs))]
    if context.operator.type == "PACK":
        operands = [x.reshape(*x.shape[:axis], 1, *x.shape[axis:]) for x in operands]
    return context.add_operator(Concat, operands=tuple(operands), axis=axis)


def translate_pad(context: TranslationContext) -> Tensor:
    value = context.get_parameter(2) if context.has_input(2) else None
    return context.add_operator(
        Pad,
        input=context.get_raw_operand(),
        widths=tuple(map(tuple, context.get_parameter(1).tolist())),
        value=(context.output_quantization.zero_point if value is None else value).item(),
    )


def translate_mirror_pad(context: TranslationContext) -> Tensor:
    source, widths = context.get_raw_operand(), context.get_parameter(1)
    is_reflected = context.options.mode == schema.MirrorPadMode.REFLECT
    indices = {
        axis: np.pad(np.arange(length), widths[axis], "reflect" if is_reflected else "symmetric")
        for axis, length in enumerate(source.shape)
    }
    return _add_gather(context, source, indices)


def translate_resize(context: TranslationContext) -> Tensor:
    image, options = context.get_raw_operand(), context.options
    align_corners = getattr(options, "alignCorners", False)
    offset = np.float32(0.5 * getattr(options, "halfPixelCenters", False))
    indices = {}
    for axis in (1, 2):
        old, new = image.shape[axis], context.output_shape[axis]
        inset = int(align_corners and new > 1)
        scale = np.float32(old - inset) / np.float32(new - inset)
        positions = (np.arange(new, dtype=np.float32) + offset) * scale
        nearest = round_half_away(positions) if align_corners else positions
        indices[axis] = np.minimum(nearest.astype(np.int64), old - 1)
    return _add_gather(context, image, indices)


def translate_gather(context: TranslationContext) -> Tensor:
    source, indices_source = context.get_raw_operand(), context.operator.inputs[1]
    if not (indices_source and indices_source.is_stored) or context.options.batchDims:
        raise UnsupportedOnDeviceError("its indices are not constant, or have batch axes")
    axis, indices = context.options.axis % source.ndim, context.get_parameter(1).reshape(-1)
    if not ((indices >= 0) & (indices < source.shape[axis])).all():
        raise UnsupportedOnDeviceError("an index is out of range")
    return _add_gather(context, source, {axis: indices})


def _add_gather(
    context: TranslationContext, source: Tensor, by_axis: Mapping[int, Integers]
) -> Tensor:
    indices = tuple(by_axis.get(axis, np.arange(n)) for axis, n in enumerate(source.shape))
    return context.add_operator(Gather, tuple(map(len, indices)), input=source, indices=indices)


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), translate_reshape),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), translate_split),
    **dict.fromkeys(("CONCATENATION", "PACK"), translate_concatenation),
    **dict.fromkeys(("PAD", "PADV2"), translate_pad),
    "TRANSPOSE": translate_transpose,
    "BROADCAST_TO": translate_broadcast,
    "SLICE": translate_slice,
    "STRIDED_SLICE": translate_strided_slice,
    "SPACE_TO_DEPTH": translate_space_to_depth,
    "DEPTH_TO_SPACE": translate_depth_to_space,
    "MIRROR_PAD": translate_mirror_pad,
    "RESIZE_NEAREST_NEIGHBOR": translate_resize,
    "GATHER": translate_gather,
}
