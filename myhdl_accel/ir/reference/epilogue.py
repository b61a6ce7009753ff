"""The vector unit's arithmetic."""

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.ir.epilogue import Epilogue, Side
from myhdl_accel.ir.reference.rows import compute_row_terms
from myhdl_accel.ir.tensor import Integers
from myhdl_accel.spec.instruction import (
    FIRST_ROUNDING_SHIFT,
    SIDE_TERM_SHIFT,
    TABLE_ENTRIES,
    UPSCALE_SHIFT,
    Combine,
)
from myhdl_accel.spec.integers import clamp

type Wide = NDArray[np.int64]

_BEYOND_ANY_SUM = 1 << 60
_COMPARISONS: dict[Combine, np.ufunc] = {
    Combine.GREATER: np.greater,
    Combine.LESS: np.less,
    Combine.EQUAL: np.equal,
}


def scale_values(
    values: Wide, multiplier: Integers | int, shift: Integers | int, double_rounding: bool = False
) -> Wide:
    """values * multiplier / 2 ** shift, rounded, and saturated far beyond any sum."""
    factors = np.asarray(multiplier, np.int64)
    largest = _get_magnitude(values) * _get_magnitude(factors)
    dtype = np.int64 if largest < 1 << 62 else object
    shifts = np.asarray(shift, np.int64)
    products = values.astype(dtype, copy=False) * factors.astype(dtype, copy=False)
    if double_rounding:
        first_shifts = np.minimum(shifts, FIRST_ROUNDING_SHIFT)
        first = _round_shift(products, first_shifts)
        rounded = _round_shift(first, shifts - first_shifts, ties_down=first < 0)
    else:
        rounded = _round_shift(products, shifts, ties_down=(products >> shifts) & 1 == 0)
    if largest > _BEYOND_ANY_SUM:
        rounded = np.clip(rounded, -_BEYOND_ANY_SUM, _BEYOND_ANY_SUM)
    result: Wide = rounded.astype(np.int64, copy=False)
    return result


def _round_shift(values: Wide, shifts: Wide, ties_down: NDArray[np.bool] | None = None) -> Wide:
    """values / 2 ** shifts, to the nearest integer. Ties go up, except where `ties_down`."""
    is_inexact = shifts > 0
    rounded: Wide = values + (is_inexact << shifts - is_inexact)
    if ties_down is not None:
        rounded -= ties_down & is_inexact
    rounded >>= shifts
    return rounded


def _get_magnitude(values: Wide) -> int:
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def apply_epilogue(
    epilogue: Epilogue,
    sums: Wide,
    operands: Integers | None,
    narrow: np.dtype | None,
    sum_bits: int,
) -> Wide:
    """`sums` has every channel along its last axis, and `operands` are their side operands.

    The results saturate to the type `narrow`, if one is given. A result that depends on an
    overflowed intermediate value does not fit `sum_bits`.
    """
    return trace_epilogue(epilogue, sums, operands, narrow, sum_bits)[1]


def trace_epilogue(
    epilogue: Epilogue,
    sums: Wide,
    operands: Integers | None,
    narrow: np.dtype | None,
    sum_bits: int,
) -> tuple[Wide, Wide]:
    """The values that enter the clamp, and the results of `apply_epilogue`."""
    arithmetic = _Arithmetic(epilogue.double_rounding, sum_bits, narrow is not None)
    unlimited = arithmetic.scale_and_combine(epilogue, sums, operands) + epilogue.zero_point
    low = -_BEYOND_ANY_SUM if epilogue.low is None else epilogue.low
    high = _BEYOND_ANY_SUM if epilogue.high is None else epilogue.high
    if narrow is not None and epilogue.table is None:
        limits = np.iinfo(narrow)
        minimum, maximum = limits.min, limits.max
        low, high = clamp(low, minimum, maximum), clamp(high, minimum, maximum)
    values = np.minimum(np.maximum(unlimited, low), high)
    if epilogue.table is not None:
        values = epilogue.table[values % TABLE_ENTRIES].astype(np.int64)
    if arithmetic.overflowed is None:
        return unlimited, values
    return unlimited, np.where(arithmetic.overflowed, _BEYOND_ANY_SUM, values)


