"""The operators of a graph, defined on the real numbers that their tensors stand for.

An operator computes a real result, divides it by the output's scale, rounds it, adds the output's
zero point and applies `clamp`. An output of 8 or 16 bits saturates to its type; one of 32 or 64
bits that does not fit is an overflow. Reshapes, transposes, slices and broadcasts are no
operators: they are views, made by the methods of `Tensor`.
"""

import math
from dataclasses import KW_ONLY, dataclass, field, fields
from enum import Enum
from typing import Literal

from myhdl_accel.ir.tensor import Array, Integers, Tensor
from myhdl_accel.ir.window import NO_PADDING, Padding, Window

type Reduction = Literal["sum", "max", "average"]
type BinaryOperation = Literal[
    "add", "subtract", "multiply", "maximum", "minimum", "greater", "less", "equal"
]


class Rounding(Enum):
    HALF_EVEN = "half_even"
    """One rounding, half to even, as ONNX defines it."""
    TFLITE = "tflite"
    """The integer arithmetic of TFLite Micro's kernel for the operator, bit for bit."""
    TFLITE_MEAN = "tflite_mean"
    """That of its MEAN, for an average. TFLITE gives that of its AVERAGE_POOL_2D."""


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    _: KW_ONLY
    output: Tensor
    """Not a view."""
    clamp: tuple[int | None, int | None] = (None, None)
    """The activation, as limits on the output's integers. ReLU is (zero point, None)."""
    rounding: Rounding = Rounding.HALF_EVEN

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """Every tensor that the operator reads, constants included."""
        values = [getattr(self, entry.name) for entry in fields(self) if entry.name != "output"]
        members = (m for value in values for m in (value if isinstance(value, tuple) else [value]))
        return tuple(member for member in members if isinstance(member, Tensor))

    @property
    def macs(self) -> int:
        """Useful multiply-adds."""
        return 0


@dataclass(frozen=True, eq=False, kw_only=True)
class AccumulatingOperator(Operator):
    """output = round((accumulator + bias + addend) * rescale) + the output's zero point.

    The accumulator is the integer sum or maximum over the operands less their zero points. An
    average divides `rescale` by its count. `bias`, `addend` and `rescale` broadcast to the output.
    """

    bias: Array | float = 0
    """A fraction may be rounded, by at most a quarter of a step of the output."""
    addend: Tensor | None = None
    """Integers as wide as the accumulator."""
    rescale: Array | float | None = None
    """By default, the product of the operands' scales divided by the output's scale."""


@dataclass(frozen=True, eq=False)
class MatMul(AccumulatingOperator):
    """a @ b with NumPy's batch broadcasting. Both operands have at least two axes."""

    a: Tensor
    b: Tensor
    held: Literal["a", "b"] | None = None
    """The operand that the engine holds. By default the compiler chooses."""

    @property
    def macs(self) -> int:
        return self.output.size * self.a.shape[-1]


@dataclass(frozen=True, eq=False)
class Convolution(AccumulatingOperator):
    """NHWC input and output, and constant OHWI weights. Padding is the real number 0."""

    input: Tensor
    weights: Tensor
    window: Window = field(default_factory=Window)
    groups: int = 1

    @property
    def macs(self) -> int:
        return self.output.size * math.prod(self.weights.shape[1:])


@dataclass(frozen=True, eq=False)
class TransposedConvolution(AccumulatingOperator):
    """NHWC input and output, and constant OHWI weights.

    Input pixel `i` and tap `t` add to output pixel `i * stride + t * dilation - padding`. Only the
    top and left padding count: the output's shape gives the rest.
    """

    input: Tensor
    weights: Tensor
    window: Window = field(default_factory=Window)
    groups: int = 1

    @property
    def macs(self) -> int:
        return self.input.size // self.input.shape[-1] * self.weights.size


@dataclass(frozen=True, eq=False)
class Pool(AccumulatingOperator):
    """Each channel of an NHWC input, reduced over a window. Padding never wins a maximum."""

    input: Tensor
    reduction: Reduction
    window: Window
    counted_padding: Padding = NO_PADDING
    """The part of the window's padding that counts in an average's divisor."""


@dataclass(frozen=True, eq=False)
class Reduce(AccumulatingOperator):
    """A reduction over each axis on which the output has length 1. The ranks are equal."""

    input: Tensor
    reduction: Reduction


@dataclass(frozen=True, eq=False)
class Rescale(AccumulatingOperator):
    """Each element is its own accumulator: a copy, a requantisation or a batch normalisation."""

    input: Tensor


@dataclass(frozen=True, eq=False)
class Elementwise(Operator):
    """Both operands broadcast to the output. A comparison gives the real number 1 or 0."""

    operation: BinaryOperation
    a: Tensor
    b: Tensor


@dataclass(frozen=True, eq=False)
class ParametricRelu(Operator):
    """`input` where it is positive, and elsewhere `input * slope`. `slope` is a constant."""

    input: Tensor
    slope: Tensor


@dataclass(frozen=True, eq=False)
class Lookup(Operator):
    """output = table[input - first_input], on the integers themselves.

    An input outside the table takes the nearest entry.
    """

    input: Tensor
    table: Integers
    first_input: int


@dataclass(frozen=True, eq=False)
class Softmax(Operator):
    """exp(input) / sum(exp(input)) along the last axis, within one step with either rounding."""

    input: Tensor


@dataclass(frozen=True, eq=False)
class Normalization(Operator):
    """d / sqrt(mean(d ** 2) + epsilon) * weight + bias along the last axis, within one step.

    `d` is `input` less its mean (layer normalisation), or `input` itself (RMS normalisation).
    `weight` and `bias` are real constants: one value, or one per index of the last axis.
    """

    input: Tensor
    subtract_mean: bool
    epsilon: float
    weight: Array | float = 1.0
    bias: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Concat(Operator):
    """An operand whose quantisation is not the output's is requantised."""

    operands: tuple[Tensor, ...]
    axis: int


@dataclass(frozen=True, eq=False)
class Pad(Operator):
    input: Tensor
    widths: tuple[tuple[int, int], ...]
    """Elements before and after, for each axis."""
    value: int
    """As one of the output's integers."""


@dataclass(frozen=True, eq=False)
class Gather(Operator):
    """output = input[np.ix_(*indices)]: nearest-neighbour resizing, or reflected padding."""

    input: Tensor
    indices: tuple[Integers, ...]
    """For each axis, the non-negative input index of each output index."""
