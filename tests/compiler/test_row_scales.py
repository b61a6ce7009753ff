"""Softmax and normalisation in fixed point, against real numbers."""

import numpy as np
import pytest

from myhdl_accel.compiler.row_scales import (
    RECIPROCAL_ERROR,
    ROOT_ERROR,
    make_normalization_epilogue,
    make_softmax_epilogue,
)
from myhdl_accel.ir.epilogue import RowTransform
from myhdl_accel.ir.reference.epilogue import apply_epilogue
from myhdl_accel.ir.reference.rows import compute_row_terms
from myhdl_accel.spec.instruction import RowOperation
from myhdl_accel.util.errors import InputError

LENGTHS = [1, 2, 3, 12, 197, 768, 4096, 8192]


def draw_rows(rng, length):
    """Rows of every spread, then constant ones, then those with one outlier at every distance."""
    spread = rng.integers(0, 256, (24, length)) >> np.arange(24)[:, None] % 8
    outliers = np.repeat(np.arange(0, 256, 3)[:, None], length, axis=1)
    outliers[:, 0] = 255
    return np.concatenate([spread, np.zeros((1, length), int), outliers, 255 - outliers])


def test_the_factors_are_within_their_stated_errors():
    # In a row of one value, both operations give 1.
    values = np.arange(2**17, 2**18)[:, None]
    numerators, multipliers, shifts = compute_row_terms(
        RowTransform(RowOperation.RMS_NORM, 1, 11), values
    )
    assert np.abs(numerators * multipliers / 2.0**shifts - 1).max() < ROOT_ERROR
    for entry in range(2**15, 2**16, 61):
        row = RowTransform(RowOperation.SOFTMAX, 1, 6, exponentials=np.full(256, entry))
        numerators, multipliers, shifts = compute_row_terms(row, values[:1])
        assert abs(numerators * multipliers / 2.0**shifts - 1) < RECIPROCAL_ERROR


@pytest.mark.parametrize("length", LENGTHS)
def test_softmax_is_within_one_step(length):
    rows = draw_rows(np.random.default_rng(length), length)
    for input_scale, output_scale in [(0.001, 1e-5), (0.06, 1 / 256), (0.3, 1 / 255), (40, 0.7)]:
        exponentials = np.exp(input_scale * (rows - rows.max(axis=1, keepdims=True)))
        expected = exponentials / exponentials.sum(axis=1, keepdims=True) / output_scale
        epilogue = make_softmax_epilogue(input_scale, output_scale, length)
        results = apply_epilogue(epilogue, rows, None, np.dtype(np.uint8), 32)
        assert np.abs(results - np.rint(expected).clip(0, 255)).max() <= 1
        assert np.abs(results - expected.clip(0, 255)).mean() < 0.5


@pytest.mark.parametrize("subtract_mean", [True, False])
@pytest.mark.parametrize("length", LENGTHS)
def test_normalization_is_within_one_step(length, subtract_mean):
    rng = np.random.default_rng(length)
    for input_scale, output_scale, epsilon, zero_point in [
        (0.05, 0.04, 1e-5, 128),
        (0.0005, 0.01, 1e-5, 0),
        (3, 0.2, 1e-12, 255),
    ]:
        rows = draw_rows(rng, length) - zero_point
        weight, bias = rng.normal(size=(2, length)) * (rng.random((2, length)) < 0.8)
        deviations = input_scale * (rows - subtract_mean * rows.mean(axis=1, keepdims=True))
        roots = np.sqrt(np.square(deviations).mean(axis=1, keepdims=True) + epsilon)
        expected = (deviations / roots * weight + bias) / output_scale
        options = {"subtract_mean": subtract_mean, "weight": weight, "bias": bias}
        epilogue = make_normalization_epilogue(
            input_scale, output_scale, length, epsilon=epsilon, **options
        )
        results = apply_epilogue(epilogue, rows, None, np.dtype(np.int8), 32)
        assert np.abs(results - expected.clip(-128, 127)).max() < 0.9


def test_what_cannot_be_within_one_step_is_refused():
    options = {"subtract_mean": True, "epsilon": 1e-5, "weight": 1, "bias": 0}
    with pytest.raises(InputError, match="8,193 values; the limit is 8,192"):
        make_softmax_epilogue(0.1, 1 / 256, 8193)
    with pytest.raises(InputError, match="cannot be within one step of the output scale 1e-08"):
        make_softmax_epilogue(0.1, 1e-8, 10)
    with pytest.raises(InputError, match=r"the input scale must be a positive number, not -0\.1"):
        make_softmax_epilogue(-0.1, 1, 10)
    with pytest.raises(InputError, match="the weight spans 1e"):
        make_normalization_epilogue(0.1, 1e-6, 10, **options)
    with pytest.raises(InputError, match="epsilon must be from 0 to"):
        make_normalization_epilogue(0.1, 0.1, 10, **options | {"epsilon": -1})
