"""Floating-point layers in float32, with every addition in the hardware's order.

A sum's terms are cut into runs, and each run into slices. The engine adds the products of a slice,
and the accumulator adds the slices' sums in sequence, from +0.
"""

from collections.abc import Iterator

import numpy as np

from myhdl_accel.ir.floats import Summation, round_floats
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer
from myhdl_accel.ir.reference.sums import (
    BlockIndex,
    iterate_taps,
    select_batches,
    split_into_blocks,
)
from myhdl_accel.ir.tensor import Array

_CACHE_FRACTION = 16
"""Blocks are this much smaller than those of integer layers, so that the sums stay in the cache."""


def evaluate_float_layer(layer: Layer, operands: list[Array], output: Array) -> None:
    """Writes the results of a product or a convolution to `output`."""
    with np.errstate(all="ignore"):
        if isinstance(layer, MatMulLayer):
            blocks = _compute_product_sums(layer, *operands)
        else:
            assert isinstance(layer, ConvolutionLayer)
            blocks = _compute_convolution_sums(layer, operands[0])
        for index, sums in blocks:
            if layer.epilogue:
                sums = sums + np.asarray(layer.epilogue.bias, np.float32)
                if layer.epilogue.low is not None:
                    sums = np.maximum(sums, np.float32(0))
            output[index] = round_floats(sums, output.dtype)


def _compute_product_sums(
    layer: MatMulLayer, streamed: Array, held: Array
) -> Iterator[tuple[BlockIndex, Array]]:
    assert layer.summation
    *leading, outputs = layer.output.shape
    held_terms: Array = np.ascontiguousarray(np.moveaxis(held, -1, 0), np.float32)
    for index in split_into_blocks(tuple(leading), _CACHE_FRACTION * outputs):
        rows = select_batches(streamed, index[:-1])[..., index[-1], :].astype(np.float32)
        weights = select_batches(np.moveaxis(held_terms, 0, -1), index[:-1])
        yield index, _add_run(layer.summation, np.float32(0), rows, weights)


def _compute_convolution_sums(
    layer: ConvolutionLayer, image: Array
) -> Iterator[tuple[BlockIndex, Array]]:
    assert layer.summation
    *leading, outputs = layer.output.shape
    groups, kernel, depth = layer.groups, layer.window.kernel, layer.weights.shape[-1]
    run_length = depth * (kernel[1] if layer.has_contiguous_lines else 1)
    by_filter = layer.weights.data.reshape(groups, outputs // groups, -1, run_length)
    weights = np.ascontiguousarray(by_filter.transpose(2, 3, 0, 1), np.float32).transpose(
        0, 2, 3, 1
    )
    has_finite_weights = np.isfinite(weights).all()
    for index in split_into_blocks(
        tuple(leading), max(_CACHE_FRACTION * outputs, weights[:, :, 0].size)
    ):
        block_shape = tuple(part.stop - part.start for part in index)
        windows = np.zeros((*kernel, *block_shape, image.shape[-1]), np.float32)
        is_inside = np.zeros(windows.shape, bool)
        for tap, covered, pixels in iterate_taps(layer.window, image, index):
            windows[tap][covered], is_inside[tap][covered] = pixels, True
        sums = np.zeros((), np.float32)
        runs, masks = (_split_runs(each, groups, run_length) for each in (windows, is_inside))
        for rows, mask, run_weights in zip(runs, masks, weights, strict=True):
            padding_mask = None if has_finite_weights else mask
            sums = _add_run(layer.summation, sums, rows, run_weights, padding_mask)
        yield index, sums.swapaxes(0, 1).reshape(*block_shape, outputs)


def _split_runs(windows: Array, groups: int, run_length: int) -> Array:
    """Taps by pixels by channels, as runs by groups by pixels by terms."""
    depth = windows.shape[-1] // groups
    taps = windows.reshape(-1, run_length // depth, windows[0, 0, ..., 0].size, groups, depth)
    return taps.transpose(0, 3, 2, 1, 4).reshape(len(taps), groups, -1, run_length)


def _add_run(
    summation: Summation,
    total: Array | np.float32,
    rows: Array,
    weights: Array,
    is_present: Array | None = None,
) -> Array:
    """`total` plus the dot products of rows[..., p, :] and weights[..., o, :]."""

    def multiply(term: int) -> Array:
        product = rows[..., :, None, term] * weights[..., None, :, term]
        return product if is_present is None else np.where(is_present[..., term, None], product, 0)

    def add_terms(first: int, count: int) -> Array:
        if count == 1:
            return multiply(first)
        if not summation.is_tree:
            return sum(map(multiply, range(first + 1, first + count)), multiply(first))
        half = 1 << (count - 1).bit_length() - 1
        return add_terms(first, half) + add_terms(first + half, count - half)

    for first in range(0, rows.shape[-1], summation.slice_length):
        total = total + add_terms(first, min(summation.slice_length, rows.shape[-1] - first))
    return np.asarray(total)
