"""Jobs with few channels fill the 16x16 array: their results, and their cycles."""

import numpy as np
import pytest

from myhdl_accel import Accelerator
from tests.support.designs import LARGE
from tests.support.windows import gather_windows

SCALE = 2.0**-10


@pytest.fixture
def accelerator():
    return Accelerator(LARGE, "verilator")


def draw_bytes(*shape):
    return np.random.default_rng(shape).integers(-128, 128, shape, np.int8)


@pytest.mark.parametrize(
    ("input_shape", "weight_shape", "stride", "padding", "max_cycles"),
    [
        pytest.param((1, 1, 16_000, 1), (1, 1, 64, 1), 1, 0, 8_000, id="filter on a column"),
        pytest.param((1, 1, 1, 16_000), (1, 1, 1, 64), 1, 0, 8_000, id="filter on a row"),
        pytest.param((1, 1, 256, 256), (1, 1, 3, 3), 1, 1, 30_000, id="grey image"),
        pytest.param((1, 3, 128, 128), (3, 1, 3, 3), 1, 1, 40_000, id="depthwise RGB image"),
        pytest.param((64, 64, 3, 3), (64, 64, 3, 3), 1, 0, 11_000, id="a product"),
        pytest.param((1, 3, 96, 96), (8, 3, 3, 3), 2, 1, 8_000, id="first layer, 8 filters"),
        pytest.param((1, 1, 49, 10), (64, 1, 10, 4), 2, 1, 2_800, id="first layer, short rows"),
    ],
)
def test_convolutions(accelerator, input_shape, weight_shape, stride, padding, max_cycles):
    x, w = draw_bytes(*input_shape), draw_bytes(*weight_shape)
    groups = input_shape[1] // weight_shape[1]
    result = accelerator.conv2d(x, w, stride=stride, padding=padding, groups=groups, scale=SCALE)
    windows = gather_windows(x.astype(np.int64), weight_shape[2:], stride, padding)
    sums = np.einsum("ncyxij,ocij->noyx" if groups == 1 else "noyxij,ocij->noyx", windows, w)
    np.testing.assert_array_equal(result.output, np.rint(sums * SCALE).clip(-128, 127))
    assert result.stats.cycles <= max_cycles


@pytest.mark.parametrize(
    ("shape", "reduction", "kernel", "stride", "max_cycles"),
    [
        ((1, 3, 128, 128), "sum", 2, 2, 7_000),
        ((1, 1, 128, 128), "max", 2, 2, 6_500),
        ((1, 1, 255, 255), "max", 255, 1, 10_000),
        ((1, 32, 30, 30), "sum", 3, 1, 8_500),
        ((1, 3, 64, 64), "max", 3, 1, 9_000),
    ],
)
def test_pooling(accelerator, shape, reduction, kernel, stride, max_cycles):
    x = draw_bytes(*shape)
    result = accelerator.pool2d(x, reduction, kernel, stride=stride)
    windows = gather_windows(x.astype(np.int64), kernel, stride)
    np.testing.assert_array_equal(result.output, getattr(np, reduction)(windows, axis=(4, 5)))
    assert result.stats.cycles <= max_cycles


@pytest.mark.parametrize(("shape", "scale"), [((65_537,), 0.5), ((21_845, 3), [0.5, 0.25, 1])])
def test_an_elementwise_pass_of_any_length(accelerator, shape, scale):
    x = draw_bytes(*shape)
    result = accelerator.vector(x, scale=scale)
    np.testing.assert_array_equal(result.output, np.rint(x * np.array(scale)))
    assert result.stats.cycles <= 5_500
