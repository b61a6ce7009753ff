"""A second operand of the vector unit, combined with each result."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.frontends.arrays.operands import (
    check_broadcast,
    get_single_integer,
    get_single_real,
    to_operand,
    to_real_array,
    to_sums,
)
from myhdl_accel.frontends.arrays.ranges import Interval
from myhdl_accel.ir.operators import BinaryOperation
from myhdl_accel.ir.tensor import Integers, Shape
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

OPERATIONS = (*get_args(BinaryOperation.__value__), "accumulate")
_COMPARISONS = ("greater", "less", "equal")
_NAME = "the element-wise operand"


@dataclass(frozen=True)
class Elementwise:
    """round(operation(value * value_scale, (operand - zero_point) * scale)) for each scaled value.

    "accumulate" is different: its operand is as wide as a sum, and is added before the scale.
    """

    operation: str
    operand: ArrayLike
    """It has the result's shape, or broadcasts to it."""
    zero_point: int = 0
    scale: float = 1.0
    value_scale: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.operation, str) or self.operation not in OPERATIONS:
            raise InputError(
                f"an element-wise operation is one of {', '.join(OPERATIONS)}, "
                f"not {self.operation!r}"
            )


@dataclass(frozen=True)
class SideOperand:
    """An `Elementwise` whose members have been checked."""

    operation: str
    values: Integers
    """Broadcast to the result."""
    zero_point: int
    scale: float
    value_scale: float

    @classmethod
    def from_option(cls, design: Design, option: Elementwise, shape: Shape) -> SideOperand:
        if not isinstance(option, Elementwise):
            raise InputError("elementwise must be an Elementwise(operation, operand)")
        scale = get_single_real("the element-wise scale", option.scale)
        value_scale = get_single_real("the element-wise value_scale", option.value_scale)
        if not np.isfinite([scale, value_scale]).all():
            raise InputError(
                f"the element-wise scales must be finite, not {scale} and {value_scale}"
            )
        if option.operation == "accumulate":
            has_zero_point = to_real_array("zero_point", option.zero_point).any()
            if has_zero_point or scale != 1 or value_scale != 1:
                raise InputError("accumulate takes no zero point and no scales")
            values, zero_point = to_sums(_NAME, option.operand, design), 0
        else:
            values, zero_points = to_operand(_NAME, option.operand, design.bits, option.zero_point)
            zero_point = get_single_integer(f"the zero point of {_NAME}", zero_points)
        check_broadcast(_NAME, values, shape)
        return cls(option.operation, np.broadcast_to(values, shape), zero_point, scale, value_scale)

    @property
    def is_addend(self) -> bool:
        return self.operation == "accumulate"

    def bound_results(self, values: Interval) -> Interval:
        if self.operation in _COMPARISONS:
            return Interval(0, 1)
        own = values.combine(np.multiply, Interval.enclose(self.value_scale))
        side = Interval.from_operand(self.values, self.zero_point)
        side = side.combine(np.multiply, Interval.enclose(self.scale))
        return own.combine(np.add if self.is_addend else getattr(np, self.operation), side)
