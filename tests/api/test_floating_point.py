"""Floating-point products and convolutions, against the NumPy loop that the manual shows."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from myhdl_accel import Accelerator, Design, Image, InputError
from tests.support.designs import BF16, FLOAT_DESIGNS, FP16, PRELOAD
from tests.support.floats import decode_bits, draw_float_bits, get_canonical_bits
from tests.support.windows import gather_windows

MANUAL = (Path(__file__).parents[2] / "docs" / "floating-point.md").read_text()
manual_names = {}
exec(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[-1], manual_names)
multiply_like_hardware = manual_names["multiply_like_hardware"]

every_format = pytest.mark.parametrize("design", FLOAT_DESIGNS.values(), ids=FLOAT_DESIGNS)
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def draw_normal(rng, shape, design):
    values = rng.standard_normal(shape, np.float32)
    return values.astype(design.float_encoding.dtype_name).astype(np.float32)


def draw_extreme(rng, shape, design):
    encoding = design.float_encoding
    extremes = decode_bits(draw_float_bits(rng, shape, encoding), encoding)
    return np.where(rng.random(shape) < 0.1, extremes, draw_normal(rng, shape, design))


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(
        *(get_canonical_bits(values.astype(np.float32)) for values in (actual, expected))
    )


@every_format
@pytest.mark.parametrize("draw", [draw_normal, draw_extreme])
@pytest.mark.parametrize("seed", range(5))
def test_a_product_equals_the_loop(design, draw, seed):
    rng = np.random.default_rng(seed)
    rows, terms, columns = rng.integers(1, [40, 700 if seed == 0 else 30, 40])
    a, b = draw(rng, (rows, terms), design), draw(rng, (terms, columns), design)
    accelerator = Accelerator(design, "verilator", stall=0.3, seed=seed)
    for hold in "ab":
        output = accelerator.matmul(a, b, hold=hold).output
        assert_same_bits(output, multiply_like_hardware(a, b, design))


@every_format
@pytest.mark.parametrize("bias_shape", [(), (11,), (7, 1)])
@pytest.mark.parametrize("is_narrow", [False, True])
def test_bias_relu_and_rounding(design, bias_shape, is_narrow):
    rng = np.random.default_rng(1)
    a, b = draw_extreme(rng, (7, 9), design), draw_extreme(rng, (9, 11), design)
    bias = rng.standard_normal(bias_shape, np.float32)
    dtype = np.dtype(design.float_encoding.dtype_name if is_narrow else "float32")
    accelerator = Accelerator(design, "verilator", stall=0.3)
    output = accelerator.matmul(a, b, bias=bias, relu=True, output_dtype=dtype).output
    expected = np.maximum(multiply_like_hardware(a, b, design) + bias, 0)
    assert_same_bits(output, expected.astype(dtype))


def test_sums_wait_for_their_bias_and_stay_negative_without_relu():
    bias = -np.arange(60, dtype=np.float32)
    accelerator = Accelerator(BF16, "verilator", stall=0.9)
    output = accelerator.matmul(np.ones((2, 1)), np.ones((1, 60)), bias=bias).output
    assert_same_bits(output, np.tile(bias + 1, (2, 1)))


@every_format
@pytest.mark.parametrize("seed", range(8))
def test_a_convolution_equals_the_loop(design, seed):
    rng = np.random.default_rng(seed)
    groups, dilation, stride, padding = rng.choice([1, 1, 2, 3], 4) - [0, 0, 0, 1]
    depth, filters, *kernel = rng.integers(1, [7, 6, 4, 4])
    x = draw_extreme(rng, (1, groups * depth, 9, 8), design)
    w = draw_normal(rng, (groups * filters, depth, *kernel), design)
    output = (
        Accelerator(design, "verilator", stall=0.2)
        .conv2d(x, w, stride=stride, padding=padding, dilation=dilation, groups=groups)
        .output[0]
    )
    taps = gather_windows(x, kernel, stride, padding, dilation)[0].transpose(1, 2, 3, 4, 0)
    run_length = depth * (kernel[1] if groups == dilation == 1 else 1)
    for group in range(groups):
        pixels = taps[..., group * depth :][..., :depth].reshape(output[0].size, -1, run_length)
        weights = w[group * filters :][:filters].transpose(2, 3, 1, 0)
        total = np.float32(0)
        for index, run in enumerate(weights.reshape(-1, run_length, filters)):
            total = multiply_like_hardware(pixels[:, index], run, design, total)
        assert_same_bits(output[group * filters :][:filters].reshape(filters, -1).T, total)


@every_format
def test_padding_makes_no_nan(design):
    w = np.ones((1, 1, 3, 3))
    w[..., 0, 0] = np.inf
    output = Accelerator(design, "verilator").conv2d(np.ones((1, 1, 2, 2)), w, padding=1).output
    assert output[0, 0].tolist() == [[4, 4], [4, np.inf]]


def test_memory_sizes_do_not_change_the_order():
    small = replace(BF16, first_memory_kib=1, second_memory_kib=1, ring_words=16, vector_lanes=0)
    rng = np.random.default_rng(2)
    a, b = draw_normal(rng, (20, 900), small), draw_normal(rng, (900, 20), small)
    output = Accelerator(small, "verilator").matmul(a, b).output
    assert_same_bits(output, multiply_like_hardware(a, b, BF16))


@pytest.mark.parametrize("backend", ["myhdl", "icarus", "ghdl"])
def test_the_other_backends(backend):
    rng = np.random.default_rng(3)
    a, b = draw_extreme(rng, (3, 4), BF16), draw_extreme(rng, (4, 3), BF16)
    accelerator = Accelerator(BF16, backend, stall=0.2, memory_latency=2)
    output = accelerator.matmul(a, b, bias=0.25, relu=True, output_dtype="bfloat16").output
    expected = np.maximum(multiply_like_hardware(a, b, BF16) + np.float32(0.25), 0)
    assert_same_bits(output, expected.astype("bfloat16"))


def test_the_error_is_against_the_unrounded_inputs():
    result = Accelerator(BF16, "verilator").matmul([[1 + 2**-10]], [[4.0]])
    assert result.output.tolist() == [[4]]
    assert result.stats.max_error == 2**-8


def test_an_image_file_keeps_its_types(tmp_path):
    accelerator, a = Accelerator(BF16, "verilator"), np.arange(6).reshape(2, 3) / 4
    result = accelerator.matmul(a, a.T, output_dtype="bfloat16")
    result.image().save(tmp_path / "product.img")
    (output,) = accelerator.run(Image.load(tmp_path / "product.img")).outputs.values()
    assert_same_bits(output, (a @ a.T).astype("bfloat16"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.matmul([[1, 7e4]], [[1], [1]]), "70000 at row 1, column 2, .* for float16"),
        (lambda a: a.matmul([1], [1], a_zero_point=3), "A has no zero point"),
        (lambda a: a.matmul([1], [1], scale=0.5), "scale"),
        (lambda a: a.matmul([1], [1], output_zero_point=np.arange(2)), "output_zero_point needs"),
        (lambda a: a.matmul([1], [1], output_dtype="int8"), "float32 or float16"),
        (lambda a: a.matmul(np.eye(2), np.eye(2), bias=np.eye(2)), "not both"),
        (lambda a: a.vector([0.5]), "float_format fp16"),
        (lambda a: a.pool2d(np.ones((1, 1, 2, 2))), "float_format fp16"),
        (lambda a: a.softmax([0.5, 1]), "float_format fp16"),
        (lambda a: a.local_response_norm(np.ones((1, 4, 2, 2)), 3), "float_format fp16"),
        (lambda _: Accelerator(PRELOAD).matmul([0.5], [1]), "--float-format"),
        (lambda _: Design(engine="rowconv", float_format="fp16"), "rowconv .* float_format"),
        (lambda _: Design(inner_product="winograd", float_format="fp16"), "winograd"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(Accelerator(FP16))
