"""An epilogue as the vector unit takes it: instruction fields, channel records and a table."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from myhdl_accel.ir.epilogue import UNITY, Epilogue, FixedPoint, Range, RowTransform, Side
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import (
    MAX_SHIFT,
    MULTIPLIER_BITS,
    RECORD_BYTES,
    TABLE_ENTRIES,
    Combine,
    get_field_bits,
)
from myhdl_accel.spec.microcode import ROUTINES
from myhdl_accel.util.errors import InputError

RECORD = np.dtype(
    {
        "names": ["bias", "multiplier", "shift"],
        "formats": ["<i8", "<i4", "u1"],
        "itemsize": RECORD_BYTES,
    }
)
_SHIFT_RANGE = 0, MAX_SHIFT
_UPSCALING_OPERATIONS = Combine.ADD_SCALED_OWN, Combine.ADD_SCALED_SIDE


@dataclass(frozen=True)
class LoweredEpilogue:
    fields: dict[str, int] = field(default_factory=dict)
    """Of an `Instruction`, without addresses. Empty if the sums bypass the vector unit."""
    records: NDArray[np.uint8] | None = None
    table: NDArray[np.uint8] | None = None
    side: Tensor | None = None


def count_passes(epilogue: Epilogue | None) -> int:
    """The cycles that the vector unit spends on each group of results, in the last sweep."""
    if epilogue and epilogue.row:
        return 1 if epilogue.row.exponentials is not None else len(ROUTINES["NORMALIZE"])
    side = epilogue.side if epilogue else None
    if side is None or side.operation == Combine.NONE:
        return 2 if epilogue and (epilogue.second_scale or epilogue.bias_fraction_bits) else 1
    own_scale = side.inner if side.own_range is None else FixedPoint(side.own_multiplier)
    is_unscaled = side.operation == Combine.ADD and own_scale == UNITY
    return len(ROUTINES["ADD_UNSCALED" if is_unscaled else side.operation.name])


def lower_epilogue(
    design: Design,
    layer_name: str,
    epilogue: Epilogue | None,
    output_dtype: DTypeLike,
    channel_count: int,
    extra_bias: int = 0,
) -> LoweredEpilogue:
    """Raises InputError for a value that the vector unit cannot hold.

    `extra_bias` is added to every bias.
    """
    try:
        return _lower_epilogue(design, epilogue, np.dtype(output_dtype), channel_count, extra_bias)
    except InputError as error:
        raise type(error)(f"{layer_name}: {error}") from None


def _lower_epilogue(
    design: Design, epilogue: Epilogue | None, dtype: np.dtype, channel_count: int, extra_bias: int
) -> LoweredEpilogue:
    if design.float_format:
        return _lower_float_epilogue(epilogue, dtype, channel_count)
    is_narrow = _is_operand_type(design, dtype)
    if not (is_narrow or _is_sum_type(design, dtype)):
        raise InputError(
            f"a design with {design.bits}-bit operands cannot write results of type {dtype}"
        )
    if epilogue is None and not (is_narrow or extra_bias):
        return LoweredEpilogue()
    if not design.vector_lanes:
        raise InputError("this needs the vector unit, and the design has vector_lanes 0")

    epilogue = epilogue or Epilogue()
    # Both steps see the sum before `extra_bias` has corrected it.
    assert not (extra_bias and (epilogue.nonnegative_scale or epilogue.bias_fraction_bits))
    side = epilogue.side if epilogue.side and epilogue.side.operation != Combine.NONE else None
    table = _encode_table(epilogue, dtype, is_narrow)
    low, high = _get_limits(epilogue, dtype, saturate=is_narrow and table is None)
    fields = {
        "vector": 1,
        "narrow_output": int(is_narrow),
        "use_table": int(table is not None),
        "clamp_low": int(low is not None),
        "clamp_high": int(high is not None),
        "low": _check_field("the lower limit", "low", low or 0),
        "high": _check_field("the upper limit", "high", high or 0),
        "output_zero": _check_field("the output zero point", "output_zero", epilogue.zero_point),
        "double_rounding": int(epilogue.double_rounding),
    }
    if side:
        assert epilogue.can_take_side
        fields |= _get_side_fields(design, side)
    if epilogue.bias_fraction_bits:
        fields |= {"wide_own": 1} | _get_inner_fields(FixedPoint(1 << epilogue.bias_fraction_bits))
    if epilogue.second_scale:
        fields |= {"scale_twice": 1} | _get_outer_fields(*epilogue.second_scale)
    if epilogue.nonnegative_scale:
        fields |= {"rectify": 1} | _get_inner_fields(epilogue.nonnegative_scale)
    if epilogue.row:
        fields |= _get_row_fields(epilogue.row)
        if epilogue.row.exponentials is not None:
            table = epilogue.row.exponentials.astype("<u4").view(np.uint8)
    records = _encode_records(design, epilogue, channel_count, extra_bias)
    if (records.reshape(channel_count, -1) == records[:RECORD_BYTES]).all():
        fields["shared_record"] = 1
        records = np.resize(records[:RECORD_BYTES], design.sizes.shared_record_bytes)
    return LoweredEpilogue(fields, records, table, side.tensor if side else None)


def _lower_float_epilogue(
    epilogue: Epilogue | None, dtype: np.dtype, channel_count: int
) -> LoweredEpilogue:
    """A record's bias holds the bits of a float32, and `clamp_low` is ReLU."""
    if epilogue is None:
        return LoweredEpilogue()
    records = np.zeros(channel_count, RECORD)
    records["bias"] = np.asarray(epilogue.bias, np.float32).view(np.uint32)
    is_narrow, has_relu = dtype != np.float32, epilogue.low is not None
    fields = {"vector": 1, "narrow_output": int(is_narrow), "clamp_low": int(has_relu)}
    return LoweredEpilogue(fields, records.view(np.uint8))


