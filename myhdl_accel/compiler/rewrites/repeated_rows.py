"""An element-wise pass whose input is one short row for all pixels, such as a gate per channel.

A copy repeats that row until it fills the lanes, so that each row of the pass spans several pixels.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from myhdl_accel.compiler.rewrites.wide_rows import cut_rows
from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import merge_axes
from myhdl_accel.spec.design import Design


def repeat_broadcast_row(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not (isinstance(layer, PoolLayer) and layer.is_elementwise and layer.input):
        return
    source, channels = layer.input, layer.output.shape[-1]
    axes = merge_axes(source.shape, source.strides, layer.output.strides)
    if len(axes) < 2 or axes[-1] != (channels, (1, 1)) or axes[-2][1] != (0, channels):
        return
    outer_shape, pixel_count = [length for length, _ in axes[:-2]], axes[-2][0]
    width = math.lcm(channels, design.sizes.pool_lanes)
    repeat_count, length = width // channels, pixel_count * channels
    if not 1 < repeat_count < pixel_count:
        return
    rows = Tensor("repeated rows", (*outer_shape, 1, width), source.dtype)
    repeats = source.reshape(*outer_shape, pixel_count, channels).slice_axis(-2, 0, repeat_count)
    layers: list[Layer] = [PoolLayer(layer.name, repeats, output=rows.reshape(*repeats.shape))]
    split = length - length % width
    for part in ((0, split, width), (split, length, length - split)):
        if part[2]:
            wide = layer.map_output(partial(cut_rows, outer_shape=outer_shape, part=part))
            row = rows.slice_axis(-1, 0, part[2]).broadcast_to(wide.output.shape)
            layers.append(replace(wide, input=row).select_channels(np.arange(part[2]) % channels))
    yield layers
