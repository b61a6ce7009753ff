"""The options that follow the sums of a product, a convolution or a pooling, as operators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from myhdl_accel.compiler.scales import quantize_scales
from myhdl_accel.frontends.arrays.elementwise import Elementwise, SideOperand
from myhdl_accel.frontends.arrays.floats import get_float_output_type, read_floats
from myhdl_accel.frontends.arrays.job import JobBuilder
from myhdl_accel.frontends.arrays.operands import (
    cast_exactly,
    check_broadcast,
    format_shape,
    get_sum_type,
    reject_invalid,
    to_operand,
    to_real_array,
    to_single_integer,
    to_sums,
)
from myhdl_accel.frontends.arrays.ranges import Interval
from myhdl_accel.ir import operators
from myhdl_accel.ir.layers import Limits
from myhdl_accel.ir.operators import AccumulatingOperator, BinaryOperation, Lookup
from myhdl_accel.ir.tensor import Array, Quantization, Tensor, collapse_uniform_axes
from myhdl_accel.ir.views import invert_view, replace_root
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import MULTIPLIER_BITS, TABLE_ENTRIES
from myhdl_accel.util.errors import InputError


class EpilogueKeywords(TypedDict, total=False):
    """The fields of `EpilogueOptions`, as keywords of the Python API."""

    bias: ArrayLike | None
    scale: ArrayLike | None
    output_zero_point: int
    output_dtype: DTypeLike | None
    relu: bool
    elementwise: Elementwise | None
    clamp: tuple[int, int] | None
    table: ArrayLike | None


@dataclass(frozen=True)
class Sums:
    """The operation that an epilogue follows."""

    operator: AccumulatingOperator
    """Its output only gives the shape."""
    result: Tensor
    """The view of that output in the user's shape."""
    get_bounds: Callable[[], Interval]
    channel_axis: int = -1
    """The axis of `result` along which a one-dimensional bias or scale runs."""
    divisor: int = 1
    compute_exact: Callable[[], Array] | None = None
    """Gives the elements of `result` in float64, for a floating-point design."""


