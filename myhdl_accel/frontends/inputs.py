"""A model's inputs: the user's arrays, checked and split into samples, or random ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from myhdl_accel.files.arrays import Archive
from myhdl_accel.frontends.arrays.operands import (
    cast_exactly,
    format_shape,
    reject_invalid,
    to_real_array,
)
from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.ir.tensor import Array
from myhdl_accel.util.errors import InputError

type Inputs = Mapping[str, ArrayLike] | ArrayLike
"""Arrays by name, or one array for a model with one input."""

OPEN_AXIS_LENGTH = 128
"""Of a random input, along each axis but the first that the model leaves open."""


@dataclass(frozen=True)
class InputSpec:
    name: str
    dtype: np.dtype
    shape: tuple[int | str, ...] | None
    """A string names an axis that the model leaves open. None if even the rank is open."""
    quantization: tuple[float, int] | None = None
    """The scale and the zero point of an integer input, if the model gives them."""

    def describe_type(self) -> str:
        if self.shape is None:
            return f"{self.dtype}, any shape"
        return f"{self.dtype}, {' x '.join(map(str, self.shape)) or 'a single number'}"

    def accepts_shape(self, shape: tuple[int, ...]) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(isinstance(a, str) or a == b for a, b in zip(self.shape, shape, strict=True))
        )


@dataclass(frozen=True)
class Samples:
    inputs: Sequence[Mapping[str, Array]]
    """For each run of the model, its arrays by name."""
    has_sample_axis: bool = False
    replaces_batch_axis: bool = False
    """The samples were given along a batch axis that the model fixes at 1."""


def read_samples(specs: Sequence[InputSpec], supplied: Inputs) -> Samples:
    """An input without a leading axis of samples is the same for every sample."""
    listing = ", ".join(f"{spec.name} ({spec.describe_type()})" for spec in specs)
    usage = f"the model takes {listing or 'no inputs'}"
    names = {spec.name for spec in specs}
    if isinstance(supplied, Archive) and len(supplied) == 1 and names.isdisjoint(supplied):
        (supplied,) = supplied.values()
    if not isinstance(supplied, Mapping):
        if len(specs) != 1:
            raise InputError(f"the input needs a name: {usage}")
        supplied = {specs[0].name: supplied}
    for name in supplied.keys() - names:
        raise InputError(f"there is no input {name!r}: {usage}")
    shared, stacked, replaces_batch_axis = {}, {}, True
    for spec in specs:
        if spec.name not in supplied:
            raise InputError(f"the input {spec.name} is missing: {usage}")
        values = _convert_type(spec, supplied[spec.name])
        if (shape := _complete_shape(spec, values.shape)) is not None:
            shared[spec.name] = values.reshape(shape)
        elif (
            values.ndim
            and len(values)
            and (shape := _complete_shape(spec, values.shape[1:])) is not None
        ):
            stacked[spec.name] = values.reshape(len(values), *shape)
            replaces_batch_axis &= values.ndim <= len(shape)
        else:
            raise InputError(
                f"the input {spec.name} has the shape {format_shape(values.shape)}, "
                f"but the model takes {spec.describe_type()}"
            )
    if not stacked:
        return Samples([shared])
    counts = {name: len(values) for name, values in stacked.items()}
    if len(set(counts.values())) > 1:
        listing = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"the inputs differ in their number of samples: {listing}")
    inputs = [
        shared | {name: values[index, ...] for name, values in stacked.items()}
        for index in range(min(counts.values()))
    ]
    return Samples(inputs, True, replaces_batch_axis)


def draw_random_inputs(specs: Sequence[InputSpec], seed: int) -> dict[str, Array]:
    random = np.random.default_rng(seed)
    inputs: dict[str, Array] = {}
    for spec in specs:
        if spec.shape is None:
            raise InputError(
                f"the model gives no shape for its input {spec.name}, so it must be given"
            )
        shape = [
            length if isinstance(length, int) else OPEN_AXIS_LENGTH if axis else 1
            for axis, length in enumerate(spec.shape)
        ]
        check_elements(f"the input {spec.name}", shape)
        if "float" in spec.dtype.name:
            values: Array = random.standard_normal(shape)
        elif spec.dtype.kind in "iu" and spec.dtype.itemsize <= 2:
            values = random.integers(0, 1 << 8 * spec.dtype.itemsize, shape)
        else:  # Token indices and masks: 0 and 1 are valid in any table.
            values = random.integers(0, 2, shape)
        inputs[spec.name] = values.astype(spec.dtype)
    return inputs


def _complete_shape(spec: InputSpec, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """A sample may lack leading axes of length 1, and a single number may have any shape."""
    if spec.shape is None:
        return shape
    rank = len(spec.shape)
    shape = (1,) * rank if set(shape) <= {1} else (1,) * (rank - len(shape)) + shape
    return shape if spec.accepts_shape(shape) else None


def _convert_type(spec: InputSpec, supplied: ArrayLike) -> Array:
    name, dtype = f"the input {spec.name}", spec.dtype
    if isinstance(supplied, np.ndarray) and supplied.dtype == dtype:
        return supplied
    if isinstance(supplied, np.ndarray) and not supplied.size:
        return np.empty(supplied.shape, dtype)
    values = to_real_array(name, supplied)
    if dtype.kind in "iu":
        note = ""
        if spec.quantization:
            note = "; quantise it as round(x / {:.9g}) + ({})".format(*spec.quantization)
        return cast_exactly(name, values, dtype, fraction_note=note)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = values.astype(dtype)
    if "float" in dtype.name:
        is_lost = np.isfinite(values) & ~np.isfinite(converted)
    else:
        is_lost = converted.astype(float) != values
    reject_invalid(name, values, is_lost, f"does not fit {dtype}")
    return converted
