"""The cycle targets, which `benchmarks.cycles` holds."""

import pytest

from benchmarks import cycles
from benchmarks.cycles import LAYER_TARGETS, PRODUCT_TARGETS, run_convolution, run_matmul
from myhdl_accel import Accelerator, Design
from tests.support.designs import EVERY_ENGINE, LARGE


@pytest.fixture
def large():
    return Accelerator(LARGE, "verilator")


def test_the_design_of_the_targets_is_within_their_limits():
    sizes = LARGE.sizes
    operands = (sizes.held_words + sizes.streamed_words) * 16 * LARGE.formats.streamed.bits
    rings = LARGE.rings * LARGE.ring_words * 16 * LARGE.formats.accumulator.bits
    others = sizes.third_memory_bytes + sizes.side_words * sizes.word_bytes
    assert LARGE.bus_bits == 128
    assert (operands + rings) // 8 + others <= 300 * 1024


@pytest.mark.parametrize(("shape", "max_cycles"), PRODUCT_TARGETS.items(), ids=str)
def test_products(large, shape, max_cycles):
    assert run_matmul(large, *shape).cycles <= max_cycles


@pytest.mark.parametrize(("shape", "min_utilization"), LAYER_TARGETS.items(), ids=str)
def test_convolutions(large, shape, min_utilization):
    assert run_convolution(large, shape).utilization >= min_utilization


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_every_engine_is_kept_busy(engine):
    accelerator = Accelerator(EVERY_ENGINE[engine], "verilator")
    assert run_matmul(accelerator, 60, 120, 72).utilization > 0.95


def test_a_depthwise_layer_on_rowconv():
    rowconv = Accelerator(Design(engine="rowconv", array=(16, 16)), "verilator")
    assert cycles.run_depthwise(rowconv).cycles <= cycles.DEPTHWISE_TARGET
