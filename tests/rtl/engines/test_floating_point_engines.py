"""Each engine adds float products in its documented order, under stalls."""

import functools

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import Checker, EngineBench, Tile, make_random_pauses
from tests.support.floats import decode_bits


def draw_lanes(rng, shape, encoding):
    """Finite operands over several binades, so that the order of addition shows."""
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-8, 8, shape)
    bits = values.astype(encoding.dtype_name).view(f"u{encoding.bits // 8}").astype(np.int64)
    return bits | 1 << encoding.bits


def add_in_order(design, products):
    terms = list(np.moveaxis(products, -1, 0))
    if design.engine != "cube":
        return functools.reduce(np.add, terms, np.float32(0))
    while len(terms) > 1:
        terms = [functools.reduce(np.add, terms[n : n + 2]) for n in range(0, len(terms), 2)]
    return terms[0]


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "preload", "array": "2x3", "float_format": "bf16"},
        {"engine": "systolic", "array": "3x2", "float_format": "fp16"},
        {"engine": "cube", "array": "1x3x2", "float_format": "fp32"},
    ],
    ids=lambda options: options["engine"],
)
def test_sums_in_myhdl_verilog_and_vhdl(options, tmp_path):
    design, rng = Design(**options), np.random.default_rng(0)
    shape, encoding = design.shape, design.float_encoding

    def multiply(streamed, held):
        products = decode_bits(streamed, encoding)[:, None] * decode_bits(held, encoding)
        return add_in_order(design, products).view(np.int32)

    tiles = [
        Tile(
            draw_lanes(rng, (rng.integers(shape.tile_rows) + 1, shape.vector), encoding),
            draw_lanes(rng, (transfer_count, shape.streamed_rows, shape.vector), encoding),
        )
        for transfer_count in (1, 1, 5, 2, 1, 3, 8, 1)
    ]
    bench = EngineBench(design, tiles, make_random_pauses(rng, 0.2), make_random_pauses(rng, 0.2))
    bench.results = Checker(design, tiles, multiply)
    bench.record().replay(tmp_path)
    latencies = np.subtract(bench.results.first_times, bench.streamed.times)
    assert set(latencies) == {shape.latency}
