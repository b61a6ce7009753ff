"""An input or output of an image: its address, and the conversion to and from the model's type."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from myhdl_accel.ir.floats import find_overflows, get_dtype, is_float, round_floats
from myhdl_accel.spec.image_format import MAX_RANK
from myhdl_accel.util.errors import InputError, SumOverflowError

type Memory = NDArray[np.uint8]


@dataclass(frozen=True)
class ImageTensor:
    """An element's address in the working area is `offset` plus each index times its stride."""

    name: str
    role: Literal["input", "output"]
    offset: int
    dtype: str
    """The type in memory."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, and not negative."""
    scale: float
    """A real value is (element - zero_point) * scale. 0 if the tensor is not quantised."""
    zero_point: int
    model_dtype: str
    """The type that users give or get. A float type is converted with `scale`."""
    model_shape: tuple[int, ...]
    """The shape that users give or get. `shape` splits each axis that has no single stride."""
    rounding: Literal["half_even", "half_away"] = "half_even"
    """How a float input is quantised: as in ONNX, or as in TFLite."""
    quantized_dtype: str | None = None
    """The type to which a float input saturates, if it is narrower than `dtype`."""

    def __post_init__(self) -> None:
        if len(self.shape) > MAX_RANK:
            raise InputError(
                f"cannot export {self.name}: it has {len(self.shape)} axes; the limit is {MAX_RANK}"
            )

    def get_view(self, working_area: Memory) -> NDArray[Any]:
        dtype = get_dtype(self.dtype).newbyteorder("<")
        return np.ndarray(self.shape, dtype, working_area.data, self.offset, self.strides)

    def write_values(self, working_area: Memory, values: ArrayLike) -> None:
        """Store the model's `values`. Floats saturate; an integer out of range is refused."""
        array = np.asarray(values)
        if array.shape != self.model_shape:
            raise InputError(
                f"input {self.name} has shape {array.shape}; the image expects {self.model_shape}"
            )
        convert = self._quantize if self._is_float else self._check_integers
        if self._is_stored_as_float:
            convert = self._round_floats
        self.get_view(working_area)[...] = convert(array).reshape(self.shape)

    def read_values(self, working_area: Memory) -> NDArray[Any]:
        """A row-major copy of the tensor, with the model's type and shape."""
        values = self.get_view(working_area)
        if self._is_stored_as_float:
            values = round_floats(values, get_dtype(self.model_dtype))
        elif self._is_float:
            centered = np.subtract(values, self.zero_point, dtype=np.int64)
            values = centered.astype(np.float32) * np.float32(self.scale)
        elif values.dtype.itemsize > np.dtype(self.model_dtype).itemsize:
            if (values != values.astype(self.model_dtype)).any():
                raise SumOverflowError(
                    f"overflow: a value of {self.name} does not fit the model's {self.model_dtype}"
                )
        return np.array(values, self.model_dtype, order="C").reshape(self.model_shape)

    @property
    def _is_float(self) -> bool:
        return is_float(get_dtype(self.model_dtype))

    @property
    def _is_stored_as_float(self) -> bool:
        return is_float(get_dtype(self.dtype))

    def _round_floats(self, array: NDArray[Any]) -> NDArray[Any]:
        if not (is_float(array.dtype) or array.dtype.kind in "biu"):
            raise InputError(f"input {self.name} must hold real numbers, not {array.dtype}")
        rounded = round_floats(array, get_dtype(self.dtype))
        if (overflows := np.argwhere(find_overflows(array, rounded))).size:
            raise InputError(
                f"input {self.name} has {array[*overflows[0]]} at index {overflows[0].tolist()}, "
                f"which is too large for {self.dtype}"
            )
        return rounded

    def _quantize(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype.kind not in "fiu" or np.isnan(array).any():
            raise InputError(f"input {self.name} must hold real numbers, with no NaN")
        with np.errstate(over="ignore"):
            quotient = array.astype(self.model_dtype).astype(np.float32) / np.float32(self.scale)
        steps = quotient.astype(np.float64)
        if self.rounding == "half_away":
            steps = np.trunc(steps + np.copysign(0.5, steps))
        limits = np.iinfo(self.quantized_dtype or self.dtype)
        return np.clip(np.rint(steps) + self.zero_point, limits.min, limits.max)

    def _check_integers(self, array: NDArray[Any]) -> NDArray[Any]:
        limits = np.iinfo(self.model_dtype)
        if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and (array % 1).any()):
            raise InputError(
                f"input {self.name} has type {array.dtype}; the image expects {self.model_dtype}"
            )
        if array.min() < limits.min or array.max() > limits.max:
            raise InputError(
                f"input {self.name} has values from {array.min()} to {array.max()}; "
                f"the image expects {self.model_dtype}, from {limits.min} to {limits.max}"
            )
        return array
