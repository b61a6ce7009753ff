"""The vector unit through the public API, against plain NumPy."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from myhdl_accel import Accelerator, Elementwise, InputError, SumOverflowError
from tests.support.designs import EVERY_ENGINE, PRELOAD, ROWCONV, SIXTEEN_BITS, TINY
from tests.support.windows import gather_windows

ALL_BYTES = np.arange(-128, 128)
SIGMOID = np.rint(255 / (1 + np.exp(-ALL_BYTES / 16)))
OPERATIONS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "greater": np.greater,
    "less": np.less,
    "equal": np.equal,
}


@pytest.fixture(params=EVERY_ENGINE)
def engine_accelerator(request):
    return Accelerator(EVERY_ENGINE[request.param], "verilator", stall=0.1)


@pytest.fixture
def accelerator():
    return Accelerator(ROWCONV, "verilator", stall=0.1)


def draw_bytes(*shape):
    return np.random.default_rng(shape).integers(-128, 128, shape)


def check_output(result, expected, dtype):
    np.testing.assert_array_equal(result.output, np.asarray(expected).astype(dtype), strict=True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_elementwise_operations_alone(accelerator, name):
    x, y = draw_bytes(5, 31), draw_bytes(31) + 128
    x[0] = np.clip((y - 100) * 3 + 3, -128, 127)
    side = Elementwise(name, y, zero_point=100, scale=0.75, value_scale=0.25)
    result = accelerator.vector(x, input_zero_point=3, elementwise=side)
    expected = np.rint(OPERATIONS[name]((x - 3) * 0.25, (y - 100) * 0.75))
    assert np.ptp(expected)
    check_output(result, expected, np.int32)


@pytest.mark.parametrize("hold", "ab")
def test_every_step_fused_with_a_product(engine_accelerator, hold):
    a, b, y = draw_bytes(2, 7, 9), draw_bytes(9, 11), draw_bytes(2, 7, 11)
    result = engine_accelerator.matmul(
        a,
        b,
        hold=hold,
        bias=500,
        scale=2**-9,
        elementwise=Elementwise("add", y, scale=0.5),
        output_zero_point=-4,
        clamp=(-128, 127),
        table=SIGMOID,
    )
    values = np.rint(np.rint((a @ b + 500) / 512) + y / 2) - 4
    check_output(result, SIGMOID[np.clip(values, -128, 127).astype(int) + 128], np.uint8)


def test_a_residual_add_and_relu6_fused_with_a_convolution(engine_accelerator):
    x, w = draw_bytes(2, 5, 6, 7), draw_bytes(5, 5, 3, 3)
    side = Elementwise("add", x)
    result = engine_accelerator.conv2d(
        x, w, padding=1, scale=2**-11, elementwise=side, relu=True, clamp=(-9, 96)
    )
    taps = gather_windows(x, 3, padding=1)
    sums = np.einsum("ncyxij,ocij->noyx", taps, w)
    check_output(result, np.clip(np.rint(sums / 2048) + x, 0, 96), np.int8)


def test_a_product_accumulates_onto_earlier_sums(engine_accelerator):
    a, b, c = draw_bytes(6, 9), draw_bytes(9, 13), draw_bytes(6, 13) << 22
    check_output(
        engine_accelerator.matmul(a, b, elementwise=Elementwise("accumulate", c)),
        a @ b + c,
        np.int32,
    )


def test_batch_normalisation_has_values_per_channel(engine_accelerator):
    x, bias, scale = draw_bytes(3, 4, 70), draw_bytes(70), np.arange(-35, 35) / 32
    expected = np.clip(np.rint((x + bias) * scale), -128, 127)
    check_output(engine_accelerator.vector(x, bias=bias, scale=scale), expected, np.int8)


@pytest.mark.parametrize(
    ("x", "scale", "expected"),
    [
        ([7984], 1583594044 / 2**40, [11]),
        ([-5, -3, -1, 1, 3, 5], 0.5, [-2, -2, 0, 0, 2, 2]),
        ([2**31 - 1, -(2**31)], 0.5, [2**30, -(2**30)]),
    ],
    ids=["one rounding", "ties", "carry"],
)
def test_rounding(engine_accelerator, x, scale, expected):
    check_output(
        engine_accelerator.vector(x, scale=scale, output_dtype=np.int32), expected, np.int32
    )


def test_a_wide_result_that_does_not_fit_is_an_error(accelerator):
    with pytest.raises(SumOverflowError):
        accelerator.vector([2**31 - 1], bias=1)


def test_sixteen_bits():
    accelerator = Accelerator(SIXTEEN_BITS, "verilator")
    x = np.array([-32768, -300, -1, 0, 77, 32767])
    check_output(accelerator.vector(x, elementwise=Elementwise("multiply", x)), x * x, np.int64)
    table = np.arange(-100, 101) ** 2
    check_output(
        accelerator.vector(x, clamp=(-100, 100), table=table), x.clip(-100, 100) ** 2, np.int16
    )


def test_max_pooling_ignores_the_padding(engine_accelerator):
    x = -np.abs(draw_bytes(2, 7, 9, 8))
    expected = gather_windows(x, 3, stride=2, padding=1, padding_value=-999).max((4, 5))
    check_output(
        engine_accelerator.pool2d(x, "max", 3, stride=2, padding=1, input_zero_point=50),
        expected,
        np.int8,
    )


def test_average_pooling_keeps_the_type_and_the_zero_point(engine_accelerator):
    x = (draw_bytes(5, 6, 8) + 128).astype(np.uint8)
    expected = np.rint(x.reshape(5, 3, 2, 2, 4).mean((2, 4)) - 7) + 7
    check_output(
        engine_accelerator.pool2d(x, "average", (2, 4), input_zero_point=7), expected, np.uint8
    )


def test_the_default_window_is_the_whole_image(engine_accelerator):
    x = draw_bytes(2, 19, 7, 7)
    check_output(engine_accelerator.pool2d(x, "sum"), x.sum((2, 3), keepdims=True), np.int32)


def test_an_average_rounds_its_ties_to_even(accelerator):
    x = np.zeros((40, 2, 3), np.int8)
    x[:, 0, 0] = np.arange(-117, 120, 6)
    check_output(accelerator.pool2d(x, "average"), np.rint(x.mean((1, 2), keepdims=True)), np.int8)


def test_no_intermediate_value_saturates(accelerator):
    addition, subtraction = Elementwise("add", [[5]]), Elementwise("subtract", [[100]], scale=4)
    options = {"scale": 1, "output_dtype": "int32", "elementwise": addition}
    check_output(accelerator.matmul([[100]], [[10]], **options), [[1005]], np.int32)
    check_output(
        accelerator.matmul([[100]], [[10]], scale=0.5, elementwise=subtraction), [[100]], np.int8
    )
    check_output(accelerator.matmul([[99]], [[9]], elementwise=addition), [[896]], np.int32)


def test_no_rounded_scale_decides_a_comparison(accelerator):
    equal = Elementwise("equal", [10, 20, 120, 121], scale=0.1)
    check_output(accelerator.vector([1, 2, 12, 12], elementwise=equal), [1, 1, 1, 0], np.int32)


@pytest.mark.parametrize(
    ("design", "x", "size", "options"),
    [
        (ROWCONV, draw_bytes(2, 9, 4, 6), 4, {"alpha": 1e-3, "bias": 2, "input_scale": 0.5}),
        (ROWCONV, np.full((1, 5, 1, 1), 10, np.uint8), 5, {"alpha": 0.01}),
        (
            ROWCONV,
            draw_bytes(1, 40, 3, 3) >> np.arange(9).reshape(3, 3),
            5,
            {"alpha": 0.1, "output_scale": 0.02},
        ),
        (SIXTEEN_BITS, np.full((1, 5, 1, 1), 1000), 5, {}),
        (SIXTEEN_BITS, draw_bytes(1, 7, 2, 3) * 7, 3, {"beta": 0.5}),
    ],
)
def test_local_response_normalisation_is_within_a_step(design, x, size, options):
    result = Accelerator(design, "verilator").local_response_norm(x, size, **options)
    scale, limits = options.get("input_scale", 1), np.iinfo(result.output.dtype)
    widths = (0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)
    means = sliding_window_view(np.pad(np.square(x * float(scale)), widths), size, 1).mean(-1)
    bases = options.get("bias", 1) + options.get("alpha", 1e-4) * means
    exact = x * scale / bases ** options.get("beta", 0.75) / options.get("output_scale", scale)
    assert np.abs(result.output - np.rint(exact).clip(limits.min, limits.max)).max() <= 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda a: a.vector([1], elementwise=Elementwise("xor", 1)), "is one of add, subtract"),
        (lambda a: a.vector([1], elementwise=[1]), "must be an Elementwise"),
        (
            lambda a: a.vector([1, 2], elementwise=Elementwise("add", [1, 2, 3])),
            "shape (3,), which does",
        ),
        (lambda a: a.vector([1], elementwise=Elementwise("add", 300)), "is 300, which does not"),
        (lambda a: a.vector([300], elementwise=Elementwise("add", 1)), "is read as sums"),
        (lambda a: a.vector([1], elementwise=Elementwise("accumulate", 1, 2)), "no zero point"),
        (lambda a: a.vector([1], elementwise=Elementwise("add", 1, 0, np.nan)), "must be finite"),
        (lambda a: a.vector([1], clamp=(3, 2)), "clamp must be (low, high)"),
        (lambda a: a.vector([1], table=SIGMOID), "a table needs a clamp"),
        (lambda a: a.vector([1], clamp=(0, 2), table=[1, 2]), "the table needs 3 entries"),
        (lambda a: a.vector([1], clamp=(0, 0), table=[0.5]), "is not a whole number"),
        (lambda a: a.pool2d([[1]], "median"), "must be one of sum, max, average"),
        (lambda a: a.pool2d([[1]], "max", 2), "larger than the padded input"),
        (lambda a: a.pool2d([[1]], "max", 1, padding=1), "wholly in the padding"),
        (lambda a: a.pool2d([[1]], "max", 2, padding=1, dilation=2), "wholly in the padding"),
        (lambda a: a.local_response_norm([[1]], 3), "must be NCHW"),
        (lambda a: a.local_response_norm([[[[1]]]], 3, bias=0), "bias must be a positive"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        call(Accelerator(PRELOAD))


def test_a_design_without_the_unit_refuses_what_needs_it():
    with pytest.raises(InputError, match="vector_lanes 0"):
        Accelerator(TINY).vector([1], relu=True)
