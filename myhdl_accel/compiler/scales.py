"""Real scale factors as the integers that the vector unit multiplies and shifts by.

Each `make_` function gives the scaling of an Epilogue. The caller adds the zero point, the limits
and any integer bias.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from myhdl_accel.ir.epilogue import Epilogue, FixedPoint
from myhdl_accel.ir.operators import Rounding
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import MAX_SHIFT, MULTIPLIER_BITS, get_field_bits
from myhdl_accel.util.errors import InputError

COMBINE_MULTIPLIER_BITS = get_field_bits("own_multiplier")


def quantize_scales(
    scale: ArrayLike, rounding: Rounding = Rounding.HALF_EVEN
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """An Epilogue's `multiplier` and `shift` for a scale, or for one scale per channel.

    multiplier / 2 ** shift has 31 significant bits, so a float32 from 2 ** -40 up is exact.
    """
    scales = np.asarray(scale, np.float64)
    shifts = get_largest_shifts(scales, MULTIPLIER_BITS)
    exact = np.ldexp(scales, shifts)
    if rounding == Rounding.TFLITE:
        # TFLite rounds the multiplier half away from zero, and flushes one below 2 ** -32.
        exact = np.sign(exact) * np.floor(np.abs(exact) + 0.5) * (shifts < MAX_SHIFT)
    return np.asarray(np.rint(exact), np.int64), shifts


def quantize_scale(scale: float, rounding: Rounding = Rounding.HALF_EVEN) -> FixedPoint:
    return FixedPoint(*map(int, quantize_scales(scale, rounding)))


def quantize_scale_pair(own_scale: float, side_scale: float = 0.0) -> tuple[int, int, int]:
    """A Side's `own_multiplier`, `side_multiplier` and `shift`.

    The two share the shift, so the larger has 17 significant bits.
    """
    scales = np.array([own_scale, side_scale], np.float64)
    shift = int(get_largest_shifts(np.abs(scales).max(), COMBINE_MULTIPLIER_BITS))
    own, side = np.rint(np.ldexp(scales, shift))
    return int(own), int(side), shift


def get_largest_shifts(scale: ArrayLike, bits: int) -> NDArray[np.int64]:
    """The largest shifts with which the rounded multipliers fit `bits` signed bits."""
    scales = np.asarray(scale, np.float64)
    is_valid = np.abs(scales) < (1 << bits - 1) - 0.5
    if not is_valid.all():
        invalid = scales[~is_valid][0]
        raise InputError(
            f"a scale must be a number of magnitude below 2**{bits - 1}, not {invalid}"
        )
    fractions, exponents = np.frexp(np.abs(scales))
    carries = np.rint(np.ldexp(fractions, bits - 1)) == 1 << bits - 1
    return np.asarray(np.minimum(bits - 1 - exponents - carries, MAX_SHIFT), np.int64)


def make_scale_epilogue(scale: ArrayLike, rounding: Rounding) -> Epilogue:
    """round(sum * scale), with one scale or one per channel."""
    multiplier, shift = quantize_scales(scale, rounding)
    return Epilogue(multiplier=multiplier, shift=shift, double_rounding=rounding == Rounding.TFLITE)


def make_affine_epilogue(
    design: Design, scale: ArrayLike, bias: ArrayLike, sum_bound: int | None
) -> Epilogue:
    """round((sum + bias) * scale) for a real `bias`.

    If `sum_bound` bounds the sums' magnitude, a scale may be too small for its bias to fit, as in a
    batch normalisation's unused channels. The two then trade a factor, where that is harmless.
    """
    scales, biases = np.broadcast_arrays(
        np.asarray(scale, np.float64), np.asarray(bias, np.float64)
    )
    if not (np.isfinite(scales).all() and np.isfinite(biases).all()):
        raise InputError("the bias and the scale must be finite")
    max_bias = (1 << design.formats.sum.bits - 1) - 1
    spare_bits = design.formats.sum.bits - 1 - (sum_bound or 1).bit_length()
    fraction_bits = int(np.clip(np.frexp(np.abs(scales).max())[1] + 4, 0, min(spare_bits, 30)))
    offsets = np.ldexp(biases * scales, fraction_bits)
    used_scales = np.copysign(np.maximum(np.abs(scales), np.abs(offsets) / max_bias), scales)
    scale_errors = np.abs(used_scales - scales)
    errors = np.ldexp(np.abs(used_scales), -fraction_bits - 1) + scale_errors * (
        sum_bound or max_bias
    )
    if errors.max() > 0.25:
        raise InputError(
            f"a bias of up to {np.abs(biases).max():g} with a scale of up to "
            f"{np.abs(scales).max():g} needs more than {design.formats.sum.bits} bits"
        )
    multiplier, shift = quantize_scales(np.ldexp(used_scales, -fraction_bits))
    fixed_biases = np.rint(offsets / np.where(used_scales == 0, 1, used_scales)).astype(np.int64)
    return Epilogue(fixed_biases, multiplier, shift, bias_fraction_bits=fraction_bits)


def make_average_epilogue(
    design: Design, scale: ArrayLike, count: int, rounding: Rounding
) -> Epilogue:
    """round(sum * scale / count), exact also where that lies halfway between two integers.

    Rounding.TFLITE is that of its AveragePool: once, half away from zero.
    """
    scales = np.asarray(scale, np.float64)
    if rounding == Rounding.TFLITE_MEAN:
        # The quotient is truncated and not normalised, which decides where it is first rounded.
        multiplier, shift = quantize_scales(scales, Rounding.TFLITE)
        extra_shift = np.clip(MAX_SHIFT - 1 - shift, 0, count.bit_length() - 1)
        quotient = (multiplier << extra_shift) // count
        return Epilogue(multiplier=quotient, shift=shift + extra_shift, double_rounding=True)
    multiplier, shift = quantize_scales(scales / count)
    if rounding == Rounding.TFLITE:
        # A multiplier that is slightly too large moves each tie away from zero.
        shift = np.maximum(shift - 1, 0)
        magnitude = np.floor(np.ldexp(np.abs(scales) / count, shift)) + 1
        return Epilogue(multiplier=(np.sign(scales) * magnitude).astype(np.int64), shift=shift)

    # Only an even denominator gives ties, and a power of two gives an exact multiplier.
    denominators = {(Fraction(each) / count).denominator for each in set(np.ravel(scales).tolist())}
    max_guard_bits = MULTIPLIER_BITS - 3 - design.formats.streamed.storage_bits
    max_guard_bits -= max(0, int(np.frexp(np.abs(scales).max())[1]) - 1)
    inexact = [n for n in denominators if n % 2 == 0 and n.bit_count() > 1]
    guard_bits = max(
        (n.bit_length() for n in inexact if n.bit_length() <= max_guard_bits), default=0
    )
    if not guard_bits:
        return Epilogue(multiplier=multiplier, shift=shift)
    # The first rounding removes the multiplier's error, and its guard bits keep all else apart.
    return Epilogue(
        multiplier=multiplier, shift=shift - guard_bits, second_scale=FixedPoint(1, guard_bits)
    )


def make_rectifier_epilogue(
    input_scale: float,
    output_scale: float,
    slopes: ArrayLike,
    slope_scale: float,
    rounding: Rounding,
) -> Epilogue:
    """PReLU of an input less its zero point. The real slopes are `slopes * slope_scale`.

    `slopes` has one value or one per channel. With Rounding.TFLITE they must be integers.
    """
    nonnegative_scale = quantize_scale(input_scale / output_scale, rounding)
    negative_scale = input_scale * slope_scale / output_scale
    if rounding == Rounding.TFLITE:
        return Epilogue(
            multiplier=np.asarray(slopes, np.int64),
            double_rounding=True,
            second_scale=quantize_scale(negative_scale, rounding),
            nonnegative_scale=nonnegative_scale,
        )
    multiplier, shift = quantize_scales(np.asarray(slopes, np.float64) * negative_scale)
    return Epilogue(multiplier=multiplier, shift=shift, nonnegative_scale=nonnegative_scale)
