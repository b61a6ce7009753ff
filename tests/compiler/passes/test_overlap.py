"""The dependence analysis, against sets of byte addresses."""

import itertools
import random
from dataclasses import replace

from myhdl_accel import Design
from myhdl_accel.compiler.passes.overlap import Footprint, set_overlap_fields
from myhdl_accel.spec.instruction import Instruction, Opcode

DESIGN = Design(array=(16, 16))
PRODUCER = Instruction(
    opcode=Opcode.MULTIPLY,
    narrow_output=True,
    line_blocks=4,
    output_lines=10,
    last_output_lines=10,
    outputs=32,
    last_outputs=32,
    output_address=1000,
    output_line_step=32,
    output_line_block_step=320,
    output_in_working_area=True,
)
"""Four tasks, each of 10 pixels of 32 channels."""
CONSUMER = Instruction(
    opcode=Opcode.MULTIPLY,
    line_blocks=4,
    input_lines=10,
    last_input_lines=10,
    run_bytes=32,
    streamed_address=1000,
    line_step=32,
    line_block_step=320,
    streamed_in_working_area=True,
)


def draw_footprint(rng):
    pitch = rng.choice([1, 4, 12])
    loops = [(rng.randint(1, 3), pitch * rng.randint(-4, 4)) for _ in range(rng.randint(0, 3))]
    return Footprint("program", rng.randint(0, 40), rng.randint(1, 6), loops)


def list_addresses(footprint):
    offsets = ([index * step for index in range(trips)] for trips, step in footprint.loops)
    terms = itertools.product(range(footprint.row_bytes), *offsets)
    return {footprint.start + sum(summands) for summands in terms}


def compute_limits(earlier, later):
    """The limit of each task, or None without `overlap`."""
    later = replace(later)
    set_overlap_fields(DESIGN, [earlier, later])
    return [later.pending_tasks >> 2 * index & 3 for index in range(4)] if later.overlap else None


def test_footprints_that_share_a_byte_may_intersect():
    rng, disjoint_count, proved_count = random.Random(0), 0, 0
    for _ in range(3000):
        first, second = draw_footprint(rng), draw_footprint(rng)
        disjoint = list_addresses(first).isdisjoint(list_addresses(second))
        assert disjoint or first.may_intersect(second), (first, second)
        disjoint_count += disjoint
        proved_count += not first.may_intersect(second)
    assert proved_count > 0.6 * disjoint_count


def test_a_task_waits_only_for_the_tasks_that_write_its_pixels():
    assert compute_limits(PRODUCER, CONSUMER) == [3, 2, 1, 0]


def test_a_window_also_waits_for_the_lines_below_it():
    consumer = replace(CONSUMER, tap_lines=3, line_tap_step=32, line_start=-32)
    assert compute_limits(PRODUCER, consumer) == [2, 1, 0, 0]


def test_a_block_of_channels_waits_only_for_its_own():
    producer = replace(
        PRODUCER, line_blocks=1, output_blocks=2, outputs=16, last_outputs=16, last_output_lines=40
    )
    consumer = replace(
        CONSUMER,
        line_blocks=1,
        last_input_lines=40,
        output_blocks=4,
        run_bytes=8,
        column_group_step=8,
    )
    assert compute_limits(producer, consumer) == [1, 1, 0, 0]


def test_early_chunks_need_channels_that_the_last_task_does_not_write():
    producer = replace(
        PRODUCER, line_blocks=1, output_blocks=2, outputs=16, last_outputs=16, last_output_lines=40
    )
    for earlier, expected in ((producer, True), (replace(PRODUCER, line_blocks=1), False)):
        later = replace(CONSUMER)
        set_overlap_fields(DESIGN, [earlier, later])
        assert (later.pending_tasks & 3, later.early_chunks) == (0, expected)


def test_an_independent_instruction_does_not_wait():
    assert compute_limits(PRODUCER, replace(CONSUMER, streamed_on_chip=True)) == [3, 3, 3, 3]


def test_a_result_as_the_held_operand_prevents_overlap():
    consumer = replace(CONSUMER, held_address=1000, held_in_working_area=True)
    assert compute_limits(PRODUCER, consumer) is None
