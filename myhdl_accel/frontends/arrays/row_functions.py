"""Softmax and normalisation along one axis of an array of 8-bit values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from myhdl_accel.frontends.arrays.job import Job, JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    cast_exactly,
    get_single_integer,
    get_single_real,
    to_operand,
    to_real_array,
    to_single_integer,
)
from myhdl_accel.ir.operators import Normalization, Operator, Softmax
from myhdl_accel.ir.tensor import Array, Quantization, Tensor
from myhdl_accel.util.errors import InputError

_OUTPUT_TYPES = np.dtype(np.int8), np.dtype(np.uint8)


class RowKeywords(TypedDict):
    """The fields of `RowOptions` that have the same default for every function."""

    axis: NotRequired[int]
    input_scale: NotRequired[float]
    input_zero_point: NotRequired[int]
    output_zero_point: NotRequired[int]
    output_dtype: NotRequired[DTypeLike | None]


@dataclass(frozen=True)
class RowOptions:
    """Each real value is (integer - zero point) * scale."""

    output_scale: float
    axis: int = -1
    input_scale: float = 1.0
    input_zero_point: int = 0
    output_zero_point: int = 0
    output_dtype: DTypeLike | None = None


def build_softmax_job(x: ArrayLike, options: RowOptions) -> Job:
    def make_operator(source: Tensor, output: Tensor) -> Operator:
        return Softmax("softmax", source, output=output)

    return _build_row_job(x, options, make_operator, is_nonnegative=True)


def build_normalization_job(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike,
    epsilon: float,
    subtract_mean: bool,
    options: RowOptions,
) -> Job:
    def make_operator(source: Tensor, output: Tensor) -> Operator:
        return Normalization(
            "layer_norm" if subtract_mean else "rms_norm",
            source,
            subtract_mean,
            get_single_real("epsilon", epsilon),
            _get_row_parameter("weight", weight, source.shape[-1]),
            _get_row_parameter("bias", bias, source.shape[-1]),
            output=output,
        )

    return _build_row_job(x, options, make_operator, is_nonnegative=False)


def _build_row_job(
    x: ArrayLike,
    options: RowOptions,
    make_operator: Callable[[Tensor, Tensor], Operator],
    is_nonnegative: bool,
) -> Job:
    values, zero_points = to_operand(
        "the input", x, 8, options.input_zero_point, bits_are_fixed=True
    )
    axis = to_single_integer("axis", options.axis, np.int32)
    if not -values.ndim <= axis < values.ndim:
        raise InputError(f"axis is {axis}, but the input has shape {values.shape}")
    zero_name = "the output zero point"
    zero_point = to_single_integer(zero_name, options.output_zero_point, np.int16)
    signed, unsigned = _OUTPUT_TYPES
    dtype: np.dtype = (
        unsigned if zero_point > 127 or (is_nonnegative and zero_point >= 0) else signed
    )
    if options.output_dtype is not None:
        if options.output_dtype not in _OUTPUT_TYPES:
            raise InputError(f"output_dtype must be int8 or uint8, not {options.output_dtype}")
        dtype = np.dtype(options.output_dtype)
    cast_exactly(zero_name, zero_point, dtype)

    builder, input_scale = JobBuilder(), get_single_real("input_scale", options.input_scale)
    input_zero_point = get_single_integer("the zero point of the input", zero_points)
    source = builder.add_input("input", values, input_zero_point, input_scale).move_axis(axis, -1)
    quantization = Quantization(get_single_real("output_scale", options.output_scale), zero_point)
    output = Tensor("output", source.shape, dtype, quantization)
    builder.add_operator(make_operator(source, output))
    return builder.build_job("output", output.move_axis(-1, axis))


def _get_row_parameter(name: str, parameter: ArrayLike, length: int) -> Array:
    values = to_real_array(name, parameter).astype(np.float64)
    if values.size != 1 and values.shape != (length,):
        raise InputError(
            f"{name} needs one value, or {length} (one for each index of the axis), "
            f"not the shape {values.shape}"
        )
    return values.reshape(-1)
