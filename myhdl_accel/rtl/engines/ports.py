"""The interfaces between an engine and the block that feeds it.

An engine takes a tile of held rows, then the streamed rows for that tile, and gives every streamed
row's dot product with every held row. Tiles and their streamed rows pair up in order, and the next
tile loads while this one is in use.

Operands have the design's held and streamed formats, with the first in the lowest bits. Both
`ready` signals are registers. Results cannot be stalled: the feeder reserves space for them before
it offers rows.
"""

from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import flag, signed, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits

TAG_BITS = 2


class HeldRows(Stream[Forward, Backward]):
    """`data` is one row. `last` ends a tile, which has from 1 to `tile_rows` rows."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.data = self.forward(unsigned(design.shape.vector * design.formats.held.bits))
        self.last = self.forward(flag())


class StreamedRows(Stream[Forward, Backward]):
    """`data` is `streamed_rows` rows. `last` ends the tile's rows; `tag` is valid only with it."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        operand_count = design.shape.streamed_rows * design.shape.vector
        self.data = self.forward(unsigned(operand_count * design.formats.streamed.bits))
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))


class WindowSettings(Interface[Forward]):
    """The instruction fields of these names. They change only while no streamed row is inside.

    For an engine with `EngineShape.window`, no held row is inside either.
    """

    def __init__(self) -> None:
        self.depthwise = self.forward(flag())
        self.window_lines = self.forward(unsigned(4))
        self.window_columns = self.forward(unsigned(4))
        self.window_line_stride = self.forward(unsigned(4))
        self.window_column_stride = self.forward(unsigned(4))
        self.window_channels = self.forward(unsigned(8))
        self.input_columns = self.forward(unsigned(12))
        self.output_columns = self.forward(unsigned(12))


class ResultSideband(Interface[Forward]):
    """With `valid`, the sums are those of held rows `part * lanes` and up.

    A streamed transfer gives one result for each part that holds rows of the tile, in any order,
    the final one with `row_end`. The tile's final result also has `last`, and the `tag`.
    """

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.part = self.forward(unsigned(index_bits(design.shape.parts)))
        self.row_end = self.forward(flag())
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))


class EngineResults(Interface[Forward]):
    """`sums` has `lanes` sums for each streamed row. Those of absent held rows are undefined."""

    def __init__(self, design: Design) -> None:
        sum_count = design.shape.streamed_rows * design.shape.lanes
        self.sideband = ResultSideband[Forward](design)
        self.sums = tuple(
            self.forward(signed(design.formats.engine_sum.bits)) for _ in range(sum_count)
        )


class EngineActivity(Interface[Forward]):
    """For the counters: `busy` in each cycle of multiplying, `ram_read` as a cell reads its RAM."""

    def __init__(self) -> None:
        self.busy = self.forward(flag())
        self.ram_read = self.forward(flag())
