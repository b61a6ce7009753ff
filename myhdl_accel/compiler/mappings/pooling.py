"""Pooling and element-wise passes. All but sums over few channels bypass the engine."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.mappings.mapping import Mapping, PackedWeights, build_window_nests
from myhdl_accel.compiler.tiling.loop_nest import (
    HeldAccessPattern,
    LoopBounds,
    LoopNest,
    StreamedAccessPattern,
)
from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import merge_axes
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Opcode
from myhdl_accel.spec.integers import ceil_div

MAX_PATCH_ROWS = 128


def map_pooling(design: Design, layer: Layer) -> Iterator[Mapping]:
    if not isinstance(layer, PoolLayer):
        return
    block_outputs = min(layer.output.shape[-1], design.sizes.pool_lanes)
    run_bytes = block_outputs * design.formats.streamed.storage_bytes
    opcode = Opcode.MAXIMUM if layer.reduction == "max" else Opcode.SUM
    nests = [
        replace(
            nest,
            bounds=replace(
                nest.bounds, run_bytes=run_bytes, opcode=opcode, block_outputs=block_outputs
            ),
            streamed=replace(nest.streamed, group_step=run_bytes),
        )
        for nest in build_window_nests(layer, get_pooling_zero(layer))
    ]
    yield Mapping(nests)
    if design.sizes.reduces_rows and not layer.is_elementwise and layer.window.dilation == (1, 1):
        yield Mapping([_reduce_patches(design, layer, nest) for nest in nests])


def map_narrow_global_sum(design: Design, layer: Layer) -> Iterator[Mapping]:
    """A sum over a dense image of few channels, as a product that reads several pixels per row.

    Each channel's held row has a 1 in the lanes of that channel, and serves every slice.
    """
    if not (isinstance(layer, PoolLayer) and layer.reduction == "sum" and layer.input):
        return
    source, shape = layer.input, design.shape
    batches, height, width, channels = *source.shape[:1], *layer.window.kernel, source.shape[-1]
    if not (
        design.sizes.reduces_rows
        and not shape.window
        and source.shape == (batches, height, width, channels)
        and layer.window == Window((height, width), layer.window.stride) != Window()
        and channels <= min(shape.vector // 2, design.sizes.pool_lanes)
        and all(steps == (1,) for _, steps in merge_axes(source.shape[1:], source.strides[1:]))
    ):
        return
    element_bytes, row_length = source.dtype.itemsize, shape.vector // channels * channels
    element_count = height * width * channels
    row_count = ceil_div(element_count, row_length)
    run_count = ceil_div(row_count, _get_max_patch_rows(design))
    patch_rows, row_bytes = ceil_div(row_count, run_count), row_length * element_bytes
    selectors = np.arange(shape.vector) % channels == np.arange(channels)[:, None]
    weights = Tensor.from_array("selectors", selectors.astype(source.dtype))
    bounds = LoopBounds(
        batches,
        lines=1,
        columns=1,
        channels=channels,
        run_bytes=row_bytes,
        taps=(1, run_count),
        block_outputs=channels,
        window=(1, patch_rows),
        reduce_rows=True,
    )
    streamed = StreamedAccessPattern(
        image_bytes=1,
        line_bytes=element_count * element_bytes,
        step=(0, row_bytes),
        tap_step=(0, patch_rows * row_bytes),
        batch_step=source.strides[0] * element_bytes,
        zero=layer.input_zero,
    )
    held = HeldAccessPattern(design.sizes.vector_bytes)
    nest = LoopNest(bounds, held, streamed, (layer.output.strides[0], 0, 0))
    yield Mapping([nest], PackedWeights(weights, lambda: weights.data))


def _get_max_patch_rows(design: Design) -> int:
    """A slice is pooled only once it is whole, so a short one starts sooner."""
    return min(MAX_PATCH_ROWS, design.sizes.streamed_words // 4, design.ring_words)


def _reduce_patches(design: Design, layer: PoolLayer, nest: LoopNest) -> LoopNest:
    """Each run loads a patch of one output pixel's window, where `nest` loads one of its taps."""
    assert layer.input
    window, streamed = layer.window, nest.streamed
    min_steps = 1, layer.input.shape[-1] * layer.input.dtype.itemsize
    max_rows, patch = _get_max_patch_rows(design), [1, 1]
    for axis in (1, 0):
        kernel = window.kernel[axis]
        reaches_end = kernel - window.padding[axis] >= layer.input.shape[1 + axis]
        if reaches_end and streamed.tap_step[axis] >= min_steps[axis]:
            # What the last patch reads past the window is padding.
            patch[axis] = ceil_div(kernel, ceil_div(kernel, max_rows))
        else:
            patch[axis] = max(n for n in range(1, max_rows + 1) if kernel % n == 0)
        max_rows //= patch[axis]
    (lines, columns), (line_pitch, pixel_pitch) = patch, streamed.tap_step
    bounds = replace(
        nest.bounds,
        taps=(ceil_div(window.kernel[0], lines), ceil_div(window.kernel[1], columns)),
        window=(lines, columns),
        window_stride=window.stride,
        reduce_rows=True,
    )
    tap_step = lines * line_pitch, columns * pixel_pitch
    return replace(
        nest, bounds=bounds, streamed=replace(streamed, step=streamed.tap_step, tap_step=tap_step)
    )


def get_pooling_zero(layer: PoolLayer) -> int:
    """A maximum counts from the type's minimum, so that padding, which reads as 0, never wins."""
    if layer.reduction == "max" and layer.input:
        return int(np.iinfo(layer.input.dtype).min)
    return layer.input_zero
