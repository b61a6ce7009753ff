"""Operators that only change the shape or select evenly spaced elements. They move no data."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.frontends.onnx.translation.context import (
    TranslationContext,
    broadcast_shapes,
    normalize_axes,
)
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_view(context: TranslationContext) -> Tensor:
    return _VIEWS[context.fused_op.kind](context, context.get_operand(0))


def translate_split(context: TranslationContext) -> list[Tensor]:
    operand, output_names = context.get_operand(0), context.fused_op.main_node.output
    (axis,) = normalize_axes([context.get_attribute("axis", 0)], operand.ndim)
    length, count = operand.shape[axis], len(output_names)
    if not (sizes := context.get_integers(1, "split")):
        size = ceil_div(length, count)
        sizes = [size] * (count - 1) + [length - size * (count - 1)]
    if sum(sizes) != length or len(sizes) != count or min(sizes) < 0:
        raise UnsupportedOnDeviceError(f"the sizes {sizes} do not split an axis of {length}")
    bounds = zip(output_names, pairwise(accumulate(sizes, initial=0)), strict=True)
    return [operand.slice_axis(axis, start, stop) for name, (start, stop) in bounds if name]


def _reshape_checked(operand: Tensor, shape: Sequence[int]) -> Tensor:
    try:
        return operand.reshape(*np.broadcast_to(0, operand.shape).reshape(shape).shape)
    except ValueError:
        raise UnsupportedOnDeviceError(f"cannot reshape {operand.shape} to {shape}") from None


def _reshape(context: TranslationContext, operand: Tensor) -> Tensor:
    shape = context.get_integers(1)
    if not context.get_attribute("allowzero"):
        shape[: operand.ndim] = [new or old for new, old in zip(shape, operand.shape, strict=False)]
    return _reshape_checked(operand, shape)


def _flatten(context: TranslationContext, operand: Tensor) -> Tensor:
    axis = context.get_attribute("axis", 1)
    return operand.reshape(math.prod(operand.shape[:axis]), math.prod(operand.shape[axis:]))


def _transpose(context: TranslationContext, operand: Tensor) -> Tensor:
    order = context.get_attribute("perm", range(operand.ndim)[::-1])
    if sorted(order) != list(range(operand.ndim)):
        raise UnsupportedOnDeviceError(f"perm {order} does not fit rank {operand.ndim}")
    return operand.transpose(*order)


def _squeeze(context: TranslationContext, operand: Tensor) -> Tensor:
    unit_axes = [axis for axis, size in enumerate(operand.shape) if size == 1]
    axes = normalize_axes(context.get_integers(1, "axes") or unit_axes, operand.ndim)
    return _reshape_checked(operand, np.delete(operand.shape, axes).tolist())


def _unsqueeze(context: TranslationContext, operand: Tensor) -> Tensor:
    axes, shape = context.get_integers(1, "axes"), list(operand.shape)
    for axis in sorted(normalize_axes(axes, operand.ndim + len(axes))):
        shape.insert(axis, 1)
    return operand.reshape(*shape)


def _slice(context: TranslationContext, operand: Tensor) -> Tensor:
    starts, ends = context.get_integers(1, "starts"), context.get_integers(2, "ends")
    axes = normalize_axes(context.get_integers(3, "axes") or range(len(starts)), operand.ndim)
    steps = context.get_integers(4) or [1] * len(starts)
    if not all(steps) or len({len(starts), len(ends), len(axes), len(steps)}) > 1:
        raise UnsupportedOnDeviceError("starts, ends, axes or steps is invalid")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = operand.shape[axis]
        # Python's slice is empty if it steps backwards from before the axis; ONNX clamps to 0.
        start = max(start, -length)
        if step < 0 and end in (2**31 - 1, 2**63 - 1):  # onnxruntime reads these as "to the end".
            end = None
        operand = operand.slice_axis(axis, start, end, max(-length, min(step, length)) or 1)
    return operand


def _expand(context: TranslationContext, operand: Tensor) -> Tensor:
    shape = broadcast_shapes(operand.shape, tuple(context.get_integers(1)))
    check_elements(f"the value {context.fused_op.output.values}", shape)
    return operand.broadcast_to(shape)


def _tile(context: TranslationContext, operand: Tensor) -> Tensor:
    repeats = context.get_integers(1)
    if len(repeats) != operand.ndim or min(repeats, default=0) < 0:
        raise UnsupportedOnDeviceError(f"repeats {repeats} does not fit rank {operand.ndim}")
    pairs = list(zip(repeats, operand.shape, strict=True))
    check_elements(f"the value {context.fused_op.output.values}", [*repeats, operand.size])
    spread = operand.reshape(*(length for size in operand.shape for length in (1, size)))
    spread = spread.broadcast_to([length for pair in pairs for length in pair])
    return spread.reshape(*map(math.prod, pairs))


def _move_blocks(context: TranslationContext, operand: Tensor) -> Tensor:
    block = context.get_attribute("blocksize")
    if operand.ndim != 4 or block < 1:
        raise UnsupportedOnDeviceError(f"blocksize {block} does not fit {operand.shape}")
    batch, channels, height, width = operand.shape
    is_channel_major = context.get_attribute("mode") == "CRD"
    if context.fused_op.kind == "SpaceToDepth":
        height, width = height // block, width // block
        blocks = _reshape_checked(operand, (batch, channels, height, block, width, block))
        blocks = blocks.transpose(*((0, 1, 3, 5, 2, 4) if is_channel_major else (0, 3, 5, 1, 2, 4)))
        return blocks.reshape(batch, channels * block**2, height, width)
    channels //= block**2
    split = (channels, block, block) if is_channel_major else (block, block, channels)
    blocks = _reshape_checked(operand, (batch, *split, height, width))
    blocks = blocks.transpose(*((0, 1, 4, 2, 5, 3) if is_channel_major else (0, 3, 4, 1, 5, 2)))
    return blocks.reshape(batch, channels, height * block, width * block)


_VIEWS: dict[str, Callable[[TranslationContext, Tensor], Tensor]] = {
    "Identity": lambda _, operand: operand,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Transpose": _transpose,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Slice": _slice,
    "Expand": _expand,
    "Tile": _tile,
    "DepthToSpace": _move_blocks,
    "SpaceToDepth": _move_blocks,
}
