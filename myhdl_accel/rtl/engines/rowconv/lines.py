"""The lines of the patch that the window still needs, and those that load meanwhile.

There is a memory per column, so a pixel is written at once and a row is read at once. Lane c of
all of them belongs to circuit c. With a stride of 2, a line's even pixels and its odd ones are
stored as two rows, so that elements a stride apart are always neighbours.
"""

from myhdl import always, always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.fifo import fifo, skid_buffer
from myhdl_accel.rtl.common.interfaces import clone_interface
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.ram import ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.engines.loop import LoopState, loop_counter
from myhdl_accel.rtl.engines.ports import StreamedRows, WindowSettings
from myhdl_accel.rtl.engines.rowconv.interfaces import (
    ROW_BITS,
    ROWS,
    PixelWrite,
    RowRead,
    StoredLines,
    count_stored_columns,
)
from myhdl_accel.spec.design import Design

ROW_PAIRS = ROWS // 2


@block
def line_loader(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    streamed: StreamedRows[Input, Output],
    released: Input,
    write: PixelWrite[Output],
    stored: StoredLines[Output, Input],
    design: Design,
) -> Instances:
    """`released` is how many of the oldest lines may be overwritten from now on."""
    pixel, completed = clone_interface(streamed), StoredLines()
    column = LoopState(2 * count_stored_columns(design))
    accepted = flag()
    column_bits = len(write.column)
    line, occupied = unsigned(ROW_BITS), unsigned(ROW_BITS + 1)
    last_free, strided = like(occupied), flag()

    input_buffer = skid_buffer(clk, reset, streamed, pixel)
    columns = loop_counter(clk, reset, window.input_columns, accepted, column)
    line_queue = fifo(clk, reset, completed, stored, ROWS, almost_full_margin=1)

    @always_comb
    def drive_handshake() -> None:
        accepted.next = pixel.valid and pixel.ready
        completed.valid.next = pixel.valid and pixel.ready and column.last
        completed.last.next = pixel.last
        completed.tag.next = pixel.tag

    @always_seq(clk.posedge, reset)
    def update_occupancy() -> None:
        write.valid.next = accepted
        if completed.valid:
            line.next = line + 1
            occupied.next = occupied + 1 - released
            pixel.ready.next = occupied != last_free
        else:
            occupied.next = occupied - released
            pixel.ready.next = occupied <= last_free
        strided.next = window.window_column_stride[1]
        if window.window_column_stride[1]:
            last_free.next = ROW_PAIRS - 1
        else:
            last_free.next = ROWS - 1

    @always(clk.posedge)
    def drive_write() -> None:
        if accepted:
            write.pixel.next = pixel.data
            if strided:
                write.row.next = concat(line[ROW_BITS - 1 :], column.index[0])
                write.column.next = column.index[column_bits + 1 : 1]
            else:
                write.row.next = line
                write.column.next = column.index[column_bits:]

    return instances()


@block
def column_memory(
    clk: Input,
    enable: Input,
    write: PixelWrite[Input],
    read: RowRead[Input],
    pixel: Output,
    broadcast: Output,
) -> Instances:
    """`pixel` follows a read by a cycle, and its `broadcast` channel by two."""
    memory = ram(clk, enable, write.row, write.pixel, read.valid, read.row, pixel, ROWS)
    selector = word_mux(clk, read.broadcast, pixel, read.channel, broadcast)
    return instances()
