"""The row unit's arithmetic. Rows lie along the last axis."""

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.ir.epilogue import RowTransform
from myhdl_accel.spec.instruction import MAX_SHIFT, TABLE_ENTRIES, RowOperation
from myhdl_accel.spec.row_operations import (
    DENOMINATOR_BITS,
    DENOMINATOR_FRACTION_BITS,
    FACTOR_LINES,
    MANTISSA_BITS,
    OFFSET_BITS,
    RECIPROCAL,
    SEGMENT_BITS,
)

type Wide = NDArray[np.int64]

_FACTOR_LINES = np.array(FACTOR_LINES)


def compute_row_terms(row: RowTransform, values: Wide) -> tuple[Wide, Wide, Wide]:
    """Each element's numerator, and the multiplier and the shift of its row."""
    if row.operation == RowOperation.SOFTMAX:
        assert row.exponentials is not None
        indices = (values - values.max(axis=-1, keepdims=True)) % TABLE_ENTRIES
        numerators = row.exponentials[indices].astype(np.int64)
        integer_part = numerators.sum(axis=-1, keepdims=True) * row.weight
    else:
        center = values.sum(axis=-1, keepdims=True) * (row.operation == RowOperation.LAYER_NORM)
        numerators = values * row.weight - center
        integer_part = np.square(values).sum(axis=-1, keepdims=True) * row.weight - center**2
    # A denominator of 0 comes only with numerators of 0.
    denominators = np.maximum((integer_part << DENOMINATOR_FRACTION_BITS) + row.epsilon, 1)

    exponents = np.searchsorted(1 << np.arange(DENOMINATOR_BITS), denominators, "right") - 1
    top_bit = DENOMINATOR_BITS - 1
    mantissas = (denominators << top_bit - exponents >> top_bit - MANTISSA_BITS) % 2**MANTISSA_BITS
    if row.operation == RowOperation.SOFTMAX:
        functions, shifts = np.full_like(exponents, RECIPROCAL), exponents
    else:
        functions, shifts = exponents % 2, exponents // 2
    lines = _FACTOR_LINES[(functions << SEGMENT_BITS) + (mantissas >> OFFSET_BITS)]
    multipliers = lines[..., 0] - (lines[..., 1] * (mantissas % 2**OFFSET_BITS) >> OFFSET_BITS)
    return numerators, multipliers, (shifts + row.shift) & MAX_SHIFT
