"""The rates and the structure of the preload engine."""

from itertools import product

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import (
    EngineBench,
    Tile,
    make_full_tiles,
    make_random_pauses,
    make_random_tile,
)


def make_distinct_tile(design, transfers):
    """No operand comes twice, so that every move shows."""
    rows, columns = design.shape.tile_rows, design.shape.vector
    values = np.arange(1, (rows + transfers) * columns + 1).reshape(-1, columns)
    return Tile(values[:rows], values[rows:, None])


def get_multiplier_inputs(design, trace, tile, row, column):
    """One cell's two operands, in each cycle in which it works on the only tile."""
    held = trace[f"array_columns_{column}_cells_{row}_held"]
    streamed = trace[f"array_streamed_{column}"]
    start = streamed.index(tile.streamed[0, 0, column])
    return np.array(
        [*zip(held, streamed, strict=True)][start:][: design.depth * len(tile.streamed)]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"array": "1x64", "bits": 16},
        {"array": "64x1", "depth": 1},
        {"array": "1x63", "inner_product": "winograd", "bits": 16},
        {"array": "2x3", "depth": 16, "inner_product": "winograd", "target": "ecp5"},
        {"array": "3x2", "depth": 16, "phase_shift": False, "bits": 16},
        {"array": "1x1", "depth": 15},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_the_longest_sides_and_the_greatest_depth(options, tmp_path):
    design, rng = Design(**options), np.random.default_rng(1)
    tiles = [
        *make_full_tiles(design, 1, 3),
        *(make_random_tile(rng, design, transfers=2) for _ in range(3)),
    ]
    EngineBench(
        design, tiles, make_random_pauses(rng, 0.2), make_random_pauses(rng, 0.2)
    ).record().replay(tmp_path)


def test_the_largest_array():
    design = Design(array="64x64", depth=1, inner_product="winograd")
    rng = np.random.default_rng(0)
    tile = Tile(rng.integers(-255, 256, (64, 64)), rng.integers(-255, 256, (2, 1, 64)))
    EngineBench(design, [tile]).record()


@pytest.mark.parametrize("depth", range(1, 17))
def test_a_tile_of_any_height_runs_only_the_phases_that_it_has(depth):
    design, rng = Design(array="2x2", depth=depth), np.random.default_rng(depth)
    heights = sorted({1, 2, depth, depth + 1, 2 * depth - 1, 2 * depth})
    bench = EngineBench(design, [make_random_tile(rng, design, rows, 3) for rows in heights])
    bench.record()
    assert bench.busy_cycles == sum(3 * -(-rows // 2) for rows in heights)


@pytest.mark.parametrize("phase_shift", [True, False])
@pytest.mark.parametrize("depth", [1, 2, 5])
def test_the_next_tile_loads_while_this_one_is_in_use(depth, phase_shift):
    design = Design(array="3x4", depth=depth, phase_shift=phase_shift)
    # The shortest tiles that hide their loading: a streamed row for each row of the array.
    bench = EngineBench(design, make_full_tiles(design, 5, 3))
    bench.record()
    assert bench.streamed.times[0] == bench.held.times[3 * depth - 1] + 1
    assert set(np.diff(bench.results.times)) == {1}
    assert set(np.diff(bench.streamed.times)) == {depth}


@pytest.mark.parametrize("phase_shift", [True, False])
@pytest.mark.parametrize("depth", [1, 2, 3, 16])
def test_the_phase_shifter_saves_a_read_for_each_streamed_row(depth, phase_shift, tmp_path):
    design, tiles, transfers = Design(array="1x2", depth=depth, phase_shift=phase_shift), 3, 5
    pauses = make_random_pauses(np.random.default_rng(0), 0.4)
    bench = EngineBench(design, make_full_tiles(design, tiles, transfers), streamed_pauses=pauses)
    trace = bench.record().trace(tmp_path)

    reads = tiles * ((depth - 1) * transfers + 1 if phase_shift else depth * transfers)
    assert trace["ports_activity_ram_read"].count(1) == reads
    assert trace["array_skewed_reads_0_enable"].count(1) == reads


@pytest.mark.parametrize("phase_shift", [True, False])
@pytest.mark.parametrize("depth", [2, 3])
def test_with_the_phase_shifter_one_multiplier_input_changes_at_a_time(
    depth, phase_shift, tmp_path
):
    design = Design(array="2x3", depth=depth, phase_shift=phase_shift)
    tile = make_distinct_tile(design, 6)
    trace = EngineBench(design, [tile]).record().trace(tmp_path)

    for row, column in np.ndindex(design.array):
        operands = get_multiplier_inputs(design, trace, tile, row, column)
        expected = product(tile.held[row::2, column], tile.streamed[:, 0, column])
        assert sorted(map(tuple, operands)) == sorted(expected)
        changing = np.count_nonzero(np.diff(operands, axis=0), axis=1)
        assert set(changing) == ({1} if phase_shift else {1, 2})


def test_a_row_adds_one_product_in_each_cycle_along_its_chain(tmp_path):
    design = Design(array="1x4", depth=1)
    tile = make_distinct_tile(design, 1)
    bench = EngineBench(design, [tile])
    trace = bench.record().trace(tmp_path)

    links = [*(trace[f"array_partial_sums_{n}_0"] for n in range(3)), trace["ports_results_sums_0"]]
    first = bench.results.times[0] - 3
    partial_sums = np.cumsum(tile.held[0] * tile.streamed[0, 0]).tolist()
    assert [link.index(total) for link, total in zip(links, partial_sums, strict=True)] == [
        *range(first, first + 4)
    ]


@pytest.mark.parametrize(
    ("array", "multipliers"), [("8x8", 40), ("3x5", 3 * 3 + 2 * 2), ("4x1", 4)]
)
def test_winograd_needs_half_the_multipliers_and_two_rows_for_its_terms(
    array, multipliers, tmp_path
):
    design = Design(array=array, inner_product="winograd")
    recording = EngineBench(design, make_full_tiles(design, 1, 1)).record()
    recording.replay(tmp_path, ["verilog"])
    assert recording.count_multipliers() == multipliers
