"""What the vector unit is given, and what is refused because it would get it wrong."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from myhdl_accel.compiler.epilogue import LoweredEpilogue, lower_epilogue
from myhdl_accel.ir.epilogue import Epilogue, Side
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Combine, Instruction
from myhdl_accel.util.errors import InputError

TABLE = {"low": -128, "high": 127, "table": np.arange(256) - 128}


def lower(epilogue, dtype="int8", extra_bias=0, **options):
    return lower_epilogue(Design(**options), "layer", epilogue, dtype, 2, extra_bias)


def make_side_epilogue(dtype="int8", operation=Combine.ADD, **values):
    return Epilogue(side=Side(operation, Tensor("side", (1, 2), np.dtype(dtype)), **values))


def test_plain_sums_need_no_vector_unit():
    assert lower(None, "int32", vector_lanes=0) == LoweredEpilogue({}, None, None, None)


@pytest.mark.parametrize(
    ("epilogue", "dtype", "extra_bias"),
    [(Epilogue(), "int32", 0), (None, "int8", 0), (None, "int32", 1)],
)
def test_all_else_needs_one(epilogue, dtype, extra_bias):
    assert lower(epilogue, dtype, extra_bias).fields["vector"]
    with pytest.raises(InputError, match="vector_lanes 0"):
        lower(epilogue, dtype, extra_bias, vector_lanes=0)


def test_records_hold_each_channel_with_the_extra_bias():
    lowered = lower(Epilogue(np.int8([127, -9]), -(2**31), np.array([0, 63])), extra_bias=200)
    records = list(struct.iter_unpack("<qiB3s", lowered.records))
    assert records == [(327, -(2**31), 0, bytes(3)), (191, -(2**31), 63, bytes(3))]


@pytest.mark.parametrize(
    ("dtype", "requested", "expected"),
    [
        ("int8", (None, None), (-128, 127)),
        ("uint8", (3, 2**40), (3, 255)),
        ("int8", (200, None), (127, 127)),
        ("uint8", (None, -4), (0, 0)),
        ("int32", (0, None), (0, None)),
    ],
)
def test_narrow_results_saturate_to_their_type(dtype, requested, expected):
    fields = lower(Epilogue(low=requested[0], high=requested[1]), dtype).fields
    limits = tuple(fields[end] if fields[f"clamp_{end}"] else None for end in ("low", "high"))
    assert limits == expected


def test_a_table_keeps_its_limits_and_takes_the_output_type():
    lowered = lower(Epilogue(low=0, high=255, table=np.arange(256) - 128), "int16", bits=16)
    assert (lowered.fields["low"], lowered.fields["high"]) == (0, 255)
    assert lowered.table[:4].tobytes() == b"\x80\xff\x81\xff" and len(lowered.table) == 512


def test_the_extremes_of_a_side_operand_fit_an_instruction():
    epilogue = make_side_epilogue(
        "uint16",
        zero_point=65535,
        own_range=(-65536, 65535),
        own_multiplier=-(2**17),
        side_multiplier=2**17 - 1,
        shift=63,
    )
    lowered = lower(epilogue, "int16", bits=16)
    instruction = Instruction(**lowered.fields)
    assert instruction.encode() and lowered.side is epilogue.side.tensor
    assert (instruction.side_zero, instruction.side_signed) == (65535, 0)


def test_a_side_operand_without_an_operation_is_not_loaded():
    assert lower(make_side_epilogue(operation=Combine.NONE)).side is None


@pytest.mark.parametrize(
    ("epilogue", "dtype", "message"),
    [
        (None, "int16", "cannot write results of type int16"),
        (None, "uint32", "cannot write results of type uint32"),
        (Epilogue(bias=2**31), "int32", "the bias must be from .* not 2147483648"),
        (Epilogue(bias=-(2**70)), "int32", "the bias must be from"),
        (Epilogue(bias=0.5), "int32", "the bias must be of an integer type"),
        (Epilogue(bias=np.arange(3)), "int32", "the bias needs one value or 2"),
        (Epilogue(multiplier=np.array([1, 2**31])), "int8", "the multiplier must be"),
        (Epilogue(shift=64), "int8", "the shift must be from 0 to 63"),
        (Epilogue(zero_point=2**16), "int8", "the output zero point must be"),
        (Epilogue(low=3, high=2), "int8", "the lower limit 3 is above the upper limit 2"),
        (Epilogue(high=2**31), "int32", "the upper limit must be"),
        (Epilogue(**TABLE), "int32", "cannot give int32"),
        (Epilogue(**TABLE), "uint8", "a table entry must be from 0 to 255, not -128"),
        (replace(Epilogue(**TABLE), high=128), "int8", "span at most 256"),
        (replace(Epilogue(**TABLE), low=None), "int8", "span at most 256"),
        (replace(Epilogue(**TABLE), table=np.arange(9)), "int8", "a table has 256 entries"),
        (make_side_epilogue("int32"), "int8", "ADD must be as wide as an operand"),
        (make_side_epilogue("int8", Combine.BIAS), "int8", "BIAS must be as wide as a sum"),
        (make_side_epilogue(zero_point=128), "int8", "zero point must be from -128 to 127"),
        (make_side_epilogue("uint8", zero_point=-1), "int8", "zero point must be from 0 to 255"),
        (make_side_epilogue(own_range=(0, 256)), "int8", "own range must be from -256 to 255"),
        (make_side_epilogue(own_range=(1, 0)), "int8", "is empty"),
        (make_side_epilogue(own_multiplier=2**17), "int8", "the own multiplier must be"),
        (make_side_epilogue(side_multiplier=2**17), "int8", "the side multiplier must be"),
        (make_side_epilogue(shift=-1), "int8", "the outer shift must be"),
    ],
)
def test_refusals(epilogue, dtype, message):
    with pytest.raises(InputError, match=f"^layer: .*{message}.*$"):
        lower(epilogue, dtype)


def test_sums_of_48_bits_are_checked_where_they_are_stored_in_64():
    too_large = Side(Combine.BIAS, Tensor.from_array("side", np.array([[0, 2**47]])))
    with pytest.raises(InputError, match="a side operand must be"):
        lower(Epilogue(side=too_large), "int64", bits=16)
    with pytest.raises(InputError, match="the bias must be"):
        lower(Epilogue(bias=2**47 - 1), "int64", extra_bias=1, bits=16)
