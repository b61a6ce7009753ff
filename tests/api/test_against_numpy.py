"""Each method on random shapes, broadcast axes, types and options, against real-number NumPy.

A call is within one step of the real result, or it is refused.
"""

import numpy as np
import pytest

from myhdl_accel import Accelerator, Elementwise, InputError
from tests.support.designs import PRELOAD, SIXTEEN_BITS
from tests.support.windows import gather_windows

OPERATIONS = ("add", "subtract", "multiply", "maximum", "minimum", "greater", "less", "equal")
CALL_COUNT = 60


class RandomCall:
    """Each `draw_` method returns a call's arguments, its sums, and their channel axis."""

    def __init__(self, seed, bits):
        self.random, self.bits, self.divisor = np.random.default_rng(seed), bits, 1

    def choose(self, *choices):
        return choices[self.random.integers(len(choices))]

    def draw_shape(self, rank):
        """Few distinct lengths, so that an array on the wrong axis often fits."""
        return tuple(self.choose(1, 2, 3, 3, 3, 7) for _ in range(rank))

    def draw_broadcast_shape(self, shape):
        lengths = [self.choose(1, length) for length in shape]
        return tuple(lengths[self.random.integers(len(shape) + 1) :])

    def draw_operand(self, shape, zero_shape=()):
        """Values, and zero points of the same type."""
        limits = np.iinfo(f"{self.choose('', 'u')}int{self.bits}")
        low, high = self.choose((limits.min, limits.max), (0, limits.max), (0, 9))
        values = self.random.integers(low, high, shape, limits.dtype, endpoint=True)
        zero_point = self.choose(0, self.random.integers(low, high, zero_shape))
        return self.choose(values, values.astype(np.int64)), np.asarray(zero_point, np.int64)

    def draw_matmul(self):
        batches = self.draw_shape(self.choose(0, 0, 1, 2))
        rows, terms, columns = self.draw_shape(3)
        a_shape = self.choose((terms,), *[(*self.draw_broadcast_shape(batches), rows, terms)] * 5)
        b_shape = self.choose(
            (terms,), *[(*self.draw_broadcast_shape(batches), terms, columns)] * 5
        )
        a, a_zero = self.draw_operand(
            a_shape, self.choose((), (), (), self.draw_broadcast_shape(a_shape))
        )
        b, b_zero = self.draw_operand(
            b_shape, self.choose((), (), self.draw_broadcast_shape(b_shape))
        )
        options = {
            "a_zero_point": a_zero,
            "b_zero_point": b_zero,
            "hold": self.choose(*"ab", *["auto"] * 4),
        }
        if a_zero.ndim == 1 < a.ndim:
            options["a_zero_point"] = a_zero[None]  # One axis would mean a value for each row.
        return (a, b), options, (a - a_zero) @ (b - b_zero), -1

    def draw_windows(self, channels, padding_value):
        """An input, its options, and its windows less the zero point."""
        kernel = self.draw_shape(2)
        stride, dilation = (self.random.integers(1, 3, 2).tolist() for _ in range(2))
        padding = [int(self.random.integers(length)) for length in kernel * 2]
        span = [(length - 1) * step + 1 for length, step in zip(kernel, dilation, strict=True)]
        size = np.add(span, self.draw_shape(2)) - 1
        x, zero_point = self.draw_operand((self.choose(1, 3), channels, *size))
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        centered = (x - zero_point).astype(float)
        windows = gather_windows(centered, kernel, **options, padding_value=padding_value)
        return x, options | {"input_zero_point": zero_point}, windows

    def draw_conv2d(self):
        groups, inputs, outputs = self.choose(1, 1, 3), self.choose(1, 3), self.choose(1, 3)
        x, options, windows = self.draw_windows(groups * inputs, 0)
        w, zero_point = self.draw_operand(
            (groups * outputs, inputs, *windows.shape[4:]), self.choose((), groups * outputs)
        )
        kernels = (w - zero_point.reshape(-1, 1, 1, 1)).reshape(groups, outputs, *w.shape[1:])
        grouped = windows.reshape(len(x), groups, inputs, *windows.shape[2:])
        sums = np.einsum("ngcyxij,gocij->ngoyx", grouped, kernels).reshape(
            len(x), -1, *windows.shape[2:4]
        )
        return (x, w), options | {"groups": groups, "weight_zero_point": zero_point}, sums, -3

    def draw_pool2d(self):
        reduction = self.choose("max", "average", "sum")
        x, options, windows = self.draw_windows(
            self.choose(1, 3, 7), -np.inf if reduction == "max" else 0
        )
        self.divisor = np.prod(windows.shape[4:]) if reduction == "average" else 1
        sums = windows.max((4, 5)) if reduction == "max" else windows.sum((4, 5))
        return (x, reduction, windows.shape[4:]), options, sums, -3

    def draw_vector(self):
        x, zero_point = self.draw_operand(self.draw_shape(self.choose(0, 1, 2, 2, 3, 4)))
        x = self.choose(x, x, x * np.int64(1000))
        return (x,), {"input_zero_point": zero_point}, x - zero_point, -1

    def draw_epilogue(self, sums, channel_axis, default_zero_point):
        """Options, and the real results before they are limited to the output type."""
        options, shape, limit = {}, np.shape(sums), 1 << self.bits - 1

        def draw_parameter(name, low, high, draw):
            channels = shape[channel_axis:][:1]
            options[name] = values = draw(
                low, high, self.choose((), channels, self.draw_broadcast_shape(shape))
            )
            if values.ndim == 1:
                options[name] = values = draw(low, high, channels)
                return values.reshape(-1, *(1,) * (-1 - channel_axis))
            return values

        values = sums + (
            draw_parameter("bias", -300, 300, self.random.integers) if self.choose(0, 1) else 0
        )
        if self.choose(0, 1, 1):
            largest = self.choose(
                1,
                2
                * limit
                * self.divisor
                / max(1, np.abs(values).max(initial=1, where=np.isfinite(values))),
            )
            values = values * draw_parameter(
                "scale", self.choose(0, -largest), largest, self.random.uniform
            )
        values = values / self.divisor
        if self.choose(0, 0, 1):
            operand, zero_point = self.draw_operand(self.draw_broadcast_shape(shape))
            operation = self.choose(*OPERATIONS)
            scales = [self.choose(1, 4, 0.1, -0.3) for _ in range(2)]
            options["elementwise"] = Elementwise(operation, operand, zero_point, *scales)
            own, side = np.rint(values) * scales[1], (operand - zero_point) * scales[0]
            values = getattr(np, operation)(np.round(own, 6), np.round(side, 6)) * 1.0
        zero_point = 0 if "scale" in options else default_zero_point
        if self.choose(0, 0, 1):
            options["output_zero_point"] = zero_point = self.choose(-5, 3, limit)
        values = values + zero_point
        if self.choose(0, 0, 0, 1):
            options["relu"], values = True, np.maximum(values, zero_point)
        if self.choose(0, 0, 0, 1):
            options["clamp"] = self.choose((-9, 96), (0, 2 * limit - 1), (-3 * limit, 3 * limit))
            values = np.clip(values, *options["clamp"])
        if self.choose(0, 0, 1):
            options["output_dtype"] = self.choose(
                f"int{self.bits}", f"uint{self.bits}", f"int{4 * self.bits}"
            )
        return options, values


