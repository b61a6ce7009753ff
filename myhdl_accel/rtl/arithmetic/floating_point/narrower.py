"""Rounds binary32 to a shorter format."""

from myhdl import always_comb, block, instances

from myhdl_accel.rtl.arithmetic.floating_point import fields
from myhdl_accel.rtl.arithmetic.floating_point.rounder import (
    FloatFlags,
    Unrounded,
    denormalizer,
    float_encoder,
)
from myhdl_accel.rtl.common.delay import interface_delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, unsigned
from myhdl_accel.spec.formats import BINARY32, FloatFormat


def get_narrower_latency(encoding: FloatFormat) -> int:
    return 1 + (encoding.bias < BINARY32.bias)


@block
def float_narrower(clk: Input, value: Input, result: Output, encoding: FloatFormat) -> Instances:
    """`result` is `value` in `encoding` a cycle later, or two if that has a smaller range."""
    offset = encoding.bias - BINARY32.bias - 1
    decoded = Unrounded(BINARY32.fraction_bits + 1, 1 + offset, BINARY32.max_exponent + offset)
    flags, delayed_flags = FloatFlags(), FloatFlags()
    headroom, significand = decoded.headroom, decoded.significand

    if headroom.min < 0:
        headroom, significand = unsigned(len(headroom) - 1), like(significand)
        underflow_stage = denormalizer(clk, decoded, headroom, significand)
    flag_delay = interface_delay(clk, flags, delayed_flags, get_narrower_latency(encoding) - 1)
    round_stage = float_encoder(clk, delayed_flags, headroom, significand, result, encoding)

    @always_comb
    def decode_value() -> None:
        flags.negative.next = fields.is_negative(value, BINARY32)
        flags.infinite.next = not fields.is_finite(value, BINARY32)
        flags.nan.next = fields.is_nan(value, BINARY32)
        decoded.headroom.next = fields.get_exponent(value, BINARY32) + offset
        decoded.significand.next = fields.get_significand(value, BINARY32)

    return instances()
