"""The vector unit without the engine: element-wise work and pooling."""

import math
from dataclasses import replace
from typing import cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.frontends.arrays.conv import Sizes, add_image_input, build_window, view_as_nchw
from myhdl_accel.frontends.arrays.epilogue_options import EpilogueKeywords, EpilogueOptions, Sums
from myhdl_accel.frontends.arrays.job import Job, JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    get_single_integer,
    get_sum_type,
    to_operand,
    to_sums,
    to_whole_numbers,
)
from myhdl_accel.frontends.arrays.ranges import Interval
from myhdl_accel.ir.operators import Pool, Reduction, Rescale
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

REDUCTIONS = get_args(Reduction.__value__)


def build_vector_job(
    design: Design, x: ArrayLike, zero_point: int, options: EpilogueOptions
) -> Job:
    values = to_whole_numbers("the input", x)
    if _fits_operand(design, values):
        values, zero_points = to_operand("the input", values, design.bits, zero_point)
    else:
        values = to_sums("the input", values, design)
        zero_points = to_sums("the zero point of the input", zero_point, design)
    builder = JobBuilder()
    source = builder.add_input(
        "input", values, get_single_integer("the zero point of the input", zero_points)
    )
    output = Tensor("output", source.shape, get_sum_type(design))
    operator = Rescale("vector", source, output=output)
    sums = Sums(operator, output, lambda: Interval.from_operand(values, zero_points))
    return builder.build_job("output", options.add_operators(design, builder, sums))


def build_pool_job(
    design: Design,
    x: ArrayLike,
    reduction: str,
    *,
    kernel: Sizes | None,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    zero_point: int,
    keywords: EpilogueKeywords,
) -> Job:
    if reduction not in REDUCTIONS:
        raise InputError(f"the reduction must be one of {', '.join(REDUCTIONS)}, not {reduction!r}")
    values, zero_points = to_operand("the input", x, design.bits, zero_point)
    builder = JobBuilder()
    image = add_image_input(builder, values, zero_points)
    batches, height, width, channels = image.shape
    size = height, width
    kernel = size if kernel is None else kernel
    window = build_window(size, kernel, kernel if stride is None else stride, padding, dilation)
    shape = batches, *window.get_output_size(*size), channels
    output = Tensor("output", shape, get_sum_type(design))
    options = EpilogueOptions(**keywords)
    if reduction != "sum" and options.scale is None:
        options = replace(options, output_zero_point=keywords.get("output_zero_point", zero_point))
        if options.output_dtype is None and options.table is None:
            # A scale of 1 selects the narrowest type that holds a clamp.
            holds_clamp = Interval.enclose(options.get_clamp() or 0).fits(values.dtype)
            options = replace(options, output_dtype=values.dtype if holds_clamp else None, scale=1)
    terms = 1 if reduction == "max" else math.prod(window.kernel)

    def get_bounds() -> Interval:
        pixels = Interval.from_operand(values, zero_points, terms > 1 and any(window.padding))
        return pixels.combine(np.multiply, Interval.enclose(terms))

    operator = Pool(
        "pool", image, cast(Reduction, reduction), window, window.padding, output=output
    )
    divisor = terms if reduction == "average" else 1
    sums = Sums(operator, view_as_nchw(output, values.ndim), get_bounds, -3, divisor)
    return builder.build_job("output", options.add_operators(design, builder, sums))


def _fits_operand(design: Design, values: Integers) -> bool:
    bounds = Interval.enclose(values)
    return any(bounds.fits(np.dtype(f"{kind}int{design.bits}")) for kind in ("", "u"))
