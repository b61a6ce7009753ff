"""Local response normalisation, within one step, as one program of the vector unit.

The gain is a decreasing function of a window's sum of squares, which has too many values for one
table. So each table covers a range of sums and holds the gain's remaining decrease in that range.
The gain is the total of all tables' entries.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.frontends.arrays.job import Job, JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    format_shape,
    get_single_integer,
    get_single_real,
    get_sum_type,
    to_counts,
    to_operand,
)
from myhdl_accel.ir.operators import Concat, Elementwise, Lookup, Pool, Reduce, Rescale
from myhdl_accel.ir.tensor import Array, Quantization, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import TABLE_ENTRIES
from myhdl_accel.util.errors import InputError

MAX_TABLES = 256
MAX_ERROR = 0.95
"""In steps of the output, before its rounding."""
_UNIT_RATIO = 8


@dataclass(frozen=True)
class _Segment:
    """A table whose entry `n` serves the sums nearest to `first_sum + n * step`."""

    first_sum: int
    step: int
    levels: Array
    """The gain at each of those sums, in units."""
    square_unit: int


def build_response_norm_job(
    design: Design,
    x: ArrayLike,
    size: int,
    *,
    alpha: float,
    beta: float,
    bias: float,
    input_scale: float,
    input_zero_point: int,
    output_scale: float | None,
) -> Job:
    values, zero_points = to_operand("the input", x, design.bits, input_zero_point)
    if values.ndim != 4:
        raise InputError(f"the input must be NCHW, not {format_shape(values.shape)}")
    zero_point = get_single_integer("the zero point of the input", zero_points)
    (size,) = to_counts("size", size, 1, minimum=1)
    input_scale = _get_positive("input_scale", input_scale)
    output_scale = _get_positive(
        "output_scale", input_scale if output_scale is None else output_scale
    )
    alpha, beta = _get_positive("alpha", alpha), _get_positive("beta", beta)
    bias = _get_positive("bias", bias)

    def compute_gain(square_sums: Array) -> Array:
        """From an input's steps to the output's."""
        mean_squares = square_sums * input_scale**2 / size
        return np.asarray((bias + alpha * mean_squares) ** -beta * input_scale / output_scale)

    # The tables hold for every input of this type, as an exported image takes new ones.
    limits = np.iinfo(values.dtype)
    max_magnitude = max(limits.max - zero_point, zero_point - limits.min)
    segments = _plan_segments(compute_gain, max_magnitude, min(size, values.shape[1]), design.bits)
    if not segments:
        raise InputError(
            f"local_response_norm of {values.dtype} cannot be within one step with {MAX_TABLES} "
            f"tables, for alpha={alpha}, beta={beta}, bias={bias} and output_scale={output_scale}"
        )
    builder = JobBuilder()
    source = builder.add_input("input", values, zero_point)
    units = sorted({segment.square_unit for segment in segments})
    sums = {unit: _sum_squares(design, builder, source, size, unit) for unit in units}
    gains = _sum_tables(design, builder, sums, segments)
    gains = gains.with_quantization(Quantization(_get_gain_unit(max_magnitude)))
    output = Tensor("output", values.shape, values.dtype, Quantization(1, zero_point))
    builder.add_operator(Elementwise("normalise", "multiply", gains, source, output=output))
    return builder.build_job("output", output)


def _get_gain_unit(max_magnitude: int) -> float:
    """Rounding a gain to this moves the result of `max_magnitude` by a quarter of a step."""
    return 1 / (2 * max_magnitude)


def _plan_segments(
    compute_gain: Callable[[Array], Array], max_magnitude: int, term_count: int, bits: int
) -> list[_Segment]:
    """Tables for all sums of `term_count` squares up to `max_magnitude**2`, or none if too many.

    Each has the largest step that is precise enough.
    """
    segments: list[_Segment] = []
    first_sum, max_sum, max_entry = 0, term_count * max_magnitude**2, (1 << bits) - 1
    unit, gain_unit = 1, _get_gain_unit(max_magnitude)
    while first_sum < max_sum and len(segments) < MAX_TABLES:
        last_sum, sum_error = max_sum, 0.0
        if bits > 8:
            # A 16-bit square is rounded to `unit`. If it saturates, its sum is past the table.
            unit *= _UNIT_RATIO if first_sum > unit * max_entry // 2 else 1
            last_sum = min(max_sum, unit * max_entry * 3 // 4)
            sum_error = (term_count + 1) * unit / 2 * (unit > 1)
        largest_step = math.ceil((last_sum - first_sum) / (TABLE_ENTRIES - 1))
        for step in np.unique(np.geomspace(1, largest_step, 64).round())[::-1].astype(int).tolist():
            centers = first_sum + step * np.arange(TABLE_ENTRIES)
            levels = np.rint(compute_gain(centers) / gain_unit)
            # A steep table ends early.
            length = int(np.count_nonzero(levels[0] - levels <= max_entry))
            radius = step // 2 + sum_error
            ends = np.maximum(np.add.outer([-radius, radius], centers[:length]), 0)
            errors = np.abs(compute_gain(ends) - levels[:length] * gain_unit)
            magnitudes = np.minimum(max_magnitude, np.sqrt(ends[1]))
            if length > 1 and (errors * magnitudes).max() <= MAX_ERROR:
                break
        else:
            return []
        segments.append(_Segment(first_sum, step, levels[:length].astype(np.int64), unit))
        first_sum += step * (length - 1)
    return segments if first_sum >= max_sum else []


def _sum_squares(
    design: Design, builder: JobBuilder, source: Tensor, size: int, unit: int
) -> Tensor:
    """Each window's sum of squares: exact for 8-bit operands, and else in steps of `unit`."""
    digit_type, radix = np.dtype(f"uint{design.bits}"), 1 << design.bits
    # Left as NCHW, the channels are an NHWC image's lines, down which a window can slide.
    window = Window((size, 1), padding=((size - 1) // 2, 0, size // 2, 0))

    def add_pool(digits: Tensor, addend: Tensor | None, weight: int) -> Tensor:
        output = Tensor("sums of squares", source.shape, get_sum_type(design))
        return builder.add_operator(
            Pool("sum", digits, "sum", window, addend=addend, rescale=weight, output=output)
        )

    def add_lookup(table: Array) -> Tensor:
        output = Tensor("digits of squares", source.shape, digit_type)
        return builder.add_operator(Lookup("square", source, table, first_input, output=output))

    if design.bits > 8:
        squares = Tensor("squares", source.shape, digit_type, Quantization(unit))
        builder.add_operator(Elementwise("square", "multiply", source, source, output=squares))
        return add_pool(squares, None, 1)
    first_input = np.iinfo(source.dtype).min
    operands = np.arange(TABLE_ENTRIES) + first_input - source.quantization.zero_point
    high, low = map(add_lookup, np.divmod(np.square(operands), radix))
    return add_pool(low, add_pool(high, None, radix), 1)


def _sum_tables(
    design: Design, builder: JobBuilder, sums: dict[int, Tensor], segments: list[_Segment]
) -> Tensor:
    """Each element's gain, in units. `sums` has the sums of squares for each `square_unit`."""
    shape, entry_type = sums[1].shape, np.dtype(f"uint{design.bits}")
    residuals = []
    for segment in segments:
        unit, indices = segment.square_unit, Tensor("indices", shape, get_sum_type(design))
        offset, factor = -round(segment.first_sum / unit), unit / segment.step
        builder.add_operator(
            Rescale("index", sums[unit], bias=offset, rescale=factor, output=indices)
        )
        table, residual = segment.levels - segment.levels[-1], Tensor("residual", shape, entry_type)
        builder.add_operator(Lookup("power", indices, table, 0, output=residual))
        residuals.append(residual.reshape(1, *shape))
    stacked = Tensor("residuals", (len(residuals), *shape), entry_type)
    builder.add_operator(Concat("power", tuple(residuals), 0, output=stacked))
    gains = Tensor("gains", (1, *shape), get_sum_type(design))
    last_level = int(segments[-1].levels[-1])
    builder.add_operator(Reduce("gain", stacked, "sum", bias=last_level, output=gains))
    return gains.reshape(*shape)


def _get_positive(name: str, value: float) -> float:
    if not 0 < (number := get_single_real(name, value)) < np.inf:
        raise InputError(f"{name} must be a positive number, not {value}")
    return number
