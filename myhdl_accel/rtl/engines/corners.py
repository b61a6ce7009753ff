"""Finds the pixels of a patch that give a result: the bottom right corner of each window."""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.engines.loop import LoopState, loop_counter
from myhdl_accel.rtl.engines.ports import WindowSettings


@block
def corner_detector(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    step: Input,
    last: Input,
    corner: Output,
    max_columns: int,
) -> Instances:
    """`corner` is high if the pixel of this or the next `step` completes a window.

    Pixels come in raster order, and `last` ends the patch. `window` is stable from a cycle before
    the first.
    """
    column = LoopState(max_columns)
    line_step, column_hit, line_hit = flag(), flag(), flag()

    columns = loop_counter(clk, reset, window.input_columns, step, column)
    across = window_end_counter(
        clk,
        reset,
        window.window_columns,
        window.window_column_stride,
        step,
        column.last,
        column_hit,
    )
    down = window_end_counter(
        clk, reset, window.window_lines, window.window_line_stride, line_step, last, line_hit
    )

    @always_comb
    def drive_corner() -> None:
        line_step.next = step and column.last
        corner.next = column_hit and line_hit

    return instances()


@block
def window_end_counter(
    clk: Input, reset: Input, size: Input, stride: Input, step: Input, last: Input, hit: Output
) -> Instances:
    """`hit` is high at position `size` - 1 of an axis and at every `stride` positions after it."""
    distance, first = like(size), flag(True)

    @always_seq(clk.posedge, reset)
    def update_distance() -> None:
        if step and not last:
            first.next = False
            if hit:
                distance.next = stride
                hit.next = stride == 1
            else:
                distance.next = distance - 1
                hit.next = distance == 2
        elif step or first:
            first.next = True
            distance.next = size
            hit.next = size == 1

    return update_distance
