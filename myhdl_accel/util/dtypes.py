"""The element types that ml_dtypes adds to NumPy's."""

from typing import Any

import numpy as np


def has_non_numpy_type(value: Any) -> bool:
    """Whether `value` is an array of a type such as bfloat16, float8 or int4."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"
