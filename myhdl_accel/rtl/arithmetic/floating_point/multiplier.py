"""The multiplier: two operands of one format, and a binary32 product."""

from myhdl import always, always_comb, block, concat, instances

from myhdl_accel.rtl.arithmetic.floating_point import fields
from myhdl_accel.rtl.arithmetic.floating_point.rounder import FloatFlags, Unrounded, float_rounder
from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.delay import delay, interface_delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, signed
from myhdl_accel.spec.arithmetic import (
    count_significand_limbs,
    get_product_headroom,
    get_significand_product_latency,
)
from myhdl_accel.spec.formats import BINARY32, FloatFormat


@block
def float_multiplier(
    clk: Input, a: Input, b: Input, product: Output, encoding: FloatFormat, target: str
) -> Instances:
    """`product` is `a * b` rounded to binary32, after a fixed latency. It never stalls.

    An operand has a bit above its encoding, and padding has all its bits low. The product of
    padding is +0, even with an infinity or a NaN.
    """
    significand_bits, present_bit = encoding.fraction_bits + 1, encoding.bits
    latency = get_significand_product_latency(encoding, target)
    min_headroom, max_headroom = get_product_headroom(encoding)
    headroom_offset = min_headroom - 2
    exact_product = Unrounded(2 * significand_bits, min_headroom, max_headroom)
    a_significand, b_significand = signed(significand_bits + 1), signed(significand_bits + 1)
    full_product, headroom = signed(2 * significand_bits + 1), like(exact_product.headroom)
    early_flags, flags = FloatFlags(), FloatFlags()

    if count_significand_limbs(encoding) == 1:
        significands = multiplier(clk, a_significand, b_significand, full_product, target)
    else:
        significands = split_multiplier(clk, a_significand, b_significand, full_product, target)
    headroom_delay = delay(clk, headroom, exact_product.headroom, latency - 1)
    flag_delay = interface_delay(clk, early_flags, flags, latency - 1)
    rounder = float_rounder(clk, flags, exact_product, product, BINARY32)

    @always_comb
    def decode_significands() -> None:
        a_significand.next = fields.get_significand(a, encoding)
        b_significand.next = fields.get_significand(b, encoding)

    @always(clk.posedge)
    def decode_exponents() -> None:
        both_present = a[present_bit] and b[present_bit]
        infinite = not (fields.is_finite(a, encoding) and fields.is_finite(b, encoding))
        zero = fields.get_magnitude(a, encoding) == 0 or fields.get_magnitude(b, encoding) == 0
        nan = fields.is_nan(a, encoding) or fields.is_nan(b, encoding) or (infinite and zero)
        negative = fields.is_negative(a, encoding) != fields.is_negative(b, encoding)
        exponent_sum = fields.get_exponent(a, encoding) + fields.get_exponent(b, encoding)
        headroom.next = exponent_sum + headroom_offset
        early_flags.negative.next = both_present and negative
        early_flags.infinite.next = both_present and infinite
        early_flags.nan.next = both_present and nan

    @always_comb
    def drive_significand() -> None:
        exact_product.significand.next = full_product[2 * significand_bits :]

    return instances()


@block
def split_multiplier(clk: Input, a: Input, b: Input, product: Output, target: str) -> Instances:
    """`a * b` for values from 0 up that exceed a DSP block: four multipliers, then two cycles."""
    half_bits = len(a) // 2
    a_low, a_high, b_low, b_high = (signed(half_bits + 1) for _ in range(4))
    low_low, low_high, high_low, high_high = (signed(2 * half_bits + 1) for _ in range(4))
    outer_products, cross_sum = like(product), signed(2 * half_bits + 2)

    multipliers = [
        multiplier(clk, a_low, b_low, low_low, target),
        multiplier(clk, a_low, b_high, low_high, target),
        multiplier(clk, a_high, b_low, high_low, target),
        multiplier(clk, a_high, b_high, high_high, target),
    ]

    @always_comb
    def split_operands() -> None:
        a_low.next = a[half_bits:]
        a_high.next = a[2 * half_bits : half_bits]
        b_low.next = b[half_bits:]
        b_high.next = b[2 * half_bits : half_bits]

    @always(clk.posedge)
    def add_partial_products() -> None:
        outer_products.next = concat(high_high[2 * half_bits :], low_low[2 * half_bits :])
        cross_sum.next = low_high + high_low
        product.next = outer_products + (cross_sum << half_bits)

    return instances()
