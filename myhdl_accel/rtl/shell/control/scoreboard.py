"""Keeps an instruction's loads behind the writes that they depend on."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.interfaces import MAX_UNWRITTEN_TASKS, Retirement, RunState
from myhdl_accel.spec.instruction import PENDING_TASK_BITS


class LoadPermits(Interface[Forward]):
    """Whether the current task may load its held rows, zero points and records; its streamed rows.

    With `exclusive`, all earlier instructions are complete. With `task`, another task may start.
    """

    def __init__(self) -> None:
        self.parameters = self.forward(flag())
        self.streamed = self.forward(flag())
        self.exclusive = self.forward(flag())
        self.task = self.forward(flag())


@block
def scoreboard(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    run: RunState[Input],
    accepted: Input,
    last_chunk: Input,
    task_issued: Input,
    handover: Input,
    task_written: Input,
    permits: LoadPermits[Output],
    retirement: Retirement[Output],
    overlap: bool,
) -> Instances:
    """Counts tasks from their last load to their last write. `permits` lags by up to two cycles.

    With `handover`, the instruction has issued all its loads. It is then retiring until its tasks
    are written, and only after that may the next one be handed over.
    """
    count_bits = MAX_UNWRITTEN_TASKS.bit_length() if overlap else 1
    top_bit = count_bits - 1
    # Wrapping counts of tasks: issued, written, and issued by the last handover.
    issued, written, handed_over = (unsigned(count_bits) for _ in range(3))
    pending_limits, early_chunks = like(instruction.pending_tasks), flag()

    @always_comb
    def drive_retirement() -> None:
        retirement.done.next = retirement.active and written == handed_over

    @always_seq(clk.posedge, reset)
    def count_tasks() -> None:
        if task_issued:
            issued.next = issued + 1
        if task_written:
            written.next = written + 1
        retirement.active.next = handover or (retirement.active and not retirement.done)
        if handover:
            handed_over.next = issued
            retirement.last.next = instruction.last
            retirement.pause.next = instruction.pause and run.stepping

    @always(clk.posedge)
    def shift_limits() -> None:
        if accepted:
            pending_limits.next = instruction.pending_tasks
            early_chunks.next = instruction.early_chunks
        elif task_issued:
            pending_limits.next = pending_limits >> PENDING_TASK_BITS
            early_chunks.next = False

    @always_seq(clk.posedge, reset)
    def update_permits() -> None:
        unwritten = modbv(0)[count_bits:]
        pending = modbv(0)[count_bits:]
        exclusive = bool(not overlap or not (retirement.active or run.halted))
        overlaps = bool(overlap and instruction.overlap and not retirement.pause)
        is_early = bool(early_chunks and not last_chunk)
        unwritten[:] = issued - written
        pending[:] = handed_over - written
        permits.exclusive.next = exclusive
        permits.parameters.next = exclusive or overlaps
        permits.streamed.next = exclusive or (
            overlaps and pending <= pending_limits[PENDING_TASK_BITS:] + int(is_early)
        )
        permits.task.next = not overlap or not unwritten[top_bit]

    return instances()
