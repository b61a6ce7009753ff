"""Interfaces between the engine's blocks, and the sizes of its memories."""

from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import Output, flag, unsigned
from myhdl_accel.rtl.engines.ports import TAG_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import ROWCONV_WINDOW
from myhdl_accel.spec.integers import index_bits

SLOT_BITS = 2
SLOTS = 1 << SLOT_BITS
"""Kernels in a kernel memory. With two, tiles as quick to use as to load would leave gaps."""
TAP_BITS = index_bits(ROWCONV_WINDOW)
KERNEL_ADDRESS_BITS = SLOT_BITS + 2 * TAP_BITS
"""The slot, the kernel's line and its column. A depthwise kernel has a line in one word."""
ROW_BITS = 4
ROWS = 1 << ROW_BITS
"""Rows of the line memories: the tallest window and one more line, at two rows to a line."""


def count_stored_columns(design: Design) -> int:
    return design.array[1] + ROWCONV_WINDOW - 1


def _make_channel_index(design: Design) -> Output:
    return unsigned(index_bits(design.array[0]))


class StoredLines(Stream[Forward, Backward]):
    """An item for each line that has been stored, with the sideband of its final pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))


class PixelWrite(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.row = self.forward(unsigned(ROW_BITS))
        self.column = self.forward(unsigned(index_bits(count_stored_columns(design))))
        self.pixel = self.forward(unsigned(design.shape.vector * design.formats.streamed.bits))


class RowRead(Interface[Forward]):
    """`broadcast` follows `valid`, with the `channel` that all circuits take."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.row = self.forward(unsigned(ROW_BITS))
        self.broadcast = self.forward(flag())
        self.channel = self.forward(_make_channel_index(design))


class KernelWrite(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.circuit = self.forward(_make_channel_index(design))
        self.address = self.forward(unsigned(KERNEL_ADDRESS_BITS))
        self.row = self.forward(unsigned(design.shape.vector * design.formats.held.bits))


class KernelRead(Interface[Forward]):
    """`fetched` follows `valid`, and `select` follows that with its `lane`."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.address = self.forward(unsigned(KERNEL_ADDRESS_BITS))
        self.fetched = self.forward(flag())
        self.select = self.forward(flag())
        self.lane = self.forward(_make_channel_index(design))


class Step(Interface[Forward]):
    """One cycle of a row operation. The flags are low without `valid`.

    `draining` is high for a cycle per output pixel, from each step with `window_end`.
    """

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.line = self.forward(unsigned(TAP_BITS))
        self.channel = self.forward(_make_channel_index(design))
        self.count = self.forward(unsigned(TAP_BITS))
        self.line_end = self.forward(flag())
        self.window_end = self.forward(flag())
        self.tile_end = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))
        self.draining = self.forward(flag())
        self.final_pixel = self.forward(flag())


class StepAddress(Interface[Forward]):
    """The kernel element and the stored line of a step."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.slot = self.forward(unsigned(SLOT_BITS))
        self.line = self.forward(unsigned(TAP_BITS))
        self.column = self.forward(unsigned(TAP_BITS))
        self.channel = self.forward(_make_channel_index(design))
        self.stored_line = self.forward(unsigned(ROW_BITS))


class RowCommand(Interface[Forward]):
    """The operation of every circuit's row registers."""

    def __init__(self) -> None:
        self.load_local = self.forward(flag())
        self.load_broadcast = self.forward(flag())
        self.shift_enable = self.forward(flag())


class SumCommand(Interface[Forward]):
    """The operation of every multiply-adder. `clear` is high after a reset."""

    def __init__(self) -> None:
        self.add = self.forward(flag())
        self.finish = self.forward(flag())
        self.clear = self.forward(flag(True))
        self.drain = self.forward(flag())
