"""Transformations of a layer with a window, which several rewrites use."""

from dataclasses import replace

from myhdl_accel.ir.layers import ConvolutionLayer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window


def has_dense_lines(image: Tensor) -> bool:
    """Whether each line of an NHWC tensor is contiguous."""
    return image.shape[2] == 1 or image.strides[2] == image.shape[3]


def is_column(layer: ConvolutionLayer | PoolLayer) -> bool:
    """Whether the input and the output have one column of several lines."""
    source = layer.input
    return source is not None and source.shape[2] == layer.output.shape[2] == 1 < source.shape[1]


def slice_output_columns[Kind: (ConvolutionLayer, PoolLayer)](
    layer: Kind, start: int, stop: int
) -> Kind:
    """The layer that gives these columns of the output."""
    (top, left, bottom, right), stride = layer.window.padding, layer.window.stride[1]
    padding = top, left - start * stride, bottom, right - (layer.output.shape[2] - stop) * stride
    part = layer.map_output(lambda tensor: tensor.slice_axis(2, start, stop))
    return replace(part, window=replace(layer.window, padding=padding))


def swap_image_axes[Kind: (ConvolutionLayer, PoolLayer)](layer: Kind) -> Kind:
    """The same layer, with its lines as columns."""
    window = layer.window
    top, left, bottom, right = window.padding
    swapped = Window(
        window.kernel[::-1], window.stride[::-1], (left, top, right, bottom), window.dilation[::-1]
    )
    return replace(layer.map_tensors(lambda tensor: tensor.transpose(0, 2, 1, 3)), window=swapped)
