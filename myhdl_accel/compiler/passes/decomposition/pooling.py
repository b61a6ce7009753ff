"""Reductions as pooling, and averages as regions in which every window has one divisor."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from myhdl_accel.compiler.passes.decomposition.parameters import transform_output
from myhdl_accel.ir.operators import Operator, Pool, Reduce
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def decompose_reduce(operator: Reduce) -> Iterator[Operator]:
    """The reduced axes are the image, the last other axis the channels, and the rest the batch."""
    source, shape = operator.input, operator.input.shape
    reduced = [axis for axis, length in enumerate(shape) if length != operator.output.shape[axis]]
    unreduced = [axis for axis in range(source.ndim) if axis not in reduced]
    channels = shape[unreduced[-1]] if unreduced else 1
    width = shape[reduced[-1]] if reduced else 1
    height = math.prod(shape[axis] for axis in reduced[:-1])
    image = source.transpose(*unreduced[:-1], *reduced, *unreduced[-1:]).reshape(
        -1, height, width, channels
    )
    reshaped = transform_output(operator, lambda tensor: tensor.reshape(-1, 1, 1, channels))
    members: dict[str, Any] = vars(reshaped) | {"input": image, "window": Window((height, width))}
    yield Pool(**members)


def decompose_pool(operator: Pool) -> Iterator[Operator]:
    """Padding cuts the windows at the edges, so an average there has a smaller divisor."""
    if operator.reduction != "average":
        yield operator
        return
    window = operator.window
    for lines, columns in itertools.product(*(_find_regions(operator, axis) for axis in (0, 1))):

        def select(tensor: Tensor, lines: range = lines, columns: range = columns) -> Tensor:
            return tensor.slice_axis(1, lines.start, lines.stop).slice_axis(
                2, columns.start, columns.stop
            )

        padding = list(window.padding)
        for axis, region in enumerate((lines, columns)):
            padding[axis] -= region.start * window.stride[axis]
            padding[axis + 2] -= (operator.output.shape[1 + axis] - region.stop) * window.stride[
                axis
            ]
        top, left, bottom, right = padding
        part = replace(operator, window=replace(window, padding=(top, left, bottom, right)))
        yield transform_output(part, select)


def get_divisor(operator: Pool) -> int:
    """The element count of each window of a decomposed average, or 1 for another reduction."""
    if operator.reduction != "average":
        return 1
    sizes = operator.input.shape[1:3]
    counts = (operator.window.count_taps(n, sizes[n], operator.counted_padding) for n in (0, 1))
    return math.prod(int(count[0]) for count in counts)


def _find_regions(operator: Pool, axis: int) -> list[range]:
    """The ranges of output indices along `axis` whose windows count equally many taps."""
    size = operator.input.shape[1 + axis]
    counts = operator.window.count_taps(axis, size, operator.counted_padding)
    if not counts.all():
        raise UnsupportedOnDeviceError("a window lies wholly in the padding, so it has no average")
    edges = [0, *(np.flatnonzero(np.diff(counts)) + 1).tolist(), len(counts)]
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]
