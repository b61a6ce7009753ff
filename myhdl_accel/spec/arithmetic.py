"""Widths and latencies of the shared arithmetic blocks."""

from myhdl_accel.spec.formats import BINARY32, FloatFormat
from myhdl_accel.spec.integers import ceil_div

FLOAT_ROUNDER_LATENCY = 3
FLOAT_ADDER_LATENCY = 3 + FLOAT_ROUNDER_LATENCY
MULTIPLIER_OPERAND_BITS = 18
"""The widest signed operand: what one DSP block takes."""


def get_multiplier_latency(target: str) -> int:
    """Cycles from operands to product. All targets agree, so cycle counts hold on each of them."""
    return 2


def get_pair_product_latency(target: str) -> int:
    """Cycles through Winograd's pre-adders and their multiplier."""
    return 1 + get_multiplier_latency(target)


def get_paired_sum_bits(sum_bits: int) -> int:
    """A sum of pair products, given the width of the dot product that it stands for."""
    return sum_bits + 1


def count_significand_limbs(encoding: FloatFormat) -> int:
    """The pieces of a significand that each fit a multiplier's operand."""
    return ceil_div(encoding.fraction_bits + 1, MULTIPLIER_OPERAND_BITS - 1)


def get_significand_product_latency(encoding: FloatFormat, target: str) -> int:
    return get_multiplier_latency(target) + 2 * (count_significand_limbs(encoding) - 1)


def get_product_headroom(encoding: FloatFormat) -> tuple[int, int]:
    """The range of the exponent of a product's top bit, from that of binary32's smallest normal."""
    offset = BINARY32.bias - 2 * encoding.bias
    return 2 + offset, 2 * encoding.max_exponent + offset


def get_product_latency(encoding: FloatFormat | None, target: str) -> int:
    """Cycles through a cell's multiplier. `encoding` is None for integers."""
    if encoding is None:
        return get_multiplier_latency(target)
    can_underflow = get_product_headroom(encoding)[0] < 0
    return get_significand_product_latency(encoding, target) + FLOAT_ROUNDER_LATENCY + can_underflow


def get_adder_latency(encoding: FloatFormat | None) -> int:
    """Cycles through a cell's adder. `encoding` is None for integers."""
    return FLOAT_ADDER_LATENCY if encoding else 1
