"""The cost model against the limits of the hardware, and against the simulated cycles."""

from dataclasses import replace

import numpy as np
import pytest

from myhdl_accel import Accelerator
from myhdl_accel.compiler.tiling.cost import CostModel
from myhdl_accel.compiler.tiling.loop_nest import LoopBounds
from myhdl_accel.compiler.tiling.tiles import TileGrid, TileShape, get_target_parameters
from tests.support.designs import LARGE

TARGET = get_target_parameters(LARGE)
FEW_ROWS = LoopBounds(1, 8, 1, 1024, 512)


def estimate_cycles(bounds, lines, outputs, chunk_slices=8):
    grid = TileGrid(TARGET, bounds, TileShape(TARGET, bounds, lines, 1, outputs))
    return CostModel(TARGET, bounds, grid).estimate_cycles(chunk_slices, 0)


@pytest.mark.parametrize(
    ("bounds", "lines", "limit"),
    [
        pytest.param(LoopBounds(1, 256, 1, 256, 256), 32, 256**3 // 256, id="multipliers"),
        pytest.param(FEW_ROWS, 8, 1024 * 512 // 16, id="read bandwidth"),
        pytest.param(LoopBounds(1, 4096, 1, 32, 16), 32, 4096 * 32 * 4 // 16, id="write bandwidth"),
    ],
)
def test_the_estimate_is_just_above_the_limiting_resource(bounds, lines, limit):
    assert limit < estimate_cycles(bounds, lines, 32) < 1.2 * limit


def test_unaligned_rows_cost_more_and_long_chunks_make_up_for_it():
    unaligned = replace(FEW_ROWS, held_aligned=False)
    short, long = (estimate_cycles(unaligned, 8, 64, chunk_slices) for chunk_slices in (1, 8))
    assert short > 1.5 * long > 1.5 * estimate_cycles(FEW_ROWS, 8, 64)


def test_a_short_last_block_waits_for_its_held_rows():
    bounds = LoopBounds(1, 128, 1, 768, 3072)
    assert estimate_cycles(bounds, 56, 32) > 1.04 * estimate_cycles(bounds, 64, 32)


def test_a_task_too_small_for_the_accumulators_stalls():
    bounds = LoopBounds(1, 64, 1, 16, 1024)
    assert estimate_cycles(bounds, 2, 16) > 3 * estimate_cycles(bounds, 32, 16)


@pytest.mark.parametrize("shape", [(64, 64, 64), (33, 257, 129), (1000, 20, 40), (3, 900, 100)])
def test_the_estimate_is_within_a_tenth_of_the_simulation(shape):
    a, b = np.ones(shape[:2], np.int8), np.ones(shape[1:], np.int8)
    result = Accelerator(LARGE, "verilator").matmul(a, b)
    assert result.image().estimated_cycles == pytest.approx(result.stats.cycles, rel=0.1)
