"""The binary32 adder."""

from myhdl import always, block, instances, modbv

from myhdl_accel.rtl.arithmetic.floating_point import fields
from myhdl_accel.rtl.arithmetic.floating_point.rounder import (
    FloatFlags,
    Unrounded,
    float_rounder,
    shift_right_sticky,
)
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.spec.formats import BINARY32

GUARD_BITS = 3
"""Guard, round and sticky: enough for a difference that loses one leading bit."""
ALIGNED_BITS = BINARY32.fraction_bits + 1 + GUARD_BITS


@block
def float_adder(clk: Input, augend: Input, addend: Input, total: Output) -> Instances:
    """`total` is the binary32 sum, six cycles later. It never stalls.

    The stages order the operands by magnitude, align the smaller, add, normalise twice and round.
    """
    larger, smaller = unsigned(BINARY32.bits), unsigned(BINARY32.bits - 1)
    subtract, aligned_subtract = flag(), flag()
    exponent = unsigned(BINARY32.exponent_bits)
    larger_significand = unsigned(BINARY32.fraction_bits + 1)
    smaller_significand = unsigned(ALIGNED_BITS)
    aligned_flags, flags = FloatFlags(), FloatFlags()
    exact_sum = Unrounded(ALIGNED_BITS + 1, 0, BINARY32.max_exponent)

    rounder = float_rounder(clk, flags, exact_sum, total, BINARY32)

    @always(clk.posedge)
    def order_operands() -> None:
        subtract.next = fields.is_negative(augend, BINARY32) != fields.is_negative(addend, BINARY32)
        if fields.get_magnitude(augend, BINARY32) < fields.get_magnitude(addend, BINARY32):
            larger.next = addend[BINARY32.bits :]
            smaller.next = fields.get_magnitude(augend, BINARY32)
        else:
            larger.next = augend[BINARY32.bits :]
            smaller.next = fields.get_magnitude(addend, BINARY32)

    @always(clk.posedge)
    def align_smaller() -> None:
        distance, padded = modbv(0)[BINARY32.exponent_bits :], modbv(0)[ALIGNED_BITS:]
        distance[:] = fields.get_exponent(larger, BINARY32) - fields.get_exponent(smaller, BINARY32)
        padded[:] = fields.get_significand(smaller, BINARY32) << GUARD_BITS
        smaller_significand.next = shift_right_sticky(padded, distance)
        larger_significand.next = fields.get_significand(larger, BINARY32)
        exponent.next = fields.get_exponent(larger, BINARY32)
        aligned_subtract.next = subtract
        # A NaN has the largest magnitude, and an exact difference of 0 is positive.
        cancels = subtract and fields.get_magnitude(larger, BINARY32) == smaller
        infinite = not fields.is_finite(larger, BINARY32)
        aligned_flags.negative.next = fields.is_negative(larger, BINARY32) and not cancels
        aligned_flags.infinite.next = infinite
        aligned_flags.nan.next = fields.is_nan(larger, BINARY32) or (infinite and cancels)

    @always(clk.posedge)
    def add_significands() -> None:
        # One adder serves both signs.
        operand = modbv(0)[ALIGNED_BITS + 1 :]
        operand[:] = smaller_significand
        if aligned_subtract:
            operand[:] = ~operand
        exact_sum.significand.next = (larger_significand << GUARD_BITS) + operand + aligned_subtract
        exact_sum.headroom.next = exponent
        flags.negative.next = aligned_flags.negative
        flags.infinite.next = aligned_flags.infinite
        flags.nan.next = aligned_flags.nan

    return instances()
