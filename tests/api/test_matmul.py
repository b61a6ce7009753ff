"""Matrix products through the public API."""

import re

import numpy as np
import pytest

from myhdl_accel import Accelerator, Design, HardwareError, InputError, Stats, SumOverflowError
from myhdl_accel.runtime.runner import DevicePool
from tests.support.designs import EVERY_ENGINE, SIXTEEN_BITS, TINY

COUNTING = np.arange(1, 17).reshape(4, 4)


def draw_integers(*shape, low=-128, high=128):
    return np.random.default_rng(shape).integers(low, high, shape)


@pytest.mark.parametrize(("b", "product"), [(-128, 1_048_576), (127, -1_040_384)])
def test_partial_sums_are_wide_enough(engine_accelerator, b, product):
    assert engine_accelerator.matmul(
        np.full((1, 64), -128), np.full((64, 1), b)
    ).output.tolist() == [[product]]


def test_sixteen_bit_sums_pass_int32():
    a = np.full((1, 2), -32768)
    output = Accelerator(SIXTEEN_BITS, "verilator").matmul(a, a.T).output
    assert (output.dtype, output.tolist()) == (np.int64, [[2_147_483_648]])


def test_a_sum_past_int32_is_an_error(engine_accelerator):
    a = np.full((1, 131_072), -128)
    assert engine_accelerator.matmul(a[:, 1:], a.T[1:]).output.tolist() == [[2**31 - 2**14]]
    with pytest.raises(SumOverflowError):
        engine_accelerator.matmul(a, a.T)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("array", [(1, 1), (2, 2), (3, 5)], ids=str)
def test_tiny_and_odd_arrays(engine, array):
    shape = (*array, array[0]) if engine == "cube" else array
    design = Design(engine, shape, vector_lanes=0, third_memory_kib=0)
    result = Accelerator(design, "myhdl", memory_latency=1).matmul(COUNTING, np.eye(4))
    assert result.output.tolist() == COUNTING.tolist()


@pytest.mark.parametrize("hold", ["a", "b"])
def test_ragged_sizes(engine_accelerator, hold):
    a, b = np.arange(1, 6)[:, None].repeat(7, 1), np.arange(1, 4)[None].repeat(7, 0)
    result = engine_accelerator.matmul(a, b, hold=hold)
    assert result.output.tolist() == [[7 * i * j for j in (1, 2, 3)] for i in range(1, 6)]
    assert (result.held, result.stats.macs, result.stats.bytes_written) == (hold, 105, 60)


def test_back_to_back_accumulation_under_stalls(engine_accelerator):
    stalled = Accelerator(engine_accelerator.design, "verilator", stall=0.7, memory_latency=100)
    assert stalled.matmul(np.arange(1, 65), np.ones(64)).output.tolist() == 2080


def test_unsigned_times_signed_with_zero_points(engine_accelerator):
    a, b, zeros = draw_integers(7, 20, low=0, high=256), draw_integers(20, 9), draw_integers(9)
    result = engine_accelerator.matmul(a, b, a_zero_point=255, b_zero_point=zeros)
    np.testing.assert_array_equal(result.output, (a - 255) @ (b - zeros))
    assert result.held == "b"


def test_bias_scale_and_relu(engine_accelerator):
    a, b, bias = draw_integers(7, 20), draw_integers(20, 9), draw_integers(9) * 50
    scale = np.arange(1, 10) / 2048
    result = engine_accelerator.matmul(
        a, b, bias=bias, scale=scale, output_zero_point=-5, relu=True
    )
    assert result.output.dtype == np.int8
    np.testing.assert_array_equal(
        result.output, (np.rint((a @ b + bias) * scale) - 5).clip(-5, 127)
    )


def test_values_per_row_hold_a(accelerator):
    a = draw_integers(6, 5)
    b = draw_integers(5, 6)
    zeros = draw_integers(6)
    bias = draw_integers(6, 1)
    result = accelerator.matmul(a, b, a_zero_point=zeros, bias=bias, relu=True)
    np.testing.assert_array_equal(result.output, ((a - zeros[:, None]) @ b + bias).clip(0))
    assert (result.held, result.output.dtype) == ("a", np.int32)


