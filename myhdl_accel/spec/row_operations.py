"""The number formats of softmax and normalisation. See `RowOperation`.

A row's statistics give a denominator D. The hardware takes D's leading one and the MANTISSA_BITS
after it, and interpolates the reciprocal or the inverse square root of that in a small table.
"""

from collections.abc import Callable

from myhdl_accel.spec.instruction import TABLE_ENTRIES

MAX_ROW_LENGTH = 8192
MAX_TASK_ROWS = 256
"""Rows whose statistics the vector unit holds at once."""
EXPONENTIAL_BITS = 22
"""An entry of a softmax's table is unsigned, and takes 32 bits of memory."""
EXPONENTIAL_TABLE_BYTES = 4 * TABLE_ENTRIES
TOTAL_BITS = 34
"""A row's unsigned sum of exponentials or of squares."""
ROW_SUM_BITS = 22
"""A row's signed sum."""
MAX_WEIGHT = 8192
"""`side_multiplier` of a row operation: the factor of the total in D."""
DENOMINATOR_FRACTION_BITS = 10
EPSILON_BITS = 56
DENOMINATOR_BITS = 58
SEGMENT_BITS, OFFSET_BITS = 4, 11
MANTISSA_BITS = SEGMENT_BITS + OFFSET_BITS
FACTOR_FRACTION_BITS = 16


def _tabulate(function: Callable[[float], float]) -> tuple[tuple[int, int], ...]:
    """For each segment of 1 to 2, the first value and the decrease of the closest line."""
    lines, step = [], 1 / (1 << SEGMENT_BITS)
    for index in range(1 << SEGMENT_BITS):
        first, middle, last = (
            function(1 + (index + part) * step) * (1 << FACTOR_FRACTION_BITS)
            for part in (0, 0.5, 1)
        )
        chord_error = (first + last) / 2 - middle
        lines.append((round(first - chord_error / 2), round(first - last)))
    return tuple(lines)


EVEN_ROOT, ODD_ROOT, RECIPROCAL = range(3)
FACTOR_LINES = (
    *_tabulate(lambda mantissa: mantissa**-0.5),
    *_tabulate(lambda mantissa: (2 * mantissa) ** -0.5),
    *_tabulate(lambda mantissa: 1 / mantissa),
)
"""Indexed by the function, and then by the segment. A root's function is its exponent's parity."""