@pytest.mark.parametrize("design", [PRELOAD, SIXTEEN_BITS], ids=["8 bits", "16 bits"])
@pytest.mark.parametrize("method", ["matmul", "conv2d", "pool2d", "vector"])
def test_a_call_is_within_one_step_or_refused(method, design):
    accelerator, refusals = Accelerator(design, "verilator"), []
    for seed in range(CALL_COUNT):
        call = RandomCall([seed, design.bits], design.bits)
        arguments, options, sums, channel_axis = getattr(call, f"draw_{method}")()
        keeps_zero_point = method == "pool2d" and arguments[1] != "sum"
        default_zero_point = options["input_zero_point"] if keeps_zero_point else 0
        epilogue, real = call.draw_epilogue(sums, channel_axis, default_zero_point)
        try:
            result = getattr(accelerator, method)(*arguments, **options, **epilogue)
        except InputError as error:
            refusals.append(str(error))
            continue
        limits = np.iinfo(result.output.dtype)
        assert result.output.shape == np.shape(real), seed
        assert np.abs(result.output - np.clip(real, limits.min, limits.max)).max() <= 1, seed
        excess = np.maximum(limits.min - real, real - limits.max)
        assert result.stats.saturated >= np.count_nonzero(excess > 1), seed
        if "clamp" in epilogue and "output_dtype" not in epilogue:
            assert excess.max() <= 1, seed
    assert len(refusals) < CALL_COUNT / 3, refusals


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda a: a.vector([[0, 0], [0, 0]], bias=[[1], [2]]), [[1, 1], [2, 2]]),
        (
            lambda a: a.matmul(np.zeros((2, 1, 1)), np.zeros((1, 2)), bias=[[[1]], [[2]]]),
            [[[1, 1]], [[2, 2]]],
        ),
        (lambda a: a.matmul([[1, 0], [0, 1]], [3, 4], bias=[10, 20]), [13, 24]),
        (lambda a: a.matmul([[1, 0], [0, 1]], [3, 4], bias=[[10], [20]]), [13, 24]),
        (lambda a: a.conv2d(np.full((3, 3), 234, np.uint8), np.ones((3, 3)), scale=1 / 9), [[234]]),
        (lambda a: a.pool2d(np.uint8([[200, 210], [220, 230]]), "max", 2, scale=1.0), [[230]]),
        (lambda a: a.vector([400], scale=0.5, clamp=(0, 255)), [200]),
        (lambda a: a.vector([400], scale=0.5), [200]),
        (lambda a: a.vector([-400, 900], scale=0.5, clamp=(-300, 300)), [-200, 300]),
        (lambda a: a.vector([-1, 9], relu=True, clamp=(-5, -2)), [-2, -2]),
    ],
)
def test_known_results(call, expected):
    assert call(Accelerator(PRELOAD, "verilator")).output.tolist() == expected


def test_a_zero_point_along_the_sum_is_refused():
    with pytest.raises(InputError, match="the zero point of A varies within a sum"):
        Accelerator(PRELOAD).matmul([[5, 5], [5, 5]], np.eye(2), a_zero_point=[[1, 2]])


def test_a_scale_too_coarse_for_its_wide_result_is_refused():
    with pytest.raises(InputError, match="31 significant bits"):
        Accelerator(SIXTEEN_BITS).vector([2**45], scale=0.1, output_dtype="int64")


def test_batch_axes_broadcast_from_both_operands():
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-128, 128, shape) for shape in ((2, 4, 3, 5), (2, 1, 5, 6)))
    np.testing.assert_array_equal(Accelerator(PRELOAD, "verilator").matmul(a, b).output, a @ b)


def test_saturated_results_are_counted_and_those_of_an_activation_are_not():
    accelerator, x = Accelerator(PRELOAD, "verilator"), [-100, -1, 63, 64, 100]
    assert accelerator.vector(x, scale=2).stats.to_json()["saturated"] == 3
    assert accelerator.vector(x, scale=2, relu=True).stats.saturated == 2
    assert accelerator.vector(x, scale=2, clamp=(-9, 9)).stats.saturated == 0
