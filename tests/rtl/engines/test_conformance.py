"""What every engine guarantees through `rtl.engines.ports`."""

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import ENGINES
from tests.support.engines import EngineBench, Tile, make_random_pauses, make_random_tile
from tests.support.replay import RESET

CHOICES = {
    "depth": (1, 2, 3, 4),
    "phase_shift": (True, False),
    "depthwise": (True, True, False),
    "float_format": (None,),
    "circuits": (1, 2, 3),
    "inner_product": ("direct", "winograd"),
}
MATRIX_ENGINES = [name for name in ENGINES if not Design(engine=name).shape.window]

every_engine = pytest.mark.parametrize("name", ENGINES)


def make_random_design(name, seed):
    """Successive seeds go through each option's values, on random shapes."""
    kind, rng = ENGINES[name], np.random.default_rng([seed, len(name)])
    longest = 6 if len(kind.dimensions) == 2 else 4
    return Design(
        engine=name,
        array=rng.integers(longest, size=len(kind.dimensions)) + 1,
        bits=(8, 16, 8)[seed % 3],
        target=("generic", "generic", "generic", "ice40", "ecp5")[seed % 5],
        **{
            option: CHOICES[option][(seed + (seed >> index + 1)) % len(CHOICES[option])]
            for index, option in enumerate(kind.options)
        },
    )


def make_stalled_bench(design, seed, tiles=8):
    rng = np.random.default_rng(seed)
    pauses = (make_random_pauses(rng, rng.choice([0, 0.2, 0.7])) for _ in range(2))
    return EngineBench(design, [make_random_tile(rng, design) for _ in range(tiles)], *pauses)


@every_engine
@pytest.mark.parametrize("seed", range(5))
def test_random_designs_in_myhdl_verilog_and_vhdl(name, seed, tmp_path):
    make_stalled_bench(make_random_design(name, seed), seed).record().replay(tmp_path)


@every_engine
@pytest.mark.parametrize("seed", range(5, 17))
def test_more_random_designs_in_myhdl(name, seed):
    make_stalled_bench(make_random_design(name, seed), seed).record()


@every_engine
def test_a_single_multiplier(name, tmp_path):
    design = Design(engine=name, array=[1] * len(ENGINES[name].dimensions))
    make_stalled_bench(design, 0, tiles=20).record().replay(tmp_path)


@every_engine
@pytest.mark.parametrize("bits", [8, 16])
def test_the_largest_sums_of_either_sign(name, bits, tmp_path):
    options = {"inner_product": "winograd"} if "inner_product" in ENGINES[name].options else {}
    array = (2, 4, 2) if name == "cube" else (4, 4)
    design, largest = Design(engine=name, array=array, bits=bits, **options), (1 << bits) - 1
    shape = design.shape
    tiles = [
        Tile(
            np.full((shape.tile_rows, 4), held),
            np.multiply.outer([largest, -largest], np.ones((shape.streamed_rows, 4), int)),
        )
        for held in (largest, -largest, largest)
    ]
    EngineBench(design, tiles).record().replay(tmp_path)


@every_engine
@pytest.mark.parametrize("seed", range(2))
def test_a_reset_at_any_moment_clears_all_state(name, seed, tmp_path):
    design = make_random_design(name, seed)
    runs = [make_stalled_bench(design, run, tiles=3) for run in range(8)]
    monitor = make_stalled_bench(design, 0)

    def bench(ports):
        for number, run in enumerate(runs):
            monitor.results = run.results
            steps = run(ports)
            if number % 2:
                yield from steps
            else:
                yield from (None for _ in zip(range(3 + 4 * number + seed), steps, strict=False))
                ports.held.valid.next = ports.streamed.valid.next = False
                run.results.valid_lanes = 0
                yield RESET

    monitor.record(bench).replay(tmp_path)


@pytest.mark.parametrize("name", MATRIX_ENGINES)
@pytest.mark.parametrize("seed", range(6))
def test_the_stated_latency_is_true_and_busy_counts_results(name, seed):
    bench = make_stalled_bench(make_random_design(name, seed), seed, tiles=4)
    bench.record()
    latencies = np.subtract(bench.results.first_times, bench.streamed.times)
    assert set(latencies) == {bench.design.shape.latency}
    assert bench.busy_cycles == len(bench.results.times)


@pytest.mark.parametrize("name", MATRIX_ENGINES)
@pytest.mark.parametrize("seed", range(6))
def test_long_tiles_give_a_result_in_every_cycle(name, seed):
    design, rng = make_random_design(name, seed), np.random.default_rng(seed)
    shape = design.shape
    streamed_row_count = shape.tile_rows + shape.vector + 8
    bench = EngineBench(
        design, [make_random_tile(rng, design, shape.tile_rows, streamed_row_count)] * 3
    )
    bench.record()
    assert set(np.diff(bench.results.times)) == {1}
