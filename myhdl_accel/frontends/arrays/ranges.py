"""Bounds on a job's results, which decide the default output type without computing them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.ir.tensor import Array


@dataclass(frozen=True)
class Interval:
    low: float
    high: float

    @classmethod
    def enclose(cls, *values: ArrayLike) -> Interval:
        arrays = [np.asarray(value) for value in values]
        return cls(min(float(x.min()) for x in arrays), max(float(x.max()) for x in arrays))

    @classmethod
    def from_operand(
        cls, values: Array, zero_point: ArrayLike, has_padding: bool = False
    ) -> Interval:
        """Of `values` less their zero point."""
        difference = cls.enclose(values).combine(np.subtract, cls.enclose(zero_point))
        return cls.enclose(difference.low, difference.high, 0) if has_padding else difference

    def combine(self, operation: np.ufunc, other: Interval) -> Interval:
        """`operation` must have its extremes at the corners, as sums and products do."""
        return Interval.enclose(operation.outer((self.low, self.high), (other.low, other.high)))

    def fits(self, dtype: np.dtype) -> bool:
        limits = np.iinfo(dtype)
        return bool(limits.min <= np.rint(self.low) and np.rint(self.high) <= limits.max)


def bound_dot_products(operand: Interval, weights: Array, zero_points: Array) -> Interval:
    """Of values in `operand` times each row of `weights`, less `zero_points`, summed."""
    centered = np.subtract(weights, zero_points, dtype=np.int32)
    positive = np.maximum(centered, 0).sum(axis=-1, dtype=np.float64)
    negative = np.minimum(centered, 0).sum(axis=-1, dtype=np.float64)
    return Interval.enclose(
        positive * operand.low + negative * operand.high,
        positive * operand.high + negative * operand.low,
    )
