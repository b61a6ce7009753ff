"""Checks on users' numbers. Nothing wraps or rounds: a value that does not fit is refused."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from myhdl_accel.ir.tensor import Integers
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "a single number"


def to_real_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """`value` as a non-empty array of integers or real numbers."""
    try:
        values = np.asarray(value)
        if values.dtype.kind == "O" or values.dtype.name == "bfloat16":
            values = values.astype(np.float64)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} is not a rectangular array of numbers") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {values.dtype}")
    if not values.size:
        raise InputError(f"{name} is empty: its shape is {format_shape(values.shape)}")
    return values.astype(np.uint8) if values.dtype.kind == "b" else values


def reject_invalid(
    name: str, values: NDArray[Any], is_invalid: NDArray[np.bool_], reason: str
) -> None:
    """Raises InputError with the first of `values` that `is_invalid` marks, if there is one."""
    if not is_invalid.any():
        return
    index = [int(axis) for axis in np.unravel_index(is_invalid.argmax(), is_invalid.shape)]
    text = str(values[tuple(index)]).removesuffix(".0")
    if values.ndim < 2 and values.size == 1:
        raise InputError(f"{name} is {text}, which {reason}")
    position = f"row {index[0] + 1}, column {index[1] + 1}" if len(index) == 2 else f"index {index}"
    raise InputError(f"{name} has {text} at {position}, which {reason}")


def to_whole_numbers(name: str, value: ArrayLike, note: str = "") -> NDArray[Any]:
    values = to_real_array(name, value)
    if values.dtype.kind == "f":
        is_fractional = ~np.isfinite(values) | (np.rint(values) != values)
        reject_invalid(name, values, is_fractional, f"is not a whole number{note}")
    return values


def cast_exactly(
    name: str, value: ArrayLike, dtype: np.dtype, note: str = "", fraction_note: str = ""
) -> Integers:
    """`value` as `dtype`, if every value fits. Each note ends the message of its error."""
    values, limits = to_whole_numbers(name, value, fraction_note), np.iinfo(dtype)
    if int(values.min()) < limits.min or int(values.max()) > limits.max:
        wide = values.astype(np.float64)
        reason = f"does not fit {dtype} ({limits.min} to {limits.max}){note}"
        reject_invalid(name, values, (wide < limits.min) | (wide >= limits.max + 1), reason)
    return values.astype(dtype, copy=False)


def to_operand(
    name: str,
    value: ArrayLike,
    bits: int,
    zero_point: ArrayLike = 0,
    bits_are_fixed: bool = False,
    fraction_note: str = "",
) -> tuple[Integers, Integers]:
    """The values and their zero points, in a signed or unsigned type of `bits` that holds both."""
    zero_name = f"the zero point of {name}"
    values = to_whole_numbers(name, value, fraction_note)
    zero = to_whole_numbers(zero_name, zero_point)
    has_negative = values.min() < 0 or zero.min() < 0
    exceeds_signed = max(int(values.max()), int(zero.max())) >= 1 << bits - 1
    unsigned = not has_negative and (exceeds_signed or values.dtype.kind == "u")
    dtype = np.dtype(f"{'u' if unsigned else ''}int{bits}")
    note = "; a design with 16 bits takes more" if bits == 8 and not bits_are_fixed else ""
    if has_negative and exceeds_signed and max(int(values.max()), int(zero.max())) < 1 << bits:
        note = "; the unsigned range is only for operands with no negative value or zero point"
    return cast_exactly(name, values, dtype, note), cast_exactly(zero_name, zero, dtype)


def get_single_integer(name: str, values: NDArray[Any]) -> int:
    if values.min() != values.max():
        raise InputError(f"{name} must be one number, not {format_shape(values.shape)} of them")
    return int(values.flat[0])


def to_single_integer(name: str, value: ArrayLike, dtype: DTypeLike) -> int:
    """`value` as one integer in the range of `dtype`."""
    return get_single_integer(name, cast_exactly(name, value, np.dtype(dtype)))


def get_single_real(name: str, value: ArrayLike) -> float:
    values = to_real_array(name, value)
    if values.size != 1:
        raise InputError(f"{name} must be one number, not {format_shape(values.shape)} of them")
    return float(values.flat[0])


def get_sum_type(design: Design) -> np.dtype:
    return np.dtype(f"{'f' if design.float_format else 'i'}{design.formats.sum.storage_bytes}")


def to_sums(name: str, value: ArrayLike, design: Design) -> Integers:
    """`value` in the type of the design's sums, if every value fits their width."""
    values, bits = cast_exactly(name, value, get_sum_type(design)), design.formats.sum.bits
    exceeds = (values < -(1 << bits - 1)) | (values > (1 << bits - 1) - 1)
    reject_invalid(name, values, exceeds, f"does not fit a sum of {bits} bits")
    return values


def check_broadcast(
    name: str, values: NDArray[Any], shape: tuple[int, ...], target: str = "the result"
) -> None:
    try:
        np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(
            f"{name} has shape {values.shape}, which does not broadcast to {target}, {shape}"
        ) from None


def to_counts(name: str, value: int | Sequence[int], length: int, minimum: int) -> tuple[int, ...]:
    """`length` integers of at least `minimum`. Fewer are repeated: (a, b) gives (a, b, a, b)."""
    try:
        values = tuple(operator.index(item) for item in np.atleast_1d(value))
    except TypeError, ValueError:
        values = ()
    if not values or length % len(values) or min(values) < minimum:
        descriptions = {
            1: "a whole number",
            2: "1 or 2 whole numbers",
            4: "1, 2 or 4 whole numbers",
        }
        raise InputError(
            f"{name} must be {descriptions[length]} of at least {minimum}, not {value!r}"
        )
    return values * (length // len(values))
