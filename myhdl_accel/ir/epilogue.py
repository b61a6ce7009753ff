"""The vector unit's work on a layer's sums, in fixed point."""

from dataclasses import dataclass
from typing import NamedTuple

from myhdl_accel.ir.tensor import Array, Integers, Tensor
from myhdl_accel.spec.instruction import Combine, RowOperation

type Range = tuple[int, int]
"""The minimum and the maximum, inclusive."""


class FixedPoint(NamedTuple):
    """The factor multiplier / 2 ** shift."""

    multiplier: int = 1
    shift: int = 0


UNITY = FixedPoint()


@dataclass(frozen=True, eq=False)
class Side:
    """A second operand of the vector unit, with the output's shape. See `Combine`."""

    operation: Combine
    tensor: Tensor
    zero_point: int = 0
    own_range: Range | None = (-255, 255)
    """The scaled result is clamped to this first. It must fit an operand less its zero point.

    With None it only has to fit a sum, and `inner` replaces `own_multiplier` in ADD's first term.
    """
    own_multiplier: int = 1
    side_multiplier: int = 1
    shift: int = 0
    inner: FixedPoint = UNITY
    outer_multiplier: int = 1


@dataclass(frozen=True, eq=False)
class RowTransform:
    """A function of all the channels of a pixel. See `RowOperation`."""

    operation: RowOperation
    weight: int
    shift: int
    epsilon: int = 0
    exponentials: Integers | None = None
    """A softmax's table."""

    @property
    def sweep_count(self) -> int:
        return 3 if self.operation == RowOperation.SOFTMAX else 2


@dataclass(frozen=True, eq=False)
class Epilogue:
    """What the vector unit does to each sum, in this order. Arrays have a value per channel.

    1. Add `bias`.
    2. Multiply by `multiplier` (int32), divide by 2 ** `shift`, and round.
    3. Combine with `side`, or multiply by `second_scale` and round.
    4. Add `zero_point`.
    5. Clamp to `low` and `high`. A narrow output saturates to its type, unless a table follows;
       a wide one that does not fit is an overflow.
    6. Replace the result by the entry of `table` that its low byte selects. Then `low` and `high`
       must be given, and span at most 256 values.

    An intermediate value of step 3 that does not fit a sum is an overflow if the output is wide. If
    that is narrow it saturates, and `compiler.side_operands` chooses factors with which the output
    then saturates too.
    """

    bias: Array | int = 0
    """In floating point it is float32, and only a `low` of 0 may follow it."""
    multiplier: Integers | int = 1
    shift: Integers | int = 0
    side: Side | None = None
    zero_point: int = 0
    low: int | None = None
    high: int | None = None
    table: Integers | None = None
    double_rounding: bool = False
    """Each rounding is TFLite's pair of roundings, not one rounding half to even."""
    second_scale: FixedPoint | None = None
    nonnegative_scale: FixedPoint | None = None
    """The only factor of a sum that is not negative. It excludes `side`."""
    bias_fraction_bits: int = 0
    """The sum is shifted left by this before step 1, and must still fit. It excludes step 3."""
    row: RowTransform | None = None
    """Precedes step 1, and excludes step 3. A softmax also excludes steps 1, 2 and 6."""

    @property
    def can_take_side(self) -> bool:
        others = self.second_scale, self.nonnegative_scale, self.bias_fraction_bits, self.row
        return not any(others)
