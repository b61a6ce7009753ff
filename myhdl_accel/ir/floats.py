"""NumPy's side of the floating-point formats."""

from dataclasses import dataclass

import numpy as np

from myhdl_accel.ir.tensor import Array

_BFLOAT16 = "bfloat16"


@dataclass(frozen=True)
class Summation:
    """The order in which an engine adds the products of one slice."""

    slice_length: int
    is_tree: bool
    """Neighbours are added in pairs, level by level. Otherwise they are added in sequence."""


def get_dtype(name: str) -> np.dtype:
    if name == _BFLOAT16:
        import ml_dtypes  # It takes as long to import as a small job takes to run.

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind == "f" or dtype.name == _BFLOAT16


def round_floats(values: Array, dtype: np.dtype) -> Array:
    """`values` rounded once, to nearest even. One that is too large becomes an infinity."""
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype.name != _BFLOAT16 or values.dtype in (dtype, np.float16, np.float32):
            return values.astype(dtype, copy=False)
        # The cast goes through float32. Rounding to odd there makes the second rounding exact.
        exact = values.astype(np.float64)
        nearest = exact.astype(np.float32)
        truncated = np.asarray(nearest).view(np.uint32) - (np.abs(nearest) > np.abs(exact))
        return np.asarray(truncated | (nearest != exact), np.uint32).view(np.float32).astype(dtype)


def find_overflows(values: Array, rounded: Array) -> Array:
    """Where a finite element of `values` has become infinite in `rounded`."""
    with np.errstate(invalid="ignore"):
        return np.isfinite(values) & ~np.isfinite(rounded)


def find_differences(actual: Array, expected: Array) -> Array:
    """Where the bits differ. All NaNs are equal, whatever their sign and payload."""
    bits = f"u{actual.itemsize}"
    differs = actual.view(bits) != expected.view(bits)
    with np.errstate(invalid="ignore"):
        return differs & ~(np.isnan(actual) & np.isnan(expected))
