"""A convolution with few channels, with adjacent output pixels as its output channels.

Each input line is then a signal of one channel, and the weights are a band matrix: one shifted
copy of the kernel for each pixel of a pack.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.rewrites.windows import (
    has_dense_lines,
    is_column,
    slice_output_columns,
    swap_image_axes,
)
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div

CANDIDATE_COUNT = 3
MAX_BAND_WEIGHTS = 1 << 20
_INSTRUCTION_CYCLES = 150


def pack_pixels_as_channels(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not isinstance(layer, ConvolutionLayer):
        return
    if is_swapped := is_column(layer):
        layer = swap_image_axes(layer)
    channels, (_, _, width, filters) = layer.input.shape[3], layer.output.shape
    if not (has_dense_lines(layer.input) and has_dense_lines(layer.output)):
        return
    if layer.groups > 1 and channels >= design.shape.vector:
        return
    pack_sizes = [
        size
        for size in range(1, min(width, max(1, design.sizes.max_task_outputs // filters)) + 1)
        if size * filters * layer.window.kernel[0] * _get_band_length(layer, size)
        <= MAX_BAND_WEIGHTS
    ]
    cycles = {size: _bound_cycles(design, layer, size) for size in pack_sizes}
    for size in sorted(cycles, key=cycles.__getitem__)[:CANDIDATE_COUNT]:
        if is_swapped or layer.groups > 1 or cycles[size] < _bound_cycles(design, layer, 1):
            split = width - width % size
            parts = [(0, split, size), (split, width, width - split)]
            yield [
                _pack_pixels(slice_output_columns(layer, start, stop), part_size)
                for start, stop, part_size in parts
                if part_size
            ]


def _get_band_length(layer: ConvolutionLayer, pack_size: int) -> int:
    window = layer.window
    return ((pack_size - 1) * window.stride[1] + window.get_span(1)) * layer.input.shape[3]


def _bound_cycles(design: Design, layer: ConvolutionLayer, pack_size: int) -> float:
    """The engine's or the bus's cycles. It only selects the sizes that the planner then costs."""
    shape, word_bytes = design.shape, design.sizes.word_bytes
    batches, lines, width, filters = layer.output.shape
    pixel_bytes = layer.input.shape[3] * layer.input.dtype.itemsize
    cycles = 0.0
    for size, count in ((pack_size, width // pack_size), (width % pack_size, 1)):
        if size:
            length = _get_band_length(layer, size)
            steps = size * layer.window.stride[1], layer.window.padding[1], layer.input.shape[2]
            is_aligned = all(step * pixel_bytes % word_bytes == 0 for step in steps)
            run_bytes = length * layer.input.dtype.itemsize
            load = (
                ceil_div(run_bytes, word_bytes) if is_aligned else 1 + (run_bytes - 1) / word_bytes
            )
            compute = ceil_div(length, shape.vector) * ceil_div(size * filters, shape.lanes)
            runs = batches * lines * count * layer.window.kernel[0]
            cycles += runs * max(load, compute / shape.streamed_rows) + _INSTRUCTION_CYCLES
    return cycles


def _pack_pixels(layer: ConvolutionLayer, pack_size: int) -> Layer:
    window, (batches, height, _, channels) = layer.window, layer.input.shape
    filters, kernel_lines, _, group_inputs = layer.weights.shape
    length = _get_band_length(layer, pack_size)
    band = np.empty(
        (pack_size, filters, kernel_lines, length // channels, channels), layer.weights.dtype
    )
    band[...] = np.reshape(layer.weight_zero, (-1, 1, 1, 1))
    kernels, group_outputs = layer.weights.data, filters // layer.groups
    for pixel, group in np.ndindex(pack_size, layer.groups):
        first = pixel * window.stride[1]
        columns = slice(first, first + window.get_span(1), window.dilation[1])
        outputs = slice(group * group_outputs, (group + 1) * group_outputs)
        inputs = slice(group * group_inputs, (group + 1) * group_inputs)
        band[pixel, outputs, :, columns, inputs] = kernels[outputs]

    top, left, bottom, right = window.padding
    source_filters = np.arange(pack_size * filters) % filters
    packed = layer.select_channels(source_filters).map_output(
        lambda tensor: tensor.reshape(*tensor.shape[:2], -1, pack_size * filters)
    )
    return replace(
        packed,
        input=layer.input.reshape(batches, height, -1, 1),
        weights=Tensor.from_array(layer.weights.name, band.reshape(-1, kernel_lines, length, 1)),
        window=Window(
            (kernel_lines, length),
            (window.stride[0], pack_size * window.stride[1] * channels),
            (top, left * channels, bottom, right * channels),
            (window.dilation[0], 1),
        ),
        groups=1,
        weight_zero=np.broadcast_to(layer.weight_zero, filters)[source_filters],
    )
