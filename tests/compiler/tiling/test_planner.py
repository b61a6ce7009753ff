"""The planner's tilings cover their nests and fit the memories."""

import numpy as np
import pytest

from myhdl_accel.compiler.tiling.cost import get_min_cycles
from myhdl_accel.compiler.tiling.loop_nest import LoopBounds, LoopNest, StreamedAccessPattern
from myhdl_accel.compiler.tiling.planner import find_best_tiling, plan_nest
from myhdl_accel.compiler.tiling.tiles import get_target_parameters
from myhdl_accel.spec.design import Design
from tests.support.designs import EVERY_ENGINE, LARGE

TARGET = get_target_parameters(LARGE)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_tasks_cover_the_nest_and_fit_the_memories(engine):
    target, generator = get_target_parameters(EVERY_ENGINE[engine]), np.random.default_rng(0)
    for _ in range(15):
        lines, columns, channels, run_bytes = generator.integers(1, (300, 20, 200, 700)).tolist()
        bounds = LoopBounds(1, lines, columns, channels, run_bytes)
        tiling = find_best_tiling(target, bounds)
        grid, full, last = tiling.grid, tiling.grid.shapes[0], tiling.grid.shapes[3]
        assert (grid.line_blocks - 1) * full.lines + last.lines == lines
        assert (grid.output_blocks - 1) * full.outputs + last.outputs == channels
        assert grid.column_blocks * full.columns == columns
        assert all(tile.fits(target) for tile in grid.shapes)
        assert get_min_cycles(target, bounds) < tiling.cycles
        assert 1 <= tiling.chunk_slices <= target.max_chunk


def test_a_large_product_is_planned_near_the_multipliers_limit():
    tiling = find_best_tiling(TARGET, LoopBounds(1, 512, 1, 512, 512))
    assert 1 < tiling.cycles / (512**3 // 256) < 1.01
    assert tiling.grid.shapes[0].outputs % TARGET.tile_rows == 0


def test_an_operand_that_fits_is_loaded_once():
    assert find_best_tiling(TARGET, LoopBounds(1, 5000, 1, 64, 64)).grid.keep_held
    assert not find_best_tiling(TARGET, LoopBounds(1, 5000, 1, 512, 4096)).grid.keep_held


def test_a_prime_number_of_columns_takes_two_instructions():
    streamed = StreamedAccessPattern(image_bytes=1, line_bytes=1033 * 16, step=(0, 16))
    nest = LoopNest(LoopBounds(1, 1, 1033, 16, 16), None, streamed, (0, 0, 16))
    (first, _), (second, _) = plan_nest(TARGET, nest)
    assert first.bounds.columns + second.bounds.columns == 1033
    assert second.first_result == second.streamed.start[1] == 16 * first.bounds.columns


def test_a_window_that_exceeds_the_memories_has_no_tiling():
    target = get_target_parameters(Design(engine="rowconv", array=(32, 2), second_memory_kib=1))
    assert find_best_tiling(target, LoopBounds(1, 4, 4, 4, 4, window=(7, 7))) is None
