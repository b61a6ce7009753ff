"""Interfaces between the controller, the DMA and the compute path."""

from myhdl_accel.rtl.common.channels import DESTINATION_BITS
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import flag, like, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, RECORD_BYTES
from myhdl_accel.spec.integers import index_bits

MAX_UNWRITTEN_TASKS = 16
"""Tasks that may be between the controller and their last write response."""


def get_row_size_bits(design: Design) -> int:
    """The longest row that the DMA reads is a chunk, an instruction, or a task's records."""
    sizes = design.sizes
    chunk_bytes = sizes.max_chunk_slices * sizes.vector_bytes
    record_bytes = sizes.max_task_outputs * RECORD_BYTES if design.vector_lanes else 0
    return max(chunk_bytes, INSTRUCTION_BYTES, record_bytes).bit_length()


class BaseAddresses(Interface[Forward]):
    """The two bus addresses from which an instruction's offsets count."""

    def __init__(self, design: Design) -> None:
        self.program = self.forward(unsigned(design.address_bits))
        self.working = self.forward(unsigned(design.address_bits))


class LoadRequests(Stream[Forward, Backward]):
    """A grid of rows to read. A row is at `base` plus its line's offset and its column's.

    With `padded`, bytes outside `image_bytes` and `line_bytes` are padding and are not read.
    `instruction_parity` toggles from one instruction to the next.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        fields, offset_bits = InstructionFields(design), design.sizes.offset_bits
        self.destination = self.forward(unsigned(DESTINATION_BITS))
        self.instruction_parity = self.forward(flag())
        self.on_chip = self.forward(flag())
        self.in_working_area = self.forward(flag())
        self.padded = self.forward(flag())
        self.lines = self.forward(unsigned(max(len(fields.outputs), len(fields.input_lines))))
        self.columns = self.forward(like(fields.input_columns))
        self.row_bytes = self.forward(unsigned(get_row_size_bits(design)))
        self.base = self.forward(unsigned(offset_bits))
        self.line_start = self.forward(unsigned(offset_bits))
        self.line_step = self.forward(unsigned(offset_bits))
        self.column_start = self.forward(unsigned(offset_bits))
        self.column_step = self.forward(unsigned(offset_bits))
        self.image_bytes = self.forward(unsigned(offset_bits))
        self.line_bytes = self.forward(unsigned(offset_bits))


class Tasks(Stream[Forward, Backward]):
    """Whether each task is the last of its output blocks, its line blocks and its instruction."""

    def __init__(self) -> None:
        super().__init__()
        self.last_outputs = self.forward(flag())
        self.last_lines = self.forward(flag())
        self.last_task = self.forward(flag())


class TileTasks(Tasks[Forward, Backward]):
    """A task that `rewinds` starts at the oldest stored slice. One that `frees` is its last use."""

    def __init__(self) -> None:
        super().__init__()
        self.rewinds = self.forward(flag())
        self.frees = self.forward(flag())


class WriteTasks(Tasks[Forward, Backward]):
    """`output_offset` is the index of the task's first result."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.output_offset = self.forward(unsigned(design.sizes.offset_bits))


class TaskStreams(Duplex[Forward, Backward]):
    """The controller's tasks, in the same order for each unit."""

    def __init__(self, design: Design) -> None:
        self.held = TileTasks[Forward, Backward]()
        self.streamed = TileTasks[Forward, Backward]()
        self.drain = Tasks[Forward, Backward]()
        self.write = WriteTasks[Forward, Backward](design)


class PortStatus(Interface[Forward]):
    """`outstanding` is high while a burst is incomplete. `error` pulses for an error response."""

    def __init__(self) -> None:
        self.outstanding = self.forward(flag())
        self.error = self.forward(flag())


class ReadStatus(Interface[Forward]):
    """While `active`, the read DMA delivers or waits for a row for `destination`.

    `instruction_switch` pulses a cycle before the first word of each instruction's loads.
    """

    def __init__(self) -> None:
        self.port = PortStatus[Forward]()
        self.active = self.forward(flag())
        self.destination = self.forward(unsigned(DESTINATION_BITS))
        self.instruction_switch = self.forward(flag())


