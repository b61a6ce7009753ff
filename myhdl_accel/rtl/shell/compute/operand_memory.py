"""The first memory (weight buffer) and the second (activation buffer): circular queues of slices.

A load brings several slices row by row; they lie `pitch` words apart, and are read slice by slice.
Pointers have a bit more than addresses, which tells a full memory from an empty one.
"""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.channels import DmaReadData
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.rtl.shell.compute.zero_points import OperandWords, zero_point_subtractor
from myhdl_accel.rtl.shell.fields import PitchFields, ZeroPointFields
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div, index_bits, log2


class OperandReads(Duplex[Forward, Backward]):
    """`data` has a row from each bank, a cycle after the `load` that follows a `read`."""

    def __init__(self, word_count: int, word_bits: int) -> None:
        self.read = self.forward(flag())
        self.address = self.forward(unsigned(log2(word_count)))
        self.load = self.forward(flag())
        self.data = self.backward(unsigned(word_bits))


class OperandPorts(Duplex[Forward, Backward]):
    """The read side of both memories. The slices before a write pointer are complete."""

    def __init__(self, design: Design) -> None:
        shape, sizes, formats = design.shape, design.sizes, design.formats
        streamed_bits = shape.streamed_rows * shape.vector * formats.streamed.bits
        self.held = OperandReads[Forward, Backward](
            sizes.held_words, shape.vector * formats.held.bits
        )
        self.streamed = OperandReads[Forward, Backward](sizes.streamed_words, streamed_bits)
        self.held_write_pointer = self.backward(unsigned(len(self.held.address) + 1))
        self.streamed_write_pointer = self.backward(unsigned(len(self.streamed.address) + 1))


@block
def operand_buffers(
    clk: Input,
    reset: Input,
    zero_points: ZeroPointFields[Input],
    pitches: PitchFields[Input],
    words: DmaReadData[Input],
    ports: OperandPorts[Input, Output],
    design: Design,
) -> Instances:
    """Stores a word per cycle. `pitches` is sampled two cycles after `zero_points` and the word."""
    operands, held_valid, streamed_valid = OperandWords(design), flag(), flag()

    subtractor = zero_point_subtractor(
        clk, reset, zero_points, words, operands, held_valid, streamed_valid, design
    )
    first_memory = operand_memory(
        clk,
        reset,
        held_valid,
        operands,
        pitches.held_words,
        ports.held,
        ports.held_write_pointer,
        1,
        design.target,
    )
    second_memory = operand_memory(
        clk,
        reset,
        streamed_valid,
        operands,
        pitches.streamed_words,
        ports.streamed,
        ports.streamed_write_pointer,
        design.shape.streamed_rows,
        design.target,
    )
    return instances()


@block
def operand_memory(
    clk: Input,
    reset: Input,
    valid: Input,
    words: OperandWords[Input],
    pitch: Input,
    reads: OperandReads[Input, Output],
    write_pointer: Output,
    bank_count: int,
    target: str,
) -> Instances:
    """Rows go to the banks in turn. `write_pointer` advances a cycle after a load's last word.

    That is the cycle of the last write, and no reader acts on the pointer within a cycle.
    """
    row_bits, address_bits = len(reads.data) // bank_count, len(reads.address)
    complete, vector, write_address = flag(), unsigned(row_bits), like(reads.address)
    slice_start, row = like(write_pointer), like(reads.address)
    bank_select, write_mask = unsigned(bank_count, 1), unsigned(bank_count)
    last_bank = bank_count - 1
    writes = tuple(flag() for _ in range(bank_count))
    rows = tuple(unsigned(row_bits) for _ in writes)

    assembler = vector_assembler(clk, reset, valid, words, complete, vector)
    write_unpacker = unpack(write_mask, writes)
    banks = []
    for write, read_data in zip(writes, rows, strict=True):
        ports = write, write_address, vector, reads.read, reads.address, reads.load, read_data
        banks.append(registered_ram(clk, *ports, 1 << address_bits, target))
    row_packer = pack(rows, reads.data)

    @always_seq(clk.posedge, reset)
    def update_pointers() -> None:
        next_slice = modbv(0)[address_bits + 1 :]
        write_mask.next = 0
        if complete:
            write_mask.next = bank_select
            write_address.next = slice_start[address_bits:] + row
            next_slice[:] = slice_start + pitch
            if words.load_end:
                slice_start.next = next_slice
                write_pointer.next = next_slice
                row.next = 0
                bank_select.next = 1
            elif words.row_end:
                slice_start.next = write_pointer
                if last_bank == 0 or bank_select[last_bank]:
                    bank_select.next = 1
                    row.next = row + 1
                else:
                    bank_select.next = bank_select << 1
            else:
                slice_start.next = next_slice

    return instances()


@block
def vector_assembler(
    clk: Input,
    reset: Input,
    valid: Input,
    words: OperandWords[Input],
    complete: Output,
    vector: Output,
) -> Instances:
    """`vector` is whole in the cycle after `complete`. Where a row ends early, the rest is 0."""
    word_bits, vector_bits = len(words.data), len(vector)
    word_count = ceil_div(vector_bits, word_bits)
    last_index, index = word_count - 1, unsigned(index_bits(word_count))
    subwords = tuple(
        unsigned(min(word_bits, vector_bits - low)) for low in range(0, vector_bits, word_bits)
    )

    registers = []
    for own_index, subword in enumerate(subwords):
        registers.append(subword_register(clk, valid, words.data, index, subword, own_index))
    packer = pack(subwords, vector)

    @always_comb
    def drive_complete() -> None:
        complete.next = valid and (words.row_end or index == last_index)

    @always_seq(clk.posedge, reset)
    def update_index() -> None:
        if complete or last_index == 0:
            index.next = 0
        elif valid:
            index.next = index + 1

    return instances()


@block
def subword_register(
    clk: Input, valid: Input, data: Input, index: Input, subword: Output, own_index: int
) -> Instances:
    """Samples the word at `own_index`, and is cleared by a vector's first word."""
    bits = len(subword)

    @always(clk.posedge)
    def sample_word() -> None:
        if valid:
            if index == own_index:
                subword.next = data[bits:]
            elif index == 0:
                subword.next = 0

    return sample_word
