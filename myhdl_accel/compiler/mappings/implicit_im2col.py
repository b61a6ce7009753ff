"""A convolution whose taps the DMA gathers. Groups may share a task, with diagonal weights."""

from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.compiler.mappings.mapping import Mapping, build_row_nests, build_window_nests
from myhdl_accel.compiler.mappings.matmul import get_line_length
from myhdl_accel.compiler.mappings.weights import pack_weights, split_groups
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import clamp


def map_implicit_im2col(design: Design, layer: Layer) -> Iterator[Mapping]:
    if not isinstance(layer, ConvolutionLayer):
        return
    filters, *_, group_inputs = layer.weights.shape
    if layer.groups == 1:
        # A kernel line that is contiguous in memory fills vectors that few channels would not.
        yield _build_mapping(design, layer, 1, layer.has_contiguous_lines)
        return
    group_outputs = filters // layer.groups
    maximum = clamp(design.sizes.max_task_outputs // group_outputs, 1, layer.groups)
    if layer.summation:
        maximum = 1  # A weight of 0 would turn another group's infinity into a NaN.
    candidates = {1, design.shape.vector // group_inputs, design.shape.lanes // group_outputs}
    for merged_groups in sorted({clamp(count, 1, maximum) for count in candidates}):
        yield _build_mapping(design, layer, merged_groups, merges_columns=False)


def _build_mapping(
    design: Design, layer: ConvolutionLayer, merged_groups: int, merges_columns: bool
) -> Mapping:
    kernel = layer.window.kernel
    taps = (kernel[0], 1) if merges_columns else kernel
    run_length = merged_groups * layer.weights.shape[-1] * (kernel[1] if merges_columns else 1)
    held, weights = pack_weights(design, layer, taps[0] * taps[1], run_length, merged_groups)
    if layer.window == Window():
        line_length = get_line_length(design)
        nests = build_row_nests(layer.input, layer.output, layer.input_zero, None, line_length)
    else:
        nests = build_window_nests(layer, layer.input_zero)
    run_bytes = run_length * layer.input.dtype.itemsize
    nests = [
        replace(nest, bounds=replace(nest.bounds, taps=taps, run_bytes=run_bytes), held=held)
        for nest in nests
    ]
    parts = [part for nest in nests for part in split_groups(design, layer, nest, merged_groups)]
    return Mapping(parts, weights)
