"""The vector unit against the reference, in MyHDL, Verilog and VHDL."""

from dataclasses import replace

import numpy as np
import pytest

from myhdl_accel.compiler.epilogue import count_passes
from myhdl_accel.ir.epilogue import Epilogue, FixedPoint, Side
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Combine
from tests.rtl.vector.vector_bench import Job, run_jobs

SMALL = {"ring_words": 32, "row_unit": False}
TWO_LANES = Design(array=(8, 8), vector_lanes=2, ring_words=32)
DESIGNS = {
    "two lanes": TWO_LANES,
    "sums wider than a word": Design(array=(2, 4), vector_lanes=2, target="ecp5", **SMALL),
    "records narrower than a word": Design(array=(3, 32), **SMALL),
    "16 bits, operands wider than a word": Design(
        array=(4, 2), bits=16, bus_bits=32, vector_lanes=4, **SMALL
    ),
}
UPSCALING = Combine.ADD_SCALED_OWN, Combine.ADD_SCALED_SIDE
COMPARISONS = Combine.GREATER, Combine.LESS, Combine.EQUAL


def draw_extremes(rng, bits, shape=()):
    """Signed values of every magnitude, with both ends of the range among them."""
    limit = 1 << bits - 1
    values = rng.integers(-limit, limit, shape) >> rng.integers(0, bits, shape)
    return np.choose(rng.integers(0, 6, shape).clip(0, 2), [-limit, limit - 1, values])


def draw_factor(rng, minimum_shift):
    return FixedPoint(int(rng.integers(-(2**31) + 1, 2**31)), int(rng.integers(minimum_shift, 42)))


def draw_shape(rng):
    return int(rng.integers(1, 4)), int(rng.integers(1, 10))


def draw_scaling_job(design, rng, shape=None, **options):
    shape, sum_bits = shape or draw_shape(rng), design.formats.sum.bits
    epilogue = Epilogue(
        bias=draw_extremes(rng, sum_bits, shape[1]),
        multiplier=draw_extremes(rng, 32, shape[1]),
        shift=rng.integers(0, 64, shape[1]),
        zero_point=int(draw_extremes(rng, 17)),
        **options,
    )
    return Job(draw_extremes(rng, sum_bits, shape), epilogue, task_count=2)


def draw_accumulating_job(design, rng):
    job, sum_format = draw_scaling_job(design, rng, (2, 5), low=-5), design.formats.sum
    operands = draw_extremes(rng, sum_format.bits, job.sums.shape)
    tensor = Tensor.from_array("side", operands.astype(f"i{sum_format.storage_bytes}"))
    return replace(job, epilogue=replace(job.epilogue, side=Side(Combine.BIAS, tensor)))


def draw_combining_job(design, rng, operation, is_wide=False):
    shape, bits = draw_shape(rng), 8 if operation in UPSCALING else design.bits
    kind = rng.choice(["i", "u"])
    operands = draw_extremes(rng, bits, shape).astype(f"{kind}{bits // 8}")
    zero = int(draw_extremes(rng, bits).astype(operands.dtype))
    own_multiplier, side_multiplier = draw_extremes(rng, 18, 2).tolist()
    inner, outer = draw_factor(rng, 31), draw_factor(rng, 35)
    sums = draw_extremes(rng, design.formats.sum.bits if is_wide else bits + 2, shape)
    if operation in COMPARISONS:
        own_multiplier, inner = side_multiplier, FixedPoint(side_multiplier)
        near = operands.astype(np.int64) - zero + rng.integers(-1, 2, shape)
        sums = np.where(rng.random(shape) < 0.7, near, sums)
    elif is_wide:
        inner = draw_factor(rng, 28)
    side = Side(
        operation,
        Tensor.from_array("side", operands.astype(f"{kind}{design.bits // 8}")),
        zero,
        None if is_wide else (-(1 << bits), (1 << bits) - 1),
        own_multiplier,
        side_multiplier,
        outer.shift if operation >= Combine.SCALED_PRODUCT else int(rng.integers(20)),
        inner,
        outer.multiplier,
    )
    zero_point, is_double = int(draw_extremes(rng, 17)), operation >= Combine.SCALED_PRODUCT
    return Job(sums, Epilogue(side=side, zero_point=zero_point, double_rounding=is_double), 2)


def draw_table_job(design, rng):
    entries = draw_extremes(rng, design.bits, 256)
    epilogue = Epilogue(shift=1, zero_point=3, low=-128, high=127, table=entries)
    return Job(rng.integers(-300, 300, (6, 2)), epilogue, task_count=2, is_narrow=True)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_routine_under_stalls(name, tmp_path):
    design, rng = DESIGNS[name], np.random.default_rng(len(name))
    narrow_operations = [
        operation for operation in Combine if operation not in (Combine.NONE, Combine.BIAS)
    ]
    wide_operations = rng.choice(
        [operation for operation in narrow_operations if operation not in UPSCALING], 4
    )
    second, nonnegative = draw_factor(rng, 28), draw_factor(rng, 28)
    jobs = [
        # The unit is idle, and has the records and side operands, when the first group arrives.
        replace(draw_combining_job(design, rng, Combine.MAXIMUM), first_group_cycle=30),
        draw_scaling_job(design, rng),
        draw_table_job(design, rng),
        draw_accumulating_job(design, rng),
        Job(draw_extremes(rng, design.formats.sum.bits, (3, 5)), None, task_count=2),
        *(draw_combining_job(design, rng, operation) for operation in narrow_operations),
        *(
            draw_combining_job(design, rng, Combine(operation), is_wide=True)
            for operation in wide_operations
        ),
        draw_scaling_job(design, rng, double_rounding=True),
        draw_scaling_job(design, rng, bias_fraction_bits=5),
        draw_scaling_job(design, rng, second_scale=second),
        draw_scaling_job(design, rng, nonnegative_scale=nonnegative),
        draw_scaling_job(design, rng, second_scale=second, nonnegative_scale=nonnegative),
        Job(draw_extremes(rng, 30, (2, 9)), Epilogue(-7, 12345, 14), task_count=3),
        draw_table_job(design, rng),
    ]
    run_jobs(design, jobs, stall_rate=0.2).replay(tmp_path)


