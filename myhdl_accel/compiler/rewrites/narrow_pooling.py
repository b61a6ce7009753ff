"""Pooling with fewer channels than lanes, or with windows that overlap."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.rewrites.windows import (
    has_dense_lines,
    is_column,
    slice_output_columns,
    swap_image_axes,
)
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import make_strided_view
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div


def sum_on_engine(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    """A sum over a window is a depthwise convolution whose weights are 1."""
    if not (isinstance(layer, PoolLayer) and layer.input and layer.reduction == "sum"):
        return
    # An engine that slides the window reads each pixel once, where pooling reads it per tap.
    overlaps = math.prod(layer.window.kernel) * layer.output.size > layer.input.size
    if _is_narrow(design, layer) or (design.shape.has_windows and overlaps):
        yield [_convolve_with_ones(layer, layer.input, layer.window)]


def pool_whole_lines(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    """A maximum at every column, with a line's elements as channels. A copy applies any stride."""
    if not (
        isinstance(layer, PoolLayer) and layer.reduction == "max" and _is_narrow(design, layer)
    ):
        return
    if is_column(layer):
        layer = swap_image_axes(layer)
    source, window, (batches, lines, columns, channels) = (
        layer.input,
        layer.window,
        layer.output.shape,
    )
    assert source
    # Only the columns whose windows lie inside the image are contiguous runs of the input.
    stride, left = window.stride[1], window.padding[1]
    start = max(0, ceil_div(left, stride))
    stop = min(columns, (source.shape[2] + left - window.get_span(1)) // stride + 1)
    if (stop - start) * channels < design.sizes.pool_lanes or not has_dense_lines(source):
        return
    width = (stop - start - 1) * stride + 1
    taps = make_strided_view(
        source.slice_axis(2, start * stride - left, None),
        (*source.shape[:2], window.kernel[1], width * channels),
        (*source.strides[:2], window.dilation[1] * channels, 1),
    )
    padding = window.padding[0], 0, window.padding[2], 0
    line_window = Window(window.kernel, (window.stride[0], 1), padding, (window.dilation[0], 1))
    interior = slice_output_columns(layer, start, stop)
    edges = [slice_output_columns(layer, a, b) for a, b in ((0, start), (stop, columns)) if a < b]
    if stride == 1 and has_dense_lines(layer.output):
        merged = interior.map_output(_merge_line).select_channels(
            np.arange(width * channels) % channels
        )
        yield [replace(merged, input=taps, window=line_window), *edges]
    else:
        maxima = Tensor("maxima", (batches, lines, width, channels), source.dtype)
        pooling = PoolLayer(layer.name, taps, line_window, "max", output=_merge_line(maxima))
        yield [pooling, *edges, _convolve_with_ones(interior, maxima, Window(stride=(1, stride)))]


def _merge_line(image: Tensor) -> Tensor:
    return image.reshape(*image.shape[:2], 1, -1)


def _is_narrow(design: Design, layer: PoolLayer) -> bool:
    return not layer.is_elementwise and layer.output.shape[-1] <= max(
        1, design.sizes.pool_lanes // 2
    )


def _convolve_with_ones(layer: PoolLayer, source: Tensor, window: Window) -> ConvolutionLayer:
    channels = source.shape[3]
    ones = np.broadcast_to(np.ones((), source.dtype), (channels, *window.kernel, 1))
    return ConvolutionLayer(
        layer.name,
        source,
        Tensor.from_array("ones", ones),
        window,
        channels,
        layer.input_zero,
        output=layer.output,
        epilogue=layer.epilogue,
    )
