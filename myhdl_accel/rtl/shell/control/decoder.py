"""The instruction fetch buffer, and the instruction whose operands are being loaded."""

from myhdl import Signal, always_comb, always_seq, block, enum, instances

from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination
from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import extract, unpack
from myhdl_accel.rtl.shell.control.loop_nest import LAST_LOOP_FIELD
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, LAYOUT, Combine, Opcode

INSTRUCTION = int(LoadDestination.INSTRUCTION)
MULTIPLY, SUM, MAXIMUM = map(int, Opcode)
LAST_COMBINE = int(max(Combine))

DecoderState = enum("RECEIVE", "CHECK", "ACCEPT", "EXECUTE", "UNKNOWN", "WRONG_DESIGN")


class InstructionWords(Stream[Forward, Backward]):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.data = self.forward(unsigned(bits))


class DecodeStatus(Interface[Forward]):
    """`loops_ready` pulses once the loop nest's fields are steady, and `accepted` once all are.

    `valid` is high from the cycle after that until the next instruction is requested.
    """

    def __init__(self) -> None:
        self.decoding = self.forward(flag())
        self.loops_ready = self.forward(flag())
        self.accepted = self.forward(flag())
        self.valid = self.forward(flag())
        self.pooling = self.forward(flag())
        self.unknown = self.forward(flag())
        self.wrong_design = self.forward(flag())


@block
def decoder(
    clk: Input,
    reset: Input,
    words: DmaReadData[Input],
    decode_next: Input,
    halted: Input,
    instruction: InstructionFields[Output],
    status: DecodeStatus[Output],
    design: Design,
) -> Instances:
    """After `decode_next`, the buffered instruction replaces this one, a word per cycle."""
    word_bits = len(words.data)
    word_count = 8 * INSTRUCTION_BYTES // word_bits
    last_index = word_count - 1
    (last_loop_field,) = (field for field in LAYOUT if field.name == LAST_LOOP_FIELD)
    last_loop_index = last_loop_field.position // word_bits
    fetched, buffered = InstructionWords(word_bits), InstructionWords(word_bits)
    state = Signal(DecoderState.RECEIVE)
    # One-hot. The selected word is sampled in each cycle, until it is valid.
    word_select = unsigned(word_count, 1)
    parts = tuple(like(words.data) for _ in range(LAYOUT[-1].position // word_bits + 1))
    enables = tuple(flag() for _ in parts)
    known_opcode, same_design, supported, pooling = flag(), flag(), flag(), flag()

    # One instruction is requested at a time, so the buffer needs no handshake.
    fetch_buffer = fifo(
        clk, reset, fetched, buffered, word_count, almost_full_margin=1, target=design.target
    )
    enable_unpacker = unpack(word_select, enables)
    word_registers, field_slices = [], []
    for enable, part in zip(enables, parts, strict=True):
        word_registers.append(enable_register(clk, enable, buffered.data, part))
    for field in LAYOUT:
        word_index, low = divmod(field.position, word_bits)
        field_slices.append(extract(parts[word_index], low, getattr(instruction, field.name)))
    checker = instruction_checker(
        instruction, known_opcode, same_design, supported, pooling, design
    )

    @always_comb
    def drive_buffer() -> None:
        fetched.valid.next = words.valid and words.destination == INSTRUCTION
        fetched.data.next = words.data

    @always_comb
    def drive_status() -> None:
        status.decoding.next = state == DecoderState.RECEIVE
        status.accepted.next = state == DecoderState.ACCEPT
        status.valid.next = state == DecoderState.EXECUTE
        status.unknown.next = state == DecoderState.UNKNOWN
        status.wrong_design.next = state == DecoderState.WRONG_DESIGN

    @always_seq(clk.posedge, reset)
    def decoder_fsm() -> None:
        status.loops_ready.next = False
        buffered.ready.next = False
        if state == DecoderState.RECEIVE:
            buffered.ready.next = not halted
            if buffered.valid and buffered.ready:
                word_select.next = word_select << 1
                status.loops_ready.next = word_select[last_loop_index]
                if word_select[last_index]:
                    buffered.ready.next = False
                    state.next = DecoderState.CHECK
        elif state == DecoderState.CHECK:
            status.pooling.next = pooling
            if known_opcode and not same_design:
                state.next = DecoderState.WRONG_DESIGN
            elif known_opcode and supported:
                state.next = DecoderState.ACCEPT
            else:
                state.next = DecoderState.UNKNOWN
        elif state == DecoderState.ACCEPT:
            state.next = DecoderState.EXECUTE
        elif state == DecoderState.EXECUTE:
            if decode_next:
                buffered.ready.next = True
                word_select.next[0] = 1
                state.next = DecoderState.RECEIVE

    return instances()


@block
def instruction_checker(
    instruction: InstructionFields[Input],
    known_opcode: Output,
    same_design: Output,
    supported: Output,
    pooling: Output,
    design: Design,
) -> Instances:
    """Combinational. An instruction is `supported` if the design has each unit that it uses."""
    identifier_high, identifier_low = divmod(design.sizes.identifier, 1 << 16)
    has_vector_unit, has_third_memory = design.vector_lanes > 0, design.third_memory_kib > 0
    reduces_rows = design.sizes.reduces_rows
    has_row_unit = design.row_unit
    is_float = design.float_format is not None
    has_windows = design.shape.has_windows

    @always_comb
    def check_instruction() -> None:
        pools = bool(instruction.opcode == SUM or instruction.opcode == MAXIMUM)
        uses_third_memory = bool(
            instruction.held_on_chip
            or instruction.streamed_on_chip
            or instruction.side_on_chip
            or instruction.output_on_chip
        )
        needs_integers = bool(
            pools or instruction.combine != 0 or instruction.use_table or instruction.clamp_high
        )
        pooling.next = pools and has_vector_unit
        known_opcode.next = pools or instruction.opcode == MULTIPLY
        same_design.next = (
            instruction.design_id[32:16] == identifier_high
            and instruction.design_id[16:] == identifier_low
        )
        supported.next = (
            (has_vector_unit or not (pools or instruction.vector))
            and (has_third_memory or not uses_third_memory)
            and (has_windows or not instruction.depthwise)
            and (reduces_rows or not instruction.reduce_rows)
            and instruction.combine <= LAST_COMBINE
            and (
                instruction.row_operation == 0
                or (has_row_unit and instruction.vector and instruction.combine == 0)
            )
            and not (is_float and needs_integers)
        )

    return check_instruction
