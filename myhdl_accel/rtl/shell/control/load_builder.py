"""What each kind of load reads."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.channels import LoadDestination
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.shell.control.chunks import Chunk
from myhdl_accel.rtl.shell.control.loop_nest import LoopState
from myhdl_accel.rtl.shell.control.record_requests import RecordRequests
from myhdl_accel.rtl.shell.interfaces import LoadRequests
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import (
    INSTRUCTION_BYTES,
    TABLE_ENTRIES,
    Combine,
    RowOperation,
)
from myhdl_accel.spec.integers import log2
from myhdl_accel.spec.row_operations import EXPONENTIAL_TABLE_BYTES

INSTRUCTION, HELD, STREAMED, ZEROS, RECORDS, SIDE, TABLE = map(int, LoadDestination)
BIAS, SOFTMAX = int(Combine.BIAS), int(RowOperation.SOFTMAX)


class LoadCommand(Interface[Forward]):
    """One flag selects a destination. `issue` pulses for its load, while no other is `valid`."""

    def __init__(self) -> None:
        self.issue = self.forward(flag())
        self.instruction = self.forward(flag())
        self.held = self.forward(flag())
        self.streamed = self.forward(flag())
        self.zeros = self.forward(flag())
        self.side = self.forward(flag())
        self.table = self.forward(flag())


@block
def load_builder(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    accepted: Input,
    loop: LoopState[Input],
    chunk: Chunk[Input],
    command: LoadCommand[Input],
    records: RecordRequests[Input, Output],
    load: LoadRequests[Output, Input],
    design: Design,
) -> Instances:
    """`load` is valid a cycle after `command.issue`, which is at least a cycle after `loop.valid`.

    Until then its payload follows the selection, so no register needs an enable of its own.
    `records` has priority: `command.issue` is low while it is valid.
    """
    formats, offsets, flags = design.formats, loop.offsets, loop.flags
    zero_bytes = formats.held.storage_bytes
    zero_shift, narrow_shift = log2(zero_bytes), log2(formats.streamed.storage_bytes)
    wide_shift = log2(formats.sum.storage_bytes)
    table_bytes = TABLE_ENTRIES * formats.output.storage_bytes
    has_row_unit, side_bytes = design.row_unit, like(load.row_bytes)
    has_vector_unit = design.vector_lanes > 0
    has_windows = design.shape.has_windows
    next_instruction, wide_side, outputs = like(load.base), flag(), like(instruction.outputs)
    input_lines, output_lines = like(instruction.input_lines), like(instruction.output_lines)

    parity = flag()

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        if accepted:
            parity.next = not parity
        if load.valid:
            load.valid.next = not load.ready
        else:
            load.valid.next = command.issue or records.valid
        if command.instruction and not (load.valid or records.valid):
            next_instruction.next = next_instruction + INSTRUCTION_BYTES

    @always_comb
    def drive_direct_outputs() -> None:
        records.ready.next = not load.valid
        load.image_bytes.next = instruction.image_bytes
        load.line_bytes.next = instruction.line_bytes

    @always(clk.posedge)
    def select_task_size() -> None:
        if loop.valid:
            wide_side.next = instruction.combine == BIAS
            side_bytes.next = outputs << wide_shift if wide_side else outputs << narrow_shift
            if flags.last_outputs:
                outputs.next = instruction.last_outputs
            else:
                outputs.next = instruction.outputs
            if flags.last_lines:
                input_lines.next = instruction.last_input_lines
                output_lines.next = instruction.last_output_lines
            else:
                input_lines.next = instruction.input_lines
                output_lines.next = instruction.output_lines

    @always(clk.posedge)
    def describe_load() -> None:
        if not load.valid:
            load.instruction_parity.next = parity
            load.destination.next = INSTRUCTION
            load.on_chip.next = False
            load.in_working_area.next = False
            load.padded.next = False
            load.base.next = next_instruction
            load.lines.next = 1
            load.line_start.next = 0
            load.line_step.next = zero_bytes
            load.columns.next = 1
            load.column_start.next = 0
            load.column_step.next = 0
            load.row_bytes.next = INSTRUCTION_BYTES
            if has_vector_unit and records.valid:
                load.destination.next = RECORDS
                load.base.next = instruction.records_address
                load.row_bytes.next = records.size
                # A word of padding only assigns the slot to the task.
                load.padded.next = records.stored
                load.line_start.next = -1 if records.stored else records.offset
            elif command.held:
                load.destination.next = HELD
                load.on_chip.next = instruction.held_on_chip
                load.in_working_area.next = instruction.held_in_working_area
                load.base.next = offsets.held
                load.lines.next = outputs
                load.line_step.next = instruction.held_row_step
                load.columns.next = instruction.held_taps
                load.column_start.next = chunk.offset
                load.column_step.next = instruction.held_tap_step
                load.row_bytes.next = chunk.size
            elif command.streamed:
                load.destination.next = STREAMED
                load.on_chip.next = instruction.streamed_on_chip
                load.in_working_area.next = instruction.streamed_in_working_area
                load.padded.next = True
                load.base.next = offsets.image
                load.lines.next = input_lines
                load.line_start.next = offsets.line
                load.line_step.next = instruction.line_step
                load.columns.next = instruction.input_columns
                load.column_start.next = offsets.column + chunk.offset
                load.column_step.next = instruction.column_step
                if has_windows and instruction.depthwise:
                    load.row_bytes.next = outputs << narrow_shift
                else:
                    load.row_bytes.next = chunk.size
            elif has_vector_unit and command.side:
                load.destination.next = SIDE
                load.on_chip.next = instruction.side_on_chip
                load.in_working_area.next = instruction.side_in_working_area
                load.base.next = instruction.side_address
                load.lines.next = output_lines
                load.columns.next = instruction.output_columns
                load.row_bytes.next = side_bytes
                if wide_side:
                    load.line_start.next = offsets.output << wide_shift
                    load.line_step.next = instruction.output_line_step << wide_shift
                    load.column_step.next = instruction.output_column_step << wide_shift
                else:
                    load.line_start.next = offsets.output << narrow_shift
                    load.line_step.next = instruction.output_line_step << narrow_shift
                    load.column_step.next = instruction.output_column_step << narrow_shift
            elif command.zeros:
                load.destination.next = ZEROS
                load.base.next = instruction.zeros_address
                load.lines.next = outputs
                load.line_start.next = offsets.channel << zero_shift
                load.row_bytes.next = zero_bytes
            elif has_vector_unit and command.table:
                load.destination.next = TABLE
                load.base.next = instruction.table_address
                load.row_bytes.next = table_bytes
                if has_row_unit and instruction.row_operation == SOFTMAX:
                    load.row_bytes.next = EXPONENTIAL_TABLE_BYTES

    return instances()
