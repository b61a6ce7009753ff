"""Convolutions through the public API."""

import re

import numpy as np
import pytest

from myhdl_accel import Accelerator, InputError
from tests.support.designs import PRELOAD

COUNTING = np.arange(1, 17).reshape(4, 4)
ONES = np.ones((3, 3))


@pytest.mark.parametrize(
    ("x", "w", "options", "expected"),
    [
        pytest.param(
            [COUNTING, -COUNTING],
            [[ONES], [2 * ONES]],
            {"groups": 2},
            [[[54, 63], [90, 99]], [[-108, -126], [-180, -198]]],
            id="depthwise",
        ),
        pytest.param(
            -127 * ONES,
            ONES,
            {"padding": 1, "input_zero_point": -128},
            [[4, 6, 4], [6, 9, 6], [4, 6, 4]],
            id="padding is the zero point",
        ),
        pytest.param(
            COUNTING,
            ONES,
            {"stride": 2, "padding": (0, 0, 1, 1)},
            [[54, 45], [72, 54]],
            id="one-sided padding",
        ),
        pytest.param(
            np.arange(1, 16).reshape(3, 5),
            np.ones((2, 2)),
            {"stride": (1, 2)},
            [[16, 24], [36, 44]],
            id="stride per axis",
        ),
        pytest.param(
            COUNTING, [[1]], {"stride": 2}, [[1, 3], [9, 11]], id="stride past the window"
        ),
        pytest.param(
            [[-5, -3, -1, 1, 3, 5]], [[1]], {"scale": 0.5}, [[-2, -2, 0, 0, 2, 2]], id="ties"
        ),
        pytest.param(
            [[0]], [[0]], {"bias": 7984, "scale": 1583594044 / 2**40}, [[11]], id="one rounding"
        ),
    ],
)
def test_known_answers(engine_accelerator, x, w, options, expected):
    assert engine_accelerator.conv2d(x, w, **options).output.tolist() == expected


def test_every_option_at_once(engine_accelerator):
    random = np.random.default_rng(1)
    x, w = random.integers(0, 256, (2, 4, 7, 8)), random.integers(-128, 128, (6, 2, 2, 3))
    zeros, bias = random.integers(-9, 9, 6), random.integers(-9000, 9000, 6)
    scale = np.arange(1, 7) / 1024
    result = engine_accelerator.conv2d(
        x,
        w,
        stride=(2, 1),
        padding=(1, 0, 2, 3),
        dilation=(1, 2),
        groups=2,
        input_zero_point=131,
        weight_zero_point=zeros,
        bias=bias,
        scale=scale,
        output_zero_point=9,
        output_dtype=np.uint8,
        relu=True,
    )
    padded = np.pad(x - 131, [(0, 0), (0, 0), (1, 2), (0, 3)])
    expected = np.empty((2, 6, 5, 7), np.uint8)
    for n, o, i, j in np.ndindex(expected.shape):
        patch = padded[n, o // 3 * 2 :][:2, 2 * i : 2 * i + 2, j : j + 5 : 2]
        total = (patch * (w[o] - zeros[o])).sum() + bias[o]
        expected[n, o, i, j] = min(max(round(total * scale[o]) + 9, 9), 255)
    np.testing.assert_array_equal(result.output, expected, strict=True)
    assert result.stats.macs == expected.size * 12


@pytest.mark.parametrize(
    ("x", "w", "options", "cause"),
    [
        ((2, 5), (3, 3), {}, "the kernel spans 3x3, which is larger than the padded input, 2x5"),
        ((4, 4), (3, 3), {"dilation": (1, 3), "padding": 1}, "spans 3x7"),
        ((3, 4, 4), (2, 1, 1, 1), {"groups": 2}, "2 groups do not divide the 3 input channels"),
        ((4, 4, 4), (3, 2, 1, 1), {"groups": 2}, "2 groups do not divide the 3 output channels"),
        ((4, 4, 4), (2, 3, 1, 1), {}, "take 3 channels per group, but the input (NCHW) has 4"),
        ((4, 4), (1, 1), {"stride": 0}, "stride must be 1 or 2 whole numbers of at least 1"),
        ((4, 4), (1, 1), {"groups": 0}, "groups must be a whole number of at least 1"),
        ((4,), (1, 1), {}, "the input must be NCHW, CHW or HW"),
        ((4, 4), (2, 1, 1), {}, "the weights must be OIHW or HW"),
        ((4, 4), (1, 1), {"input_zero_point": [1, 2]}, "must be one number"),
    ],
)
def test_impossible_layers(x, w, options, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Accelerator(PRELOAD).conv2d(np.ones(x), np.ones(w), **options)
