"""Tensors, their quantisation, and views that move no data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Integers = NDArray[np.integer]
type Shape = tuple[int, ...]


def collapse_uniform_axes(values: ArrayLike) -> Array:
    """`values` with length 1 along each axis on which they do not vary, or 0-d if none does."""
    array = np.asarray(values)
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if array.strides[axis] == 0 or (array == first).all():
            array = first
    return array.reshape(()) if array.size == 1 else array


def get_dense_strides(shape: Sequence[int]) -> Shape:
    """Row-major strides in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Quantization:
    """real = (integer - zero_point) * scale. Both broadcast to the tensor's shape, as in NumPy."""

    def __init__(self, scale: ArrayLike = 1.0, zero_point: ArrayLike = 0) -> None:
        self.scale: NDArray[np.float64] = collapse_uniform_axes(np.asarray(scale, np.float64))
        self.zero_point: NDArray[np.int64] = collapse_uniform_axes(np.asarray(zero_point, np.int64))

    @property
    def is_per_tensor(self) -> bool:
        return self.scale.ndim == self.zero_point.ndim == 0

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Quantization)
            and np.array_equal(self.scale, other.scale)
            and np.array_equal(self.zero_point, other.zero_point)
        )

    def __repr__(self) -> str:
        return f"Quantization({self.scale.tolist()}, {self.zero_point.tolist()})"