def _encode_records(
    design: Design, epilogue: Epilogue, channel_count: int, extra_bias: int
) -> NDArray[np.uint8]:
    sum_range = get_signed_range(design.formats.sum.bits)
    bias = _check_range("the bias", epilogue.bias, sum_range) + extra_bias
    records = np.zeros(channel_count, RECORD)
    for name, values, allowed in (
        ("bias", bias, sum_range),
        ("multiplier", epilogue.multiplier, get_signed_range(MULTIPLIER_BITS)),
        ("shift", epilogue.shift, _SHIFT_RANGE),
    ):
        if np.shape(values) not in ((), (1,), (channel_count,)):
            raise InputError(
                f"the {name} needs one value or {channel_count}, not the shape {np.shape(values)}"
            )
        records[name] = _check_range(f"the {name}", values, allowed)
    return records.view(np.uint8)


def _get_limits(
    epilogue: Epilogue, dtype: np.dtype, saturate: bool
) -> tuple[int | None, int | None]:
    low, high = epilogue.low, epilogue.high
    if low is not None and high is not None and low > high:
        raise InputError(f"the lower limit {low} is above the upper limit {high}")
    if not saturate:
        return low, high
    minimum, maximum = get_type_range(dtype)
    return (
        minimum if low is None else min(max(low, minimum), maximum),
        maximum if high is None else min(max(high, minimum), maximum),
    )


def _encode_table(epilogue: Epilogue, dtype: np.dtype, is_narrow: bool) -> NDArray[np.uint8] | None:
    if epilogue.table is None:
        return None
    if not is_narrow:
        raise InputError(f"a table's entries are as wide as operands, so it cannot give {dtype}")
    if epilogue.table.shape != (TABLE_ENTRIES,):
        raise InputError(
            f"a table has {TABLE_ENTRIES} entries, not the shape {epilogue.table.shape}"
        )
    low, high = epilogue.low, epilogue.high
    if low is None or high is None or int(high) - int(low) >= TABLE_ENTRIES:
        raise InputError(f"a table needs limits that span at most {TABLE_ENTRIES} values")
    entries = _check_range("a table entry", epilogue.table, get_type_range(dtype))
    return entries.astype(dtype.newbyteorder("<")).view(np.uint8)


