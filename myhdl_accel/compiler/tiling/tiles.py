"""The tiles into which a loop nest is cut, each one task, and the memory that each needs."""

from dataclasses import dataclass
from functools import lru_cache

from myhdl_accel.compiler.tiling.loop_nest import LoopBounds
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import MAX_GRID_SIDE
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.spec.sizes import VECTOR_TASKS


class TargetParameters:
    """A design's sizes as plain numbers, as the planner reads them many times."""

    def __init__(self, design: Design) -> None:
        shape, sizes = design.shape, design.sizes
        self.lanes, self.parts, self.tile_rows = shape.lanes, shape.parts, shape.tile_rows
        self.streamed_rows, self.latency = shape.streamed_rows, shape.latency
        self.window, self.vector = shape.window, shape.vector
        self.operand_bytes = design.formats.streamed.storage_bytes
        self.vector_bytes = sizes.vector_bytes
        self.word_bytes, self.bus_bytes = sizes.word_bytes, sizes.bus_bytes
        self.held_words, self.streamed_words = sizes.held_words, sizes.streamed_words
        self.ring_words, self.drain_lanes = design.ring_words, sizes.drain_lanes
        self.side_words = sizes.side_words // VECTOR_TASKS
        self.max_outputs, self.max_chunk = sizes.max_task_outputs, sizes.max_chunk_slices
        self.in_place_outputs = sizes.pool_lanes if sizes.reduces_rows else 0
        self.overlap = design.overlap
        self.is_short_slice = sizes.is_short_slice

    def count_run_slices(self, bounds: LoopBounds) -> int:
        return ceil_div(bounds.run_bytes, self.vector_bytes)

    def count_task_slices(self, bounds: LoopBounds) -> int:
        return self.count_run_slices(bounds) * bounds.taps[0] * bounds.taps[1]

    def count_window_channels(self, bounds: LoopBounds) -> int:
        return min(self.vector, bounds.run_bytes // self.operand_bytes)


get_target_parameters = lru_cache(maxsize=64)(TargetParameters)


class TileShape:
    """A task of `lines` by `columns` pixels and `outputs` channels."""

    def __init__(
        self, target: TargetParameters, bounds: LoopBounds, lines: int, columns: int, outputs: int
    ):
        self.lines, self.columns, self.outputs = lines, columns, outputs
        self.pixels = lines * columns
        self.input_lines, self.input_columns = (
            bounds.get_patch_size(0, lines),
            bounds.get_patch_size(1, columns),
        )
        self.streamed_rows = self.input_lines * self.input_columns
        self.streamed_words = ceil_div(self.streamed_rows, target.streamed_rows)
        self.streamed_run_bytes = (
            outputs * target.operand_bytes if bounds.depthwise else bounds.run_bytes
        )
        self.held_words = 0 if bounds.is_pooling else outputs * bounds.held_taps
        self.tiles = ceil_div(outputs, target.tile_rows)
        self.final_tile_rows = outputs - (self.tiles - 1) * target.tile_rows
        groups = ceil_div(self.pixels, target.streamed_rows)
        self.ring_tile_words = groups * target.parts
        self.ring_words = groups if bounds.is_single_part else self.tiles * self.ring_tile_words
        self.side_words = self.pixels * ceil_div(outputs * bounds.side_bytes, target.word_bytes)
        # A single ring word can accumulate in place, which has no hazard.
        is_single_word = self.pixels == 1 and outputs <= target.in_place_outputs
        self.reduce_rows = bounds.reduce_rows or (is_single_word and not bounds.sweeps_rows)
        self.short = not self.reduce_rows and target.is_short_slice(groups, outputs)

    def fits(self, target: TargetParameters) -> bool:
        return (
            self.ring_words <= target.ring_words
            and self.held_words <= target.held_words
            and self.streamed_words <= target.streamed_words
            and self.side_words <= target.side_words
            and max(self.input_lines, self.input_columns) <= MAX_GRID_SIDE
        )


class TileGrid:
    """A nest's tasks.

    `shapes` has the full tile, then the last in outputs, in lines and in both.
    """

    def __init__(self, target: TargetParameters, bounds: LoopBounds, full_tile: TileShape) -> None:
        self.line_blocks = ceil_div(bounds.lines, full_tile.lines)
        self.column_blocks = bounds.columns // full_tile.columns
        self.output_blocks = ceil_div(bounds.channels, full_tile.outputs)
        last_lines = bounds.lines - (self.line_blocks - 1) * full_tile.lines
        last_outputs = bounds.channels - (self.output_blocks - 1) * full_tile.outputs
        self.shapes = [
            full_tile
            if (lines, outputs) == (full_tile.lines, full_tile.outputs)
            else TileShape(target, bounds, lines, full_tile.columns, outputs)
            for lines in (full_tile.lines, last_lines)
            for outputs in (full_tile.outputs, last_outputs)
        ]
        self.slices = target.count_task_slices(bounds)
        self.held_slots = target.held_words // max(1, full_tile.held_words)
        self.streamed_slots = target.streamed_words // full_tile.streamed_words
        self.keep_held = (
            not bounds.is_pooling and self.slices * self.output_blocks <= self.held_slots
        )
        self.keep_streamed = bounds.block_outputs is None and self.slices <= self.streamed_slots


@dataclass(frozen=True)
class Tiling:
    grid: TileGrid
    chunk_slices: int
    single_slices: int
    cycles: int
