"""Dependence analysis: how early each instruction may load, while the one before it finishes.

It works on the encoded addresses, so views and shared buffers need no special case. Only reads
after writes matter: the hardware keeps writes in order, and behind all earlier reads.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import LIMITED_TASK_COUNT, PENDING_TASK_BITS, Instruction, Opcode

MAX_PENDING_TASKS = (1 << PENDING_TASK_BITS) - 1

type AddressSpace = Literal["third memory", "working area", "program"]


@dataclass(frozen=True)
class Footprint:
    """Rows of `row_bytes`, at `start` plus any index of each loop times its step."""

    space: AddressSpace
    start: int
    row_bytes: int
    loops: Sequence[tuple[int, int]]
    """The trip count and the step in bytes."""

    def may_intersect(self, other: Footprint) -> bool:
        """False if the address ranges are disjoint, or the rows are modulo a common pitch."""
        (low, high), (other_low, other_high) = self._get_range(), other._get_range()
        if self.space != other.space or high <= other_low or other_high <= low:
            return False
        pitch = math.gcd(*(step for trips, step in (*self.loops, *other.loops) if trips > 1))
        if not pitch:
            return True
        distance = (other.start - self.start) % pitch
        return not self.row_bytes <= distance <= pitch - other.row_bytes

    def _get_range(self) -> tuple[int, int]:
        spans = [(trips - 1) * step for trips, step in self.loops]
        return (
            self.start + sum(span for span in spans if span < 0),
            self.start + sum(span for span in spans if span > 0) + self.row_bytes,
        )


class _Task(NamedTuple):
    """The index in each of the four loops that select a task, outermost first."""

    batch: int
    column_block: int
    line_block: int
    output_block: int


def set_overlap_fields(design: Design, instructions: Sequence[Instruction]) -> None:
    """Sets `overlap`, `pending_tasks` and `early_chunks`. Two instructions can be in flight.

    Records, zero points and tables are constants, and the hardware delays side operands itself.
    """
    for earlier, later in itertools.pairwise(instructions):
        output = _get_output_footprint(design, earlier)
        if later.opcode == Opcode.MULTIPLY and _get_held_footprint(later).may_intersect(output):
            continue
        # Only the last sweep of a row operation writes, and only its tasks are counted.
        writer = replace(earlier, line_blocks=1) if earlier.row_operation else earlier
        last_writes = [
            _get_task_output_footprint(design, writer, task)
            for task in _iterate_tasks(writer, MAX_PENDING_TASKS + 1, reverse=True)
        ]
        later.overlap = True
        if not later.row_operation:
            _set_limits(design, later, last_writes)


def _set_limits(design: Design, fields: Instruction, last_writes: Sequence[Footprint]) -> None:
    """`last_writes` are the earlier instruction's last tasks, from the end."""

    def count_independent_tasks(reads: Footprint) -> int:
        conflicts = (n for n, writes in enumerate(last_writes) if reads.may_intersect(writes))
        return next(conflicts, MAX_PENDING_TASKS + 1)

    tasks = _iterate_tasks(fields, LIMITED_TASK_COUNT)
    reads = [_get_streamed_footprint(fields, task) for task in tasks]
    limits = [min(count_independent_tasks(each), MAX_PENDING_TASKS) for each in reads]
    fields.pending_tasks = sum(limit << PENDING_TASK_BITS * n for n, limit in enumerate(limits))
    # A run's last chunk has at least its last slice.
    vector_bytes = design.sizes.vector_bytes
    if early_bytes := (fields.run_bytes - 1) // vector_bytes * vector_bytes:
        early_reads = replace(reads[0], row_bytes=early_bytes)
        fields.early_chunks = count_independent_tasks(early_reads) > limits[0]


def _iterate_tasks(fields: Instruction, count: int, reverse: bool = False) -> Iterator[_Task]:
    """The first `count` tasks, or with `reverse` the last ones from the end."""
    trips = fields.batches, fields.column_blocks, fields.line_blocks, fields.output_blocks
    loops = (range(n)[:: -1 if reverse else 1][:count] for n in trips)
    return itertools.starmap(_Task, itertools.islice(itertools.product(*loops), count))


def _get_space(on_chip: int, in_working_area: int) -> AddressSpace:
    return "third memory" if on_chip else "working area" if in_working_area else "program"


def _get_held_footprint(fields: Instruction) -> Footprint:
    """The held rows of all tasks, as if the last output block were a full one."""
    loops = [
        (fields.batches, fields.held_batch_step),
        (fields.output_blocks, fields.held_block_step),
        (fields.tap_lines * fields.tap_columns, fields.held_run_step),
        (fields.outputs, fields.held_row_step),
        (fields.held_taps, fields.held_tap_step),
    ]
    space = _get_space(fields.held_on_chip, fields.held_in_working_area)
    return Footprint(space, fields.held_address, fields.run_bytes, loops)


def _get_streamed_footprint(fields: Instruction, task: _Task) -> Footprint:
    """A task's streamed rows, with their padding."""
    start = (
        fields.streamed_address
        + fields.line_start
        + fields.column_start
        + task.batch * fields.streamed_batch_step
        + task.column_block * fields.column_block_step
        + task.line_block * fields.line_block_step
        + task.output_block * fields.column_group_step
    )
    last_lines = task.line_block == fields.line_blocks - 1
    loops = [
        (fields.tap_lines, fields.line_tap_step),
        (fields.tap_columns, fields.column_tap_step),
        (fields.last_input_lines if last_lines else fields.input_lines, fields.line_step),
        (fields.input_columns, fields.column_step),
    ]
    space = _get_space(fields.streamed_on_chip, fields.streamed_in_working_area)
    return Footprint(space, start, fields.run_bytes, loops)


def _get_output_footprint(design: Design, fields: Instruction) -> Footprint:
    """The results of all tasks, as if the last line block were a full one."""
    loops = [
        (fields.batches, fields.output_batch_step),
        (fields.column_blocks, fields.output_column_block_step),
        (fields.line_blocks, fields.output_line_block_step),
        (fields.output_lines, fields.output_line_step),
        (fields.output_columns, fields.output_column_step),
    ]
    channel_count = (fields.output_blocks - 1) * fields.outputs + fields.last_outputs
    return _scale_to_bytes(design, fields, 0, channel_count, loops)


def _get_task_output_footprint(design: Design, fields: Instruction, task: _Task) -> Footprint:
    first_result = (
        task.batch * fields.output_batch_step
        + task.column_block * fields.output_column_block_step
        + task.line_block * fields.output_line_block_step
        + task.output_block * fields.outputs
    )
    last_lines = task.line_block == fields.line_blocks - 1
    last_outputs = task.output_block == fields.output_blocks - 1
    loops = [
        (fields.last_output_lines if last_lines else fields.output_lines, fields.output_line_step),
        (fields.output_columns, fields.output_column_step),
    ]
    outputs = fields.last_outputs if last_outputs else fields.outputs
    return _scale_to_bytes(design, fields, first_result, outputs, loops)


def _scale_to_bytes(
    design: Design,
    fields: Instruction,
    first_result: int,
    row_length: int,
    loops: Sequence[tuple[int, int]],
) -> Footprint:
    """The footprint of output rows whose position, length and steps count results."""
    formats = design.formats
    result_bytes = (formats.output if fields.narrow_output else formats.sum).storage_bytes
    return Footprint(
        _get_space(fields.output_on_chip, fields.output_in_working_area),
        fields.output_address + first_result * result_bytes,
        row_length * result_bytes,
        [(trips, step * result_bytes) for trips, step in loops],
    )
