"""An element-wise operation on real numbers as a Combine operation and its integer factors."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from myhdl_accel.compiler.epilogue import get_signed_range
from myhdl_accel.compiler.scales import (
    COMBINE_MULTIPLIER_BITS,
    get_largest_shifts,
    quantize_scale,
    quantize_scale_pair,
)
from myhdl_accel.ir.epilogue import Epilogue, FixedPoint, Range, Side
from myhdl_accel.ir.operators import BinaryOperation, Rounding
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import SIDE_TERM_SHIFT, UPSCALE_SHIFT, Combine
from myhdl_accel.util.errors import InputError

_OPERATIONS = {
    "add": Combine.ADD,
    "subtract": Combine.ADD,
    "multiply": Combine.MULTIPLY,
    "maximum": Combine.MAXIMUM,
    "minimum": Combine.MINIMUM,
    "greater": Combine.GREATER,
    "less": Combine.LESS,
    "equal": Combine.EQUAL,
}
_MIRRORED = {Combine.GREATER: Combine.LESS, Combine.LESS: Combine.GREATER}
_MAX_WEIGHT = get_signed_range(COMBINE_MULTIPLIER_BITS)[1]
_BYTE_SPAN = 255


@dataclass(frozen=True)
class SideOperation:
    """operation(own * own_scale, (tensor - zero_point) * side_scale) / output_scale, rounded.

    `own` is an integer without a zero point: a layer's scaled result, or its input.
    """

    operation: BinaryOperation
    tensor: Tensor
    zero_point: int
    side_range: Range
    """The bounds of `tensor - zero_point`."""
    own_range: Range | None
    """`own` is clamped to this. With None it may be anything that fits a sum."""
    own_scale: float
    side_scale: float
    output_scale: float
    output_span: int | None
    """A result of a larger magnitude is clamped. None stands for an output as wide as a sum."""
    rounding: Rounding = Rounding.HALF_EVEN
    own_is_first: bool = True

    @property
    def side_span(self) -> int:
        return max(1, *map(abs, self.side_range))


def attach_side(design: Design, producer: Epilogue | None, operation: SideOperation) -> Epilogue:
    """The scaling of `producer`, then `operation`. The caller sets the zero point and the limits.

    With no `producer`, the sums are `own` itself, and lie within `own_range`. The result is within
    one step of the real one, and exact for comparisons and for Rounding.TFLITE. Where that is not
    possible, this raises InputError.
    """
    is_tflite = operation.rounding == Rounding.TFLITE
    if producer and (
        producer.side
        or not producer.can_take_side
        or producer.table is not None
        or producer.double_rounding != is_tflite
    ):
        raise InputError(f"{operation.operation} cannot follow this epilogue in one instruction")

    combine = _OPERATIONS[operation.operation]
    if operation.operation == "subtract" and operation.own_is_first:
        operation = replace(operation, side_scale=-operation.side_scale)
    elif operation.operation == "subtract":
        operation = replace(operation, own_scale=-operation.own_scale)
    elif not operation.own_is_first:
        combine = _MIRRORED.get(combine, combine)
    side = Side(combine, operation.tensor, operation.zero_point, operation.own_range)

    if combine == Combine.MULTIPLY:
        side = _scale_product(side, operation, design.formats.sum.bits)
    elif combine in (Combine.GREATER, Combine.LESS, Combine.EQUAL):
        side = _scale_comparison(side, operation)
    elif combine == Combine.ADD and is_tflite:
        side = _scale_tflite_sum(side, operation)
    elif operation.own_range is None:
        side = _scale_wide_terms(design, side, operation)
    else:
        side = _scale_narrow_terms(side, operation, operation.own_range)

    epilogue = replace(producer or Epilogue(), double_rounding=is_tflite)
    if producer is None and side.operation == Combine.ADD and side.own_range:
        # The first pass has nothing else to do, so it forms the own term.
        return replace(epilogue, multiplier=side.own_multiplier, side=replace(side, own_range=None))
    return replace(epilogue, side=side)


def _check_error(operation: SideOperation, error: float) -> None:
    if not error < 1:
        raise InputError(
            f"{operation.operation} with the scales {operation.own_scale:g} and "
            f"{operation.side_scale:g} and the output scale {operation.output_scale:g} needs more "
            f"than the {COMBINE_MULTIPLIER_BITS} bits of the vector unit's multipliers"
        )


def _get_term_scales(operation: SideOperation) -> tuple[float, float]:
    scales = operation.own_scale, operation.side_scale
    own_scale, side_scale = (scale / operation.output_scale for scale in scales)
    _check_error(operation, abs(side_scale) / _MAX_WEIGHT)
    return own_scale, side_scale


def _scale_narrow_terms(side: Side, operation: SideOperation, own_range: Range) -> Side:
    own_scale, side_scale = _get_term_scales(operation)
    _check_error(operation, abs(own_scale) / _MAX_WEIGHT)
    own_multiplier, side_multiplier, shift = quantize_scale_pair(own_scale, side_scale)
    own_error = abs(math.ldexp(own_multiplier, -shift) - own_scale) * max(map(abs, own_range))
    side_error = abs(math.ldexp(side_multiplier, -shift) - side_scale) * operation.side_span
    _check_error(operation, own_error + side_error)
    return replace(
        side, own_multiplier=own_multiplier, side_multiplier=side_multiplier, shift=shift
    )


def _scale_wide_terms(design: Design, side: Side, operation: SideOperation) -> Side:
    """The terms have `shift` fraction bits, which leave that many fewer for the own term."""
    own_scale, side_scale = _get_term_scales(operation)
    operand_bits = design.formats.streamed.bits
    if operation.output_span is not None:
        # An own term that saturates is then beyond the output's range, whatever is added to it.
        shift = max(0, design.formats.sum.bits - 2 - operation.output_span.bit_length())
    else:
        denominator = max(Fraction(scale).denominator for scale in (own_scale, side_scale))
        shift = min(denominator.bit_length() - 1, operand_bits + 2)
    if side_scale:
        shift = min(shift, int(get_largest_shifts(side_scale, COMBINE_MULTIPLIER_BITS)))
    shift = min(shift, quantize_scale(own_scale).shift)
    side_multiplier, term_scale = round(math.ldexp(side_scale, shift)), math.ldexp(own_scale, shift)
    is_integer = term_scale.is_integer()
    side_error = abs(math.ldexp(side_multiplier, -shift) - side_scale) * operation.side_span
    _check_error(operation, side_error + (0 if is_integer else math.ldexp(1, -shift)))
    inner = FixedPoint(int(term_scale)) if is_integer else quantize_scale(term_scale)
    return replace(side, inner=inner, side_multiplier=side_multiplier, shift=shift)


def _scale_product(side: Side, operation: SideOperation, sum_bits: int) -> Side:
    scale = operation.own_scale * operation.side_scale / operation.output_scale
    if operation.rounding == Rounding.HALF_EVEN and abs(scale) < _MAX_WEIGHT:
        multiplier, _, shift = quantize_scale_pair(scale)
        # The multiplier's rounding then moves no result that is not clamped by over half a step.
        is_precise = operation.output_span is not None and operation.output_span <= abs(multiplier)
        if is_precise or math.ldexp(multiplier, -shift) == scale:
            return replace(side, own_multiplier=multiplier, shift=shift)
    if operation.own_range is None and operation.output_span is not None:
        # A product that saturates must give a result that is clamped.
        _check_error(operation, operation.output_span / math.ldexp(abs(scale), sum_bits - 1))
    multiplier, shift = quantize_scale(scale, operation.rounding)
    return replace(side, operation=Combine.SCALED_PRODUCT, outer_multiplier=multiplier, shift=shift)


def _scale_tflite_sum(side: Side, operation: SideOperation) -> Side:
    """TFLite scales each operand by its scale over twice the larger, so one factor is 1/2."""
    own_span = max(map(abs, operation.own_range)) if operation.own_range else math.inf
    if max(own_span, operation.side_span) > _BYTE_SPAN:
        raise InputError(f"TFLite's {operation.operation} takes 8-bit operands only")
    scaled, exact = sorted((operation.own_scale, operation.side_scale), key=abs)
    scales_own = abs(operation.own_scale) <= abs(operation.side_scale)
    common_scale = 2 * abs(exact)
    outer = quantize_scale(
        common_scale / math.ldexp(operation.output_scale, UPSCALE_SHIFT), Rounding.TFLITE
    )
    # The first rounding is not symmetric, so the scaled operand's sign moves to the outer factor.
    sign = 1 if scaled > 0 else -1
    weight = 1 << UPSCALE_SHIFT - 1 - SIDE_TERM_SHIFT
    return replace(
        side,
        operation=Combine.ADD_SCALED_OWN if scales_own else Combine.ADD_SCALED_SIDE,
        inner=quantize_scale(abs(scaled) / common_scale, Rounding.TFLITE),
        side_multiplier=sign * weight if exact > 0 else -sign * weight,
        outer_multiplier=sign * outer.multiplier,
        shift=outer.shift,
    )


def _scale_comparison(side: Side, operation: SideOperation) -> Side:
    """Integer factors that order every pair of operands as the real scales do."""
    if operation.output_scale != 1:
        raise InputError(f"a comparison's output scale must be 1, not {operation.output_scale:g}")
    own_scale, side_scale = operation.own_scale, operation.side_scale
    own_factor = side_factor = 1
    if own_scale and side_scale:
        ratio = abs(Fraction(side_scale) / Fraction(own_scale))
        is_single = all(float(np.float32(scale)) == scale for scale in (own_scale, side_scale))
        tolerance = float(np.finfo(np.float32 if is_single else np.float64).eps)
        if ratio > 1 and operation.own_range:
            own_span = max(1, *map(abs, operation.own_range))
            own_factor, side_factor = _find_equivalent_ratio(1 / ratio, own_span, tolerance)
        else:
            side_factor, own_factor = _find_equivalent_ratio(ratio, operation.side_span, tolerance)
    _check_error(operation, max(own_factor, side_factor) / (_MAX_WEIGHT + 1))
    own_multiplier = own_factor * int(np.sign(own_scale))
    return replace(
        side,
        own_multiplier=own_multiplier,
        inner=FixedPoint(own_multiplier),
        side_multiplier=side_factor * int(np.sign(side_scale)),
    )


def _find_equivalent_ratio(ratio: Fraction, span: int, tolerance: float) -> tuple[int, int]:
    """A small fraction that compares as `ratio` does with all whose denominator is at most `span`.

    One of those within the relative `tolerance` counts as equal, as 1/10 does for the float 0.1.
    """
    nearest = ratio.limit_denominator(span)
    numerator, denominator = nearest.as_integer_ratio()
    if abs(ratio - nearest) < tolerance * ratio:
        return numerator, denominator
    # `ratio` lies between `nearest` and a neighbour in the Farey sequence, as does their mediant.
    direction = 1 if ratio > nearest else -1
    residue = -direction * pow(numerator, -1, denominator) % denominator
    next_denominator = span - (span - residue) % denominator
    next_numerator = (direction + numerator * next_denominator) // denominator
    return numerator + next_numerator, denominator + next_denominator
