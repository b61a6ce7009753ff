"""An operator's bias and rescale factor, which the hardware varies only by output channel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.ir.operators import (
    AccumulatingOperator,
    Convolution,
    MatMul,
    Operator,
    Pool,
    Reduce,
    Rescale,
    TransposedConvolution,
)
from myhdl_accel.ir.tensor import Array, Tensor, collapse_uniform_axes
from myhdl_accel.util.errors import UnsupportedOnDeviceError

MAX_BIAS_ERROR = 0.25
"""In steps of the output: how far rounding a fractional bias may move it."""


def resolve_rescale(operator: Operator) -> Operator:
    """`operator` with its default `rescale` filled in."""
    if not isinstance(operator, AccumulatingOperator) or operator.rescale is not None:
        return operator
    rescale = _get_accumulator_scale(operator) / operator.output.quantization.scale
    return replace(operator, rescale=rescale)


def get_varying_axes(values: ArrayLike | None) -> set[int]:
    """The axes along which `values` differ, counted from the end: -1 is the last."""
    shape = collapse_uniform_axes(0 if values is None else values).shape
    return {axis - len(shape) for axis, length in enumerate(shape) if length > 1}


def transform_output[Kind: AccumulatingOperator](
    operator: Kind, transform: Callable[[Tensor], Tensor]
) -> Kind:
    """`operator` with the view `transform` of its output, and of all that broadcasts to it."""
    shape = operator.output.shape

    def transform_array(values: ArrayLike) -> Array:
        array = collapse_uniform_axes(values)
        if not array.ndim:
            return array
        return collapse_uniform_axes(
            transform(Tensor.from_array("", array).broadcast_to(shape)).data
        )

    return replace(
        operator,
        output=transform(operator.output),
        addend=operator.addend and transform(operator.addend.broadcast_to(shape)),
        bias=transform_array(operator.bias),
        rescale=None if operator.rescale is None else transform_array(operator.rescale),
    )


def move_channels_last(operator: Operator) -> Operator:
    """A Rescale gets the axes along which its parameters vary as its last axis.

    A MatMul gets `held`, if they decide it. A bias that varies otherwise becomes an addend.
    """
    if not isinstance(operator, AccumulatingOperator):
        return operator
    if isinstance(operator, Rescale):
        return _merge_varying_axes(operator)
    channel_axis = -1
    if isinstance(operator, MatMul):
        operator = _constrain_held_operand(operator)
        channel_axis = -2 if operator.held == "a" else -1
    if get_varying_axes(operator.rescale) - {channel_axis}:
        raise UnsupportedOnDeviceError("the scale varies along an axis other than the channels")
    if get_varying_axes(operator.bias) - {channel_axis}:
        if operator.addend:
            raise UnsupportedOnDeviceError(
                "the bias varies along an axis other than the channels, and there is an addend"
            )
        return replace(operator, bias=0, addend=Tensor.from_array("bias", round_bias(operator)))
    return operator


def has_integer_bias(operator: AccumulatingOperator) -> bool:
    """Whether the bias is close enough to an int32, or is of an integer type."""
    bias = np.asarray(operator.bias)
    if bias.dtype.kind != "f":
        return True
    errors = np.abs((bias - np.rint(bias)) * np.asarray(operator.rescale))
    return bool(((errors <= MAX_BIAS_ERROR) & (np.abs(bias) < np.iinfo(np.int32).max)).all())


def round_bias(operator: AccumulatingOperator) -> Array:
    """The bias as int64."""
    if not has_integer_bias(operator):
        raise UnsupportedOnDeviceError(
            "the bias is not a whole number of the accumulator's units, or is too large"
        )
    bias = np.asarray(operator.bias)
    return np.asarray(np.rint(bias) if bias.dtype.kind == "f" else bias, np.int64)


def _get_accumulator_scale(operator: AccumulatingOperator) -> Array:
    match operator:
        case MatMul(a=a, b=b):
            return _get_scale(a, [-1]) * _get_scale(b, [-2])
        case Convolution() | TransposedConvolution():
            weight_scale = _get_scale(operator.weights, [-3, -2, -1]).reshape(-1)
            return _get_scale(operator.input, [-4, -3, -2, -1]) * weight_scale
        case Pool(input=source):
            return _get_scale(source, [-3, -2])
        case Reduce(input=source, output=output):
            return _get_scale(source, [n for n in range(-output.ndim, 0) if output.shape[n] == 1])
    assert isinstance(operator, Rescale)
    return operator.input.quantization.scale


def _get_scale(tensor: Tensor, summed_axes: list[int]) -> Array:
    if get_varying_axes(tensor.quantization.scale) & set(summed_axes):
        raise UnsupportedOnDeviceError(f"the scale of {tensor.name} varies within a sum")
    return tensor.quantization.scale


def _merge_varying_axes(operator: Rescale) -> Rescale:
    shape = operator.output.shape
    varying = sorted(get_varying_axes(operator.bias) | get_varying_axes(operator.rescale))
    others = [axis for axis in range(-len(shape), 0) if axis not in varying]

    def transform(tensor: Tensor) -> Tensor:
        if not varying:
            return tensor
        moved = tensor.transpose(*(axis % len(shape) for axis in (*others, *varying)))
        return moved.reshape(*moved.shape[: len(others)], -1)

    source = transform(operator.input.broadcast_to(shape))
    return transform_output(replace(operator, input=source), transform)


def _constrain_held_operand(operator: MatMul) -> MatMul:
    """Only held rows have a zero point, a scale and a bias of their own."""
    varying = {}
    for label, tensor, outer_axis in (("A", operator.a, -2), ("B", operator.b, -1)):
        name = f"the zero point of {label}"
        varying[name] = get_varying_axes(tensor.quantization.zero_point)
        if varying[name] - {outer_axis}:
            raise UnsupportedOnDeviceError(f"{name} varies within a sum or between batches")
    varying["the scale"] = get_varying_axes(operator.rescale)
    by_row, by_column = ([name for name in varying if axis in varying[name]] for axis in (-2, -1))
    if by_row and by_column:
        raise UnsupportedOnDeviceError(
            f"{by_row[0]} varies by row and {by_column[0]} by column; only one of them may vary"
        )
    if names := by_row or by_column:
        required, unit = ("a", "row of A") if by_row else ("b", "column of B")
        if operator.held not in (None, required):
            raise UnsupportedOnDeviceError(
                f"{names[0]} has a value for each {unit}, so {required.upper()} must be held"
            )
        return replace(operator, held="a" if by_row else "b")
    if operator.held is None and (axes := get_varying_axes(operator.bias)) in ({-2}, {-1}):
        return replace(operator, held="a" if axes == {-2} else "b")
    return operator
