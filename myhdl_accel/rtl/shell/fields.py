"""The instruction fields that each stage after the controller has a copy of."""

from myhdl_accel.rtl.common.fields import FieldSet
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.engines.ports import WindowSettings
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.spec.design import Design


class ZeroPointFields(FieldSet[Forward]):
    held_zero: Forward
    held_signed: Forward
    held_zero_per_row: Forward
    streamed_zero: Forward
    streamed_signed: Forward


class PitchFields(FieldSet[Forward]):
    held_words: Forward
    streamed_words: Forward


class TileFields(FieldSet[Forward]):
    task_slices: Forward
    tiles: Forward
    last_tiles: Forward
    tile_words: Forward
    final_tile_words: Forward
    last_final_tile_words: Forward
    held_words: Forward
    streamed_words: Forward
    last_streamed_words: Forward


class ComputeFields(TileFields[Forward]):
    opcode: Forward
    last: Forward
    pause: Forward
    reduce_rows: Forward
    outputs: Forward
    last_outputs: Forward
    ring_tile_words: Forward
    last_ring_tile_words: Forward


class DrainFields(FieldSet[Forward]):
    opcode: Forward
    depthwise: Forward
    outputs: Forward
    last_outputs: Forward
    output_lines: Forward
    last_output_lines: Forward
    output_columns: Forward
    ring_tile_words: Forward
    last_ring_tile_words: Forward


class WriteFields(FieldSet[Forward]):
    narrow_output: Forward
    output_on_chip: Forward
    output_in_working_area: Forward
    last_outputs: Forward
    output_lines: Forward
    last_output_lines: Forward
    output_columns: Forward
    output_address: Forward
    output_line_step: Forward
    output_column_step: Forward


class StageFields(Interface[Forward]):
    """A stage's fields are steady while it works on an instruction."""

    def __init__(self, design: Design) -> None:
        self.zero_points = ZeroPointFields[Forward](design)
        self.pitches = PitchFields[Forward](design)
        self.preload = TileFields[Forward](design)
        self.compute = ComputeFields[Forward](design)
        self.window = WindowSettings[Forward]()
        self.drain = DrainFields[Forward](design)
        self.vector = VectorFields[Forward](design)
        self.write = WriteFields[Forward](design)
