"""The instruction's loops, and the offsets that follow them."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import stride_counter, trip_counter
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.spec.design import Design

LEVELS = ("batches", "column_blocks", "line_blocks", "output_blocks", "tap_lines", "tap_columns")
LAST_LOOP_FIELD = "output_line_block_step"
"""The nest starts while later fields are still being decoded, so it may read none of them."""


class LoopOffsets(Interface[Forward]):
    """The byte offsets of a run's operands, and the indices of its task's result and channel."""

    def __init__(self, design: Design) -> None:
        bits = design.sizes.offset_bits
        self.held = self.forward(unsigned(bits))
        self.image = self.forward(unsigned(bits))
        self.line = self.forward(unsigned(bits))
        self.column = self.forward(unsigned(bits))
        self.output = self.forward(unsigned(bits))
        self.channel = self.forward(unsigned(bits))


class LoopFlags(Interface[Forward]):
    """A run's position in its task and its instruction, and what it does to each operand memory."""

    def __init__(self) -> None:
        self.first_run = self.forward(flag())
        self.last_run = self.forward(flag())
        self.last_outputs = self.forward(flag())
        self.last_lines = self.forward(flag())
        self.last_task = self.forward(flag())
        self.loads_held = self.forward(flag())
        self.rewinds_held = self.forward(flag())
        self.frees_held = self.forward(flag())
        self.loads_streamed = self.forward(flag())
        self.frees_streamed = self.forward(flag())


class LoopState(Interface[Forward]):
    """While `valid`, `offsets` and `flags` describe one run."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.offsets = LoopOffsets[Forward](design)
        self.flags = LoopFlags[Forward]()


class Loop(Interface[Forward]):
    """One loop: `restart` and `step` are pulses, and the others tell its iteration."""

    def __init__(self) -> None:
        self.restart = self.forward(flag())
        self.step = self.forward(flag())
        self.first = self.forward(flag())
        self.last = self.forward(flag())


@block
def loop_nest(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    restart: Input,
    run_done: Input,
    state: LoopState[Output],
) -> Instances:
    """`state.valid` falls after `run_done`, and rises with the next run, if there is one.

    A step ripples outwards to a loop with iterations left, and then restarts the loops inside it.
    That takes a cycle per level each way, so that no path has more than one adder.
    """
    inner_restarts = tuple(flag() for _ in LEVELS)
    carries = tuple(flag() for _ in LEVELS)
    restarts, inner_carries = (restart, *inner_restarts), (*carries[1:], run_done)
    loops, settled = tuple(Loop() for _ in LEVELS), inner_restarts[-1]

    levels = []
    for index, name in enumerate(LEVELS):
        inputs = getattr(instruction, name), restarts[index], inner_carries[index]
        outputs = loops[index], inner_restarts[index], carries[index]
        levels.append(loop_level(clk, reset, *inputs, *outputs))
    offset_counters = loop_offset_counters(clk, instruction, loops, state.offsets)
    flag_decoder = loop_flag_decoder(clk, instruction, loops, settled, state.flags)

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        state.valid.next = settled or (state.valid and not run_done)

    return instances()


@block
def loop_level(
    clk: Input,
    reset: Input,
    trips: Input,
    restart: Input,
    carry: Input,
    loop: Loop[Output],
    inner_restart: Output,
    outer_carry: Output,
) -> Instances:
    """`carry` steps the loop, or in its last iteration passes outwards a cycle later."""
    counter = trip_counter(clk, loop.restart, loop.step, trips, loop.last)

    @always_comb
    def drive_pulses() -> None:
        loop.restart.next = restart
        loop.step.next = carry and not loop.last

    @always_seq(clk.posedge, reset)
    def propagate_pulses() -> None:
        outer_carry.next = carry and loop.last
        inner_restart.next = restart or loop.step
        loop.first.next = restart or (loop.first and not loop.step)

    return instances()


@block
def loop_offset_counters(
    clk: Input,
    instruction: InstructionFields[Input],
    loops: tuple[Loop[Input], ...],
    offsets: LoopOffsets[Output],
) -> Instances:
    """Each offset follows its loops' pulses by a cycle."""
    batch, column_block, line_block, output_block, tap_line, tap_column = loops
    run = Loop()

    held = offset_chain(
        clk,
        instruction.held_address,
        (batch, output_block, run),
        (instruction.held_batch_step, instruction.held_block_step, instruction.held_run_step),
        offsets.held,
    )
    image = offset_chain(
        clk,
        instruction.streamed_address,
        (batch,),
        (instruction.streamed_batch_step,),
        offsets.image,
    )
    line = offset_chain(
        clk,
        instruction.line_start,
        (line_block, tap_line),
        (instruction.line_block_step, instruction.line_tap_step),
        offsets.line,
    )
    column = offset_chain(
        clk,
        instruction.column_start,
        (column_block, output_block, tap_column),
        (instruction.column_block_step, instruction.column_group_step, instruction.column_tap_step),
        offsets.column,
    )
    output = offset_chain(
        clk,
        0,
        (batch, column_block, line_block, output_block),
        (
            instruction.output_batch_step,
            instruction.output_column_block_step,
            instruction.output_line_block_step,
            instruction.outputs,
        ),
        offsets.output,
    )
    channel = offset_chain(clk, 0, (output_block,), (instruction.outputs,), offsets.channel)

    @always_comb
    def merge_tap_loops() -> None:
        run.restart.next = tap_line.restart
        run.step.next = tap_line.step or tap_column.step
        run.first.next = tap_line.first and tap_column.first
        run.last.next = tap_line.last and tap_column.last

    return instances()


@block
def offset_chain(
    clk: Input,
    start: Input | int,
    loops: tuple[Loop[Input], ...],
    strides: tuple[Input, ...],
    offset: Output,
) -> Instances:
    """`offset` is `start` plus each loop's index times its stride."""
    values = (*(like(offset) for _ in loops[1:]), offset)
    counters = []
    for loop, outer, stride, value in zip(loops, (start, *values), strides, values, strict=False):
        counters.append(stride_counter(clk, loop.restart, loop.step, outer, stride, value))
    return counters


@block
def loop_flag_decoder(
    clk: Input,
    instruction: InstructionFields[Input],
    loops: tuple[Loop[Input], ...],
    settled: Input,
    flags: LoopFlags[Output],
) -> Instances:
    """`flags` follows `settled` by a cycle."""
    batch, column_block, line_block, output_block, tap_line, tap_column = loops
    held_per_batch = flag()

    @always(clk.posedge)
    def decode_loop_flags() -> None:
        if batch.restart:
            held_per_batch.next = instruction.held_batch_step != 0
        if settled:
            first_block = bool(column_block.first and line_block.first)
            last_block = bool(column_block.last and line_block.last)
            flags.first_run.next = tap_line.first and tap_column.first
            flags.last_run.next = tap_line.last and tap_column.last
            flags.last_outputs.next = output_block.last
            flags.last_lines.next = line_block.last
            flags.last_task.next = batch.last and last_block and output_block.last
            flags.rewinds_held.next = output_block.first
            flags.loads_held.next = not instruction.keep_held or (
                first_block and (batch.first or held_per_batch)
            )
            flags.frees_held.next = not instruction.keep_held or (
                last_block and (batch.last or held_per_batch)
            )
            flags.loads_streamed.next = not instruction.keep_streamed or output_block.first
            flags.frees_streamed.next = not instruction.keep_streamed or output_block.last

    return decode_loop_flags
