"""The loop order. A line of output pixels takes these loops, a step in each cycle:

for each line of the kernel:
    for each input channel (just one when depthwise):
        for each column of the kernel:  # one row operation
"""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.engines.loop import LoopState, loop_counter
from myhdl_accel.rtl.engines.ports import WindowSettings
from myhdl_accel.rtl.engines.rowconv.interfaces import SLOTS, TAP_BITS, Step, StoredLines
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import ROWCONV_WINDOW


@block
def rowconv_sequencer(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    stored_line: StoredLines[Input, Output],
    stored_kernel: Input,
    step: Step[Output],
    design: Design,
) -> Instances:
    """A step waits for its kernel and its line. A window ends once the sums before it have left."""
    circuits, adders = design.array
    line, channel = LoopState(ROWCONV_WINDOW), LoopState(circuits)
    column, pixel = LoopState(ROWCONV_WINDOW), LoopState(adders)
    channels, last_shared_line = like(window.window_channels), unsigned(TAP_BITS)
    has_kernel, new_line, windows_overlap, draining_last_line = flag(), flag(True), flag(), flag()
    line_step, channel_step, column_step = flag(), flag(), flag()
    may_end, window_end, tile_end = flag(), flag(), flag()

    lines = loop_counter(clk, reset, window.window_lines, line_step, line)
    input_channels = loop_counter(clk, reset, channels, channel_step, channel)
    columns = loop_counter(clk, reset, window.window_columns, column_step, column)
    output_pixels = loop_counter(clk, reset, window.output_columns, step.draining, pixel)
    kernels = credit_counter(clk, reset, stored_kernel, tile_end, has_kernel, SLOTS)

    @always(clk.posedge)
    def decode_window() -> None:
        windows_overlap.next = window.window_lines != window.window_line_stride
        last_shared_line.next = window.window_lines - window.window_line_stride - 1
        if window.depthwise:
            channels.next = 1
        else:
            channels.next = window.window_channels

    @always_comb
    def track_drain() -> None:
        may_end.next = pixel.last or not step.draining
        step.final_pixel.next = step.draining and pixel.last and draining_last_line

    @always_comb
    def drive_steps() -> None:
        operands_ready = bool(has_kernel and (stored_line.valid or not new_line))
        ends_line = bool(column.last and channel.last)
        advance = bool(operands_ready and (may_end or not (ends_line and line.last)))
        column_step.next = advance
        channel_step.next = advance and column.last
        line_step.next = advance and ends_line
        stored_line.ready.next = advance and ends_line and new_line
        window_end.next = advance and ends_line and line.last
        tile_end.next = advance and ends_line and line.last and stored_line.last

    @always_seq(clk.posedge, reset)
    def issue_step() -> None:
        step.valid.next = column_step
        step.line.next = line.index
        step.channel.next = channel.index
        step.count.next = column.index
        step.line_end.next = line_step
        step.window_end.next = window_end
        step.tile_end.next = tile_end
        step.draining.next = window_end or not may_end
        # The next window starts on lines that this one has used, unless it is in another tile.
        if window_end:
            new_line.next = stored_line.last or not windows_overlap
            draining_last_line.next = stored_line.last
            step.tag.next = stored_line.tag
        elif line_step and line.index == last_shared_line:
            new_line.next = True

    return instances()
