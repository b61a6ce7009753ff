"""Each kind of layer's raw sums, a block at a time so that memory stays small."""

import itertools
import math
import operator
from collections.abc import Iterator
from functools import lru_cache, reduce

import numpy as np

from myhdl_accel.ir.layers import ConvolutionLayer, MatMulLayer, PoolLayer
from myhdl_accel.ir.reference.epilogue import Wide
from myhdl_accel.ir.tensor import Integers
from myhdl_accel.ir.window import Window

type BlockIndex = tuple[slice, ...]
"""Where a block lies in the output. It always spans every channel."""
type Blocks = Iterator[tuple[BlockIndex, Wide]]

BLOCK_VALUES = 1 << 20
"""About how many values are widened at once. A float64 sum of this many products of 17-bit values
stays below 2 ** 53, so it is exact in any order."""
MAX_NARROW_TERMS = 1 << 15
"""A sum of this many products of 8-bit values, less their zero points, fits 32 bits."""
_POINTWISE_WINDOW = Window()


def split_into_blocks(shape: tuple[int, ...], channels: int) -> Iterator[BlockIndex]:
    """Splits the axes before the channels into blocks."""
    capacity, parts = max(1, BLOCK_VALUES // channels), []
    for size in reversed(shape):
        parts.append(_split_range(size, capacity))
        capacity = max(1, capacity // size)
    return itertools.product(*reversed(parts))


def compute_product_sums(layer: MatMulLayer, streamed: Integers, held: Integers) -> Blocks:
    *leading, outputs = layer.output.shape
    zeros = np.full(outputs, layer.held_zero)[:, None]
    # A block's widened operands are split along k, so only its sums limit its size.
    for index in split_into_blocks(tuple(leading), max(outputs, 256)):
        rows, weights = (select_batches(operand, index[:-1]) for operand in (streamed, held))
        sums = _compute_dot_products(rows[..., index[-1], :], layer.streamed_zero, weights, zeros)
        yield index, np.broadcast_to(sums, (*_get_block_shape(index), outputs))


def select_batches(operand: Integers, batches: BlockIndex) -> Integers:
    """An axis that the operand broadcasts keeps length 1."""
    axes = zip(batches, operand.shape, operand.strides, strict=False)
    return operand[tuple(part if n > 1 and stride else slice(1) for part, n, stride in axes)]


def compute_convolution_sums(layer: ConvolutionLayer, image: Integers, weights: Integers) -> Blocks:
    *leading, outputs = layer.output.shape
    groups, depth, taps = layer.groups, weights.shape[-1], math.prod(layer.window.kernel)
    kernels = weights.reshape(groups, outputs // groups, taps * depth)
    zeros = np.full(outputs, layer.weight_zero).reshape(groups, -1, 1)
    if is_depthwise := depth == 1 < groups:
        is_narrow = image.itemsize == weights.itemsize == 1 and taps <= MAX_NARROW_TERMS
        centered = np.subtract(kernels, zeros, dtype=np.int32 if is_narrow else np.int64)
        tap_weights = np.ascontiguousarray(centered.transpose(2, 0, 1))
    for index in split_into_blocks(tuple(leading), max(outputs, taps * image.shape[-1])):
        if layer.window == _POINTWISE_WINDOW and not is_depthwise:
            pixels, zero = image[index], layer.input_zero
        else:
            pixels, zero = _gather_patches(layer, image, index), 0
        patches = pixels.reshape(-1, taps, groups, depth)
        if is_depthwise:
            sums = np.einsum("ptg,tgo->pgo", patches[..., 0], tap_weights).astype(np.int64)
        else:
            rows = patches.transpose(2, 0, 1, 3).reshape(groups, -1, taps * depth)
            sums = _compute_dot_products(rows, zero, kernels, zeros).swapaxes(0, 1)
        yield index, sums.reshape(*_get_block_shape(index), outputs)


def _gather_patches(layer: ConvolutionLayer, image: Integers, index: BlockIndex) -> Integers:
    """[batch, line, column, tap line, tap column, channel], less the zero point. Padding is 0."""
    used_lines, lines = _locate_taps(layer.window, 0, image.shape[1], index[1])
    used_columns, columns = _locate_taps(layer.window, 1, image.shape[2], index[2])
    region = image[index[0], used_lines[:, None], used_columns]
    batches, height, width, channels = region.shape
    centered = np.zeros((batches, height + 1, width + 1, channels), np.int32)
    np.subtract(region, layer.input_zero, out=centered[:, :-1, :-1], dtype=np.int32)
    pixel_indices = lines[:, None, :, None] * (width + 1) + columns[:, None, :]
    return centered.reshape(batches, -1, channels).take(pixel_indices, axis=1)


@lru_cache(maxsize=8)
def _locate_taps(window: Window, axis: int, size: int, block: slice) -> tuple[Integers, Integers]:
    """The positions that `block` reads along an axis of the input, and the indices [output, tap]
    into them. A tap in the padding has the index that follows the last."""
    offsets = np.arange(window.kernel[axis]) * window.dilation[axis] - window.padding[axis]
    positions = np.arange(block.start, block.stop)[:, None] * window.stride[axis] + offsets
    positions[(positions < 0) | (positions >= size)] = size
    used, indices = np.unique(positions, return_inverse=True)
    return used[used < size], indices


def compute_pooling_sums(layer: PoolLayer, image: Integers | None) -> Blocks:
    *leading, channels = layer.output.shape
    for index in split_into_blocks(tuple(leading), channels):
        sums = np.zeros((*_get_block_shape(index), channels), np.int64)
        if image is not None and layer.is_elementwise:
            sums += image[index]
            sums -= layer.input_zero
        elif image is not None and _is_global_sum(layer, image):
            sums += image[index[0]].sum((1, 2), np.int64, keepdims=True)
            sums -= layer.input_zero * math.prod(layer.window.kernel)
        elif image is not None:
            combine = np.add if layer.reduction == "sum" else np.maximum
            if layer.reduction == "max":
                sums -= 1 << 8 * image.itemsize
            for _, covered, pixels in iterate_taps(layer.window, image, index):
                sums[covered] = combine(sums[covered], pixels.astype(np.int64) - layer.input_zero)
        yield index, sums


def _is_global_sum(layer: PoolLayer, image: Integers) -> bool:
    window = layer.window
    is_whole_image = window.kernel == image.shape[1:3] and window.dilation == (1, 1)
    return layer.reduction == "sum" and is_whole_image and not any(window.padding)


def _split_range(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def _get_block_shape(index: BlockIndex) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in index)


def _compute_dot_products(
    rows: Integers, row_zero: int, weights: Integers, weight_zeros: Integers
) -> Wide:
    """Dot products of rows[..., p, :] and weights[..., o, :], less their zero points."""
    length = rows.shape[-1]
    row_count = max(rows.size, weights.size) // length

    def multiply_part(part: slice) -> Wide:
        left = np.subtract(rows[..., part], row_zero, dtype=np.float64)
        right = np.subtract(weights[..., part], weight_zeros, dtype=np.float64)
        sums: Wide = (left @ right.swapaxes(-1, -2)).astype(np.int64)
        return sums

    parts = _split_range(length, max(1, BLOCK_VALUES // row_count))
    return reduce(operator.iadd, map(multiply_part, parts))


def iterate_taps(
    window: Window, image: Integers, index: BlockIndex
) -> Iterator[tuple[tuple[int, int], BlockIndex, Integers]]:
    """Each tap, the part of the block for which it falls inside the image, and its pixels there."""
    line_taps, column_taps = (
        list(_iterate_axis_taps(window, axis, image.shape[1 + axis], index[1 + axis]))
        for axis in (0, 1)
    )
    for line, lines, input_lines in line_taps:
        for column, columns, input_columns in column_taps:
            pixels = image[index[0], input_lines, input_columns]
            yield (line, column), (slice(None), lines, columns), pixels


def _iterate_axis_taps(
    window: Window, axis: int, size: int, block: slice
) -> Iterator[tuple[int, slice, slice]]:
    stride = window.stride[axis]
    for tap in range(window.kernel[axis]):
        offset = tap * window.dilation[axis] - window.padding[axis]
        first = max(block.start, -(offset // stride))
        last = min(block.stop - 1, (size - 1 - offset) // stride)
        if first <= last:
            inputs = slice(first * stride + offset, last * stride + offset + 1, stride)
            yield tap, slice(first - block.start, last + 1 - block.start), inputs
