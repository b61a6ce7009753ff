"""Large windows, which the accumulators reduce row by row, against NumPy."""

import numpy as np
import pytest

from myhdl_accel import Accelerator
from tests.support.designs import INTEGER_DESIGNS, LARGE
from tests.support.windows import gather_windows


@pytest.mark.parametrize("name", INTEGER_DESIGNS)
def test_large_windows(name):
    rng = np.random.default_rng(0)
    for seed in range(24):
        accelerator = Accelerator(
            INTEGER_DESIGNS[name], "verilator", stall=0.4 * (seed % 2), seed=seed
        )
        channels = int(rng.choice([1, 2, 3, 8, 19]))
        size = rng.integers(5, (14, 150) if seed % 4 else (40, 40))
        x = rng.integers(-128, 128, (2, channels, *size), np.int8)
        if seed % 5 == 0:
            x[...] = rng.choice([-128, 127])
        is_global = seed % 3 > 0
        kernel = tuple(size if is_global else size - rng.integers(4, size=2))
        padding, stride = 0 if is_global else 1, 2
        reduction = "max" if seed % 4 == 1 else "sum"
        padding_value = -128 if reduction == "max" else 0
        windows = gather_windows(x.astype(int), kernel, stride, padding, 1, padding_value)
        result = accelerator.pool2d(x, reduction, kernel, stride=stride, padding=padding)
        assert np.array_equal(result.output, getattr(windows, reduction)((4, 5))), seed


@pytest.mark.parametrize(
    ("shape", "max_cycles"),
    [((1, 256, 256), 6000), ((1280, 7, 7), 5000), ((1, 1, 70_001), 6000), ((64, 25, 5), 1000)],
)
def test_a_global_average_runs_at_the_width_of_the_bus(shape, max_cycles):
    x = np.random.default_rng(0).integers(-100, 128, shape, np.int8)
    result = Accelerator(LARGE, "verilator").pool2d(x, "average")
    assert np.array_equal(result.output, np.round(x.mean((1, 2), keepdims=True)))
    assert result.stats.cycles <= max_cycles
