"""Softmax and normalisation of 8-bit rows as the row unit's integers.

Each function gives the scaling of an Epilogue, and raises InputError unless a bound on its error is
below one step. The caller adds the zero point and the limits.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.compiler.scales import quantize_scales
from myhdl_accel.ir.epilogue import Epilogue, RowTransform
from myhdl_accel.spec.instruction import MAX_SHIFT, MULTIPLIER_BITS, TABLE_ENTRIES, RowOperation
from myhdl_accel.spec.row_operations import (
    DENOMINATOR_FRACTION_BITS,
    EPSILON_BITS,
    EXPONENTIAL_BITS,
    FACTOR_FRACTION_BITS,
    MAX_ROW_LENGTH,
    MAX_WEIGHT,
    TOTAL_BITS,
)
from myhdl_accel.util.errors import InputError

RECIPROCAL_ERROR, ROOT_ERROR = 6e-4, 2.5e-4
"""Bounds on the relative errors of the interpolated factors."""
_OUTPUT_SPAN = 256
_MAX_BIAS = (1 << MULTIPLIER_BITS - 1) - 1


def make_softmax_epilogue(input_scale: float, output_scale: float, length: int) -> Epilogue:
    """For sums from 0 to 255: the input less the minimum of its type."""
    _check_row(input_scale, output_scale, length)
    one = min((1 << EXPONENTIAL_BITS) - 1, ((1 << TOTAL_BITS) - 1) // length)
    distances = -np.arange(TABLE_ENTRIES) % TABLE_ENTRIES
    exponentials = np.rint(one * np.exp(-input_scale * distances)).astype(np.int64)
    # The output scale becomes weight / 2 ** weight_shift. Beyond 2, every result is 0.
    fraction, exponent = math.frexp(min(output_scale, 4))
    weight, weight_shift = round(fraction * MAX_WEIGHT), MAX_WEIGHT.bit_length() - 1 - exponent
    relative_error = length / 2 / one + RECIPROCAL_ERROR + 1 / MAX_WEIGHT
    error = min(_OUTPUT_SPAN, 1 / output_scale) * relative_error + 1 / (2 * one * output_scale)
    if error >= 1:
        raise InputError(
            f"a softmax of {length} values cannot be within one step of the output scale "
            f"{output_scale:g}: its exponentials have {EXPONENTIAL_BITS} bits"
        )
    shift = FACTOR_FRACTION_BITS - DENOMINATOR_FRACTION_BITS - weight_shift
    row = RowTransform(RowOperation.SOFTMAX, weight, shift & MAX_SHIFT, exponentials=exponentials)
    return Epilogue(row=row)


def make_normalization_epilogue(
    input_scale: float,
    output_scale: float,
    length: int,
    *,
    subtract_mean: bool,
    epsilon: float,
    weight: ArrayLike,
    bias: ArrayLike,
) -> Epilogue:
    """For sums that are the input less its zero point. See `ir.operators.Normalization`."""
    _check_row(input_scale, output_scale, length)
    scaled_epsilon = math.ldexp(epsilon, DENOMINATOR_FRACTION_BITS) * length**2 / input_scale
    scaled_epsilon /= input_scale
    if not 0 <= scaled_epsilon < (1 << EPSILON_BITS) - 1:
        limit = 2.0 ** (EPSILON_BITS - DENOMINATOR_FRACTION_BITS) * (input_scale / length) ** 2
        raise InputError(f"epsilon must be from 0 to {limit:g} for this input, not {epsilon:g}")
    gains, offsets = np.broadcast_arrays(
        *(np.asarray(each, np.float64) / output_scale for each in (weight, bias))
    )
    if not (np.isfinite(gains).all() and np.isfinite(offsets).all()):
        raise InputError("the weight and the bias must be finite")
    max_deviation = math.sqrt(length)
    saturating_offset = 2 * _OUTPUT_SPAN + np.abs(gains) * max_deviation
    offsets = offsets.clip(-saturating_offset, saturating_offset)
    # A row that is not constant has an integer denominator of at least length - 1.
    relative_error = ROOT_ERROR + 2.0 ** -(DENOMINATOR_FRACTION_BITS + 2) / max(1, length - 1)
    largest_terms = np.minimum(np.abs(gains) * max_deviation, _OUTPUT_SPAN + np.abs(offsets))

    # A record adds its bias before it multiplies, so each gain must be large enough to carry the
    # offset. More fraction bits leave fewer for the bias.
    candidates = []
    for fraction_bits in range(FACTOR_FRACTION_BITS + 1):
        minimum_gains = np.ldexp(np.abs(offsets), fraction_bits) / _MAX_BIAS
        used_gains = np.copysign(np.maximum(np.abs(gains), minimum_gains), gains)
        errors = np.abs(used_gains - gains) * max_deviation + largest_terms * relative_error
        errors += np.ldexp(np.abs(used_gains), -fraction_bits)
        candidates.append((float(errors.max()), fraction_bits, used_gains))
    error, fraction_bits, used_gains = min(candidates, key=lambda candidate: candidate[0])
    if error >= 1:
        raise InputError(
            f"a normalisation cannot be within one step of the output scale {output_scale:g}: the "
            f"weight spans {np.abs(gains).max():g} steps and the bias {np.abs(offsets).max():g}"
        )
    multiplier, shift = quantize_scales(np.ldexp(used_gains, -fraction_bits))
    biases = np.ldexp(offsets, fraction_bits) / np.where(used_gains == 0, 1, used_gains)
    row = RowTransform(
        RowOperation.LAYER_NORM if subtract_mean else RowOperation.RMS_NORM,
        weight=length,
        shift=FACTOR_FRACTION_BITS - DENOMINATOR_FRACTION_BITS // 2 - fraction_bits & MAX_SHIFT,
        epsilon=round(scaled_epsilon),
    )
    return Epilogue(np.rint(biases).astype(np.int64), multiplier, shift, row=row)


def _check_row(input_scale: float, output_scale: float, length: int) -> None:
    if length > MAX_ROW_LENGTH:
        raise InputError(f"a row has {length:,} values; the limit is {MAX_ROW_LENGTH:,}")
    for name, scale in (("input", input_scale), ("output", output_scale)):
        if not 0 < scale < math.inf:
            raise InputError(f"the {name} scale must be a positive number, not {scale}")
