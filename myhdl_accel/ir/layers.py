"""Layers: operators after fusion, in fixed point.

After the layout pass, each tensor of a layer is a direct view of a buffer: a root tensor that
lies in memory in row-major order. Its last axis has stride 1, and a side operand has the
output's strides. Several layers may write disjoint views of one buffer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np

from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.floats import Summation
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.ir.window import Window

type Limits = tuple[int | None, int | None]


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    output: Tensor = field(kw_only=True)
    """Its last axis is the channels."""
    epilogue: Epilogue | None = field(default=None, kw_only=True)
    saturation_limits: Limits = field(default=(None, None), kw_only=True)
    """The epilogue's limits that come from a type and not from an activation, for statistics."""
    summation: Summation | None = field(default=None, kw_only=True)
    """Set if the layer is in floating point."""
    operators: tuple[Operator, ...] = field(default=(), kw_only=True)
    """The graph's operators whose work this layer does, in whole or in part."""

    @property
    def side(self) -> Tensor | None:
        return self.epilogue.side.tensor if self.epilogue and self.epilogue.side else None

    @property
    def operands(self) -> tuple[Tensor, ...]:
        """The tensors that the DMA reads in place, but for the side operand."""
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (*self.operands, self.side) if self.side else self.operands

    @property
    def macs(self) -> int:
        return 0

    def map_tensors(self, transform: Callable[[Tensor], Tensor]) -> Self:
        """The layer with `transform` applied to each of its tensors."""
        members = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        changes: dict[str, Any] = {
            name: transform(member)
            for name, member in members.items()
            if isinstance(member, Tensor) and name != "output"
        }
        return replace(self, **changes).map_output(transform)

    def map_output(self, transform: Callable[[Tensor], Tensor]) -> Self:
        """The layer with `transform` applied to its output and to its side operand."""
        layer = replace(self, output=transform(self.output))
        return layer.with_side(transform(self.side)) if self.side else layer

    def with_side(self, tensor: Tensor) -> Self:
        assert self.epilogue and self.epilogue.side
        side = replace(self.epilogue.side, tensor=tensor)
        return replace(self, epilogue=replace(self.epilogue, side=side))

    @property
    def has_uniform_epilogue(self) -> bool:
        """Whether the vector unit treats all channels alike."""
        return all(values.min() == values.max() for values in self._get_channel_arrays().values())

    def select_channels(self, channels: Integers) -> Self:
        """The layer whose epilogue treats channel `n` as this one treats `channels[n]`."""
        arrays = self._get_channel_arrays()
        changes: dict[str, Any] = {name: values[channels] for name, values in arrays.items()}
        return replace(self, epilogue=replace(self.epilogue, **changes)) if self.epilogue else self

    def _get_channel_arrays(self) -> dict[str, Integers]:
        members = vars(self.epilogue) if self.epilogue else {}
        return {
            name: values
            for name, values in members.items()
            if name != "table" and isinstance(values, np.ndarray) and values.size > 1
        }


@dataclass(frozen=True, eq=False)
class MatMulLayer(Layer):
    """output[..., p, o] = sum over k of streamed[..., p, k] * held[..., o, k], less zero points.

    The three tensors have the same rank, and the operands' batch axes broadcast.
    """

    streamed: Tensor
    held: Tensor
    streamed_zero: int = 0
    held_zero: Integers | int = 0
    held_operand: Literal["a", "b"] | None = None
    """The operand of the graph's MatMul that `held` is."""

    @property
    def operands(self) -> tuple[Tensor, ...]:
        return self.streamed, self.held

    @property
    def macs(self) -> int:
        return self.output.size * self.held.shape[-1]


@dataclass(frozen=True, eq=False)
class ConvolutionLayer(Layer):
    """NHWC input and output. The OHWI weights are a constant, which the mapping packs.

    Negative padding crops the input.
    """

    input: Tensor
    weights: Tensor
    window: Window = field(default_factory=Window)
    groups: int = 1
    input_zero: int = 0
    weight_zero: Integers | int = 0

    @property
    def operands(self) -> tuple[Tensor, ...]:
        return (self.input,)

    @property
    def has_contiguous_lines(self) -> bool:
        """Whether the input of a kernel line is one run in memory, and not a run for each tap."""
        _, _, width, channels = self.input.shape
        is_dense = self.input.strides[2] == channels or width == 1
        return is_dense and self.groups == self.window.dilation[1] == 1

    @property
    def macs(self) -> int:
        return self.output.size * math.prod(self.weights.shape[1:])


@dataclass(frozen=True, eq=False)
class PoolLayer(Layer):
    """The sum or maximum of each channel over a window, less the zero point. NHWC.

    With the default window this is the vector unit on its own, and the tensors may have any
    rank. Without an input every sum is 0, which suits `Combine.BIAS`.
    """

    input: Tensor | None
    window: Window = field(default_factory=Window)
    reduction: Literal["sum", "max"] = "sum"
    input_zero: int = 0

    @property
    def operands(self) -> tuple[Tensor, ...]:
        return (self.input,) if self.input else ()

    @property
    def is_elementwise(self) -> bool:
        return self.window == Window()

    @property
    def is_copy(self) -> bool:
        has_output_type = self.input is not None and self.input.dtype == self.output.dtype
        return self.is_elementwise and has_output_type and not (self.epilogue or self.input_zero)


@dataclass(frozen=True, eq=False)
class RowLayer(Layer):
    """The input less its zero point, through an epilogue with a `row` transform. Any rank."""

    input: Tensor
    input_zero: int = 0

    @property
    def operands(self) -> tuple[Tensor, ...]:
        return (self.input,)
