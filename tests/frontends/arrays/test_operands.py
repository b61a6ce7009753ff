import re

import numpy as np
import pytest

from myhdl_accel import InputError
from myhdl_accel.frontends.arrays.operands import cast_exactly, to_counts, to_operand


@pytest.mark.parametrize(
    ("values", "bits", "zero", "dtype"),
    [
        ([[-128, 127]], 8, 0, np.int8),
        ([[0, 255]], 8, 0, np.uint8),
        ([[0.0, 255.0]], 8, 0, np.uint8),
        ([[0, 1]], 8, 200, np.uint8),
        (np.uint8([[0, 1]]), 8, -3, np.int8),
        ([[True, False]], 8, 0, np.uint8),
        ([[-32768, 200]], 16, 0, np.int16),
        (np.uint64([[65535]]), 16, 0, np.uint16),
    ],
)
def test_the_type_holds_the_values_and_the_zero_point(values, bits, zero, dtype):
    typed, typed_zero = to_operand("A", values, bits, zero)
    assert typed.dtype == typed_zero.dtype == dtype
    assert (typed == values).all() and typed_zero == zero


@pytest.mark.parametrize(
    ("values", "zero", "cause"),
    [
        ([[0, 0], [0, 256]], 0, "A has 256 at row 2, column 2, which does not fit uint8"),
        ([[0, -129]], 0, "A has -129 at row 1, column 2, which does not fit int8"),
        ([[-1], [200]], 0, "200 at row 2, column 1, which does not fit int8 (-128 to 127); the un"),
        ([[1, 2.5]], 0, "A has 2.5 at row 1, column 2, which is not a whole number"),
        ([[np.nan]], 0, "nan at row 1, column 1"),
        ([[1, -np.inf]], 0, "-inf at row 1, column 2"),
        ([[10**30]], 0, "1e+30 at row 1, column 1"),
        (np.uint64([[2**64 - 1]]), 0, "18446744073709551615 at row 1, column 1"),
        ([[[0, 300]]], 0, "300 at index [0, 0, 1]"),
        ([[-1]], 200, "the zero point of A is 200, which does not fit int8"),
        ([[1j]], 0, "must hold real numbers"),
        ([["1"]], 0, "must hold real numbers"),
        ([[1], [1, 2]], 0, "not a rectangular array"),
        (np.zeros((0, 3)), 0, "A is empty"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_index(values, zero, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        to_operand("A", values, 8, zero)


def test_a_float_just_past_a_wide_type_does_not_wrap():
    with pytest.raises(InputError, match="does not fit int32"):
        cast_exactly("the bias", np.float32([2**31]), np.dtype(np.int32))


def test_counts_repeat_to_fill():
    assert to_counts("padding", (1, 2), 4, 0) == (1, 2, 1, 2)
    for value in ((1, 2, 3), -1, 1.5, "1", ()):
        with pytest.raises(InputError, match="padding must be 1, 2 or 4 whole numbers"):
            to_counts("padding", value, 4, 0)
