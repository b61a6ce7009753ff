"""Interfaces between the shell and the vector unit."""

from enum import IntEnum

from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits


class LoadDestination(IntEnum):
    """The unit that receives the words of a load."""

    INSTRUCTION = 0
    HELD = 1
    STREAMED = 2
    ZEROS = 3
    """A task's held zero points, a row for each."""
    RECORDS = 4
    """One row: a task's channel records, or a byte of padding if its slot already has them."""
    SIDE = 5
    """A task's side operands, a row per pixel."""
    TABLE = 6
    """One row: the table. It comes before the instruction's first records."""


DESTINATION_BITS = index_bits(len(LoadDestination))


class DmaReadData(Interface[Forward]):
    """Words from the read DMA. They cannot be stalled: a load is requested only with a credit.

    Each row starts in byte 0 of a word. `byte_valid` has a bit for each byte that is neither
    padding nor past the row's end. `line_end` and `load_end` come only with `row_end`.
    """

    def __init__(self, design: Design) -> None:
        word_bytes = design.sizes.word_bytes
        self.valid = self.forward(flag())
        self.destination = self.forward(unsigned(DESTINATION_BITS))
        self.data = self.forward(unsigned(8 * word_bytes))
        self.byte_valid = self.forward(unsigned(word_bytes))
        self.row_end = self.forward(flag())
        self.line_end = self.forward(flag())
        self.load_end = self.forward(flag())


class ResultGroups(Stream[Forward, Backward]):
    """Results on their way out: a task's pixels in turn, and each pixel's channels in groups.

    `data` has `drain_lanes` two's complement sums, the first in the lowest bits. The lowest `count`
    of them are valid, which is all of them except with `row_end`. The rest are 0 from the rings,
    and undefined from the vector unit.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        lane_count = design.sizes.drain_lanes
        self.data = self.forward(unsigned(lane_count * design.formats.sum.bits))
        self.count = self.forward(unsigned(lane_count.bit_length()))
        self.row_end = self.forward(flag())
        self.task_end = self.forward(flag())
