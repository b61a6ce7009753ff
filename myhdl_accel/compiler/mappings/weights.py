"""A convolution's weights, packed as the DMA reads them, and its groups as blocks of outputs."""

from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.mappings.mapping import PackedWeights
from myhdl_accel.compiler.tiling.loop_nest import HeldAccessPattern, LoopNest
from myhdl_accel.ir.layers import ConvolutionLayer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import round_up


def pack_weights(
    design: Design,
    layer: ConvolutionLayer,
    run_count: int,
    run_length: int,
    merged_groups: int = 1,
    min_run_pitch: int = 0,
) -> tuple[HeldAccessPattern, PackedWeights]:
    """Each filter as `run_count` aligned runs of `run_length` weights.

    A run spans the channels of `merged_groups` groups. Outside the filter's own group, and up to
    the next run, it holds the filter's zero point.
    """
    weights = layer.weights
    filters, group_length = weights.shape[0], run_length // merged_groups
    word_length = design.sizes.word_bytes // weights.dtype.itemsize
    run_pitch = round_up(max(run_length, min_run_pitch), word_length)
    tensor = Tensor(weights.name, (filters, run_count, run_pitch), weights.dtype)

    def pack() -> Array:
        packed = np.empty(tensor.shape, weights.dtype)
        packed[...] = np.reshape(layer.weight_zero, (-1, 1, 1))
        runs = weights.data.reshape(filters, run_count, group_length)
        group_in_task = np.arange(filters) // (filters // layer.groups) % merged_groups
        for group in range(merged_groups):
            selected = group_in_task == group
            packed[selected, :, group * group_length : (group + 1) * group_length] = runs[selected]
        return packed

    run_step = run_pitch * weights.dtype.itemsize
    return HeldAccessPattern(run_count * run_step, run_step), PackedWeights(tensor, pack)


def split_groups(
    design: Design, layer: ConvolutionLayer, nest: LoopNest, merged_groups: int = 1
) -> list[LoopNest]:
    """A block of outputs per `merged_groups` groups, or a nest per group that exceeds a tile."""
    if layer.groups == 1:
        return [nest]
    assert nest.held
    filters, *_, group_inputs = layer.weights.shape
    group_outputs, streamed = filters // layer.groups, nest.streamed
    group_bytes = group_inputs * layer.input.dtype.itemsize
    if merged_groups > 1 or group_outputs <= design.shape.tile_rows:
        bounds = replace(nest.bounds, block_outputs=merged_groups * group_outputs)
        streamed = replace(streamed, group_step=merged_groups * group_bytes)
        return [replace(nest, bounds=bounds, streamed=streamed)]
    line_start, column_start = streamed.start
    return [
        replace(
            nest,
            bounds=replace(nest.bounds, channels=group_outputs),
            held=replace(nest.held, offset=group * group_outputs * nest.held.row_step),
            streamed=replace(streamed, start=(line_start, column_start + group * group_bytes)),
            first_result=nest.first_result + group * group_outputs,
            first_channel=group * group_outputs,
        )
        for group in range(layer.groups)
    ]
