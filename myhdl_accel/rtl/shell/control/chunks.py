"""Splits a run into chunks of slices, and reserves their space in the operand memories."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2


class Chunk(Interface[Forward]):
    """`size` bytes from `offset` in a run, which fill `slices` slices."""

    def __init__(self, design: Design) -> None:
        fields = InstructionFields(design)
        self.offset = self.forward(like(fields.column_start))
        self.size = self.forward(like(fields.chunk_bytes))
        self.slices = self.forward(unsigned(design.sizes.max_chunk_slices.bit_length()))
        self.last = self.forward(flag())


@block
def chunk_generator(
    clk: Input,
    instruction: InstructionFields[Input],
    new_instruction: Input,
    new_run: Input,
    new_chunk: Input,
    chunk: Chunk[Output],
    design: Design,
) -> Instances:
    """`chunk` follows `new_chunk` by a cycle. That comes at most every other cycle."""
    vector_bytes, size_bits = design.sizes.vector_bytes, len(chunk.size)
    multi_slice = design.sizes.max_chunk_slices > 1
    slice_shift, slice_mask = log2(vector_bytes), vector_bytes - 1
    remaining, next_offset = like(instruction.run_bytes), like(instruction.run_bytes)
    single_slices, full_size = like(instruction.single_slices), like(chunk.size)

    @always(clk.posedge)
    def cut_chunk() -> None:
        rounded_size = modbv(0)[size_bits + 1 :]
        if new_instruction:
            single_slices.next = instruction.single_slices
        if not multi_slice or single_slices != 0:
            full_size.next = vector_bytes
        else:
            full_size.next = instruction.chunk_bytes
        if new_run:
            remaining.next = instruction.run_bytes
            next_offset.next = 0
        if new_chunk:
            chunk.offset.next = next_offset
            chunk.last.next = remaining <= full_size
            if remaining <= full_size:
                chunk.size.next = remaining[size_bits:]
                rounded_size[:] = remaining[size_bits:]
                rounded_size[:] = rounded_size + slice_mask
            else:
                chunk.size.next = full_size
                rounded_size[:] = full_size
            if multi_slice:
                chunk.slices.next = rounded_size >> slice_shift
            else:
                chunk.slices.next = 1
            remaining.next = remaining - full_size
            next_offset.next = next_offset + full_size
            if single_slices != 0:
                single_slices.next = single_slices - 1

    return cut_chunk


@block
def operand_credit_counter(
    clk: Input,
    reset: Input,
    reserve: Input,
    slices: Input,
    pitch: Input,
    freed: Input,
    freed_pitch: Input,
    available: Output,
    capacity: int,
) -> Instances:
    """The free words of an operand memory, which two instructions' slices can share.

    `reserve` takes `slices` times `pitch` words, in a cycle for each bit of `slices`. The count may
    become negative; `available` rises once it is not. `freed` returns `freed_pitch` words.
    """
    sign = log2(capacity) + 1
    free_words, term, multiplicand = unsigned(sign + 1, capacity), unsigned(sign), unsigned(sign)
    multiplier, reserving = like(slices), flag()

    @always_seq(clk.posedge, reset)
    def update_count() -> None:
        total = modbv(0)[sign + 1 :]
        returned = modbv(0)[sign + 1 :]
        reserving.next = reserve or multiplier != 0
        term.next = 0
        if reserve:
            multiplier.next = slices >> 1
            if slices[0]:
                term.next = pitch
        else:
            multiplier.next = multiplier >> 1
            if multiplier[0]:
                term.next = multiplicand
        if freed or reserving:
            returned[:] = 0
            if freed:
                returned[:] = freed_pitch
            total[:] = free_words - term
            free_words.next = total + returned

    @always(clk.posedge)
    def shift_multiplicand() -> None:
        if reserve:
            multiplicand.next = pitch << 1
        elif reserving:
            multiplicand.next = multiplicand << 1

    @always_comb
    def drive_available() -> None:
        available.next = not free_words[sign] and not reserving

    return instances()
