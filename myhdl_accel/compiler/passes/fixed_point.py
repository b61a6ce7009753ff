"""The real scales, zero points and tables of a fused operator, as the vector unit's integers."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.compiler.passes.decomposition.parameters import has_integer_bias, round_bias
from myhdl_accel.compiler.passes.decomposition.pooling import get_divisor
from myhdl_accel.compiler.passes.decomposition.vector_operators import RectifiedRescale, RowRescale
from myhdl_accel.compiler.passes.fusion import FusedOperator
from myhdl_accel.compiler.passes.limits import check_operand_type, get_stored_type, is_wide
from myhdl_accel.compiler.row_scales import make_normalization_epilogue, make_softmax_epilogue
from myhdl_accel.compiler.scales import (
    make_affine_epilogue,
    make_average_epilogue,
    make_rectifier_epilogue,
    make_scale_epilogue,
)
from myhdl_accel.compiler.side_operands import SideOperation, attach_side
from myhdl_accel.ir.epilogue import Epilogue, Range, Side
from myhdl_accel.ir.layers import Limits
from myhdl_accel.ir.operators import (
    AccumulatingOperator,
    Lookup,
    Normalization,
    Operator,
    Pool,
    Rescale,
    Rounding,
    Softmax,
)
from myhdl_accel.ir.tensor import Array, Integers, Tensor, collapse_uniform_axes
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import TABLE_ENTRIES, Combine
from myhdl_accel.util.errors import InputError, UnsupportedOnDeviceError


def build_epilogue(design: Design, fused: FusedOperator) -> tuple[Epilogue | None, Limits]:
    """The epilogue, or None if the sums are the result, and the layer's `saturation_limits`."""
    last_operator: Operator = fused.elementwise or fused.anchor
    low, high = _get_limits(last_operator)
    ending = Epilogue(zero_point=get_zero_point(last_operator.output), low=low, high=high)
    for lookup in fused.lookups:
        ending = _append_lookup(design, ending, lookup)
    try:
        scaling = _scale_anchor(design, fused)
        if fused.elementwise:
            scaling = _attach_elementwise(design, fused, scaling, ending)
    except InputError as error:
        raise UnsupportedOnDeviceError(str(error)) from None
    epilogue = replace(
        scaling, zero_point=ending.zero_point, low=ending.low, high=ending.high, table=ending.table
    )
    if _is_identity(fused, epilogue):
        return None, (None, None)
    return epilogue, _get_saturation_limits(last_operator, epilogue)


def get_zero_point(tensor: Tensor) -> int:
    if tensor.quantization.zero_point.ndim:
        raise UnsupportedOnDeviceError(f"{tensor.name} has more than one zero point")
    return int(tensor.quantization.zero_point)


def _get_scale(tensor: Tensor) -> float:
    if tensor.quantization.scale.ndim:
        raise UnsupportedOnDeviceError(f"{tensor.name} has more than one scale")
    return float(tensor.quantization.scale)


def _get_limits(operator: Operator) -> Limits:
    """The activation's limits, within those of a narrow output's type."""
    low, high = operator.clamp
    if is_wide(operator.output.dtype):
        return low, high
    limits = np.iinfo(operator.output.dtype)
    return (
        limits.min if low is None else min(max(low, limits.min), limits.max),
        limits.max if high is None else min(max(high, limits.min), limits.max),
    )


def _get_saturation_limits(operator: Operator, epilogue: Epilogue) -> Limits:
    """A lower limit at the zero point is a ReLU, even where the type sets it too."""
    limits = np.iinfo(operator.output.dtype)
    is_relu = operator.clamp[0] == epilogue.zero_point
    return (
        limits.min if epilogue.low == limits.min and not is_relu else None,
        limits.max if epilogue.high == limits.max else None,
    )