def _get_side_fields(design: Design, side: Side) -> dict[str, int]:
    tensor, is_wide = side.tensor, side.operation == Combine.BIAS
    if not (_is_sum_type if is_wide else _is_operand_type)(design, tensor.dtype):
        raise InputError(
            f"the side operand of {side.operation.name} must be as wide as "
            f"{'a sum' if is_wide else 'an operand'}, not {tensor.dtype}"
        )
    fields = {"combine": int(side.operation), "side_signed": int(tensor.dtype.kind == "i")}
    if is_wide:
        if tensor.is_constant:
            _check_range("a side operand", tensor.data, get_signed_range(design.formats.sum.bits))
        return fields

    if side.own_range is None or side.operation in _UPSCALING_OPERATIONS:
        fields |= _get_inner_fields(side.inner)
    zero = _check_range(
        "the side operand's zero point", side.zero_point, get_type_range(tensor.dtype)
    )
    return fields | {
        **_get_own_fields(design, side.own_range),
        **_get_outer_fields(side.outer_multiplier, side.shift),
        "side_zero": int(zero),
        "own_multiplier": _check_field("the own multiplier", "own_multiplier", side.own_multiplier),
        "side_multiplier": _check_field(
            "the side multiplier", "side_multiplier", side.side_multiplier
        ),
    }


def _get_row_fields(row: RowTransform) -> dict[str, int]:
    low_word, high_word = np.array([row.epsilon], "<i8").view("<i4").tolist()
    return {
        "row_operation": int(row.operation),
        "side_multiplier": row.weight,
        "inner_multiplier": low_word,
        **_get_outer_fields(high_word, row.shift),
    }


def _get_own_fields(design: Design, own_range: Range | None) -> dict[str, int]:
    if own_range is None:
        return {"wide_own": 1}
    allowed = get_signed_range(design.formats.streamed.bits)
    low, high = _check_range("a limit of the own range", own_range, allowed).tolist()
    if low > high:
        raise InputError(f"the own range, {low} to {high}, is empty")
    return {"own_low": low, "own_high": high}


def _get_inner_fields(scale: FixedPoint) -> dict[str, int]:
    # The hardware also needs the multiplier's negative.
    _, maximum = get_signed_range(MULTIPLIER_BITS)
    multiplier = _check_range("the inner multiplier", scale.multiplier, (-maximum, maximum))
    shift = _check_range("the inner shift", scale.shift, _SHIFT_RANGE)
    return {"inner_multiplier": int(multiplier), "inner_shift": int(shift)}


def _get_outer_fields(multiplier: int, shift: int) -> dict[str, int]:
    return {
        "outer_multiplier": _check_field("the outer multiplier", "outer_multiplier", multiplier),
        "combine_shift": int(_check_range("the outer shift", shift, _SHIFT_RANGE)),
    }


def _is_operand_type(design: Design, dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == design.formats.output.storage_bytes


def _is_sum_type(design: Design, dtype: np.dtype) -> bool:
    return dtype.kind == "i" and dtype.itemsize == design.formats.sum.storage_bytes


def get_signed_range(bits: int) -> Range:
    return -(1 << bits - 1), (1 << bits - 1) - 1


def get_type_range(dtype: np.dtype) -> Range:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _check_field(description: str, name: str, value: int) -> int:
    """`value`, if it fits the signed instruction field `name`."""
    return int(_check_range(description, value, get_signed_range(get_field_bits(name))))


def _check_range(description: str, values: ArrayLike, allowed: Range) -> NDArray[np.int64]:
    array, (minimum, maximum) = np.asarray(values), allowed
    for extreme in (np.min(array), np.max(array)):
        if not minimum <= extreme <= maximum:
            raise InputError(f"{description} must be from {minimum} to {maximum}, not {extreme}")
    if array.dtype.kind not in "biu":
        raise InputError(f"{description} must be of an integer type, not {array.dtype}")
    return array.astype(np.int64, copy=False)
