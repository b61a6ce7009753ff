"""A convolution of many small images, whose tasks span the batch and not one image.

With a single output pixel this is a matrix product.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.rewrites.windows import has_dense_lines
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design

MAX_OUTPUT_COLUMNS = 8
"""Each takes an instruction and a copy of the weights."""


def use_batch_as_columns(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not isinstance(layer, ConvolutionLayer) or layer.groups > 1 or layer.window == Window():
        return
    batches, lines, columns, _ = layer.output.shape
    is_small = columns <= MAX_OUTPUT_COLUMNS and lines * columns < 2 * design.shape.tile_rows
    if batches <= columns or not is_small or not has_dense_lines(layer.input):
        return
    if layer.window.dilation[1] == 1 and layer.window.count_taps(1, layer.input.shape[2]).all():
        yield [_extract_column(layer, column) for column in range(columns)]


def _extract_column(layer: ConvolutionLayer, column: int) -> Layer:
    """The taps of a kernel line that lie inside the image are contiguous: one wide pixel."""
    window, (batches, height, width, _) = layer.window, layer.input.shape
    first = column * window.stride[1] - window.padding[1]
    start, stop = max(first, 0), min(first + window.kernel[1], width)
    kernels = layer.weights.data[:, :, start - first : stop - first]
    pixels = layer.input.slice_axis(2, start, stop).reshape(batches, height, 1, -1)

    def swap(tensor: Tensor) -> Tensor:
        return tensor.transpose(2, 1, 0, 3)

    return replace(
        layer.map_output(lambda tensor: swap(tensor.slice_axis(2, column, column + 1))),
        input=swap(pixels),
        weights=Tensor.from_array(
            layer.weights.name, np.reshape(kernels, (*kernels.shape[:2], 1, -1))
        ),
        window=Window(
            (window.kernel[0], 1),
            (window.stride[0], 1),
            (window.padding[0], 0, window.padding[2], 0),
            (window.dilation[0], 1),
        ),
    )
