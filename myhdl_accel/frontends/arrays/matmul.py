"""A @ B as a graph."""

from dataclasses import replace
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.frontends.arrays.epilogue_options import EpilogueOptions, Sums
from myhdl_accel.frontends.arrays.floats import read_factor
from myhdl_accel.frontends.arrays.job import Job, JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    check_broadcast,
    get_sum_type,
    to_real_array,
)
from myhdl_accel.frontends.arrays.ranges import Interval, bound_dot_products
from myhdl_accel.ir.operators import MatMul
from myhdl_accel.ir.tensor import Array, Integers, Shape, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


def build_matmul_job(
    design: Design,
    a: ArrayLike,
    b: ArrayLike,
    hold: str,
    zero_points: tuple[ArrayLike, ArrayLike],
    options: EpilogueOptions,
) -> Job:
    if hold not in ("auto", "a", "b"):
        raise InputError(f"hold must be one of auto, a, b, not {hold!r}")
    a_values, a_zero = read_factor(design, "A", a, zero_points[0])
    b_values, b_zero = read_factor(design, "B", b, zero_points[1])
    batch_shape = _get_batch_shape(a_values.shape, b_values.shape)
    a_zero = _align_zero_point("A", a_zero[:, None] if a_zero.ndim == 1 else a_zero, a_values.shape)
    b_zero = _align_zero_point("B", b_zero, b_values.shape)

    builder = JobBuilder()
    left, right = builder.add_input("A", a_values, a_zero), builder.add_input("B", b_values, b_zero)
    result_shape = *batch_shape, *left.shape[-2:-1], *right.shape[1:][-1:]
    left = left.reshape(1, -1) if left.ndim == 1 else left
    if right.ndim == 1:
        right, options = right.reshape(-1, 1), _drop_column_axis(options, result_shape)
    output = Tensor("C", (*batch_shape, left.shape[-2], right.shape[-1]), get_sum_type(design))
    held = None if hold == "auto" else cast(Literal["a", "b"], hold)

    def get_bounds() -> Interval:
        columns = b_values.reshape(right.shape).swapaxes(-1, -2)
        zeros = np.broadcast_to(right.quantization.zero_point, right.shape).swapaxes(-1, -2)
        return bound_dot_products(Interval.from_operand(a_values, a_zero), columns, zeros)

    def compute_exact() -> Array:
        return np.matmul(to_real_array("A", a), to_real_array("B", b), dtype=np.float64)

    operator = MatMul("matmul", left, right, held, output=output)
    sums = Sums(operator, output.reshape(*result_shape), get_bounds, compute_exact=compute_exact)
    return builder.build_job("C", options.add_operators(design, builder, sums))


def _get_batch_shape(a: Shape, b: Shape) -> Shape:
    shapes = f"A has shape {a} and B has shape {b}"
    if not a or not b:
        raise InputError(f"{shapes}: both must be matrices or vectors")
    if a[-1] != (b_rows := b[-2] if len(b) > 1 else b[0]):
        raise InputError(f"{shapes}: A's {a[-1]} columns must equal B's {b_rows} rows")
    try:
        return np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise InputError(f"{shapes}: their batch axes do not broadcast") from None


def _align_zero_point(name: str, zero_point: Integers, shape: Shape) -> Integers:
    if zero_point.size == 1:
        return zero_point.reshape(())
    check_broadcast(f"the zero point of {name}", zero_point, shape, name)
    return zero_point


def _drop_column_axis(options: EpilogueOptions, result_shape: Shape) -> EpilogueOptions:
    """Shape (M, 1) gives a value for each row, even when the result has no column axis."""

    def drop_last_axis(name: str, parameter: ArrayLike | None) -> ArrayLike | None:
        if parameter is None:
            return None
        values = to_real_array(name, parameter)
        return values.reshape(-1) if values.shape == (*result_shape[-1:], 1) else parameter

    return replace(
        options,
        bias=drop_last_axis("the bias", options.bias),
        scale=drop_last_axis("the scale", options.scale),
    )
