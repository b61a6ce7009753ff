"""An element-wise pass over contiguous elements, recut into rows that fill the lanes."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import merge_axes
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import round_up


def reshape_to_wide_rows(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    if not (isinstance(layer, PoolLayer) and layer.is_elementwise):
        return
    shape, lanes = layer.output.shape, design.sizes.pool_lanes
    axes = merge_axes(shape, (layer.input or layer.output).strides, layer.output.strides)
    if not axes or axes[-1][1] != (1, 1):
        return
    length = axes[-1][0]
    period = 1 if layer.has_uniform_epilogue else shape[-1]
    widths = {math.lcm(period, lanes), period * max(1, lanes // period)}
    # A width that divides the length saves the instruction for the remainder.
    divisors = [
        n for n in range(period, design.sizes.max_task_outputs + 1, period) if not length % n
    ]
    if divisors:
        widths.add(max(divisors, key=lambda width: (width / round_up(width, lanes), -width)))
    for width in sorted(widths - {shape[-1]}):
        if width > length:
            continue
        split = length - length % width
        parts = [(0, split, width), (split, length, length - split)]
        yield [
            layer.map_tensors(
                partial(cut_rows, outer_shape=[n for n, _ in axes[:-1]], part=part)
            ).select_channels(np.arange(part[2]) % period)
            for part in parts
            if part[2]
        ]


def cut_rows(tensor: Tensor, outer_shape: list[int], part: tuple[int, int, int]) -> Tensor:
    """Elements `start` to `stop` of each contiguous stretch, as rows of `width`."""
    start, stop, width = part
    return (
        tensor.reshape(*outer_shape, -1)
        .slice_axis(-1, start, stop)
        .reshape(*outer_shape, -1, width)
    )
