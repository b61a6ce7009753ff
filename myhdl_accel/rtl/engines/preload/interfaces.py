"""Interfaces between the engine's blocks."""

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Output, flag, signed, unsigned
from myhdl_accel.rtl.engines.ports import TAG_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits

BANKS = 2


def make_part_index(design: Design) -> Output:
    return unsigned(index_bits(design.depth))


def _make_ram_address(design: Design) -> Output:
    """The address of a word of a cell's RAM: the part, and below it the bank."""
    return unsigned(index_bits(design.depth) + 1)


class HeldWrite(Interface[Forward]):
    """A held row on its way to the cells. `enables` has a bit for each row of the array."""

    def __init__(self, design: Design) -> None:
        self.enables = self.forward(unsigned(design.shape.lanes))
        self.address = self.forward(_make_ram_address(design))
        self.data = self.forward(unsigned(design.shape.vector * design.formats.held.bits))


class StreamedRead(Interface[Forward]):
    """A streamed row on its way to the cells, and the RAM word that they multiply it by."""

    def __init__(self, design: Design) -> None:
        self.enable = self.forward(flag())
        self.address = self.forward(_make_ram_address(design))
        self.data = self.forward(unsigned(design.shape.vector * design.formats.streamed.bits))


class RamPorts(Interface[Forward]):
    """What the RAMs of a column share: all their inputs but the write enable."""

    def __init__(self, design: Design, data_bits: int) -> None:
        self.write_address = self.forward(_make_ram_address(design))
        self.write_data = self.forward(signed(data_bits))
        self.read = self.forward(flag())
        self.read_address = self.forward(_make_ram_address(design))


class PhaseIssue(Interface[Forward]):
    """A streamed row stays in `data` for one phase per part of the tile.

    `phase` counts up and `phases_left` down to 0. `row_end` and `last` come only with `valid`.
    """

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.phase = self.forward(make_part_index(design))
        self.phases_left = self.forward(make_part_index(design))
        self.bank = self.forward(flag())
        self.row_end = self.forward(flag())
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))
        self.data = self.forward(unsigned(design.shape.vector * design.formats.streamed.bits))
