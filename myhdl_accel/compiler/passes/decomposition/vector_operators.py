"""PReLU, softmax and normalisation, each as a Rescale with an epilogue of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

from myhdl_accel.ir.operators import (
    Normalization,
    Operator,
    ParametricRelu,
    Rescale,
    Rounding,
    Softmax,
)
from myhdl_accel.util.errors import UnsupportedOnDeviceError


@dataclass(frozen=True, eq=False)
class RectifiedRescale(Rescale):
    """A PReLU whose real slopes are `rescale * slope_scale`."""

    slope_scale: float


@dataclass(frozen=True, eq=False)
class RowRescale(Rescale):
    """A function of all the elements along the last axis."""

    function: Softmax | Normalization


def decompose_parametric_relu(operator: ParametricRelu) -> Iterator[Operator]:
    slope, quantization = operator.slope, operator.slope.quantization
    if not slope.is_constant:
        raise UnsupportedOnDeviceError(f"the slope {slope.name} is not constant")
    slopes, slope_scale = slope.data - quantization.zero_point, quantization.scale
    if slope_scale.ndim and operator.rounding == Rounding.TFLITE:
        raise UnsupportedOnDeviceError(f"{slope.name} has more than one scale")
    yield RectifiedRescale(
        operator.name,
        operator.input,
        1.0 if slope_scale.ndim else float(slope_scale),
        rescale=slopes * slope_scale if slope_scale.ndim else slopes,
        output=operator.output,
        clamp=operator.clamp,
        rounding=operator.rounding,
    )


def decompose_row_function(operator: Softmax | Normalization) -> Iterator[Operator]:
    for tensor in (operator.input, operator.output):
        if tensor.dtype.itemsize != 1:
            raise UnsupportedOnDeviceError(
                f"{tensor.name} has type {tensor.dtype}; the row unit takes 8-bit values"
            )
    source, output = (x if x.ndim else x.reshape(1) for x in (operator.input, operator.output))
    yield RowRescale(
        operator.name, source, operator, rescale=1, output=output, clamp=operator.clamp
    )
