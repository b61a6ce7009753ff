"""Subtracts the zero points from the operands as they arrive. Padding becomes 0."""

from myhdl import always, always_comb, always_seq, block, concat, instances, modbv

from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.ram import ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.rtl.shell.fields import ZeroPointFields
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits

HELD, STREAMED = int(LoadDestination.HELD), int(LoadDestination.STREAMED)
ZEROS = int(LoadDestination.ZEROS)
ZERO_POINT_LATENCY = 2


class OperandWords(Interface[Forward]):
    """Operands less their zero point. Each operand memory has a `valid` signal of its own."""

    def __init__(self, design: Design) -> None:
        operand = design.formats.streamed
        lane_count = min(design.shape.vector, design.sizes.word_bytes // operand.storage_bytes)
        self.data = self.forward(unsigned(lane_count * operand.bits))
        self.row_end = self.forward(flag())
        self.load_end = self.forward(flag())


@block
def zero_point_subtractor(
    clk: Input,
    reset: Input,
    fields: ZeroPointFields[Input],
    words: DmaReadData[Input],
    operands: OperandWords[Output],
    held_valid: Output,
    streamed_valid: Output,
    design: Design,
) -> Instances:
    """A word per cycle, two cycles later. `fields` is sampled with the word.

    Floats have no zero point, and gain a bit that tells them from padding.
    """
    operand = design.formats.streamed
    bits, lane_count = operand.storage_bits, len(operands.data) // operand.bits
    data, byte_valid = like(words.data), like(words.byte_valid)
    valid, is_held, is_streamed, row_end, load_end = (flag() for _ in range(5))
    zero, sign_mask = unsigned(bits), unsigned(bits)
    stored = tuple(unsigned(bits) for _ in range(lane_count))
    present = tuple(flag() for _ in stored)
    extended = tuple(unsigned(operand.bits) for _ in stored)

    if not operand.encoding:
        channel_count = design.sizes.max_task_outputs
        selector = zero_point_selector(clk, reset, fields, words, zero, sign_mask, channel_count)
    unpacker = unpack(data, stored)
    masks, lanes = [], []
    for index, output in enumerate(extended):
        masks.append(extract(byte_valid, index * operand.storage_bytes, present[index]))
        inputs = clk, valid, present[index], stored[index]
        if operand.encoding:
            lanes.append(padding_marker(*inputs, output))
        else:
            lanes.append(zero_point_lane(*inputs, sign_mask, zero, output))
    packer = pack(extended, operands.data)

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        is_held.next = words.valid and words.destination == HELD
        is_streamed.next = words.valid and words.destination == STREAMED
        held_valid.next = is_held
        streamed_valid.next = is_streamed

    @always(clk.posedge)
    def register_word() -> None:
        operands.row_end.next = row_end
        operands.load_end.next = load_end
        if words.valid:
            data.next = words.data
            byte_valid.next = words.byte_valid
            row_end.next = words.row_end
            load_end.next = words.load_end

    @always_comb
    def drive_valid() -> None:
        valid.next = is_held or is_streamed

    return instances()


@block
def zero_point_selector(
    clk: Input,
    reset: Input,
    fields: ZeroPointFields[Input],
    words: DmaReadData[Input],
    zero: Output,
    sign_mask: Output,
    channel_count: int,
) -> Instances:
    """A cycle after a word, `zero` is its zero point, with the bits of `sign_mask` inverted.

    With its sign bit inverted, a signed operand subtracts like an unsigned one.
    """
    bits = len(zero)
    sign_bit = 1 << bits - 1
    per_row, common_zero, row_zero = flag(), like(zero), like(zero)

    table = zero_point_table(clk, reset, words, row_zero, channel_count)

    @always(clk.posedge)
    def select_operand() -> None:
        if words.valid:
            sign_mask.next = 0
            if words.destination == HELD:
                per_row.next = fields.held_zero_per_row
                common_zero.next = fields.held_zero[bits:]
                if fields.held_signed:
                    sign_mask.next = sign_bit
            else:
                per_row.next = False
                common_zero.next = fields.streamed_zero[bits:]
                if fields.streamed_signed:
                    sign_mask.next = sign_bit

    @always_comb
    def select_zero() -> None:
        if per_row:
            zero.next = row_zero ^ sign_mask
        else:
            zero.next = common_zero ^ sign_mask

    return instances()


@block
def zero_point_table(
    clk: Input, reset: Input, words: DmaReadData[Input], zero: Output, channel_count: int
) -> Instances:
    """A cycle after a held word, `zero` is its channel's zero point.

    A task's zero points come before its held rows, and both loads have a line for each channel.
    """
    channel, write, write_data = unsigned(index_bits(channel_count)), flag(), like(zero)

    truncation = extract(words.data, 0, write_data)
    memory = ram(clk, write, channel, write_data, words.valid, channel, zero, channel_count)

    @always_comb
    def drive_write() -> None:
        write.next = words.valid and words.destination == ZEROS

    @always_seq(clk.posedge, reset)
    def update_channel() -> None:
        if words.valid and words.line_end:
            if words.load_end:
                channel.next = 0
            elif words.destination == HELD or words.destination == ZEROS:
                channel.next = channel + 1

    return instances()


@block
def zero_point_lane(
    clk: Input,
    enable: Input,
    present: Input,
    stored: Input,
    sign_mask: Input,
    zero: Input,
    difference: Output,
) -> Instances:
    """A cycle after `enable`, `difference` is `stored` less `zero`, or 0 if not `present`."""
    bits = len(zero)

    @always(clk.posedge)
    def subtract_zero_point() -> None:
        biased = modbv(0)[bits:]
        extended = modbv(0)[bits + 1 :]
        if enable:
            biased[:] = stored ^ sign_mask
            extended[:] = biased
            if present:
                difference.next = extended - zero
            else:
                difference.next = 0

    return subtract_zero_point


@block
def padding_marker(
    clk: Input, enable: Input, present: Input, stored: Input, operand: Output
) -> Instances:
    """A cycle after `enable`, `operand` is `stored` below a high bit, or 0 if not `present`."""

    @always(clk.posedge)
    def mark_padding() -> None:
        if enable:
            operand.next = concat(True, stored) if present else 0

    return mark_padding
