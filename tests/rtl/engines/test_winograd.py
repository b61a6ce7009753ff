"""Winograd's inner product is exact for every operand value.

The identity holds for all integers, so only a register that is too narrow can break it. Each
register's value is linear in each operand, and so is largest where all operands are extreme.
"""

from itertools import product

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import EngineBench, Tile


def make_all_pairs_bench(design, held, streamed):
    shape = design.shape
    transfers = np.reshape(streamed, (-1, shape.streamed_rows, shape.vector))
    starts = range(0, len(held), shape.tile_rows)
    return EngineBench(
        design, [Tile(held[start : start + shape.tile_rows], transfers) for start in starts]
    )


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("length", [2, 3, 4])
@pytest.mark.parametrize(("engine", "array"), [("preload", "2x{}"), ("cube", "2x{}x2")])
def test_every_combination_of_extremes(engine, array, length, bits, tmp_path):
    design = Design(engine=engine, array=array.format(length), bits=bits, inner_product="winograd")
    largest = (1 << bits) - 1
    corners = np.array([*product((-largest, largest), repeat=length)])
    make_all_pairs_bench(design, corners, corners).record().replay(tmp_path)


def test_every_held_value_against_every_streamed_one():
    design = Design(array="32x2", depth=16, inner_product="winograd")
    values, rng = np.arange(-255, 256), np.random.default_rng(0)
    held, streamed = (np.stack([values, rng.permutation(values)], axis=1) for _ in range(2))
    make_all_pairs_bench(design, held, streamed).record()
