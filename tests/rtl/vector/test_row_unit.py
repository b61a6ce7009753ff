"""Softmax and normalisation against the reference, in MyHDL, Verilog and VHDL."""

from dataclasses import replace

import numpy as np
import pytest

from myhdl_accel.compiler.row_scales import make_normalization_epilogue, make_softmax_epilogue
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.spec.design import Design
from tests.rtl.vector.vector_bench import Job, RowJob, run_jobs

DESIGNS = {
    "two lanes": Design(array=(8, 8), vector_lanes=2, ring_words=32),
    "one lane, 16 bits": Design(array=(3, 4), bits=16, ring_words=32, target="ecp5"),
}


def draw_rows(rng, row_count, length, minimum):
    """Rows of every spread, a constant one, and one with both extremes."""
    rows = 255 - (rng.integers(0, 256, (row_count, length)) >> rng.integers(0, 8, (row_count, 1)))
    rows[0], rows[-1] = rows[0, 0], np.resize([minimum, 255], length)
    return rows


def draw_softmax_job(rng, row_count, length, **options):
    epilogue = replace(make_softmax_epilogue(0.05, 1 / 255, length), zero_point=-128)
    return RowJob(draw_rows(rng, row_count, length, 0), epilogue, **options)


def draw_normalization_job(rng, row_count, length, subtract_mean, epsilon, **options):
    weight, bias = rng.normal(size=(2, length))
    epilogue = make_normalization_epilogue(
        0.01, 0.03, length, subtract_mean=subtract_mean, epsilon=epsilon, weight=weight, bias=bias
    )
    signs = rng.choice([-1, 1], (row_count, 1))
    return RowJob(signs * draw_rows(rng, row_count, length, -255), epilogue, **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_row_operation_under_stalls(name, tmp_path):
    rng = np.random.default_rng(len(name))
    with_table = draw_normalization_job(rng, 5, 4, False, 0)
    table = {"low": -128, "high": 127, "table": rng.integers(-128, 128, 256)}
    jobs = [
        draw_softmax_job(rng, 6, 7, task_count=2, first_group_cycle=300),
        draw_normalization_job(rng, 6, 8, True, 1e-5, task_count=2),
        draw_softmax_job(rng, 6, 3, task_count=2, row_per_task=True),
        Job(rng.integers(-99, 99, (2, 3)), Epilogue(shift=1)),
        draw_normalization_job(rng, 2, 3, True, 30, task_count=2, task_channels=1),
        replace(with_table, epilogue=replace(with_table.epilogue, **table)),
    ]
    run_jobs(DESIGNS[name], jobs, stall_rate=0.1).replay(tmp_path)


def test_rows_return_only_once_their_statistics_are_written():
    rng = np.random.default_rng(0)
    # With a group per row and no stall, the tasks' heights straddle both interlocks.
    jobs = [
        draw_normalization_job(rng, row_count, 4, True, 1e-5, task_channels=2, first_group_cycle=20)
        for row_count in (1, 2, 3, 4, 5, 37, 39, 41)
    ]
    run_jobs(DESIGNS["two lanes"], jobs)
