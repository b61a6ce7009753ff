"""A maximum over a window as one over its lines and one over its columns, for fewer taps."""

from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design


def separate_maximum(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not (isinstance(layer, PoolLayer) and layer.input and layer.reduction == "max"):
        return
    if min(layer.window.kernel) == 1:
        return
    window, (batches, _, width, channels) = layer.window, layer.input.shape
    top, left, bottom, right = window.padding
    vertical = Window(
        (window.kernel[0], 1), (window.stride[0], 1), (top, 0, bottom, 0), (window.dilation[0], 1)
    )
    horizontal = Window(
        (1, window.kernel[1]), (1, window.stride[1]), (0, left, 0, right), (1, window.dilation[1])
    )
    maxima = Tensor("maxima", (batches, layer.output.shape[1], width, channels), layer.input.dtype)
    yield [
        PoolLayer(layer.name, layer.input, vertical, "max", output=maxima),
        replace(layer, input=maxima, window=horizontal),
    ]
