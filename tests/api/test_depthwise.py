"""Depthwise convolutions on the preload engine's line buffers, against NumPy."""

import numpy as np
import pytest

from myhdl_accel import Accelerator, Design
from tests.support.designs import LARGE, PRELOAD
from tests.support.windows import gather_windows


def convolve_depthwise(x, w, stride, padding, dilation):
    repeated = np.repeat(x, len(w) // x.shape[1], axis=1)
    taps = gather_windows(repeated, w.shape[2:], stride, padding, dilation)
    return np.einsum("ncyxij,cij->ncyx", taps, w[:, 0])


@pytest.mark.parametrize("design", [PRELOAD, LARGE], ids=lambda design: design.array_text)
@pytest.mark.parametrize("seed", range(12))
def test_any_kernel_stride_dilation_and_multiplier(design, seed):
    rng = np.random.default_rng(seed)
    kernel, stride = rng.integers(1, 10, 2), rng.choice([1, 1, 2, 2, 3, 16], 2)
    dilation, padding = rng.choice([1, 1, 1, 2, 3], 2), rng.integers(4, size=4)
    channels, multiplier = rng.integers(2, 40), rng.choice([1, 1, 2, 3])
    size = (kernel - 1) * dilation + 1 + rng.integers(24, size=2)
    x = rng.integers(256, size=(rng.integers(1, 3), channels, *size))
    w = rng.integers(-128, 128, (channels * multiplier, 1, *kernel))
    weight_zeros = rng.integers(-128, 128, len(w))
    result = Accelerator(design, "verilator", stall=0.3, seed=seed).conv2d(
        x,
        w,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=channels,
        input_zero_point=200,
        weight_zero_point=weight_zeros,
    )
    weights = w - weight_zeros[:, None, None, None]
    expected = convolve_depthwise(x - 200, weights, stride, padding, dilation)
    np.testing.assert_array_equal(result.output, expected)
    assert result.stats.macs == expected.size * kernel.prod()


@pytest.mark.parametrize("backend", ["icarus", "ghdl"])
def test_the_converted_accelerator_under_stalls(backend):
    rng = np.random.default_rng(0)
    x, w = rng.choice([-128, 127], (1, 3, 5, 6)), rng.choice([-128, 127], (3, 1, 2, 2))
    design = Design(array=(2, 4), vector_lanes=0, third_memory_kib=0)
    result = Accelerator(design, backend, stall=0.3).conv2d(x, w, groups=3)
    expected = convolve_depthwise(x, w, (1, 1), (0, 0, 0, 0), (1, 1))
    np.testing.assert_array_equal(result.output, expected)
    # A product would take a cycle for each tap of each output pixel.
    assert result.stats.busy_cycles < 4 * 4 * 5


def test_a_large_kernel_takes_a_few_passes():
    rng = np.random.default_rng(0)
    x, w = rng.integers(-128, 128, (1, 96, 28, 28)), rng.integers(-128, 128, (96, 1, 7, 7))
    result = Accelerator(LARGE, "verilator").conv2d(x, w, padding=3, groups=96, scale=2**-10)
    sums = convolve_depthwise(x, w, (1, 1), (3, 3, 3, 3), (1, 1))
    np.testing.assert_array_equal(result.output, np.rint(sums / 2**10).clip(-128, 127))
    assert result.stats.cycles <= 40_000
