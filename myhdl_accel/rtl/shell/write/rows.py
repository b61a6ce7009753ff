"""The address of each pixel's results."""

from myhdl import always, always_comb, block, instances

from myhdl_accel.rtl.common.counters import stride_counter
from myhdl_accel.rtl.common.delay import gated_bundle_delay
from myhdl_accel.rtl.common.fifo import skid_buffer
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.addresses import (
    GridCells,
    Grids,
    base_address_mux,
    grid_counter,
    offset_adder,
)
from myhdl_accel.rtl.shell.fields import WriteFields
from myhdl_accel.rtl.shell.interfaces import BaseAddresses, WriteTasks
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

STAGE_COUNT = 3


class OutputRows(Stream[Forward, Backward]):
    """With `contiguous`, the next row starts where this one ends."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.address = self.forward(unsigned(design.address_bits))
        self.contiguous = self.forward(flag())
        self.task_end = self.forward(flag())
        self.instruction_end = self.forward(flag())


@block
def write_row_generator(
    clk: Input,
    reset: Input,
    fields: WriteFields[Input],
    bases: BaseAddresses[Input],
    task: WriteTasks[Input, Output],
    rows: OutputRows[Output, Input],
    design: Design,
) -> Instances:
    """A row per cycle, with no gap between tasks. All stages stall together."""
    narrow_shift = log2(design.formats.output.storage_bytes)
    wide_shift = log2(design.formats.sum.storage_bytes)
    # Only the vector unit makes rows so short that separate bursts would slow them.
    merges_rows = design.vector_lanes > 0
    grids, pixels, row = Grids(len(fields.output_lines)), GridCells(), OutputRows(design)
    line, column, result_index, offset = (like(task.output_offset) for _ in range(4))
    base, origin = like(bases.program), like(bases.program)
    last_task, dense_columns, dense_lines = flag(), flag(), flag()
    contiguous, task_end, instruction_end = flag(), flag(), flag()

    counter = grid_counter(clk, reset, grids, fields.output_columns, pixels)
    line_offset = stride_counter(
        clk, grids.ready, pixels.new_line, task.output_offset, fields.output_line_step, line
    )
    column_offset = stride_counter(
        clk, pixels.new_line, pixels.ready, 0, fields.output_column_step, column
    )
    sideband = gated_bundle_delay(
        clk,
        row.ready,
        (pixels.valid, contiguous, task_end, instruction_end),
        (row.valid, row.contiguous, row.task_end, row.instruction_end),
        STAGE_COUNT,
        reset,
    )
    base_mux = base_address_mux(bases, fields.output_on_chip, fields.output_in_working_area, base)
    origin_adder = offset_adder(clk, task.valid, base, fields.output_address, origin)
    address_adder = offset_adder(clk, row.ready, origin, offset, row.address)
    output_buffer = skid_buffer(clk, reset, row, rows)

    @always_comb
    def drive_grid() -> None:
        grids.valid.next = task.valid
        pixels.ready.next = row.ready
        if task.last_lines:
            grids.lines.next = fields.last_output_lines
        else:
            grids.lines.next = fields.output_lines

    @always_comb
    def drive_sideband() -> None:
        task.ready.next = grids.ready
        task_end.next = pixels.valid and pixels.last
        instruction_end.next = pixels.valid and pixels.last and last_task
        if not merges_rows or not pixels.valid or pixels.last:
            contiguous.next = False
        elif pixels.line_end:
            contiguous.next = dense_lines
        else:
            contiguous.next = dense_columns

    @always(clk.posedge)
    def register_task() -> None:
        if task.valid and grids.ready:
            last_task.next = task.last_task
            dense_columns.next = (
                task.last_outputs and fields.output_column_step == fields.last_outputs
            )
            dense_lines.next = (
                task.last_outputs
                and fields.output_columns == 1
                and fields.output_line_step == fields.last_outputs
            )

    @always(clk.posedge)
    def add_offsets() -> None:
        if row.ready:
            result_index.next = line + column
            if fields.narrow_output:
                offset.next = result_index << narrow_shift
            else:
                offset.next = result_index << wide_shift

    return instances()