def make_tie_jobs():
    """Odd numbers of halves, and their neighbours, at every shift that can give them."""
    shifts = np.arange(1, 60)
    sum_shifts = np.minimum(shifts - 1, 28)
    halves = np.array([[(odd << sum_shifts) + step for step in (-1, 0, 1)] for odd in (-1, 1, 3)])
    epilogue = Epilogue(multiplier=1 << shifts - 1 - sum_shifts, shift=shifts)
    # Products within a half of the first rounding of a tie of the second.
    coarse_shifts = np.arange(32, 58)
    ties = 1 << coarse_shifts - 29
    near = np.array([sign * ties + step for sign in (-1, 1) for step in (-5, -4, 3, 4, 5)])
    return [
        Job(halves.reshape(9, -1), epilogue),
        Job(halves.reshape(9, -1)[:6], replace(epilogue, double_rounding=True)),
        Job(near, Epilogue(multiplier=1 << 28, shift=coarse_shifts, double_rounding=True)),
    ]


def make_row_job(sums, **options):
    return Job(np.array([sums]), Epilogue(**options))


def test_rounding_and_the_limits_of_overflow(tmp_path):
    top = 2**31 - 1
    fives = Tensor.from_array("side", np.int8([[5, 5]]))
    wide_add = Side(Combine.ADD, fives, own_range=None)
    doubling_add = replace(wide_add, inner=FixedPoint(2))
    cases = {
        (11,): make_row_job([7984], multiplier=1583594044, shift=40),
        (-2, -2, 0, 0, 2, 2): make_row_job([-5, -3, -1, 1, 3, 5], shift=1),
        (-2, -1, 0, 1, 2, 3): make_row_job([-5, -3, -1, 1, 3, 5], shift=1, double_rounding=True),
        (-1, 0, 1): make_row_job([-2, -1, 1], multiplier=2**30, shift=32, double_rounding=True),
        (2**30,): make_row_job([top], shift=1),
        (top, -top - 1): make_row_job([top, -top - 1], bias=np.array([1, 1]), zero_point=-1),
        (9, -7): make_row_job([top, -top], multiplier=top, low=-7, high=9),
        (1005, top): make_row_job([1000, top - 5], side=wide_add),
        (127, -128): replace(make_row_job([top, -top], side=doubling_add), is_narrow=True),
    }
    overflowing = [
        make_row_job([top], bias=1),
        make_row_job([-top - 1], zero_point=-1),
        make_row_job([2**16], multiplier=2**30),
        make_row_job([0, -top], side=doubling_add, low=0),
        replace(make_row_job([0, top], multiplier=2, side=wide_add), is_narrow=True),
    ]
    run_jobs(TWO_LANES, [*cases.values(), *overflowing, *make_tie_jobs()]).replay(tmp_path)
    for expected, job in cases.items():
        assert job.results == [value % 2**32 for value in expected]
    assert [job.overflow_count for job in overflowing] == [1] * len(overflowing)


def make_residual_job(rng, pixel_count, channel_count, task_count, **options):
    shape = pixel_count, channel_count
    side = Side(Combine.ADD, Tensor.from_array("side", draw_extremes(rng, 8, shape).astype("i1")))
    return Job(draw_extremes(rng, 9, shape), Epilogue(side=replace(side, **options)), task_count)


def test_a_group_takes_a_cycle_per_pass_across_rows_and_tasks():
    rng = np.random.default_rng(0)
    scaled = Job(draw_extremes(rng, 32, (16, 7)), Epilogue(shift=1), 3)
    unscaled_add = make_residual_job(rng, 15, 7, 3)
    scaled_add = make_residual_job(rng, 15, 7, 3, own_multiplier=3)
    bypassed = Job(draw_extremes(rng, 32, (9, 7)), None, 2)
    jobs = [scaled, unscaled_add, scaled_add, bypassed]
    run_jobs(TWO_LANES, jobs)
    assert [count_passes(job.epilogue) for job in jobs] == [1, 2, 3, 1]
    for job in jobs:
        # Groups leave in bursts as long as the pipeline.
        interval = 12 * ((len(job.result_cycles) - 1) // 12)
        cycles = job.result_cycles[interval] - job.result_cycles[0]
        assert cycles == interval * count_passes(job.epilogue)
    assert bypassed.result_cycles[0] == 1


def test_a_stalled_sink_loses_nothing():
    rng = np.random.default_rng(0)
    table = replace(draw_table_job(TWO_LANES, rng), sums=rng.integers(-300, 300, (16, 15)))
    run_jobs(TWO_LANES, [make_residual_job(rng, 16, 15, 2), table], stall_rate=0.01)
