"""The structure of the systolic engine, as traces of its Verilog show it."""

import re
from itertools import product

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import EngineBench, Tile, make_full_tiles

grids = pytest.mark.parametrize(
    "design",
    [Design(engine="systolic", array=array) for array in ("4x4", "3x5", "5x2")],
    ids=lambda design: design.array_text,
)
CELL_REGISTER = re.compile(r"columns_\d+_cells_\d+_\w+|(columns_\d+_)?links_[\d_]+[a-z_]+")


def make_distinct_tiles(design, count, transfers):
    """Full tiles in which no operand comes twice, so that every move shows."""
    rows, columns = design.array
    values = np.random.default_rng(0).permutation(255)[: count * (columns + transfers) * rows] + 1
    return [Tile(tile[:columns], tile[columns:, None]) for tile in values.reshape(count, -1, rows)]


def iterate_cells(design):
    return product(*map(range, design.array))


def get_cell_register(design, trace, row, column, name):
    if name == "working":
        return trace[f"columns_{column}_cells_{row}_working"]
    if name in ("streamed", "update"):
        return trace[f"links_{column + 1}_{row}_{name}"]
    if row == design.array[0] - 1:
        return trace[f"bottom_{column}_{name}"]
    return trace[f"columns_{column}_links_{row + 1}_{name}"]


def find_changes(values):
    return [cycle for cycle in range(1, len(values)) if values[cycle] != values[cycle - 1]]


@grids
def test_tiles_change_as_a_wavefront_with_no_idle_cycle(design, tmp_path):
    period = max(design.array)
    bench = EngineBench(design, make_distinct_tiles(design, 4, period))
    trace = bench.record().trace(tmp_path)

    assert set(np.diff(bench.results.times)) == {1}
    first_switch = find_changes(get_cell_register(design, trace, 0, 0, "working"))[0]
    for row, column in iterate_cells(design):
        working = get_cell_register(design, trace, row, column, "working")
        switches = [first_switch + row + column + tile * period for tile in range(4)]
        assert find_changes(working) == switches
        assert [working[cycle] for cycle in switches] == [
            tile.held[column, row] for tile in bench.tiles
        ]
        update = get_cell_register(design, trace, row, column, "update")
        assert [cycle for cycle, bit in enumerate(update) if bit == 1] == switches


@grids
def test_operands_move_only_between_neighbours(design, tmp_path):
    bench = EngineBench(design, make_distinct_tiles(design, 3, max(design.array)))
    trace = bench.record().trace(tmp_path)

    for row, column in iterate_cells(design):
        shadow, streamed = (
            get_cell_register(design, trace, row, column, name) for name in ("shadow", "streamed")
        )
        if column:
            assert (
                streamed[1:] == get_cell_register(design, trace, row, column - 1, "streamed")[:-1]
            )
        if row:
            above = get_cell_register(design, trace, row - 1, column, "shadow")
            assert all(shadow[cycle] == above[cycle - 1] for cycle in find_changes(shadow))
        # Each row starts to shift at the edge at which the wavefront takes its old value.
        first_switch = find_changes(get_cell_register(design, trace, row, column, "working"))[0]
        assert first_switch in find_changes(shadow)
        assert len(find_changes(shadow)) == 3 * (design.array[0] - row)


@grids
def test_a_stall_stops_all_switching_and_work_resumes_at_once(design, tmp_path):
    latency, begin = design.shape.latency, max(design.array) + 6
    end = begin + latency + 12
    tiles = make_distinct_tiles(design, 1, 16)
    bench = EngineBench(design, tiles, streamed_pauses=lambda cycle: begin <= cycle < end)
    trace = bench.record().trace(tmp_path)

    stopped = max(time for time in bench.streamed.times if time <= begin)
    assert min(time for time in bench.streamed.times if time > begin) == end + 1
    assert end + 1 + latency in bench.results.times
    cells = {name: values for name, values in trace.items() if CELL_REGISTER.fullmatch(name)}
    assert len(cells) >= 4 * np.prod(design.array)
    for name, values in cells.items():
        if name.startswith("links_0_") or "_links_0_" in name:
            continue  # The inputs of the grid, from its edges.
        assert not {*find_changes(values)} & {*range(stopped + latency + 1, end + 3)}, name
        assert isinstance(values[end], int), name
        if name.endswith("update"):
            assert values[end] == 0
        if name.endswith(("streamed", "partial_sum")):
            assert find_changes(values)[-1] > end, name


@grids
def test_only_the_bottom_row_has_a_valid_bit(design, tmp_path):
    rows, columns = design.array
    tiles = make_distinct_tiles(design, 2, 6)
    bench = EngineBench(design, tiles, streamed_pauses=lambda cycle: cycle % 5 in (1, 3))
    trace = bench.record().trace(tmp_path)

    registers = {name.split("_")[-1] for name in trace if CELL_REGISTER.fullmatch(name)}
    assert {"shadow", "working", "streamed", "update", "sum"} <= registers
    assert "valid" not in registers
    assert get_cell_register(design, trace, 0, 0, "update").count(1) == len(tiles)
    for column in range(columns):
        valid = trace[f"bottom_edge_delayed_valid_{column - 1}" if column else "first_valid"]
        partial = get_cell_register(design, trace, rows - 1, column, "partial_sum")
        sums = [int(row[0] @ tile.held[column]) for tile in tiles for row in tile.streamed]
        assert [partial[cycle] for cycle, bit in enumerate(valid) if bit == 1] == sums


@pytest.mark.parametrize("array", ["1x1", "4x4", "3x5", "1x3"])
def test_a_held_row_enters_in_every_cycle(array):
    design = Design(engine="systolic", array=array)
    bench = EngineBench(design, make_full_tiles(design, 5, 1))
    bench.record()
    assert set(np.diff(bench.held.times)) == {1}