class _Arithmetic:
    """The steps before the zero point. `overflowed` marks the results that they invalidate."""

    def __init__(self, double_rounding: bool, sum_bits: int, is_narrow: bool) -> None:
        self._double_rounding, self._is_narrow = double_rounding, is_narrow
        self._sum_limit = 1 << sum_bits - 1
        self.overflowed: NDArray[np.bool] | None = None

    def scale_and_combine(self, epilogue: Epilogue, sums: Wide, operands: Integers | None) -> Wide:
        side = epilogue.side
        if epilogue.row:
            sums = self._scale(*compute_row_terms(epilogue.row, sums))
        if epilogue.bias_fraction_bits:
            shifted = self._scale(sums, 1 << epilogue.bias_fraction_bits, 0)
            sums = self._saturate(shifted, always_overflows=True)
        biased = sums + np.asarray(epilogue.bias, np.int64)
        if side and operands is not None and side.operation == Combine.BIAS:
            biased = biased + operands
        values = self._scale(biased, epilogue.multiplier, epilogue.shift)
        if side and operands is not None and side.operation not in (Combine.NONE, Combine.BIAS):
            return self._combine(side, values, operands.astype(np.int64) - side.zero_point)
        if epilogue.nonnegative_scale:
            values = np.where(sums < 0, values, biased)
        if epilogue.second_scale:
            biased = self._saturate(values)
            values = self._scale(biased, *epilogue.second_scale)
        if epilogue.nonnegative_scale:
            values = np.where(sums < 0, values, self._scale(biased, *epilogue.nonnegative_scale))
        return values

    def _combine(self, side: Side, values: Wide, other: Wide) -> Wide:
        operation, own_scale = side.operation, (side.own_multiplier, 0)
        if side.own_range is None:
            own, own_scale = self._saturate(values, always_overflows=True), side.inner
        else:
            own = np.clip(values, *side.own_range)
        if operation == Combine.MULTIPLY:
            return self._scale(own, other * side.own_multiplier, side.shift)
        if operation in (Combine.ADD_SCALED_OWN, Combine.ADD_SCALED_SIDE):
            scaled, exact = (own, other) if operation == Combine.ADD_SCALED_OWN else (other, own)
            total = self._saturate(self._scale(scaled << UPSCALE_SHIFT, *side.inner))
            total += (exact << SIDE_TERM_SHIFT) * side.side_multiplier
            return self._scale(total, side.outer_multiplier, side.shift)

        side_term = other * side.side_multiplier
        if operation == Combine.SCALED_PRODUCT:
            product = self._saturate(self._scale(own, side_term, 0))
            return self._scale(product, side.outer_multiplier, side.shift)
        if operation == Combine.ADD:
            total = self._saturate(self._scale(own, *own_scale)) + side_term
            return self._scale(total, 1, side.shift)
        negated_own_term = self._scale(own, -own_scale[0], own_scale[1])
        if operation in _COMPARISONS:
            truths: Wide = _COMPARISONS[operation](-negated_own_term, side_term).astype(np.int64)
            return truths
        select = np.maximum if operation == Combine.MAXIMUM else np.minimum
        return self._scale(select(-self._saturate(negated_own_term), side_term), 1, side.shift)

    def _scale(self, values: Wide, multiplier: Integers | int, shift: Integers | int) -> Wide:
        return scale_values(values, multiplier, shift, self._double_rounding)

    def _saturate(self, values: Wide, always_overflows: bool = False) -> Wide:
        saturated: Wide = np.clip(values, -self._sum_limit, self._sum_limit - 1)
        if always_overflows or not self._is_narrow:
            earlier = False if self.overflowed is None else self.overflowed
            self.overflowed = (saturated != values) | earlier
        return saturated
