"""What a step does in each of the cycles that follow it.

0  the step
1  its kernel column and its stored line are known
2  the memories are read
3  a channel of the row is chosen; when depthwise, none is, and the row is read only now
4  the circuits take the row, or shift it, and take the kernel element
5  the multipliers start
"""

from myhdl import always, always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.engines.ports import EngineActivity, ResultSideband, WindowSettings
from myhdl_accel.rtl.engines.rowconv.interfaces import (
    ROW_BITS,
    SLOT_BITS,
    TAP_BITS,
    KernelRead,
    RowCommand,
    RowRead,
    Step,
    StepAddress,
    SumCommand,
)
from myhdl_accel.spec.arithmetic import get_multiplier_latency

MULTIPLY_CYCLE = 5


@block
def step_address_generator(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    step: Step[Input],
    address: StepAddress[Output],
    released_lines: Output,
    released_kernel: Output,
) -> Instances:
    """Tracks the window down the stored lines, and releases those that it has passed."""
    top, slot = unsigned(ROW_BITS), unsigned(SLOT_BITS)
    last_even, shared_lines, odd_count = (unsigned(TAP_BITS) for _ in range(3))

    @always(clk.posedge)
    def decode_window() -> None:
        last_even.next = window.window_columns - 1
        shared_lines.next = window.window_lines - window.window_line_stride

    @always_comb
    def count_odd_columns() -> None:
        odd_count.next = step.count - last_even[TAP_BITS:1] - 1

    @always_seq(clk.posedge, reset)
    def update_address() -> None:
        address.valid.next = step.valid
        address.slot.next = slot
        address.line.next = step.line
        address.channel.next = step.channel
        address.stored_line.next = top + step.line
        # With a stride of 2, the even columns come first: they all use the row of even pixels.
        if not window.window_column_stride[1]:
            address.column.next = step.count
        elif step.count <= last_even[TAP_BITS:1]:
            address.column.next = concat(step.count[TAP_BITS - 1 :], False)
        else:
            address.column.next = concat(odd_count[TAP_BITS - 1 :], True)

        released_kernel.next = step.tile_end
        released_lines.next = 0
        if step.tile_end:
            slot.next = slot + 1
            top.next = top + window.window_lines
            if shared_lines == 0:
                released_lines.next = 1
            else:
                released_lines.next = shared_lines
        elif step.line_end and step.line < window.window_line_stride:
            released_lines.next = 1
        if step.window_end and not step.tile_end:
            top.next = top + window.window_line_stride

    return instances()


@block
def row_control(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    address: StepAddress[Input],
    read: RowRead[Output],
    command: RowCommand[Output],
) -> Instances:
    """Reads a row for each row operation, and shifts it in that operation's other steps."""
    row, delayed_row = like(read.row), like(read.row)
    starts, continues = flag(), flag()
    started, fetching = flag(), flag()

    channel_delay = delay(clk, address.channel, read.channel, 2)
    shift_delay = delay(clk, continues, command.shift_enable, 3, reset)

    @always_comb
    def decode_step() -> None:
        if window.window_column_stride[1]:
            row.next = concat(address.stored_line[ROW_BITS - 1 :], address.column[0])
            starts.next = address.valid and address.column <= 1
            continues.next = address.valid and address.column > 1
        else:
            row.next = address.stored_line
            starts.next = address.valid and address.column == 0
            continues.next = address.valid and address.column != 0

    @always_seq(clk.posedge, reset)
    def drive_read() -> None:
        started.next = starts
        delayed_row.next = row
        if window.depthwise:
            read.valid.next = started
            read.row.next = delayed_row
        else:
            read.valid.next = starts
            read.row.next = row
        read.broadcast.next = started and not window.depthwise
        fetching.next = started and window.depthwise
        command.load_broadcast.next = read.broadcast
        command.load_local.next = fetching

    return instances()


@block
def kernel_control(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    address: StepAddress[Input],
    read: KernelRead[Output],
) -> Instances:
    """Reads each step's kernel word, and selects its lane three cycles later."""
    lane, column = like(read.lane), like(address.column)
    lane_bits = min(len(lane), len(column))
    lane_delay = delay(clk, lane, read.lane, 2)

    @always_comb
    def select_column() -> None:
        if window.depthwise:
            column.next = 0
        else:
            column.next = address.column

    @always_seq(clk.posedge, reset)
    def drive_read() -> None:
        read.valid.next = address.valid
        read.address.next = concat(address.slot, address.line, column)
        read.fetched.next = read.valid
        read.select.next = read.fetched
        if window.depthwise:
            lane.next = address.column[lane_bits:]
        else:
            lane.next = address.channel

    return instances()


@block
def sum_control(
    clk: Input,
    reset: Input,
    step: Step[Input],
    command: SumCommand[Output],
    sideband: ResultSideband[Output],
    activity: EngineActivity[Output],
    target: str,
) -> Instances:
    """Times the accumulators, and drives the results' sideband."""
    add_cycle = MULTIPLY_CYCLE + get_multiplier_latency(target)
    finishing = flag()

    add_delay = delay(clk, step.valid, command.add, add_cycle, reset)
    finish_delay = delay(clk, step.window_end, finishing, add_cycle - 1, reset)
    drain_delay = delay(clk, step.draining, command.drain, add_cycle + 1, reset)
    last_delay = delay(clk, step.final_pixel, sideband.last, add_cycle + 1, reset)
    tag_delay = delay(clk, step.tag, sideband.tag, add_cycle + 1)

    @always_seq(clk.posedge, reset)
    def drive_finish() -> None:
        command.finish.next = finishing
        command.clear.next = finishing
        activity.busy.next = step.valid
        activity.ram_read.next = False

    @always_comb
    def drive_sideband() -> None:
        sideband.valid.next = command.drain
        sideband.row_end.next = command.drain
        sideband.part.next = 0

    return instances()
