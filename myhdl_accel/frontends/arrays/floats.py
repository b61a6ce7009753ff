"""Operands, results and errors of a job on a floating-point design."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike

from myhdl_accel.frontends.arrays.operands import (
    reject_invalid,
    to_operand,
    to_real_array,
)
from myhdl_accel.ir.floats import find_overflows, get_dtype, round_floats
from myhdl_accel.ir.tensor import Array, Integers
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


def read_factor(
    design: Design, name: str, values: ArrayLike, zero_point: ArrayLike
) -> tuple[Array, Integers]:
    """An operand of a product in the design's format, and its zero points."""
    if not (encoding := design.float_encoding):
        note = "; --float-format makes a design for real numbers"
        return to_operand(name, values, design.bits, zero_point, fraction_note=note)
    if to_real_array(f"the zero point of {name}", zero_point).any():
        raise InputError(f"{name} has no zero point with float_format {design.float_format}")
    return read_floats(name, values, get_dtype(encoding.dtype_name)), np.zeros((), np.int64)


def read_floats(name: str, values: ArrayLike, dtype: np.dtype) -> Array:
    """`values` rounded to `dtype`. Infinities and NaN are kept, and an overflow is refused."""
    array = to_real_array(name, values)
    rounded = round_floats(array, dtype)
    reject_invalid(name, array, find_overflows(array, rounded), f"is too large for {dtype.name}")
    return rounded


def get_float_output_type(design: Design, requested: DTypeLike | None) -> np.dtype:
    assert design.float_encoding
    names = dict.fromkeys(["float32", design.float_encoding.dtype_name])
    for dtype in map(get_dtype, names):
        if requested is None or dtype == requested:
            return dtype
    raise InputError(
        f"with float_format {design.float_format} the output type is {' or '.join(names)}, "
        f"not {getattr(requested, '__name__', requested)}"
    )


def convolve_in_float64(image: Array, kernels: Array, window: Window, groups: int) -> Array:
    """NCHW `image` and OIHW `kernels`. Padding is 0, so an infinite weight gives NaN there."""
    top, left, bottom, right = window.padding
    padded = np.pad(image.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)])
    spans = window.get_span(0), window.get_span(1)
    taps = sliding_window_view(padded, spans, (2, 3))[
        :, :, :: window.stride[0], :: window.stride[1]
    ]
    taps = taps[..., :: window.dilation[0], :: window.dilation[1]]
    taps = taps.reshape(len(taps), groups, -1, *taps.shape[2:])
    grouped = kernels.astype(np.float64).reshape(groups, -1, *kernels.shape[1:])
    sums = sum(
        np.einsum("ngcyx,goc->ngoyx", taps[..., *tap], grouped[..., *tap], optimize=True)
        for tap in np.ndindex(window.kernel)
    )
    return np.reshape(sums, (len(image), len(kernels), *taps.shape[3:5]))


def compute_max_error(output: Array, exact: Array) -> float:
    """The largest absolute difference from the finite values of `exact`."""
    with np.errstate(invalid="ignore"):
        errors = np.abs(output.astype(np.float64) - exact)
    return float(errors.max(initial=0, where=np.isfinite(exact)))