@dataclass(frozen=True)
class EpilogueOptions:
    """round((sums + bias) * scale), `elementwise`, + output_zero_point, ReLU, `clamp`, `table`."""

    bias: ArrayLike | None = None
    scale: ArrayLike | None = None
    """With a scale the output is as wide as an operand; without one, as wide as a sum."""
    output_zero_point: int = 0
    output_dtype: DTypeLike | None = None
    relu: bool = False
    elementwise: Elementwise | None = None
    clamp: tuple[int, int] | None = None
    table: ArrayLike | None = None
    """The result for each value from the low end of `clamp` to its high end."""

    def add_operators(self, design: Design, builder: JobBuilder, sums: Sums) -> Tensor:
        """Adds the operator of `sums` and those that follow it. Returns the result."""
        if design.float_format:
            return self._add_float_operator(design, builder, sums)
        shape, wide = sums.result.shape, get_sum_type(design)
        bias = to_sums("the bias", 0 if self.bias is None else self.bias, design)
        scale = to_real_array("the scale", 1 if self.scale is None else self.scale).astype(
            np.float64
        )
        reject_invalid("the scale", scale, ~np.isfinite(scale), "is not a finite number")
        bias = _align_channels("the bias", bias, sums)
        scale = _align_channels("the scale", scale, sums)
        side = (
            None
            if self.elementwise is None
            else SideOperand.from_option(design, self.elementwise, shape)
        )
        name = "the output zero point"
        zero_point = to_single_integer(name, self.output_zero_point, np.int32)
        dtype = self._choose_output_type(
            design, zero_point, lambda: _bound_results(sums, bias, scale, side)
        )
        if dtype == wide and self.scale is not None and self.clamp is None:
            _check_scale_precision(sums, bias, scale, side)
        is_narrow = dtype != wide and self.table is None
        cast_exactly(name, zero_point, dtype if is_narrow else np.dtype(np.int16))

        def to_operator_layout(tensor: Tensor) -> Tensor:
            return invert_view(sums.result, tensor.broadcast_to(shape))

        def to_operator_array(values: Array) -> Array:
            return collapse_uniform_axes(to_operator_layout(Tensor.from_array("", values)).data)

        anchor = replace(
            sums.operator, bias=to_operator_array(bias), rescale=to_operator_array(scale)
        )
        final = Tensor(
            "output", shape, dtype if self.table is None else wide, Quantization(1, zero_point)
        )
        limits = self._get_limits(zero_point)
        if side and side.is_addend:
            anchor = replace(
                anchor, addend=to_operator_layout(builder.add_input("side", side.values))
            )
        if side is None or side.is_addend:
            output = replace(final, shape=anchor.output.shape)
            result = _view_like(
                sums.result, builder.add_operator(replace(anchor, output=output, clamp=limits))
            )
        else:
            output = Tensor(
                "scaled sums", anchor.output.shape, wide, Quantization(side.value_scale)
            )
            own = _view_like(sums.result, builder.add_operator(replace(anchor, output=output)))
            other = builder.add_input("side", side.values, side.zero_point, side.scale)
            operation = cast(BinaryOperation, side.operation)
            result = builder.add_operator(
                operators.Elementwise(
                    anchor.name, operation, own, other, output=final, clamp=limits
                )
            )
        if self.table is None:
            return result
        first_input, table = self._get_table(dtype)
        output = Tensor("output", shape, dtype)
        return builder.add_operator(Lookup(anchor.name, result, table, first_input, output=output))

    def _add_float_operator(self, design: Design, builder: JobBuilder, sums: Sums) -> Tensor:
        integer_options = [
            name
            for name in ("scale", "elementwise", "clamp", "table")
            if getattr(self, name) is not None
        ] + ["output_zero_point"] * bool(np.any(self.output_zero_point))
        if integer_options:
            raise InputError(
                f"{integer_options[0]} needs an integer design; with float_format "
                f"{design.float_format} the options are bias, relu and output_dtype"
            )
        shape = sums.result.shape
        bias = _align_channels(
            "the bias", to_real_array("the bias", 0 if self.bias is None else self.bias), sums
        )
        rounded_bias = Tensor.from_array("", read_floats("the bias", bias, np.dtype(np.float32)))
        operator = replace(
            sums.operator,
            output=replace(
                sums.operator.output, dtype=get_float_output_type(design, self.output_dtype)
            ),
            bias=collapse_uniform_axes(
                invert_view(sums.result, rounded_bias.broadcast_to(shape)).data
            ),
            clamp=(0 if self.relu else None, None),
        )

        def compute_exact() -> Array:
            assert sums.compute_exact
            with np.errstate(all="ignore"):
                exact = sums.compute_exact().reshape(shape) + bias
            return np.maximum(exact, 0) if self.relu else exact

        builder.compute_exact = compute_exact
        return _view_like(sums.result, builder.add_operator(operator))

    def _choose_output_type(
        self, design: Design, zero_point: int, get_bounds: Callable[[], Interval]
    ) -> np.dtype:
        wide = get_sum_type(design)
        signed, unsigned = np.dtype(f"int{design.bits}"), np.dtype(f"uint{design.bits}")
        if self.output_dtype is not None:
            for dtype in (signed, unsigned, wide):
                if dtype == self.output_dtype:
                    return dtype
            raise InputError(
                f"with {design.bits}-bit operands the output type is {signed}, {unsigned} or "
                f"{wide}, not {self.output_dtype}"
            )
        if self.table is not None:
            return to_operand("the table", self.table, design.bits)[0].dtype
        if self.scale is None:
            return wide
        bounds = get_bounds().combine(np.add, Interval.enclose(zero_point))
        prefers_unsigned = zero_point > np.iinfo(signed).max
        if self.clamp is None:
            is_large = np.rint(bounds.low) >= 0 and not bounds.fits(signed)
            return unsigned if prefers_unsigned or is_large else signed
        bounds = Interval.enclose(np.clip([bounds.low, bounds.high], *self._get_limits(zero_point)))
        candidates = [signed, unsigned][prefers_unsigned:] if zero_point >= 0 else [signed]
        return next(filter(bounds.fits, candidates), wide)

    def get_clamp(self) -> tuple[int, int] | None:
        if self.clamp is None:
            return None
        limits = cast_exactly("clamp", self.clamp, np.dtype(np.int32))
        if limits.shape != (2,) or limits[0] > limits[1]:
            raise InputError(f"clamp must be (low, high), in that order, not {limits.tolist()}")
        return int(limits[0]), int(limits[1])

    def _get_limits(self, zero_point: int) -> Limits:
        """ReLU and then `clamp`, as one pair of limits."""
        if (clamp := self.get_clamp()) is None:
            return zero_point if self.relu else None, None
        low, high = clamp
        return min(max(low, zero_point), high) if self.relu else low, high

    def _get_table(self, dtype: np.dtype) -> tuple[int, Array]:
        """The first input and the entries."""
        assert self.table is not None
        low, high = self.get_clamp() or (0, TABLE_ENTRIES)
        if high - low >= TABLE_ENTRIES:
            raise InputError(f"a table needs a clamp that spans at most {TABLE_ENTRIES} values")
        entries = cast_exactly("the table", self.table, dtype)
        if entries.shape != (high - low + 1,):
            raise InputError(
                f"the table needs {high - low + 1} entries, one for each value from {low} to "
                f"{high}, not {format_shape(entries.shape)}"
            )
        return low, entries