def _is_identity(fused: FusedOperator, epilogue: Epilogue) -> bool:
    has_limits = epilogue.low is not None or epilogue.high is not None
    has_offset = epilogue.zero_point or np.any(epilogue.bias) or epilogue.side
    has_scale = not epilogue.can_take_side or np.any(_get_rescale(fused.anchor) != 1)
    return is_wide(fused.output.dtype) and not (has_limits or has_offset or has_scale)


def _get_rescale(anchor: AccumulatingOperator) -> Array:
    divisor = get_divisor(anchor) if isinstance(anchor, Pool) else 1
    return np.asarray(anchor.rescale, np.float64) / divisor


def _to_channel_values(values: ArrayLike) -> Integers | int:
    values = collapse_uniform_axes(values)
    return values.reshape(-1) if values.ndim else int(values)


def _scale_anchor(design: Design, fused: FusedOperator) -> Epilogue:
    anchor = fused.anchor
    if isinstance(anchor, RowRescale):
        epilogue = _scale_row_function(anchor.function, anchor.output.shape[-1])
    elif isinstance(anchor, RectifiedRescale):
        assert anchor.rescale is not None
        scales = _get_scale(anchor.input), _get_scale(anchor.output)
        epilogue = make_rectifier_epilogue(
            *scales, anchor.rescale, anchor.slope_scale, anchor.rounding
        )
    elif not (has_integer_bias(anchor) or anchor.addend):
        is_operand = isinstance(anchor, Rescale) and not is_wide(anchor.input.dtype)
        sum_bound = 1 << design.bits if is_operand else None
        epilogue = make_affine_epilogue(design, _get_rescale(anchor), anchor.bias, sum_bound)
    else:
        epilogue = _scale_accumulator(design, anchor, has_side=fused.elementwise is not None)
    return replace(
        epilogue,
        bias=_to_channel_values(epilogue.bias),
        multiplier=_to_channel_values(epilogue.multiplier),
        shift=_to_channel_values(epilogue.shift),
    )


def _scale_row_function(function: Softmax | Normalization, length: int) -> Epilogue:
    get_zero_point(function.input)
    scales = _get_scale(function.input), _get_scale(function.output)
    if isinstance(function, Softmax):
        return make_softmax_epilogue(*scales, length)
    return make_normalization_epilogue(
        *scales,
        length,
        subtract_mean=function.subtract_mean,
        epsilon=function.epsilon,
        weight=function.weight,
        bias=function.bias,
    )


def _scale_accumulator(design: Design, anchor: AccumulatingOperator, has_side: bool) -> Epilogue:
    bias = round_bias(anchor)
    _check_sum_range(design, "the bias", bias)
    divisor = get_divisor(anchor) if isinstance(anchor, Pool) else 1
    # An exact average has guard bits, which leave no room for a bias far beyond its inputs.
    is_small = not anchor.addend and np.abs(bias).max() <= divisor << design.bits
    if anchor.rounding == Rounding.TFLITE_MEAN or (divisor > 1 and is_small and not has_side):
        assert anchor.rescale is not None
        epilogue = make_average_epilogue(design, anchor.rescale, divisor, anchor.rounding)
    else:
        epilogue = make_scale_epilogue(_get_rescale(anchor), anchor.rounding)
    return replace(epilogue, bias=bias, side=_build_addend(design, anchor))


def _build_addend(design: Design, anchor: AccumulatingOperator) -> Side | None:
    if not (addend := anchor.addend):
        return None
    if addend.is_constant:
        _check_sum_range(design, addend.name, addend.data)
        sum_type = get_stored_type(design, np.dtype(np.int32))
        addend = Tensor.from_array(addend.name, collapse_uniform_axes(addend.data).astype(sum_type))
    if not is_wide(get_stored_type(design, addend.dtype)):
        raise UnsupportedOnDeviceError(f"the addend {addend.name} is not as wide as a sum")
    return Side(Combine.BIAS, addend.broadcast_to(anchor.output.shape))


