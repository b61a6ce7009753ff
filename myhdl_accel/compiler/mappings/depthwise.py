"""A depthwise convolution on the preload array, whose line buffers slide the window.

A kernel that exceeds the array's window takes several passes over the input, each one slice.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np

from myhdl_accel.compiler.mappings.mapping import Mapping, build_window_nests
from myhdl_accel.compiler.mappings.weights import pack_weights
from myhdl_accel.compiler.tiling.loop_nest import LoopNest
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import MAX_WINDOW_FIELD, TapGrid
from myhdl_accel.spec.integers import ceil_div


@dataclass(frozen=True)
class AxisPlan:
    """Along one axis, tap `pass_index * pass_step + position * tap_step` is at `position`."""

    size: int
    """Taps in the engine's window."""
    stride: int
    """The engine's stride over the pixels that it is given."""
    pixel_step: int
    """Input pixels from one that is given to the next."""
    pass_count: int
    pass_step: int
    tap_step: int = 1
    phase_count: int = 1
    """Output pixels this far apart read pixels of the same dilated grid, and share a nest."""

    def get_taps(self) -> Array:
        """The kernel index of each pass and position. Those past the kernel have no weight."""
        passes, positions = np.ogrid[: self.pass_count, : self.size]
        return passes * self.pass_step + positions * self.tap_step


def map_depthwise(design: Design, layer: Layer) -> Iterator[Mapping]:
    if not (_is_depthwise(layer, design) and layer.groups == layer.weights.shape[0]):
        return
    narrower_columns = 0
    for grid in design.shape.depthwise_windows:
        for down, across in itertools.product(
            _plan_axis(layer.window, 0, grid.lines), _plan_axis(layer.window, 1, grid.columns)
        ):
            # The engine takes the first grid that is wide enough.
            if across.size > narrower_columns:
                yield _build_mapping(design, layer, grid, down, across)
        narrower_columns = grid.columns


def expand_channel_multiplier(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    """A copy of each input channel for each of its filters, and then one filter per channel."""
    if not (_is_depthwise(layer, design) and design.vector_lanes):
        return
    filters, source = layer.weights.shape[0], layer.input
    if filters > layer.groups:
        copies = Tensor(source.name, (*source.shape[:-1], filters), source.dtype)
        ones = Tensor.from_array("ones", np.ones((filters, 1, 1, 1), source.dtype))
        expansion = ConvolutionLayer(
            layer.name,
            source,
            ones,
            groups=layer.groups,
            output=copies,
            epilogue=Epilogue(),
            operators=layer.operators,
        )
        yield [expansion, replace(layer, input=copies, groups=filters)]


def _is_depthwise(layer: Layer, design: Design) -> TypeGuard[ConvolutionLayer]:
    return (
        bool(design.shape.depthwise_windows)
        and isinstance(layer, ConvolutionLayer)
        and layer.weights.shape[-1] == 1
        and layer.window.kernel != (1, 1)
    )


def _plan_axis(window: Window, axis: int, max_size: int) -> list[AxisPlan]:
    """The plan that reads the fewest pixels, and a tap per pass if that needs fewer nests."""
    kernel, stride, dilation = window.kernel[axis], window.stride[axis], window.dilation[axis]
    common = math.gcd(stride, dilation)
    grid_stride, phase_count = stride // common, dilation // common
    plans = []
    if grid_stride <= MAX_WINDOW_FIELD:
        # Adjacent taps share a pass.
        pass_count = ceil_div(kernel, min(max_size, MAX_WINDOW_FIELD))
        size = ceil_div(kernel, pass_count)
        plans.append(AxisPlan(size, grid_stride, dilation, pass_count, size, 1, phase_count))
    if (size := ceil_div(kernel, grid_stride)) <= min(max_size, MAX_WINDOW_FIELD):
        # Taps a stride apart share a pass, so that each pass reads pixels of its own.
        pixel_step, pass_count = grid_stride * dilation, min(kernel, grid_stride)
        plans.append(AxisPlan(size, 1, pixel_step, pass_count, 1, grid_stride, phase_count))
    gathered = AxisPlan(1, 1, stride, kernel, 1)
    best = min([*plans, gathered], key=lambda plan: plan.pass_count * plan.stride)
    return [best, gathered] if best.phase_count > 1 else [best]


def _build_mapping(
    design: Design, layer: ConvolutionLayer, grid: TapGrid, down: AxisPlan, across: AxisPlan
) -> Mapping:
    (nest,) = build_window_nests(layer, layer.input_zero)
    pass_count, vector = down.pass_count * across.pass_count, design.shape.vector
    arranged = _arrange_taps(layer, grid, down, across, vector)
    held, weights = pack_weights(design, replace(layer, weights=arranged), pass_count, vector)
    block_channels = min(layer.groups, design.sizes.pool_lanes)
    block_bytes = block_channels * layer.input.dtype.itemsize
    line_pitch, pixel_pitch = (
        step // stride for step, stride in zip(nest.streamed.step, layer.window.stride, strict=True)
    )
    line_tap_pitch, column_tap_pitch = nest.streamed.tap_step
    streamed = replace(
        nest.streamed,
        step=(down.pixel_step * line_pitch, across.pixel_step * pixel_pitch),
        tap_step=(down.pass_step * line_tap_pitch, across.pass_step * column_tap_pitch),
        group_step=block_bytes,
    )
    bounds = replace(
        nest.bounds,
        run_bytes=design.sizes.vector_bytes,
        taps=(down.pass_count, across.pass_count),
        block_outputs=block_channels,
        window=(down.size, across.size),
        window_stride=(down.stride, across.stride),
        depthwise=True,
        max_patch_columns=grid.max_input_columns,
    )
    batch_results, line_results, pixel_results = nest.output_steps
    output_steps = (
        batch_results,
        line_results * down.phase_count,
        pixel_results * across.phase_count,
    )
    nests = []
    for line, column in np.ndindex(
        min(down.phase_count, bounds.lines), min(across.phase_count, bounds.columns)
    ):
        start = (
            streamed.start[0] + line * nest.streamed.step[0],
            streamed.start[1] + column * nest.streamed.step[1],
        )
        phase_bounds = replace(
            bounds,
            lines=ceil_div(bounds.lines - line, down.phase_count),
            columns=ceil_div(bounds.columns - column, across.phase_count),
        )
        first_result = line * line_results + column * pixel_results
        nests.append(
            LoopNest(phase_bounds, held, replace(streamed, start=start), output_steps, first_result)
        )
    return Mapping(nests, weights)


def _arrange_taps(
    layer: ConvolutionLayer, grid: TapGrid, down: AxisPlan, across: AxisPlan, vector: int
) -> Tensor:
    """A held row for each filter and pass: the newest line first, each up to its newest pixel."""
    weights, line_taps, column_taps = layer.weights, down.get_taps(), across.get_taps()
    filters, kernel_lines, kernel_columns, _ = weights.shape
    arranged = np.empty((filters, down.pass_count, across.pass_count, vector), weights.dtype)
    arranged[...] = np.reshape(layer.weight_zero, (-1, 1, 1, 1))
    line_passes, lines = np.nonzero(line_taps < kernel_lines)
    column_passes, columns = np.nonzero(column_taps < kernel_columns)
    lanes = (down.size - lines[:, None]) * grid.columns - across.size + columns
    arranged[:, line_passes[:, None], column_passes, lanes] = weights.data[
        :, line_taps[line_passes, lines][:, None], column_taps[column_passes, columns], 0
    ]
    return Tensor.from_array(weights.name, arranged)
