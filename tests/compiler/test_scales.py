from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from myhdl_accel.compiler.scales import (
    make_affine_epilogue,
    make_average_epilogue,
    make_rectifier_epilogue,
    make_scale_epilogue,
    quantize_scale_pair,
    quantize_scales,
)
from myhdl_accel.ir.operators import Rounding
from myhdl_accel.ir.reference.epilogue import apply_epilogue
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError
from tests.compiler.tflite_arithmetic import rescale_as_tflite


@settings(derandomize=True)
@given(st.floats(-2e9, 2e9))
@example(1 - 2**-40)
@example(0.0)
def test_a_scale_keeps_thirty_bits(scale):
    multiplier, shift = map(int, quantize_scales(scale))
    assert abs(multiplier) < 2**31 and 0 <= shift <= 63
    assert abs(Fraction(multiplier, 2**shift) - Fraction(scale)) <= max(abs(scale) / 2**30, 2**-64)


def test_float32_scales_are_exact_per_channel():
    scales = np.float32([0.1, -3.7, 1e-9, 1])
    multipliers, shifts = quantize_scales(scales)
    assert np.array_equal(multipliers / 2.0**shifts, scales)


def test_two_scales_share_the_shift_of_the_larger():
    assert quantize_scale_pair(0.25, -1.5) == (1 << 14, -3 << 15, 16)
    assert quantize_scale_pair(1 - 2**-30) == (1 << 16, 0, 16)


@pytest.mark.parametrize("scale", [np.nan, np.inf, 2.0**31, [1, -1e10]])
def test_an_impossible_scale_is_refused(scale):
    with pytest.raises(InputError, match=r"a scale must be a number of magnitude below 2\*\*31"):
        quantize_scales(scale)


def evaluate(epilogue, sums):
    return apply_epilogue(epilogue, np.asarray(sums), None, None, 32).tolist()


def test_tflite_rounding_is_that_of_its_definition():
    rng = np.random.default_rng(0)
    for scale in [0.5, 0.25, 1.5, 2**-33, (2**30 + 0.5) / 2**35, *(2 ** rng.uniform(-22, 3, 200))]:
        sums = np.rint(rng.uniform(-300, 300, 200) / max(scale, 2**-22)).astype(np.int64)
        expected = rescale_as_tflite(sums, scale).tolist()
        assert evaluate(make_scale_epilogue(scale, Rounding.TFLITE), sums) == expected


@pytest.mark.parametrize("count", [1, 2, 6, 9, 12, 49, 100, 16382, 224 * 224, 2**20 - 2])
@pytest.mark.parametrize("scale", [1, 0.5, 3])
def test_an_average_rounds_exactly(count, scale):
    ties = np.arange(-170, 171) * count // 2
    sums = (ties[:, None] + [-1, 0, 1]).ravel()
    exact = [Fraction(int(total) * Fraction(scale), count) for total in sums]
    if count * max(scale, 1 / scale) < 2**20:
        half_even = make_average_epilogue(Design(), scale, count, Rounding.HALF_EVEN)
        assert evaluate(half_even, sums) == list(map(round, exact))
    half_away = make_average_epilogue(Design(), scale, count, Rounding.TFLITE)
    assert evaluate(half_away, sums) == [int(x + np.sign(x) * Fraction(1, 2)) for x in exact]


def test_a_rectifier_has_a_slope_per_channel():
    values, slopes = np.arange(-255, 256)[:, None], np.array([-127, 0, 31, 255])
    scales = 0.043, 0.031, slopes, 0.0071
    exact = np.where(values < 0, values * slopes * 0.0071, values) * 0.043 / 0.031
    inputs = np.broadcast_to(values, exact.shape)
    half_even = make_rectifier_epilogue(*scales, Rounding.HALF_EVEN)
    assert evaluate(half_even, inputs) == np.rint(exact).tolist()
    negative = rescale_as_tflite(values * slopes, 0.043 * 0.0071 / 0.031)
    expected = np.where(values < 0, negative, rescale_as_tflite(values, 0.043 / 0.031))
    assert evaluate(make_rectifier_epilogue(*scales, Rounding.TFLITE), inputs) == expected.tolist()


def test_a_bias_may_have_a_fraction_or_far_exceed_its_scale():
    scales, offsets = np.array([31.7, -0.9, 1e-12, 0.4]), np.array([-3.3, 0.45, 77.2, 100.49])
    values = np.broadcast_to(np.arange(-255, 256)[:, None], (511, 4))
    epilogue = make_affine_epilogue(Design(), scales, offsets / scales, 256)
    assert np.abs(evaluate(epilogue, values) - (values * scales + offsets)).max() < 0.6
    with pytest.raises(InputError, match="needs more than 32 bits"):
        make_affine_epilogue(Design(), scales, offsets / scales, None)