def _align_channels(name: str, values: Array, sums: Sums) -> Array:
    """One axis of values runs along the channels. More axes broadcast as in NumPy."""
    if values.size == 1:
        return values.reshape(())
    if values.ndim == 1 and sums.result.ndim >= -sums.channel_axis:
        channels = sums.result.shape[sums.channel_axis]
        if len(values) != channels:
            raise InputError(
                f"{name} needs one value, or {channels} (one for each channel), not {len(values)}"
            )
        return values.reshape(-1, *(1,) * (-1 - sums.channel_axis))
    if values.ndim == 1:
        raise InputError(f"{name} needs one value, as there is one channel, not {len(values)}")
    check_broadcast(name, values, sums.result.shape)
    return values


def _bound_results(sums: Sums, bias: Array, scale: Array, side: SideOperand | None) -> Interval:
    bounds = sums.get_bounds().combine(np.add, Interval.enclose(bias))
    if side and side.is_addend:
        bounds, side = side.bound_results(bounds), None
    bounds = bounds.combine(np.multiply, Interval.enclose(scale / sums.divisor))
    return (
        side.bound_results(Interval.enclose(np.rint([bounds.low, bounds.high]))) if side else bounds
    )


def _check_scale_precision(sums: Sums, bias: Array, scale: Array, side: SideOperand | None) -> None:
    """A result as wide as a sum can have more significant bits than the scale's multiplier."""
    multiplier, shift = quantize_scales(scale / sums.divisor)
    error = np.abs(np.ldexp(multiplier, -shift) - scale / sums.divisor).max() * sums.divisor
    addend = side if side and side.is_addend else None
    errors = _bound_results(sums, bias, np.asarray(error), addend)
    if (steps := max(-errors.low, errors.high)) > 0.5:
        raise InputError(
            f"the scale keeps {MULTIPLIER_BITS - 1} significant bits, so results this large could "
            f"be {steps + 0.5:.1f} steps from the exact ones; use a power of two or a smaller scale"
        )


def _view_like(view: Tensor, root: Tensor) -> Tensor:
    return replace_root(view, root).with_quantization(root.quantization)
