"""What the compiler gives: an image, and what is needed to verify and report a run of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from myhdl_accel.compiler.image import Image
from myhdl_accel.compiler.image_tensor import Memory
from myhdl_accel.ir.layers import Layer, MatMulLayer
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Integers, Tensor


@dataclass(frozen=True)
class LayerGroup:
    """The layers that run some of the graph's operators. Its last instruction asks for a pause."""

    operators: Sequence[Operator]
    layers: Sequence[Layer]
    macs: int
    """Useful multiply-adds, which leave out those that only move data."""
    estimated_cycles: int

    @property
    def held_operand(self) -> str | None:
        """Of a matrix product: the operand that the engine holds, "a" or "b"."""
        products = (layer for layer in self.layers if isinstance(layer, MatMulLayer))
        return next((layer.held_operand for layer in products if layer.held_operand), None)


@dataclass(frozen=True)
class Compilation:
    image: Image
    groups: Sequence[LayerGroup]
    offsets: Mapping[Tensor, int]
    """By buffer, in the memory of `image.create_memory`. Buffers on chip are absent."""
    overwritten: frozenset[Tensor]
    """The buffers whose memory is reused, so that they do not outlast the run."""
    writes: Sequence[Tensor]
    """The views of external memory that the instructions write, each once."""

    @property
    def layers(self) -> list[Layer]:
        return [layer for group in self.groups for layer in group.layers]

    def get_values(self, memory: Memory, tensor: Tensor) -> Integers:
        """A view of `memory`, before or after a run, that holds a tensor of a layer."""
        root = tensor.root
        dtype = root.dtype.newbyteorder("<")
        return tensor.apply_view(np.ndarray(root.shape, dtype, memory.data, self.offsets[root]))
