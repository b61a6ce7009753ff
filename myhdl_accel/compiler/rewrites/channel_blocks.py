"""Pooling of one line with many channels, whose tasks span blocks of channels as their lines."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design


def use_channel_blocks_as_lines(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not (isinstance(layer, PoolLayer) and layer.input) or layer.is_elementwise:
        return
    (_, lines, columns, channels), lanes = layer.output.shape, design.sizes.pool_lanes
    is_line = layer.input.shape[1] == lines == layer.window.kernel[0] == 1
    is_line = is_line and layer.window.padding[0] == 0
    if is_line and channels > columns * lanes and layer.has_uniform_epilogue:
        (_, left, _, right), stride = layer.window.padding, (1, layer.window.stride[1])
        layer = replace(
            layer, window=replace(layer.window, stride=stride, padding=(0, left, 0, right))
        )
        split = channels - channels % lanes
        yield [
            layer.select_channels(np.arange(width)).map_tensors(
                partial(_split_channels, start=start, stop=stop, width=width)
            )
            for start, stop, width in ((0, split, lanes), (split, channels, channels - split))
            if width
        ]


def _split_channels(image: Tensor, start: int, stop: int, width: int) -> Tensor:
    batches, _, columns, _ = image.shape
    return image.slice_axis(3, start, stop).reshape(batches, columns, -1, width).move_axis(2, 1)
