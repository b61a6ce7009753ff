"""Each engine alone, with plain operands and results that can stall."""

import numpy as np
import pytest

from myhdl_accel.hdl.conversion import convert_block
from myhdl_accel.rtl.engines.standalone import (
    STANDALONE_OUTPUTS,
    get_queue_depth,
    standalone_engine,
    standalone_ports,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import ENGINES
from tests.support.engines import (
    Checker,
    Source,
    make_payloads,
    make_random_pauses,
    make_random_tile,
    make_standalone_device,
    never_pause,
    set_unit_window,
)
from tests.support.replay import record

every_engine = pytest.mark.parametrize("name", ENGINES)


def make_small_design(name, **options):
    return Design(engine=name, array=(2, 3, 2)[: len(ENGINES[name].dimensions)], **options)


def make_mixed_tiles(design, rng, count, **sizes):
    """Tiles of signed and unsigned operands, and the payloads that carry them."""
    half = 1 << design.bits - 1
    ranges = {False: (-half, half - 1), True: (0, 2 * half - 1)}
    tiles, payloads = [], ([], [])
    for number in range(count):
        kinds = bool(number & 1), bool(number & 2)
        tiles.append(
            make_random_tile(rng, design, ranges=[ranges[kind] for kind in kinds], **sizes)
        )
        for stream, new, kind in zip(
            payloads, make_payloads(tiles[-1:], design.bits), kinds, strict=True
        ):
            stream += [payload | {"is_unsigned": kind} for payload in new]
    return tiles, payloads


def run_tiles(design, tile_count, source_pauses=never_pause, sink_pauses=never_pause, **sizes):
    rng = np.random.default_rng(1)
    tiles, payloads = make_mixed_tiles(design, rng, tile_count, **sizes)
    checker, sum_bytes = Checker(design, tiles), design.formats.sum.storage_bytes

    def bench(ports):
        results = ports["results"]
        sources = [
            Source(ports[name], stream, rng, source_pauses)
            for name, stream in zip(("held", "streamed"), payloads, strict=True)
        ]
        if "window" in ports:
            set_unit_window(ports["window"], design)
        cycle = 0
        while checker.expected:
            for source in sources:
                source.step(cycle)
            results.ready.next = not sink_pauses(cycle)
            yield
            cycle += 1
            if results.valid and results.ready:
                raw = int(results.data).to_bytes(len(results.data) // 8, "little")
                checker.check_result(cycle, results, np.frombuffer(raw, f"<i{sum_bytes}"))

    def is_output_valid(ports, name):
        results = ports["results"]
        if name != "results.data" or not (results.valid and results.ready):
            return bool(results.valid and results.ready and (name != "results.tag" or results.last))
        row = b"\xff" * sum_bytes * checker.valid_lanes
        row = row.ljust(sum_bytes * checker.lanes, b"\0")
        return int.from_bytes(row * design.shape.streamed_rows, "little")

    when = {
        f"results.{name}": is_output_valid for name in ("data", "part", "row_end", "last", "tag")
    }
    return record(make_standalone_device(design), bench, when, max_cycles=20_000), checker


@every_engine
@pytest.mark.parametrize("bits", [8, 16])
def test_signed_and_unsigned_operands_under_stalls(name, bits, tmp_path):
    rng = np.random.default_rng(bits)
    recording, _ = run_tiles(
        make_small_design(name, bits=bits),
        12,
        make_random_pauses(rng, 0.2),
        make_random_pauses(rng, 0.6),
    )
    recording.replay(tmp_path)


@every_engine
def test_a_sink_that_stops_for_long_loses_nothing(name):
    design = make_small_design(name)
    words = get_queue_depth(design)
    sizes = {"rows": design.shape.tile_rows, "transfers": 2 * words}
    run_tiles(design, 2, sink_pauses=lambda cycle: cycle % (5 * words) < 4 * words, **sizes)


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "preload", "array": "3x4"},
        {"engine": "preload", "array": "1x14", "depth": 1},
        {"engine": "preload", "array": "1x2", "depth": 5},
        {"engine": "systolic", "array": "18x1"},
        {"engine": "cube", "array": "1x8x2"},
    ],
)
def test_credits_never_stall_full_tiles(options):
    design = Design(**options)
    _, checker = run_tiles(
        design, 2, rows=design.shape.tile_rows, transfers=2 * get_queue_depth(design)
    )
    assert set(np.diff(checker.times)) == {1}


@every_engine
def test_ports_and_their_directions(name, tmp_path):
    design = make_small_design(name, reset_active_low=True)
    top = standalone_engine(**standalone_ports(design), design=design)
    module = convert_block(top, "verilog", tmp_path, "engine", STANDALONE_OUTPUTS)
    results = (f"results_{member}" for member in "valid data part row_end last tag".split())
    outputs = {port.name for port in module.ports if port.output}
    assert outputs == {"held_ready", "streamed_ready", *results}
    bits = {port.name: port.bits for port in module.ports}
    assert bits["held_data"] == 8 * design.shape.vector
    assert bits["results_data"] == 32 * design.shape.streamed_rows * design.shape.lanes
    assert ("window_depthwise" in bits) == (name == "rowconv")
