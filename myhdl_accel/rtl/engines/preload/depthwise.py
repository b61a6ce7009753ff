"""Depthwise convolution on the array: a row of cells per channel, and a column per tap.

A pixel arrives in every cycle, with a channel in each lane. A row's adder chain takes a cycle per
column, so adjacent columns that see the same pixel stream multiply adjacent pixels: they form a
transposed FIR filter. Each kernel line has such a group of columns, and line buffers delay the
stream from one group to the next. With groups of `n` columns, column `g * n + n - 1 - k` holds the
weight of the pixel `g` lines above and `k` to the left of the newest.
"""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.engines.corners import corner_detector
from myhdl_accel.rtl.engines.ports import ResultSideband, WindowSettings
from myhdl_accel.spec.engines import LINE_BUFFER_WORDS, TapGrid
from myhdl_accel.spec.integers import log2

LINE_BUFFER_LATENCY = 2
"""Cycles from a line buffer's read to its output register."""
TAP_LATENCY = 2
"""Registers between the `skewed` pixels and the first group's taps."""


def get_tap_lines(grids: tuple[TapGrid, ...], column: int) -> tuple[int, int] | None:
    """The line that `column` reads in the first grid and in the last, or None if it reads none."""
    lines = [line for grid in grids if (line := column // grid.columns) < grid.lines]
    return (lines[0], lines[-1]) if lines else None


@block
def window_generator(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    skewed: tuple[Input, ...],
    tap_enables: Output,
    taps: tuple[tuple[Output, ...], ...],
    tap_lines: tuple[tuple[int, int], ...],
    grids: tuple[TapGrid, ...],
    target: str,
) -> Instances:
    """Delays the pixel stream for each group of columns. It runs only while `depthwise` is set.

    `skewed` has the stream for each grid, late by that grid's columns less two cycles. `taps[n]`
    has the channels of line `tap_lines[n][0]` in the first grid, and of `tap_lines[n][1]` in the
    last, which serves the windows that are too wide for the first. `tap_enables` has a bit for each
    column inside the window. It follows `window` by two cycles.
    """
    narrow_columns, wide_columns = grids[0].columns, grids[-1].columns
    column_count, address_bits = len(tap_enables), log2(LINE_BUFFER_WORDS)
    # The read address is a register, and so is computed a cycle early.
    narrow_distance = (narrow_columns - LINE_BUFFER_LATENCY - 1) % LINE_BUFFER_WORDS
    wide_distance = (wide_columns - LINE_BUFFER_LATENCY - 1) % LINE_BUFFER_WORDS
    active, wide = flag(), flag()
    write_address, read_address, distance = (unsigned(address_bits) for _ in range(3))
    lines = tuple(like(skewed[0]) for _ in range(grids[0].lines))
    pixels = tuple(like(skewed[0]) for _ in taps)

    newest_line = line_select(clk, active, wide, skewed[0], skewed[-1], lines[0])
    line_buffers = [
        line_buffer(clk, active, write_address, read_address, lines[index], line, target)
        for index, line in enumerate(lines[1:])
    ]
    tap_registers = [
        line_select(clk, active, wide, lines[narrow_line], lines[wide_line], pixel)
        for (narrow_line, wide_line), pixel in zip(tap_lines, pixels, strict=True)
    ]
    unpackers = [unpack(pixel, channels) for pixel, channels in zip(pixels, taps, strict=True)]

    @always_seq(clk.posedge, reset)
    def update_addresses() -> None:
        active.next = window.depthwise
        if active:
            write_address.next = write_address + 1
            read_address.next = write_address - distance

    @always(clk.posedge)
    def decode_window() -> None:
        wide.next = window.window_columns > narrow_columns
        if wide:
            distance.next = window.input_columns[address_bits:] + wide_distance
        else:
            distance.next = window.input_columns[address_bits:] + narrow_distance
        for column in range(column_count):
            if wide:
                tap_enables.next[column] = (
                    active
                    and window.window_lines > column // wide_columns
                    and window.window_columns >= wide_columns - column % wide_columns
                )
            else:
                tap_enables.next[column] = (
                    active
                    and window.window_lines > column // narrow_columns
                    and window.window_columns >= narrow_columns - column % narrow_columns
                )

    return instances()


@block
def line_buffer(
    clk: Input,
    enable: Input,
    write_address: Input,
    read_address: Input,
    source: Input,
    sink: Output,
    target: str,
) -> Instances:
    """`sink` is `source`, late by the distance between the addresses and two more cycles."""
    ports = enable, write_address, source, enable, read_address, enable, sink
    memory = registered_ram(clk, *ports, LINE_BUFFER_WORDS, target)
    return instances()


@block
def line_select(
    clk: Input, enable: Input, wide: Input, narrow_line: Input, wide_line: Input, pixel: Output
) -> Instances:
    """A cycle later, `pixel` is `wide_line` if `wide` is high and `narrow_line` if not."""

    @always(clk.posedge)
    def select_line() -> None:
        if enable:
            if wide:
                pixel.next = wide_line
            else:
                pixel.next = narrow_line

    return select_line


@block
def operand_select(tap_enable: Input, tap: Input, streamed: Input, operand: Output) -> Instances:
    """A cell's operand. Outside the window it stays `streamed`, which meets a weight of 0."""

    @always_comb
    def select_operand() -> None:
        if tap_enable:
            operand.next = tap
        else:
            operand.next = streamed

    return select_operand


@block
def window_filter(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    source: ResultSideband[Input],
    sink: ResultSideband[Output],
) -> Instances:
    """`sink` is `source` a cycle later, without the depthwise results of incomplete windows."""
    step, corner = flag(), flag()
    corners = corner_detector(clk, reset, window, step, source.last, corner, LINE_BUFFER_WORDS)

    @always_comb
    def drive_step() -> None:
        step.next = source.valid and window.depthwise

    @always_seq(clk.posedge, reset)
    def filter_results() -> None:
        complete = bool(corner or not window.depthwise)
        sink.valid.next = source.valid and complete
        sink.part.next = source.part
        sink.row_end.next = source.row_end and complete
        sink.last.next = source.last
        sink.tag.next = source.tag

    return instances()
