"""The last stages of every floating-point operation: normalise, round and encode."""

from typing import Any

from myhdl import always, block, concat, instances, modbv

from myhdl_accel.rtl.common.delay import interface_delay
from myhdl_accel.rtl.common.interfaces import Forward, Interface, clone_interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, signed, unsigned
from myhdl_accel.spec.formats import FloatFormat
from myhdl_accel.spec.integers import index_bits

ROUNDING_BITS = 2
"""The guard bit and the sticky bit below a significand."""


class FloatFlags(Interface[Forward]):
    """With `infinite` or `nan` the other members of a result are ignored. `nan` takes priority."""

    def __init__(self) -> None:
        self.negative = self.forward(flag())
        self.infinite = self.forward(flag())
        self.nan = self.forward(flag())


class Unrounded(Interface[Forward]):
    """A magnitude that is exact, or exact but for a sticky lowest bit.

    The top bit of `significand` has the weight of the smallest normal result times
    2 ** `headroom`, so `headroom` limits the left shift that normalises it.
    """

    def __init__(self, significand_bits: int, min_headroom: int, max_headroom: int) -> None:
        headroom_bits = max(max_headroom, -min_headroom).bit_length()
        headroom = signed(headroom_bits + 1) if min_headroom < 0 else unsigned(headroom_bits)
        self.headroom = self.forward(headroom)
        self.significand = self.forward(unsigned(significand_bits))


def shift_right_sticky(value: Any, distance: Any) -> Any:
    """`value >> distance` for a `distance` from 0 up, with bit 0 set if a set bit is lost."""
    bits = len(value)
    levels = index_bits(bits)
    shifted, amount = modbv(0)[bits:], modbv(0)[levels:]
    shifted[:] = value
    amount[:] = distance if distance >> levels == 0 else 2**levels - 1
    for level in reversed(range(levels)):
        if amount[level]:
            shifted[:] = concat(shifted[bits : 2**level] >> 1, shifted[2**level + 1 :] != 0)
    return shifted


@block
def float_rounder(
    clk: Input,
    flags: FloatFlags[Input],
    source: Unrounded[Input],
    result: Output,
    encoding: FloatFormat,
) -> Instances:
    """`result` is `source` in `encoding`, three cycles later, or four if `headroom` is signed."""
    levels, can_underflow = index_bits(len(source.significand)), source.headroom.min < 0
    coarse, normalized = clone_interface(source), clone_interface(source)
    delayed_flags = FloatFlags()
    aligned = unsigned(max(len(source.significand), encoding.fraction_bits + 1 + ROUNDING_BITS))
    exponent = unsigned(len(source.headroom) - can_underflow)

    coarse_stage = normalizer(clk, source, coarse, levels - levels // 2, levels)
    fine_stage = normalizer(clk, coarse, normalized, 0, levels - levels // 2)
    if can_underflow:
        underflow_stage = denormalizer(clk, normalized, exponent, aligned)
        magnitude = exponent, aligned
    else:
        magnitude = normalized.headroom, normalized.significand
    flag_delay = interface_delay(clk, flags, delayed_flags, 2 + can_underflow)
    round_stage = float_encoder(clk, delayed_flags, *magnitude, result, encoding)
    return instances()


@block
def normalizer(
    clk: Input, source: Unrounded[Input], sink: Unrounded[Output], low: int, high: int
) -> Instances:
    """A cycle later, `sink` is `source` without leading zeros, as far as `headroom` allows.

    It shifts left by 2 ** n for some of the n from `low` to `high` - 1.
    """
    bits, sign_bit = len(source.significand), len(source.headroom) - 1
    is_signed = source.headroom.min < 0

    @always(clk.posedge)
    def shift_left() -> None:
        shifted, distance = modbv(0)[bits:], modbv(0)[high:]
        shifted[:] = source.significand
        # While `at_limit`, the distance so far equals the high bits of `headroom`.
        at_limit = source.headroom >> high == 0
        for level in reversed(range(low, high)):
            limit_bit = bool(source.headroom >> level & 1)
            allowed = not (is_signed and source.headroom[sign_bit]) and (limit_bit or not at_limit)
            if allowed and shifted[bits : bits - 2**level] == 0:
                shifted[:] = shifted << 2**level
                distance[level] = True
            elif limit_bit:
                at_limit = False
        sink.significand.next = shifted
        sink.headroom.next = source.headroom - distance

    return shift_left


@block
def denormalizer(
    clk: Input, source: Unrounded[Input], headroom: Output, significand: Output
) -> Instances:
    """A cycle later, a negative `source.headroom` has become 0 by a right shift."""
    bits, sign_bit = len(significand), len(source.headroom) - 1
    padding = bits - len(source.significand)

    @always(clk.posedge)
    def shift_right() -> None:
        padded, distance = modbv(0)[bits:], modbv(0)[sign_bit + 1 :]
        padded[:] = source.significand << padding
        distance[:] = 0
        if source.headroom[sign_bit]:
            distance[:] = -source.headroom
            headroom.next = 0
        else:
            headroom.next = source.headroom[sign_bit:]
        significand.next = shift_right_sticky(padded, distance)

    return shift_right


@block
def float_encoder(
    clk: Input,
    flags: FloatFlags[Input],
    headroom: Input,
    significand: Input,
    result: Output,
    encoding: FloatFormat,
) -> Instances:
    """Rounds a normalised magnitude to nearest even, and packs it into `result` a cycle later."""
    fraction_bits, exponent_bits = encoding.fraction_bits, encoding.exponent_bits
    bits = max(len(significand), fraction_bits + 1 + ROUNDING_BITS)
    padding, lowest = bits - len(significand), bits - 1 - fraction_bits
    infinity = encoding.max_exponent << fraction_bits
    quiet_nan = infinity | 1 << fraction_bits - 1
    overflow_headroom = encoding.max_exponent - 1

    @always(clk.posedge)
    def round_result() -> None:
        padded, exponent = modbv(0)[bits:], modbv(0)[exponent_bits:]
        magnitude = modbv(0)[exponent_bits + fraction_bits :]
        padded[:] = significand << padding
        normal = padded[bits - 1]
        if normal:
            exponent[:] = headroom + 1
        round_up = padded[lowest - 1] and (padded[lowest] or padded[lowest - 1 :] != 0)
        # A carry out of the fraction increments the exponent, up to infinity.
        magnitude[:] = concat(exponent, padded[bits - 1 : lowest]) + round_up
        if flags.nan:
            magnitude[:] = quiet_nan
        elif flags.infinite or (normal and headroom >= overflow_headroom):
            magnitude[:] = infinity
        result.next = concat(flags.negative, magnitude).signed()

    return round_result
