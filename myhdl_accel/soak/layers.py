"""Random layers with every option."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from myhdl_accel.compiler.row_scales import make_normalization_epilogue, make_softmax_epilogue
from myhdl_accel.ir.epilogue import Epilogue, FixedPoint, Side
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer, PoolLayer, RowLayer
from myhdl_accel.ir.tensor import Integers, Shape, Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import TABLE_ENTRIES, Combine


class RandomLayers:
    """`size` is the maximum of output lines and columns, and half the maximum of channels."""

    def __init__(
        self, design: Design, seed: int | Sequence[int], size: int = 9, kernel: int = 4
    ) -> None:
        self.design, self.size, self.kernel = design, size, kernel
        self.rng = np.random.default_rng(seed)
        self.wide = np.dtype(f"i{design.formats.sum.storage_bytes}")

    def draw_count(self, maximum: int) -> int:
        return int(self.rng.integers(maximum)) + 1

    def draw_flag(self, probability: float = 0.5) -> bool:
        return self.rng.random() < probability

    def draw_operand_type(self) -> np.dtype:
        return np.dtype(
            f"{self.rng.choice(['i', 'u'])}{self.design.formats.streamed.storage_bytes}"
        )

    def draw_values(self, dtype: np.dtype, shape: int | Shape = ()) -> Integers:
        limits = np.iinfo(dtype)
        if self.draw_flag(0.2):
            return self.rng.choice([limits.min, limits.max], shape).astype(dtype)
        return self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def draw_tensor(self, name: str, *shape: int) -> Tensor:
        return Tensor.from_array(name, self.draw_values(self.draw_operand_type(), shape))

    def draw_zero_point(self, tensor: Tensor, shape: int | Shape = ()) -> Any:
        zeros = self.draw_values(tensor.dtype, shape) if self.draw_flag(0.7) else np.array(0)
        return zeros if zeros.ndim else int(zeros)

    def draw_window_and_image(
        self, channels: int, image: Tensor | None = None
    ) -> tuple[Window, Tensor]:
        """A window whose padding is smaller than its span, and an image that it fits."""
        kernel = self.draw_count(self.kernel), self.draw_count(self.kernel)
        window = Window(kernel, self._draw_steps(0.5), dilation=self._draw_steps(0.2))
        if image is None:
            size = [
                window.get_span(n) - 1 + self.draw_count(self.size * window.stride[n])
                for n in (0, 1)
            ]
            image = self.draw_tensor("input", self.draw_count(2), *size, channels)
        elif min(window.get_output_size(*image.shape[1:3])) < 1:
            window = Window()
        top, left, bottom, right = (self.draw_count(side) - 1 for side in window.kernel * 2)
        return replace(window, padding=(top, left, bottom, right)), image

    def _draw_steps(self, probability: float) -> tuple[int, int]:
        vertical, horizontal = (
            self.draw_count(3) if self.draw_flag(probability) else 1 for _ in range(2)
        )
        return vertical, horizontal

    def add_epilogue[Kind: (MatMulLayer, ConvolutionLayer, PoolLayer)](
        self, layer: Kind, terms: int
    ) -> Kind:
        """`layer` with a random epilogue, scaled so that few results saturate."""
        if not self.design.vector_lanes:
            return layer
        shape, bits, dtype = layer.output.shape, self.design.bits, self.draw_operand_type()
        shift = 30 + terms.bit_length() // 2 + (bits if layer.macs else 0)
        epilogue = Epilogue(
            self.rng.integers(-(1 << bits), 1 << bits, shape[-1]),
            self.rng.integers(-(1 << 31), 1 << 31, shape[-1]),
            shift + self.rng.integers(3, size=shape[-1]),
            self.draw_side(shape) if self.draw_flag() else None,
            zero_point=(1 << bits - 1 if dtype.kind == "u" else 0) + self.draw_count(9),
            double_rounding=self.draw_flag(0.3),
        )
        if self.draw_flag(0.2):
            names = "bias", "multiplier", "shift"
            epilogue = replace(epilogue, **{name: getattr(epilogue, name)[0] for name in names})
        # A maximum counts from the type's minimum, and only its bias corrects that.
        is_exact_sum = not (isinstance(layer, PoolLayer) and layer.reduction == "max")
        if not epilogue.side and self.draw_flag(0.3):
            second_scale, nonnegative_scale = self.draw_factor(31), self.draw_factor(shift)
            epilogue = replace(
                epilogue,
                second_scale=second_scale if self.draw_flag() else None,
                nonnegative_scale=nonnegative_scale if self.draw_flag() and is_exact_sum else None,
            )
        elif not epilogue.side and is_exact_sum and self.draw_flag(0.15):
            fraction_bits = self.draw_count(4)
            epilogue = replace(
                epilogue, shift=epilogue.shift + fraction_bits, bias_fraction_bits=fraction_bits
            )
        if self.draw_flag(0.25):
            low = epilogue.zero_point - 128
            table = self.draw_values(dtype, TABLE_ENTRIES)
            epilogue = replace(epilogue, low=low, high=low + 255, table=table)
        elif self.draw_flag(0.25):
            epilogue = replace(epilogue, low=epilogue.zero_point)
        return replace(layer, output=Tensor(layer.name, shape, dtype), epilogue=epilogue)

    def draw_side(self, shape: Shape) -> Side:
        bits = self.design.bits
        last_operation = max(Combine) if bits == 8 else Combine.SCALED_PRODUCT
        operation = Combine(self.draw_count(last_operation))
        if operation == Combine.BIAS:
            sums = self.rng.integers(-(4**bits), 4**bits, shape, self.wide)
            return Side(operation, Tensor.from_array("side", sums))
        tensor, limit = self.draw_tensor("side", *shape), 1 << bits
        shift = 17 + bits * (operation == Combine.MULTIPLY)
        own, other = self.rng.integers(-(1 << 17), 1 << 17, 2).tolist()
        side = Side(
            operation, tensor, self.draw_zero_point(tensor), (-limit, limit - 1), own, other, shift
        )
        inner, outer = self.draw_factor(31), self.draw_factor(31)
        if operation == Combine.SCALED_PRODUCT:
            return replace(side, side_multiplier=1, outer_multiplier=outer[0], shift=31 + bits)
        if operation > Combine.SCALED_PRODUCT:
            return replace(side, inner=inner, outer_multiplier=outer[0], shift=51)
        return replace(side, own_range=None, inner=FixedPoint(own)) if self.draw_flag(0.3) else side

    def draw_factor(self, shift: int) -> FixedPoint:
        return FixedPoint(int(self.rng.integers(1 - (1 << 31), 1 << 31)), shift)

    def draw_row_layer(self, image: Tensor | None = None) -> RowLayer:
        """A softmax or a normalisation. The design must have 8 bits."""
        shape = self.draw_count(3), self.draw_count(6 * self.size), self.draw_count(4 * self.size)
        image = image or self.draw_tensor("input", 1, *shape)
        length, zero_point = image.shape[-1], self.draw_zero_point(image)
        if self.draw_flag(0.4):
            epilogue = make_softmax_epilogue(self.rng.uniform(0.001, 0.2), 1 / 256, length)
            zero_point, epilogue = np.iinfo(image.dtype).min, replace(epilogue, zero_point=-128)
        else:
            weight, bias = self.rng.normal(size=(2, length if self.draw_flag() else 1))
            epilogue = make_normalization_epilogue(
                0.1,
                0.03,
                length,
                subtract_mean=self.draw_flag(),
                epsilon=1e-5,
                weight=weight,
                bias=bias,
            )
        output = Tensor("rows", image.shape, np.dtype(np.int8))
        return RowLayer("rows", image, input_zero=zero_point, output=output, epilogue=epilogue)

    def draw_matmul(self, image: Tensor | None = None, narrow: bool = False) -> MatMulLayer:
        """One side is often far longer than the others, to exceed the on-chip memories.

        The pixels of `image` are either operand's rows.
        """
        sides = [self.draw_count(2 * self.size) for _ in range(3)]
        if self.draw_flag(0.4):
            sides[self.draw_count(3) - 1] = self.draw_count(8 * self.size**2)
        rows, terms, channels = sides
        batches = self.draw_count(3) if self.draw_flag(0.3) else 1
        if image:
            batches, lines, columns, terms = image.shape
            first = image.reshape(batches, lines * columns, terms)
        else:
            first = self.draw_tensor("matrix", batches, rows, terms)
        second = self.draw_tensor("matrix", batches if self.draw_flag() else 1, channels, terms)
        streamed, held = (first, second) if self.draw_flag(0.7) else (second, first)
        layer = MatMulLayer(
            "product",
            streamed,
            held,
            self.draw_zero_point(streamed),
            self.draw_zero_point(held, held.shape[1] if self.draw_flag() else ()),
            output=Tensor("sums", (batches, streamed.shape[1], held.shape[1]), self.wide),
        )
        return self.add_epilogue(layer, terms) if narrow or self.draw_flag() else layer

    def draw_convolution(
        self, image: Tensor | None = None, narrow: bool = False
    ) -> ConvolutionLayer:
        channels = image.shape[-1] if image else self.draw_count(2 * self.size)
        divisors = [n for n in range(1, channels + 1) if channels % n == 0]
        groups = int(self.rng.choice([1, channels, self.rng.choice(divisors)]))
        depthwise = groups == channels and self.draw_flag(0.8)
        filters = groups * (1 if depthwise else self.draw_count(max(2, 2 * self.size // groups)))
        window, image = self.draw_window_and_image(channels, image)
        weights = self.draw_tensor("weights", filters, *window.kernel, channels // groups)
        shape = image.shape[0], *window.get_output_size(*image.shape[1:3]), filters
        layer = ConvolutionLayer(
            "convolution",
            image,
            weights,
            window,
            groups,
            self.draw_zero_point(image),
            self.draw_zero_point(weights, filters if self.draw_flag() else ()),
            output=Tensor("sums", shape, self.wide),
        )
        terms = weights.size // filters
        return self.add_epilogue(layer, terms) if narrow or self.draw_flag() else layer

    def draw_pool(self, image: Tensor | None = None, narrow: bool = False) -> PoolLayer:
        window, image = self.draw_window_and_image(self.draw_count(2 * self.size), image)
        shape = image.shape[0], *window.get_output_size(*image.shape[1:3]), image.shape[-1]
        reduction: Literal["sum", "max"] = "sum" if self.draw_flag() else "max"
        output = Tensor("sums", shape, self.wide)
        layer = PoolLayer(
            "pool", image, window, reduction, self.draw_zero_point(image), output=output
        )
        return self.add_epilogue(layer, 1) if narrow or self.draw_flag() else layer

    def draw_residual(self, image: Tensor) -> PoolLayer:
        """The vector unit alone, with an earlier result as its side operand."""
        other = self.draw_tensor("input", *image.shape)
        output = Tensor("sums", image.shape, self.wide)
        layer = self.add_epilogue(
            PoolLayer("residual", other, output=output, input_zero=self.draw_zero_point(other)), 1
        )
        assert layer.epilogue
        limit = 1 << self.design.bits
        side = Side(Combine.ADD, image, self.draw_zero_point(image), (-limit, limit - 1), shift=1)
        epilogue = replace(
            layer.epilogue,
            side=side,
            second_scale=None,
            nonnegative_scale=None,
            bias_fraction_bits=0,
        )
        return replace(layer, epilogue=epilogue)

    def draw_layer(self, image: Tensor | None = None, narrow: bool = False) -> Layer:
        """Of any kind that the design can run."""
        if self.design.row_unit and self.design.bits == 8 and self.draw_flag(0.1):
            return self.draw_row_layer(image)
        if self.design.vector_lanes and self.draw_flag(0.25):
            return (
                self.draw_residual(image)
                if image and self.draw_flag()
                else self.draw_pool(image, narrow)
            )
        return (
            self.draw_convolution(image, narrow)
            if self.draw_flag()
            else self.draw_matmul(image, narrow)
        )

    def draw_chain(self, length: int) -> list[Layer]:
        """Layers that each read the one before. Without a vector unit they are independent."""
        layers: list[Layer] = []
        image = None
        for _ in range(length):
            layers.append(self.draw_layer(image, narrow=True))
            if self.design.vector_lanes:
                image = layers[-1].output
                if len(image.shape) == 3:
                    image = image.reshape(image.shape[0], 1, *image.shape[1:])
        return layers
