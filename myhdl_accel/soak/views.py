"""Random views of tensors, each with NumPy's equivalent."""

import numpy as np

from myhdl_accel.ir.tensor import Array, Shape, Tensor


def draw_shape(generator: np.random.Generator, size: int, rank: int) -> Shape:
    """A shape of `size` elements."""
    shape = []
    for _ in range(rank - 1):
        shape.append(int(generator.choice([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return tuple(generator.permutation([*shape, size]).tolist())


def apply_random_view(
    generator: np.random.Generator, tensor: Tensor, *arrays: Array
) -> tuple[Tensor, list[Array]]:
    """A transpose, reshape, slice or broadcast of `tensor`, and the same of each array."""
    kind = generator.choice(
        ["transpose", "reshape", "slice", "broadcast"], p=[0.4, 0.25, 0.3, 0.05]
    )
    if kind == "transpose":
        axes = generator.permutation(tensor.ndim).tolist()
        return tensor.transpose(*axes), [array.transpose(axes) for array in arrays]
    if kind == "reshape":
        shape = draw_shape(generator, tensor.size, int(generator.integers(1, 5)))
        return tensor.reshape(*shape), [array.reshape(shape) for array in arrays]
    if kind == "broadcast":
        shape = tuple(length if length > 1 else 2 for length in tensor.shape)
        return tensor.broadcast_to(shape), [np.broadcast_to(array, shape) for array in arrays]
    axis, step = int(generator.integers(tensor.ndim)), int(generator.choice([1, 1, 1, 2, -1]))
    first, last = sorted(generator.integers(tensor.shape[axis], size=2).tolist())
    start, stop = (first, last + 1) if step > 0 else (last, None)
    key = (slice(None),) * axis + (slice(start, stop, step),)
    return tensor.slice_axis(axis, start, stop, step), [array[key] for array in arrays]