@dataclass(frozen=True, eq=False)
class Tensor:
    """A graph input, a constant, an operator's output, or a view of one. Compared by identity.

    A view's element at `index` is element `offset + dot(index, strides)` of `base`, counted in
    row-major order. That order is logical: the compiler chooses the layout in memory.
    """

    name: str
    shape: Shape
    dtype: np.dtype
    """The model's own type. A design with wider operands stores it wider."""
    quantization: Quantization = field(default_factory=Quantization)
    constant_values: Array | None = field(default=None, repr=False)
    base: Tensor | None = field(default=None, repr=False)
    """The viewed tensor. It is itself a view where strides into the root do not suffice."""
    strides: Shape = ()
    offset: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        object.__setattr__(self, "dtype", np.dtype(self.dtype))
        if self.base is None:
            object.__setattr__(self, "strides", get_dense_strides(self.shape))

    @classmethod
    def from_array(
        cls, name: str, values: Array, quantization: Quantization | None = None
    ) -> Tensor:
        """A constant."""
        return cls(name, values.shape, values.dtype, quantization or Quantization(), values)

    @property
    def root(self) -> Tensor:
        """The tensor that owns the elements: this one, unless it is a view."""
        return self if self.base is None else self.base.root

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.root.constant_values is not None

    @property
    def data(self) -> Array:
        """The values of a constant, or of a view of one."""
        assert self.root.constant_values is not None, f"{self.name} is not a constant"
        return self.apply_view(self.root.constant_values)

    @cached_property
    def _is_row_major(self) -> bool:
        return _is_dense(self.shape, self.strides)

    def apply_view(self, root_values: Array) -> Array:
        """This tensor's values, given those of `root`. It copies only where NumPy must."""
        if self.base is None:
            return root_values
        values = self.base.apply_view(root_values)
        if self.dtype != self.base.dtype:
            values = np.ascontiguousarray(values).view(self.dtype)
        if self.size == values.size and self._is_row_major:
            return values.reshape(self.shape)
        # Column-major data, such as transposed weights, need no copy for a view of whole axes.
        order = sorted(range(self.ndim), key=lambda axis: -self.strides[axis])
        ordered_shape = [self.shape[axis] for axis in order]
        if self.size == values.size and _is_dense(ordered_shape, [self.strides[n] for n in order]):
            return values.reshape(ordered_shape).transpose(np.argsort(order).tolist())
        elements = values.reshape(-1)[self.offset :]
        byte_strides = [stride * elements.strides[0] for stride in self.strides]
        return as_strided(elements, self.shape, byte_strides)

    def with_quantization(self, quantization: Quantization) -> Tensor:
        """The same integers, read with another scale and zero point."""
        return replace(
            self, quantization=quantization, constant_values=None, base=self.base or self
        )

    def transpose(self, *axes: int) -> Tensor:
        shape, strides = [self.shape[n] for n in axes], [self.strides[n] for n in axes]
        return self._make_view(lambda values: values.transpose(axes), shape, strides)

    def move_axis(self, source: int, destination: int) -> Tensor:
        axes = list(range(self.ndim))
        axes.insert(destination % self.ndim, axes.pop(source))
        return self.transpose(*axes)

    def reshape(self, *shape: int) -> Tensor:
        """One length may be -1, as in NumPy."""
        shape = tuple(self.size // -math.prod(shape) if n == -1 else n for n in shape)
        assert math.prod(shape) == self.size, f"cannot reshape {self.shape} to {shape}"
        strides = _reshape_strides(self.shape, self.strides, shape)
        view = self._make_view(lambda values: values.reshape(shape), shape, strides or ())
        if strides is None:
            return replace(view, base=self, strides=get_dense_strides(shape), offset=0)
        return view

    def broadcast_to(self, shape: Sequence[int]) -> Tensor:
        assert np.broadcast_shapes(self.shape, shape) == tuple(shape)
        strides = [0] * (len(shape) - self.ndim)
        strides += [step * (n > 1) for n, step in zip(self.shape, self.strides, strict=True)]
        return self._make_view(lambda values: np.broadcast_to(values, shape), shape, strides)

    def slice_axis(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> Tensor:
        """The bounds and the step are those of a Python slice."""
        axis %= self.ndim
        selection = slice(start, stop, step)
        indices = range(self.shape[axis])[selection]
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(indices), strides[axis] * step
        key = (slice(None),) * axis + (selection,)
        return self._make_view(lambda v: v[key], shape, strides, indices.start * self.strides[axis])

    def split_elements(self, dtype: np.dtype) -> Tensor:
        """Each element as a last axis of narrower ones, least significant first."""
        ratio = self.dtype.itemsize // dtype.itemsize
        return Tensor(
            self.name,
            (*self.shape, ratio),
            dtype,
            base=self.base or self,
            strides=(*(stride * ratio for stride in self.strides), 1),
            offset=self.offset * ratio,
        )

    def _make_view(
        self,
        transform: Callable[[Array], Array],
        shape: Sequence[int],
        strides: Sequence[int],
        added_offset: int = 0,
    ) -> Tensor:
        """`transform` does to an array what the view does, and moves per-axis scales with it."""
        quantization = self.quantization
        if not quantization.is_per_tensor:
            scale, zero_point = (
                transform(np.broadcast_to(values, self.shape)) if values.ndim else values
                for values in (quantization.scale, quantization.zero_point)
            )
            quantization = Quantization(scale, zero_point)
        return Tensor(
            self.name,
            tuple(shape),
            self.dtype,
            quantization,
            base=self.base or self,
            strides=tuple(strides),
            offset=self.offset + added_offset,
        )


def _is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    axes = zip(shape, strides, get_dense_strides(shape), strict=True)
    return all(length == 1 or stride == dense for length, stride, dense in axes)


def _reshape_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """The strides that visit the same elements in `new_shape`, or None if there are none."""
    if 0 in shape:
        return get_dense_strides(new_shape)
    axes = [axis for axis in zip(shape, strides, strict=True) if axis[0] > 1]
    new_strides, remaining, stride = [], 1, 1
    for length in reversed(new_shape):
        while remaining % length:
            outer_length, outer_stride = axes.pop()
            if remaining == 1:
                stride = outer_stride
            elif outer_stride != remaining * stride:
                return None
            remaining *= outer_length
        new_strides.append(stride)
        remaining, stride = remaining // length, stride * length
    return tuple(reversed(new_strides))
