"""LOGISTIC and TANH as TFLite Micro computes them, in 32-bit fixed point.

LiteRT's kernels use floats, and differ by one step where a result is close to a tie. A number in
the format Qn has n integer bits and 31 - n fraction bits.
"""

import math

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.frontends.tflite.context import round_half_away

type FixedPoint = NDArray[np.int64]

_INPUT_INTEGER_BITS = 4
_ALMOST_ONE = 2**31 - 1
_NEWTON_ITERATIONS = 3


def compute_logistic(steps: FixedPoint, scale: float) -> FixedPoint:
    """Return the int8 results for the real inputs `steps * scale`."""
    magnitude, is_saturated = _convert_input(steps, scale)
    positive = np.minimum(_invert_one_plus(_exp_negated(magnitude, 4)) << 1, _ALMOST_ONE)
    positive = np.select([is_saturated, steps == 0], [_ALMOST_ONE, 2**30], positive)
    result = _shift_right(np.where(steps < 0, _ALMOST_ONE - positive, positive), 23)
    return np.clip(result - 128, -128, 127)


def compute_tanh(steps: FixedPoint, scale: float) -> FixedPoint:
    """tanh(x) = 2 / (1 + exp(-2x)) - 1. Reading x from Q4 as Q5 doubles it."""
    magnitude, is_saturated = _convert_input(steps, scale)
    positive = _invert_one_plus(_exp_negated(magnitude, 5)) - _encode(1, 2) << 2
    result = _shift_right(np.where(is_saturated, _ALMOST_ONE, positive), 24)
    return np.clip(np.sign(steps) * result, -128, 127)


def _convert_input(steps: FixedPoint, scale: float) -> tuple[FixedPoint, NDArray[np.bool_]]:
    """Return the inputs' magnitudes in Q4, and which are beyond the kernel's radius."""
    fraction, exponent = math.frexp(scale * 2 ** (31 - _INPUT_INTEGER_BITS))
    radius = math.floor(math.ldexp(_encode(2**_INPUT_INTEGER_BITS - 1, 4), -exponent))
    is_saturated = np.abs(steps) >= radius
    shifted = np.where(is_saturated, 0, steps) << max(exponent, 0)
    product = _shift_right(_multiply(shifted, _encode(fraction)), max(-exponent, 0))
    return np.abs(product), is_saturated


def _exp_negated(magnitude: FixedPoint, integer_bits: int) -> FixedPoint:
    """exp(-magnitude) in Q0: a Taylor series around -1/8, and a factor for each higher bit."""
    quarter = _encode(0.25, integer_bits)
    low_part = (-magnitude & quarter - 1) - quarter
    x = (low_part << integer_bits) + _encode(1 / 8)
    square = _multiply(x, x)
    high_terms = _shift_right(_multiply(square, square), 2) + _multiply(square, x)
    series = x + _shift_right(_multiply(high_terms, _encode(1 / 3)) + square, 1)
    centre = _encode(math.exp(-1 / 8))
    result = centre + _multiply(series, centre)
    for power in range(-2, integer_bits):
        has_bit = low_part + magnitude & _encode(2**power, integer_bits)
        result = np.where(has_bit, _multiply(result, _encode(math.exp(-(2**power)))), result)
    return np.where(magnitude == 0, _ALMOST_ONE, result)


def _invert_one_plus(x: FixedPoint) -> FixedPoint:
    """2 / (1 + x) in Q2, for x in Q0, by Newton's method from the best linear estimate."""
    half_sum = x + _ALMOST_ONE + 1 >> 1
    estimate = _encode(48 / 17, 2) + _multiply(half_sum, _encode(-32 / 17, 2))
    for _ in range(_NEWTON_ITERATIONS):
        residual = _encode(1, 2) - _multiply(half_sum, estimate)
        estimate = estimate + (_multiply(estimate, residual) << 2)
    return estimate


def _encode(value: float, integer_bits: int = 0) -> int:
    return int(round_half_away(value * 2 ** (31 - integer_bits)))


def _multiply(a: FixedPoint, b: FixedPoint | int) -> FixedPoint:
    return a * b + 2**30 >> 31


def _shift_right(x: FixedPoint, count: int) -> FixedPoint:
    """Ties round away from 0."""
    return np.sign(x) * (np.abs(x) + (1 << count >> 1) >> count)
