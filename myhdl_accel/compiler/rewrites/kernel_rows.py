"""A first layer with short kernel rows, which a copy first packs into whole vectors.

The copy gathers each output column's kernel row from every input line, and stores those rows one
after another. A whole window is then one run.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.compiler.rewrites.windows import swap_image_axes
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div


def gather_kernel_rows(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not isinstance(layer, ConvolutionLayer) or layer.groups > 1 or not design.vector_lanes:
        return
    source, window, shape = layer.input, layer.window, design.shape
    filters, kernel_lines, kernel_columns, channels = layer.weights.shape
    (batches, height, _, _), (_, lines, columns, _) = source.shape, layer.output.shape
    row_length = kernel_columns * channels
    row_slices = ceil_div(row_length, shape.vector)
    saved_slices = kernel_lines * row_slices - ceil_div(kernel_lines * row_length, shape.vector)
    copy_cycles = height * row_slices * ceil_div(row_length, shape.lanes)
    if (
        window.dilation[0] > 1
        or lines * saved_slices * ceil_div(filters, shape.lanes) <= copy_cycles
    ):
        return

    top, left, bottom, right = window.padding
    rows = Tensor("kernel rows", (batches, columns, height, row_length), source.dtype)
    rows = rows.transpose(0, 2, 1, 3)
    identity = np.eye(row_length, dtype=source.dtype).reshape(-1, 1, kernel_columns, channels)
    copy = ConvolutionLayer(
        layer.name,
        source,
        Tensor.from_array("selection", identity),
        Window((1, kernel_columns), (1, window.stride[1]), (0, left, 0, right), window.dilation),
        input_zero=layer.input_zero,
        output=rows,
        epilogue=Epilogue(zero_point=layer.input_zero),
    )
    convolution = replace(
        layer,
        input=rows,
        weights=layer.weights.reshape(filters, kernel_lines, 1, row_length),
        window=Window((kernel_lines, 1), (window.stride[0], 1), (top, 0, bottom, 0)),
    )
    yield [copy, swap_image_axes(convolution)]