class WriteStatus(Interface[Forward]):
    """Pulses: a task's results can be read back; an instruction's last beat has been packed.

    Without `Design.overlap`, `task_written` pulses only for an instruction's last task.
    """

    def __init__(self) -> None:
        self.port = PortStatus[Forward]()
        self.task_written = self.forward(flag())
        self.instruction_packed = self.forward(flag())


class ComputeStatus(Interface[Forward]):
    """What the compute path does in this cycle.

    `held_freed` and `streamed_freed` pulse after the last read of a slice, `held_done` after an
    instruction's last held row is read, and `done` once its sums are all in rings. With
    `held_empty` or `streamed_empty`, a task's next slice has not arrived.
    """

    def __init__(self) -> None:
        self.held_freed = self.forward(flag())
        self.streamed_freed = self.forward(flag())
        self.held_done = self.forward(flag())
        self.done = self.forward(flag())
        self.busy = self.forward(flag())
        self.ram_read = self.forward(flag())
        self.second_read = self.forward(flag())
        self.has_task = self.forward(flag())
        self.held_empty = self.forward(flag())
        self.streamed_empty = self.forward(flag())
        self.held_transfer = self.forward(flag())
        self.streamed_valid = self.forward(flag())
        self.ring_stall = self.forward(flag())
        self.hazard_stall = self.forward(flag())


class UnitStatus(Interface[Forward]):
    """What the units after the controller report. Each flag at this level is a pulse."""

    def __init__(self) -> None:
        self.read = ReadStatus[Forward]()
        self.compute = ComputeStatus[Forward]()
        self.write = WriteStatus[Forward]()
        self.sum_overflow = self.forward(flag())
        self.vector_overflow = self.forward(flag())
        self.vector_task_done = self.forward(flag())
        self.data_transfer = self.forward(flag())


class Retirement(Interface[Forward]):
    """While `active`, an instruction has issued all its loads and is not completely written.

    `done` pulses in the last such cycle. Then the program ends if `last`, or pauses if `pause`.
    """

    def __init__(self) -> None:
        self.active = self.forward(flag())
        self.done = self.forward(flag())
        self.last = self.forward(flag())
        self.pause = self.forward(flag())


class ControllerStatus(Interface[Forward]):
    """`layer_computed` pulses once the sums of an instruction with `pause` are all in rings.

    The stalls are for the counter log, an operand memory, the results' path and earlier writes.
    """

    def __init__(self) -> None:
        self.retirement = Retirement[Forward]()
        self.unknown_instruction = self.forward(flag())
        self.wrong_design = self.forward(flag())
        self.layer_computed = self.forward(flag())
        self.decoding = self.forward(flag())
        self.log_stall = self.forward(flag())
        self.operand_stall = self.forward(flag())
        self.result_stall = self.forward(flag())
        self.dependence_stall = self.forward(flag())


class RunState(Interface[Forward]):
    """How the host runs the program. While `halted`, it waits for the host and is not timed."""

    def __init__(self) -> None:
        self.stepping = self.forward(flag())
        self.halted = self.forward(flag())
        self.log_full = self.forward(flag())


class ThirdMemoryReads(Duplex[Forward, Backward]):
    """`data` is the beat at `address` two cycles after `read`, and holds until the next."""

    def __init__(self, design: Design) -> None:
        beat_count = design.sizes.third_memory_bytes // design.sizes.bus_bytes
        self.read = self.forward(flag())
        self.address = self.forward(unsigned(index_bits(beat_count)))
        self.data = self.backward(unsigned(design.bus_bits))


class ThirdMemoryWrites(Interface[Forward]):
    """Each byte of `data` whose bit of `strobes` is set is written to the beat at `address`."""

    def __init__(self, design: Design) -> None:
        self.address = self.forward(like(ThirdMemoryReads(design).address))
        self.data = self.forward(unsigned(design.bus_bits))
        self.strobes = self.forward(unsigned(design.sizes.bus_bytes))