def test_a_large_output_zero_point_gives_an_unsigned_result(accelerator):
    output = accelerator.matmul(
        [[-100], [1], [100]], [[4]], scale=0.5, output_zero_point=128
    ).output
    assert (output.dtype, output.tolist()) == (np.uint8, [[0], [130], [255]])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5, 3)),
        ((3, 5), (5,)),
        ((2, 3, 4, 5), (5, 2)),
        ((4, 5), (3, 5, 2)),
        ((2, 4, 5), (2, 5, 3)),
    ],
)
@pytest.mark.parametrize("hold", ["a", "b"])
def test_vectors_and_batches_follow_numpy(accelerator, a, b, hold):
    a, b = draw_integers(*a), draw_integers(*b)
    output = accelerator.matmul(a, b, hold=hold).output
    np.testing.assert_array_equal(output, (a @ b).astype(np.int32), strict=True)


@pytest.mark.parametrize(("rows", "columns"), [(1, 90), (90, 1), (30, 30)])
def test_a_is_held_unless_b_saves_cycles(accelerator, rows, columns):
    a, b = draw_integers(rows, 60), draw_integers(60, columns)
    cycles = {hold: accelerator.matmul(a, b, hold=hold).stats.cycles for hold in "ab"}
    result = accelerator.matmul(a, b)
    assert result.stats.cycles == min(cycles.values())
    assert result.held == ("b" if cycles["b"] < cycles["a"] else "a")


def test_a_small_product_uses_the_whole_depth():
    ones = np.ones((32, 32), np.int8)
    stats = Accelerator(backend="verilator").matmul(ones, ones).stats
    assert stats.second_reads == stats.busy_cycles // 2
    assert 0 < stats.ram_reads - stats.second_reads <= stats.second_reads // 8


def test_statistics_add_up(engine_accelerator):
    stats = engine_accelerator.matmul(draw_integers(30, 40), draw_integers(40, 20)).stats
    assert stats.busy_cycles + sum(stats.idle_cycles.values()) == stats.cycles
    assert stats.macs <= stats.busy_cycles * stats.peak_macs_per_cycle
    assert stats.utilization == 24_000 / (
        stats.cycles * engine_accelerator.design.peak_macs_per_cycle
    )
    assert stats.bytes_read >= 2000


def test_a_wrong_result_raises(accelerator, monkeypatch):
    execute = DevicePool.execute

    def run_and_corrupt(pool, image, *arguments, **options):
        run = execute(pool, image, *arguments, **options)
        run.memory[np.flatnonzero(run.memory != image)[0]] ^= 2
        return run

    monkeypatch.setattr(DevicePool, "execute", run_and_corrupt)
    with pytest.raises(HardwareError, match="wrong in 1 of 16 values; the first is 3, not 1"):
        accelerator.matmul(COUNTING, np.eye(4))


@pytest.mark.parametrize(
    ("b", "options", "cause"),
    [
        (np.ones((3, 4)), {}, "B has shape (3, 4): A's 4 columns must equal B's 3 rows"),
        (5, {}, "both must be matrices or vectors"),
        (COUNTING, {"hold": "c"}, "hold must be one of auto, a, b, not 'c'"),
        (COUNTING, {"bias": [1, 2]}, "the bias needs one value, or 4 (one for each channel)"),
        (COUNTING, {"scale": [1, 2, 3, 4], "hold": "a"}, "so B must be held"),
        (COUNTING, {"scale": [1, 2, 3, 4], "a_zero_point": [1, 2, 3, 4]}, "only one of them"),
        (COUNTING, {"bias": 0.5}, "the bias is 0.5, which is not a whole number"),
        (COUNTING, {"scale": np.nan}, "the scale is nan"),
        (COUNTING, {"scale": 1, "output_zero_point": 256}, "the output zero point is 256"),
        (COUNTING, {"output_dtype": "int16"}, "is int8, uint8 or int32, not int16"),
    ],
)
def test_refusals(accelerator, b, options, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        accelerator.matmul(COUNTING, b, **options)


def test_relu_needs_the_vector_unit():
    with pytest.raises(InputError, match="vector_lanes 0"):
        Accelerator(TINY).matmul(COUNTING, COUNTING, relu=True)


def test_toggles_are_counted_only_on_request():
    plain = Accelerator(TINY, "myhdl", memory_latency=1).matmul([[1]], [[1]]).stats
    assert plain.toggles is None and "toggles" not in plain.to_json()
    counting = Accelerator(TINY, "myhdl", memory_latency=1, count_toggles=True)
    few, many = (counting.matmul([[n]], [[n]]).stats for n in (1, 127))
    assert 0 < few.toggles < many.toggles
    assert Stats.total(TINY, [few, many]).to_json()["toggles"] == few.toggles + many.toggles
