"""Operands for runs that have none of their own."""

import math
from collections.abc import Sequence

import numpy as np

from myhdl_accel.frontends.arrays.operands import format_shape
from myhdl_accel.ir.floats import get_dtype
from myhdl_accel.ir.tensor import Array, Shape
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

MAX_BYTES = 1 << 30


def draw_operands(shapes: Sequence[Sequence[int]], design: Design, seed: int) -> list[Array]:
    if sum(map(math.prod, shapes)) * design.bits // 8 > MAX_BYTES:
        described = " and ".join(map(format_shape, shapes))
        raise InputError(f"random operands of {described} are over the limit of 1 GiB")
    generator = np.random.default_rng(seed)
    return [draw_operand(tuple(shape), design, generator) for shape in shapes]


def draw_operand(shape: Shape, design: Design, generator: np.random.Generator) -> Array:
    """Signed integers over their whole range, or floats with the standard normal distribution."""
    if encoding := design.float_encoding:
        return generator.standard_normal(shape, np.float32).astype(get_dtype(encoding.dtype_name))
    dtype = np.dtype(f"int{design.bits}")
    return np.frombuffer(generator.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
