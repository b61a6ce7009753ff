"""The rates and the structure of the cube engine."""

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import EngineBench, make_full_tiles

cubes = pytest.mark.parametrize(
    "design",
    [
        Design(engine="cube", array="3x5x2"),
        Design(engine="cube", array="2x1x3", inner_product="winograd"),
        Design(engine="cube", array="1x3x1", inner_product="winograd"),
        Design(engine="cube", array="2x6x2", circuits=2, inner_product="winograd"),
        Design(engine="cube", array="1x9x3", inner_product="winograd", bits=16),
    ],
    ids=lambda design: design.array_text,
)


@cubes
def test_a_whole_product_in_every_cycle_while_the_next_matrix_loads(design, tmp_path):
    rows = design.shape.tile_rows
    bench = EngineBench(design, make_full_tiles(design, 5, rows))
    bench.record().replay(tmp_path)
    assert set(np.diff(bench.results.times)) == {1}
    assert bench.held.times[rows:] == bench.streamed.times[:-rows]


@cubes
def test_a_held_row_enters_in_every_cycle(design):
    bench = EngineBench(design, make_full_tiles(design, 5, 1))
    bench.record()
    assert set(np.diff(bench.held.times)) == {1}


def test_a_held_row_goes_to_one_block_of_every_group_and_the_registers_alternate(tmp_path):
    design = Design(engine="cube", array="2x3x2", circuits=2)
    bench = EngineBench(design, make_full_tiles(design, 4, 6))
    trace = bench.record().trace(tmp_path)

    for circuit, group, block, unit in np.ndindex(2, 2, 2, 3):
        lane, name = 2 * circuit + block, f"array_circuits_{circuit}_{group}_{block}_units_{unit}"
        for number, tile in enumerate(bench.tiles):
            stored = trace[f"{name}_{('first', 'second')[number % 2]}"]
            written = bench.held.times[4 * number + lane]
            last_use = bench.streamed.times[6 * number + 5]
            assert set(stored[written + 2 : last_use + 2]) == {tile.held[lane, unit] % 512}


@pytest.mark.parametrize(
    ("inner_product", "multipliers"), [("direct", 3 * 4 * 2), ("winograd", (3 * 2 + 3 + 1) * 2)]
)
def test_winograd_needs_half_the_multipliers_and_those_of_its_terms(
    inner_product, multipliers, tmp_path
):
    design = Design(engine="cube", array="3x4x2", inner_product=inner_product)
    recording = EngineBench(design, make_full_tiles(design, 1, 1)).record()
    recording.replay(tmp_path, ["verilog"])
    assert recording.count_multipliers() == multipliers
