"""Random graphs of every operator on random views, with their results in plain NumPy.

Scales are powers of two, so float64 gives the exact results without any code of the compiler.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from myhdl_accel.ir import operators
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.tensor import Array, Quantization, Shape, Tensor
from myhdl_accel.ir.window import NO_PADDING, Window
from myhdl_accel.soak.views import apply_random_view, draw_shape

MAX_ELEMENTS = 1500
"""A larger result is not read by a later operator."""


@dataclass(frozen=True)
class GraphCase:
    graph: Graph
    inputs: dict[str, Array]
    expected: dict[str, Array]


@dataclass(frozen=True)
class _Value:
    tensor: Tensor
    integers: Array

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def real(self) -> Array:
        quantization = self.tensor.quantization
        return np.asarray((self.integers - quantization.zero_point) * quantization.scale)


def draw_graph(seed: int | Sequence[int], operator_count: int) -> GraphCase:
    """A graph of 8-bit tensors, which any design with a vector unit runs."""
    builder = _GraphBuilder(np.random.default_rng(seed))
    while len(builder.added) < operator_count:
        builder.add_random_operator()
    return builder.build_case()


class _GraphBuilder:
    def __init__(self, generator: np.random.Generator) -> None:
        self._random = generator
        self._inputs: list[_Value] = []
        self._results: list[_Value] = []
        self.added: list[operators.Operator] = []

    def add_random_operator(self) -> None:
        self._choose(
            self._add_matmul,
            self._add_convolution,
            self._add_transposed_convolution,
            self._add_pool,
            self._add_reduce,
            self._add_rescale,
            self._add_elementwise,
            self._add_elementwise,
            self._add_parametric_relu,
            self._add_lookup,
            self._add_concat,
            self._add_pad,
            self._add_gather,
        )()

    def build_case(self) -> GraphCase:
        read = {tensor.root for operator in self.added for tensor in operator.inputs}
        results = [x for x in self._results if x.tensor.root not in read or self._is_drawn(0.1)]
        outputs = {value.tensor.name: self._apply_views(value) for value in results}
        inputs = {value.tensor.name: value.tensor for value in self._inputs}
        return GraphCase(
            Graph(inputs, self.added, {name: x.tensor for name, x in outputs.items()}),
            {value.tensor.name: value.integers for value in self._inputs},
            {name: value.integers for name, value in outputs.items()},
        )

    def _choose[Choice](self, *choices: Choice) -> Choice:
        return choices[self._random.integers(len(choices))]

    def _is_drawn(self, probability: float) -> bool:
        return self._random.random() < probability

    def _draw_count(self, maximum: int, minimum: int = 1) -> int:
        return int(self._random.integers(minimum, maximum, endpoint=True))

    def _draw_integers(self, dtype: np.dtype, shape: Shape) -> Array:
        limits = np.iinfo(dtype)
        return self._random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def _draw_format(self, scale: float) -> tuple[np.dtype, Quantization]:
        dtype = np.dtype(self._choose("int8", "uint8"))
        return dtype, Quantization(scale, 128 * (dtype.kind == "u") + self._draw_count(9, -9))

    def _draw_source(self, shape: Shape, is_constant: bool = False) -> _Value:
        dtype, quantization = self._draw_format(self._choose(1, 1, 1, 2))
        integers = self._draw_integers(dtype, shape)
        if is_constant or self._is_drawn(0.3):
            return _Value(Tensor.from_array("constant", integers, quantization), integers)
        tensor = Tensor(f"input {len(self._inputs)}", shape, dtype, quantization)
        self._inputs.append(_Value(tensor, integers))
        return self._inputs[-1]

    def _apply_views(self, value: _Value) -> _Value:
        while self._is_drawn(0.45):
            tensor, (integers,) = apply_random_view(self._random, value.tensor, value.integers)
            value = _Value(tensor, integers)
        return value

    def _reshape(self, value: _Value, shape: Shape) -> _Value:
        return _Value(value.tensor.reshape(*shape), value.integers.reshape(shape))

    def _draw_operand(self, rank: int | None = None) -> _Value:
        """A view of a recent result, or of a new input."""
        recent = [x for x in self._results[-2:] if x.tensor.size <= MAX_ELEMENTS]
        if recent and self._is_drawn(0.9):
            value = self._apply_views(self._choose(*recent))
        else:
            shape = [self._draw_count(maximum) for maximum in (2, 6, 6, 12)]
            value = self._apply_views(self._draw_source(tuple(shape)))
        if rank is None or rank == value.tensor.ndim:
            return value
        return self._reshape(value, draw_shape(self._random, value.tensor.size, rank))

    def _draw_operand_of_shape(self, shape: Shape) -> _Value:
        """An earlier result with as many elements, or a transposed input or constant."""
        matches = [x for x in self._results if x.tensor.size == np.prod(shape)]
        if matches and self._is_drawn(0.7):
            return self._reshape(self._choose(*matches), shape)
        order = self._random.permutation(len(shape)).tolist()
        source, inverse = (
            self._draw_source(tuple(shape[n] for n in order)),
            np.argsort(order).tolist(),
        )
        return _Value(source.tensor.transpose(*inverse), source.integers.transpose(inverse))

    def _draw_window(self, size: Shape) -> Window:
        """Each window has a tap inside an image of `size`."""
        while True:
            kernel, stride, dilation = (
                (self._draw_count(maximum), self._draw_count(maximum)) for maximum in (4, 2, 2)
            )
            top, left, bottom, right = (self._draw_count(n - 1, 0) for n in kernel * 2)
            window = Window(kernel, stride, (top, left, bottom, right), dilation)
            counts = [window.count_taps(axis, size[axis]) for axis in (0, 1)]
            if all(count.size and count.all() for count in counts):
                return window

    def _add_operator(
        self,
        kind: Callable[..., operators.Operator],
        real: Array,
        *arguments: Any,
        like: Tensor | None = None,
        **options: Any,
    ) -> None:
        """`real` is the exact result. The output has the format of `like`, or one that suits it."""
        dtype, quantization = self._draw_format(
            2.0 ** np.frexp(max(np.abs(real).max(), 1) / 200)[1]
        )
        if like:
            dtype, quantization = like.dtype, like.quantization
        name = f"{kind.__name__} {len(self.added)}"
        output, limits = Tensor(name, real.shape, dtype, quantization), np.iinfo(dtype)
        integers = (np.rint(real / quantization.scale) + quantization.zero_point).clip(
            limits.min, limits.max
        )
        if self._is_drawn(0.15):
            options["clamp"] = int(quantization.zero_point), None
            integers = integers.clip(quantization.zero_point)
        self.added.append(kind(name, *arguments, output=output, **options))
        # Readers see a scale near 1, so that scales do not drift apart along the graph.
        rescaled = Quantization(self._choose(1, 1, 1, 0.5), quantization.zero_point)
        self._results.append(_Value(output.with_quantization(rescaled), integers.astype(dtype)))

    def _add_with_bias(
        self,
        kind: Callable[..., operators.Operator],
        real: Array,
        operands: list[_Value],
        *arguments: Any,
    ) -> None:
        """The bias mostly has a value per channel, but may vary along any axis."""
        unit = np.prod([operand.tensor.quantization.scale for operand in operands])
        shape = self._choose((), real.shape[-1:], real.shape[-1:], (*real.shape[-2:-1], 1))
        bias = self._random.integers(-100, 100, shape)
        tensors = (operand.tensor for operand in operands)
        self._add_operator(kind, real + bias * unit, *tensors, *arguments, bias=bias)

    def _add_matmul(self) -> None:
        a = self._draw_operand(self._draw_count(4, 2))
        batches = [self._choose(1, length) for length in a.shape[:-2]]
        b = self._draw_operand_of_shape((*batches, a.shape[-1], self._choose(a.shape[-2], 3, 10)))
        self._add_with_bias(operators.MatMul, a.real @ b.real, [a, b], self._choose(None, "a", "b"))

    def _draw_weights(self, channels: int, kernel: Shape) -> tuple[_Value, Array, int]:
        """The weights, their real values with a leading axis of groups, and the group count."""
        groups = self._choose(1, 1, channels)
        filters = groups * self._draw_count(10 if groups == 1 else 2)
        weights = self._draw_source((filters, *kernel, channels // groups), is_constant=True)
        return weights, weights.real.reshape(groups, -1, *weights.shape[1:]), groups

    def _add_convolution(self) -> None:
        image = self._draw_operand(4)
        window = self._draw_window(image.shape[1:3])
        weights, kernels, groups = self._draw_weights(image.shape[3], window.kernel)
        taps = _gather_taps(image.real, window, 0)
        taps = taps.reshape(*taps.shape[:3], groups, -1, *window.kernel)
        real = np.einsum("nyxgcij,goijc->nyxgo", taps, kernels).reshape(*taps.shape[:3], -1)
        self._add_with_bias(operators.Convolution, real, [image, weights], window, groups)

    def _add_transposed_convolution(self) -> None:
        image = self._draw_operand(4)
        batches, height, width, channels = image.shape
        window = self._draw_window((9, 9))
        weights, kernels, groups = self._draw_weights(channels, window.kernel)
        (down, across), (top, left, _, _) = window.stride, window.padding
        size = height * down + window.get_span(0) - 1, width * across + window.get_span(1) - 1
        real = np.zeros((batches, *size, weights.shape[0]))
        pixels = image.real.reshape(batches, height, width, groups, -1)
        for line, column in np.ndindex(window.kernel):
            terms = np.einsum("nyxgc,goc->nyxgo", pixels, kernels[:, :, line, column])
            shifted = real[:, line * window.dilation[0] :, column * window.dilation[1] :]
            shifted[:, ::down, ::across][:, :height, :width] += terms.reshape(*terms.shape[:3], -1)
        real = real[:, top:, left:]
        self._add_with_bias(operators.TransposedConvolution, real, [image, weights], window, groups)

    def _add_pool(self) -> None:
        image, reduction = self._draw_operand(4), self._choose("sum", "max", "average")
        window = self._draw_window(image.shape[1:3])
        counted = self._choose(NO_PADDING, window.padding)
        taps = _gather_taps(image.real, window, np.nan)
        real = np.nanmax(taps, axis=(4, 5)) if reduction == "max" else np.nansum(taps, axis=(4, 5))
        if reduction == "average":
            real /= (~np.isnan(taps) | any(counted)).sum(axis=(4, 5))
        self._add_operator(operators.Pool, real, image.tensor, reduction, window, counted)

    def _add_reduce(self) -> None:
        source, reduction = self._draw_operand(), self._choose("sum", "max", "average")
        axes = tuple(axis for axis in range(source.tensor.ndim) if self._is_drawn(0.4))
        real = getattr(np, reduction)(source.real, axis=axes, keepdims=True)
        self._add_operator(operators.Reduce, real, source.tensor, reduction)

    def _add_rescale(self) -> None:
        source = self._draw_operand()
        shape = tuple(length if self._is_drawn(0.3) else 1 for length in source.shape)
        bias = self._random.integers(-100, 100, shape)
        real = source.real + bias * source.tensor.quantization.scale
        self._add_operator(operators.Rescale, real, source.tensor, bias=bias)

    def _add_elementwise(self) -> None:
        first = self._draw_operand()
        shape = [n if self._is_drawn(0.8) else 1 for n in first.shape]
        second = self._draw_operand_of_shape(tuple(shape))
        a, b = self._choose((first, second), (second, first))
        operation = self._choose(*get_args(operators.BinaryOperation.__value__))
        real = getattr(np, operation)(a.real, b.real)
        like = Tensor("", (), np.dtype(np.int8)) if real.dtype == bool else None
        self._add_operator(
            operators.Elementwise, real * 1.0, operation, a.tensor, b.tensor, like=like
        )

    def _add_parametric_relu(self) -> None:
        source = self._draw_operand()
        shape = tuple(length if self._is_drawn(0.3) else 1 for length in source.shape)
        slope = self._draw_source(shape, is_constant=True)
        real = np.where(source.real < 0, source.real * slope.real / 128, source.real)
        quantization = slope.tensor.quantization
        scaled = Quantization(quantization.scale / 128, quantization.zero_point)
        self._add_operator(
            operators.ParametricRelu, real, source.tensor, slope.tensor.with_quantization(scaled)
        )

    def _add_lookup(self) -> None:
        source, dtype = self._draw_operand(), np.dtype(self._choose("int8", "uint8"))
        table, first_input = self._draw_integers(dtype, (256,)), np.iinfo(source.tensor.dtype).min
        real, like = table[source.integers.astype(int) - first_input] * 1.0, Tensor("", (), dtype)
        self._add_operator(operators.Lookup, real, source.tensor, table, first_input, like=like)

    def _add_concat(self) -> None:
        first = self._draw_operand()
        axis, values = self._draw_count(first.tensor.ndim) - 1, [first]
        for _ in range(self._draw_count(2)):
            length = self._choose(first.shape[axis], self._draw_count(5))
            values.append(
                self._draw_operand_of_shape((*first.shape[:axis], length, *first.shape[axis + 1 :]))
            )
        values = values[:: self._choose(1, -1)]
        real = np.concatenate([value.real for value in values], axis)
        self._add_operator(
            operators.Concat, real, tuple(x.tensor for x in values), axis, like=first.tensor
        )

    def _add_pad(self) -> None:
        source = self._draw_operand()
        widths = tuple(self._choose((0, 0), (0, 0), (1, 1), (0, 2)) for _ in source.shape)
        quantization = source.tensor.quantization
        step = self._choose(0, 0, 7)
        real = np.pad(source.real, widths, constant_values=step * float(quantization.scale))
        value = int(quantization.zero_point) + step
        self._add_operator(operators.Pad, real, source.tensor, widths, value, like=source.tensor)

    def _add_gather(self) -> None:
        source = self._draw_operand()
        indices = [np.arange(length) for length in source.shape]
        for axis in self._random.permutation(len(indices))[:2]:
            count = self._choose(2 * source.shape[axis], self._draw_count(7))
            indices[axis] = np.arange(count) * source.shape[axis] // count
        real = source.real[np.ix_(*indices)]
        self._add_operator(
            operators.Gather, real, source.tensor, tuple(indices), like=source.tensor
        )


def _gather_taps(image: Array, window: Window, padding_value: float) -> Array:
    """NHWC, and then the kernel's two axes."""
    top, left, bottom, right = window.padding
    widths = (0, 0), (top, bottom), (left, right), (0, 0)
    padded = np.pad(image, widths, constant_values=padding_value)
    spans = sliding_window_view(padded, (window.get_span(0), window.get_span(1)), (1, 2))
    strided = spans[:, :: window.stride[0], :: window.stride[1]]
    return strided[..., :: window.dilation[0], :: window.dilation[1]]
