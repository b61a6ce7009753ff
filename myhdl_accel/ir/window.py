"""The geometry of a two-dimensional sliding window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Pair = tuple[int, int]
"""Vertical and horizontal."""
type Padding = tuple[int, int, int, int]
"""Top, left, bottom and right."""

NO_PADDING: Padding = (0, 0, 0, 0)


@dataclass(frozen=True)
class Window:
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    dilation: Pair = (1, 1)

    def get_span(self, axis: int) -> int:
        """Input pixels from the first tap to the last, inclusive."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def get_output_size(self, height: int, width: int) -> Pair:
        return self._count_outputs(0, height), self._count_outputs(1, width)

    def count_taps(
        self, axis: int, size: int, counted_padding: Padding = NO_PADDING
    ) -> NDArray[np.int64]:
        """For each output along `axis`, its taps within `size` pixels and `counted_padding`."""
        starts = np.arange(self._count_outputs(axis, size)) * self.stride[axis] - self.padding[axis]
        first_tap = np.maximum(0, -((starts + counted_padding[axis]) // self.dilation[axis]))
        last_tap = (size + counted_padding[axis + 2] - 1 - starts) // self.dilation[axis]
        return np.maximum(0, np.minimum(last_tap + 1, self.kernel[axis]) - first_tap)

    def _count_outputs(self, axis: int, size: int) -> int:
        padded_size = size + self.padding[axis] + self.padding[axis + 2]
        return (padded_size - self.get_span(axis)) // self.stride[axis] + 1