def _check_sum_range(design: Design, name: str, values: Array) -> None:
    limit = 1 << design.formats.sum.bits - 1
    for extreme in (int(values.min()), int(values.max())):
        if not -limit <= extreme < limit:
            raise UnsupportedOnDeviceError(
                f"{name} must be from {-limit} to {limit - 1}, not {extreme}"
            )


def _attach_elementwise(
    design: Design, fused: FusedOperator, scaling: Epilogue, ending: Epilogue
) -> Epilogue:
    """`ending` has the zero point and the limits that follow the operation."""
    operator, anchor = fused.elementwise, fused.anchor
    assert operator and fused.side
    other, own = (operator.a, operator.b) if fused.side_is_a else (operator.b, operator.a)
    check_operand_type(design, other)
    own_range = _get_unchanged_input_range(anchor)
    producer = None if own_range else scaling
    if producer and not is_wide(anchor.output.dtype):
        (low, high), zero_point = _get_limits(anchor), get_zero_point(own)
        assert low is not None and high is not None
        own_range = low - zero_point, high - zero_point
    output_span = None
    if not is_wide(fused.output.dtype):
        assert ending.low is not None and ending.high is not None
        output_span = max(abs(limit - ending.zero_point) for limit in (ending.low, ending.high))
    operation = SideOperation(
        operator.operation,
        fused.side,
        get_zero_point(other),
        _get_value_range(other),
        own_range,
        _get_scale(own),
        _get_scale(other),
        _get_scale(operator.output),
        output_span,
        rounding=operator.rounding,
        own_is_first=not fused.side_is_a,
    )
    return attach_side(design, producer, operation)


def _get_value_range(tensor: Tensor) -> Range:
    """Of the integers of `tensor`, less its zero point."""
    limits, zero_point = np.iinfo(tensor.dtype), get_zero_point(tensor)
    return limits.min - zero_point, limits.max - zero_point


def _get_unchanged_input_range(anchor: AccumulatingOperator) -> Range | None:
    """The range of the input, if `anchor` only passes an operand through."""
    if type(anchor) is not Rescale or is_wide(anchor.input.dtype):
        return None
    if np.any(anchor.bias) or np.any(_get_rescale(anchor) != 1):
        return None
    value_range, zero_point = _get_value_range(anchor.input), get_zero_point(anchor.output)
    low, high = _get_limits(anchor)
    is_above_low = low is None or low - zero_point <= value_range[0]
    is_below_high = high is None or high - zero_point >= value_range[1]
    return value_range if is_above_low and is_below_high else None


def _append_lookup(design: Design, epilogue: Epilogue, lookup: Lookup) -> Epilogue:
    """A table that only clips becomes limits, and two tables become one."""
    first, last = lookup.first_input, lookup.first_input + len(lookup.table) - 1
    entries = np.clip(lookup.table.astype(np.int64), *_get_limits(lookup))
    stored_type = get_stored_type(design, lookup.output.dtype)
    if epilogue.table is not None:
        check_operand_type(design, lookup.output)
        indices = np.clip(epilogue.table.astype(np.int64), first, last) - first
        return replace(epilogue, table=entries[indices].astype(stored_type))
    low = first if epilogue.low is None else min(max(epilogue.low, first), last)
    high = last if epilogue.high is None else min(max(epilogue.high, first), last)
    arguments = np.arange(low, high + 1)
    results = entries[arguments - first]
    if np.array_equal(results, np.clip(arguments, results[0], results[-1])):
        return replace(epilogue, low=int(results[0]), high=int(results[-1]))
    check_operand_type(design, lookup.output)
    if len(arguments) > TABLE_ENTRIES:
        raise UnsupportedOnDeviceError(
            f"the table has {TABLE_ENTRIES} entries, too few for {lookup.input.dtype}"
        )
    # The hardware selects an entry by a value's low byte.
    table = np.full(TABLE_ENTRIES, results[0], stored_type)
    table[arguments % TABLE_ENTRIES] = results
    return replace(epilogue, low=low, high=high, table=table)
