"""The algebra of views: composing them, inverting them, and moving them to another root."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from myhdl_accel.ir.tensor import Shape, Tensor, get_dense_strides

type Axis = tuple[int, Shape]
"""A length, and the stride of each of several tensors along it."""


def merge_axes(shape: Sequence[int], *strides: Sequence[int]) -> list[Axis]:
    """The fewest axes that visit the same elements of each tensor in the same order."""
    axes: list[Axis] = []
    for length, *steps in zip(shape, *strides, strict=True):
        if length == 1:
            continue
        if axes and axes[-1][1] == tuple(step * length for step in steps):
            length *= axes.pop()[0]
        axes.append((length, tuple(steps)))
    return axes


def get_common_shape(*shapes: Sequence[int]) -> Shape | None:
    """The shape that splits the axes of each of `shapes`, which have one size, or None."""
    sizes = {math.prod(shape[axis:]) for shape in shapes for axis in range(len(shape))}
    pairs = list(itertools.pairwise(sorted(sizes | {1}, reverse=True)))
    if any(outer % inner for outer, inner in pairs):
        return None
    return tuple(outer // inner for outer, inner in pairs)


def make_strided_view(tensor: Tensor, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """A view with any strides, which starts at the first element of `tensor`."""
    base, offset = tensor.base or tensor, tensor.offset
    return Tensor(
        tensor.name, tuple(shape), tensor.dtype, base=base, strides=tuple(strides), offset=offset
    )


def replace_root(view: Tensor, new_root: Tensor) -> Tensor:
    """The same view of `new_root`, which has the shape of `view.root` and may be a view itself."""
    if view.base is None:
        return new_root
    return replace(view, dtype=new_root.dtype, base=replace_root(view.base, new_root))


def flatten_view(view: Tensor) -> Tensor | None:
    """A direct view of the root with the elements of `view` in row-major order, in any shape.

    None if no strides visit them in that order.
    """
    if view.base is None or view.base.base is None:
        return view
    base = flatten_view(view.base)
    return None if base is None else _compose(view, base)


def get_direct_view(view: Tensor) -> Tensor | None:
    """`view` with one stride into its root for each axis, or None if it has no such strides."""
    flat = flatten_view(view)
    if flat is None or flat is view:
        return flat
    direct = flat.reshape(*view.shape)
    return direct if direct.base is view.root else None


def is_permutation(view: Tensor) -> bool:
    """Whether `view` has each element of its root exactly once."""
    if view.base is None:
        return True
    order = get_axis_order(view)
    axes = merge_axes([view.shape[n] for n in order], [view.strides[n] for n in order])
    is_dense = not axes or axes == [(view.size, (1,))]
    return is_dense and view.size == view.base.size and is_permutation(view.base)


def invert_view(view: Tensor, tensor: Tensor) -> Tensor:
    """The view of `tensor` that is to `view.root` as `tensor` is to the permutation `view`."""
    tensor = tensor.reshape(*view.shape)
    if view.base is None:
        return tensor
    return invert_view(view.base, tensor.transpose(*get_axis_order(view)))


def get_axis_order(view: Tensor) -> list[int]:
    """The axes from the outermost in memory to the innermost. Broadcast axes come first."""
    return sorted(range(view.ndim), key=lambda axis: -(abs(view.strides[axis]) or np.inf))


def remove_broadcast(view: Tensor, axes: Sequence[int]) -> Tensor:
    """`view` with length 1 on each of `axes` along which it only repeats its elements."""
    for axis in axes:
        if view.strides[axis] == 0:
            view = view.slice_axis(axis, 0, 1)
    return view


def get_extent(view: Tensor) -> int:
    """Elements of the base from the lowest that `view` reaches to the highest, inclusive."""
    return 1 + sum((n - 1) * abs(step) for n, step in zip(view.shape, view.strides, strict=True))


def _compose(view: Tensor, base: Tensor) -> Tensor | None:
    """Write each stride of `view` in the mixed radix of the axes of `base`, a direct view.

    The composition has strides just when no digit carries.
    """
    base_axes = merge_axes(base.shape, base.strides) or [(1, (1,))]
    radices = [length for length, _ in base_axes]
    base_strides = [stride for _, (stride,) in base_axes]
    weights = get_dense_strides(radices)
    first = np.array(np.unravel_index(view.offset, radices))
    lowest, highest, shape, strides = first.copy(), first.copy(), [], []
    for axis_length, (axis_stride,) in merge_axes(view.shape, view.strides):
        for length, stride in _split_at_boundaries(axis_length, axis_stride, weights):
            digits = np.sign(stride) * np.array(np.unravel_index(abs(stride), radices))
            (highest if stride > 0 else lowest)[...] += (length - 1) * digits
            shape.append(length)
            strides.append(int(digits @ base_strides))
    if (lowest < 0).any() or (highest >= radices).any():
        return None
    offset = base.offset + int(first @ base_strides)
    return Tensor(
        view.name, tuple(shape), view.dtype, base=base.base, strides=tuple(strides), offset=offset
    )


def _split_at_boundaries(length: int, stride: int, weights: Shape) -> list[tuple[int, int]]:
    """An axis as several, outermost first, where it evenly spans several axes of the base."""
    axes = []
    for weight in reversed(weights):
        if 0 < abs(stride) < weight < abs(stride) * length and weight % stride == 0:
            inner_length = weight // abs(stride)
            if length % inner_length == 0:
                axes.append((inner_length, stride))
                length, stride = length // inner_length, stride * inner_length
    return [(length, stride), *reversed(axes)]
