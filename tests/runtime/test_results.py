"""`limited_by` names the resource whose growth would help."""

import numpy as np
import pytest

from myhdl_accel import Accelerator, Design, Stats
from myhdl_accel.runtime.results import IDLE_CAUSES, REMEDIES
from myhdl_accel.spec.registers import Counter
from tests.support.designs import LARGE


def make_stats(macs, counts):
    counters = {counter: counts.get(counter.name, 0) for counter in Counter}
    design = Design(array=(16, 16), bus_bits=128)
    return Stats(design, counters | {Counter.CYCLES: 1000}, macs, "myhdl", 0.0, True)


@pytest.mark.parametrize(
    ("macs", "counts", "expected"),
    [
        (240_000, {"BUSY": 950, "BYTES_READ": 15_000}, "multipliers"),
        (16_000, {"BUSY": 60, "IDLE_RING": 940, "BYTES_READ": 15_000}, "read bandwidth"),
        (16_000, {"BUSY": 250, "IDLE_RING": 750, "BYTES_WRITTEN": 15_000}, "write bandwidth"),
        (16_000, {"BUSY": 250, "IDLE_RING": 750, "BYTES_WRITTEN": 4_000}, "draining results"),
        (16_000, {"BUSY": 900, "IDLE_HELD": 100}, "partly filled tiles"),
        (0, {"BUSY": 900, "IDLE_HELD": 100}, "pooling"),
    ],
)
def test_limit_from_counters(macs, counts, expected):
    assert make_stats(macs, counts).limited_by == expected
    assert {expected, *IDLE_CAUSES} <= REMEDIES.keys()


def test_a_total_has_the_limit_of_the_layers_that_lose_most_cycles():
    efficient = make_stats(240_000, {"BUSY": 1000})
    starved = make_stats(16_000, {"BUSY": 900, "IDLE_HELD": 100, "BYTES_READ": 15_000})
    total = Stats.total(efficient.design, [efficient, efficient, starved])
    assert total.limited_by == "read bandwidth"


def test_a_batch_of_one_is_limited_by_read_bandwidth():
    activations, weights = np.ones((1, 768), np.int8), np.ones((768, 768), np.int8)
    stats = Accelerator(LARGE).matmul(activations, weights).stats
    assert stats.limited_by == "read bandwidth"
