"""Chooses the tasks of a loop nest: the tiling with the fewest estimated cycles."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from myhdl_accel.compiler.tiling.cost import CostModel
from myhdl_accel.compiler.tiling.loop_nest import LoopBounds, LoopNest
from myhdl_accel.compiler.tiling.tiles import TargetParameters, TileGrid, TileShape, Tiling
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, RECORD_BYTES
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.spec.row_operations import MAX_TASK_ROWS
from myhdl_accel.spec.sizes import VECTOR_TASKS

TOP_CANDIDATE_COUNT = 6
MAX_SINGLE_SLICES = 255
CANDIDATE_SIZES = sorted({n << power for n in (4, 5, 6, 7) for power in range(11)} | {1, 2, 3})
"""Line counts to try: four to each doubling."""
INSTRUCTION_SWITCH_CYCLES = 33
"""The engine's idle cycles between two instructions that overlap."""
_DEFAULT_TILE_COLUMNS = 16
LONG_TASK_CYCLES, SHORT_TASK_WEIGHT, MAX_SHORT_TASK_FRACTION = 1024, 0.4, 0.01
"""A next layer loads only during this one's last few tasks, so it waits longer after short ones."""
PARTIAL_DEPTH_PENALTY_CYCLES, PARTIAL_DEPTH_PENALTY_FRACTION = 50, 0.03
"""What tiles that leave some of the engine's depth unused must save, as they cost more reads."""


def plan_nest(target: TargetParameters, nest: LoopNest) -> list[tuple[LoopNest, Tiling]] | None:
    """A nest and a tiling for each instruction, or None if not even one pixel fits the memories.

    Tasks divide the columns exactly, so a column count with no large divisor is split in two.
    """
    bounds = nest.bounds
    tiling = find_best_tiling(target, bounds)
    if tiling is None:
        return None
    width = target.window.output_columns if target.window else _DEFAULT_TILE_COLUMNS
    remainder = bounds.columns % width
    if remainder and bounds.columns > width and tiling.grid.shapes[0].columns < width / 2:
        main = bounds.columns - remainder
        first = find_best_tiling(target, replace(bounds, columns=main))
        second = find_best_tiling(target, replace(bounds, columns=remainder))
        if first and second and first.cycles + second.cycles < tiling.cycles:
            return [
                (nest.slice_columns(0, main), first),
                (nest.slice_columns(main, remainder), second),
            ]
    return _split_channel_blocks(target, nest, tiling)


def _split_channel_blocks(
    target: TargetParameters, nest: LoopNest, tiling: Tiling
) -> list[tuple[LoopNest, Tiling]]:
    """An instruction for each few blocks of a depthwise nest, if that saves reloading records.

    The read DMA limits such a nest, and the vector unit keeps the records of VECTOR_TASKS blocks.
    """
    bounds, grid = nest.bounds, tiling.grid
    reloads_records = bounds.vector and not bounds.shared_record
    if not (bounds.depthwise and reloads_records and target.overlap and not target.window):
        return [(nest, tiling)]
    tile, part_count = grid.shapes[0], ceil_div(grid.output_blocks, VECTOR_TASKS)
    pixel_blocks = bounds.batches * grid.column_blocks * grid.line_blocks
    reload_cycles = (pixel_blocks - 1) * bounds.channels * RECORD_BYTES // target.word_bytes
    fetch_cycles = 2 * INSTRUCTION_BYTES // target.word_bytes
    saved_cycles = reload_cycles - part_count * (INSTRUCTION_SWITCH_CYCLES + fetch_cycles)
    if part_count == 1 or saved_cycles <= 0:
        return [(nest, tiling)]
    parts, part_channels = [], VECTOR_TASKS * tile.outputs
    for first in range(0, bounds.channels, part_channels):
        part = nest.slice_channel_blocks(first, min(part_channels, bounds.channels - first))
        outputs = min(tile.outputs, part.bounds.channels)
        shape = TileShape(target, part.bounds, tile.lines, tile.columns, outputs)
        cycles = (tiling.cycles - saved_cycles) * part.bounds.channels // bounds.channels
        parts.append(
            (part, replace(tiling, grid=TileGrid(target, part.bounds, shape), cycles=cycles))
        )
    return parts


@lru_cache(maxsize=1024)
def find_best_tiling(target: TargetParameters, bounds: LoopBounds) -> Tiling | None:
    """Tile shapes are ranked with ideal loads, and the best few are tried with real chunks."""
    grids = [TileGrid(target, bounds, tile) for tile in _enumerate_tile_shapes(target, bounds)]
    models = [CostModel(target, bounds, grid) for grid in grids]
    floors = [
        _compute_tiling_cost(target, bounds, grid, model.busy_cycles)
        for grid, model in zip(grids, models, strict=True)
    ]
    ranked: list[tuple[float, int]] = []
    for index in sorted(range(len(grids)), key=floors.__getitem__):
        if (
            len(ranked) >= TOP_CANDIDATE_COUNT
            and floors[index] > ranked[TOP_CANDIDATE_COUNT - 1][0]
        ):
            break
        grid = grids[index]
        cycles = models[index].estimate_cycles(_list_chunk_sizes(target, bounds, grid)[-1], -1)
        insort(ranked, (_compute_tiling_cost(target, bounds, grid, cycles), index))
    top_candidates = [(grids[index], models[index]) for _, index in ranked[:TOP_CANDIDATE_COUNT]]
    tilings = [
        Tiling(grid, chunk_slices, count, model.estimate_cycles(chunk_slices, count))
        for grid, model in top_candidates
        for chunk_slices in _list_chunk_sizes(target, bounds, grid)
        for count in _list_single_slice_counts(grid, chunk_slices)
    ]

    def get_rank(tiling: Tiling) -> tuple[float, int]:
        """At equal cost, longer chunks make longer bursts."""
        return _compute_tiling_cost(
            target, bounds, tiling.grid, tiling.cycles
        ), -tiling.chunk_slices

    return min(tilings, key=get_rank, default=None)


def _compute_tiling_cost(
    target: TargetParameters, bounds: LoopBounds, grid: TileGrid, cycles: float
) -> float:
    tile = grid.shapes[0]
    if target.overlap and bounds.vector and not bounds.is_single_part:
        task_cycles = grid.slices * tile.streamed_words * ceil_div(tile.outputs, target.lanes)
        penalty = SHORT_TASK_WEIGHT * max(0, LONG_TASK_CYCLES - task_cycles)
        cycles += min(penalty, MAX_SHORT_TASK_FRACTION * cycles)
    if grid.output_blocks > 1 and tile.outputs % target.tile_rows and not tile.reduce_rows:
        return cycles + max(PARTIAL_DEPTH_PENALTY_CYCLES, PARTIAL_DEPTH_PENALTY_FRACTION * cycles)
    return cycles


def _enumerate_tile_shapes(target: TargetParameters, bounds: LoopBounds) -> Iterator[TileShape]:
    words_per_pixel = 1 if bounds.is_single_part else target.parts
    max_pixels = target.ring_words // words_per_pixel * target.streamed_rows
    if bounds.reduce_rows:
        max_pixels = 1
    max_windows = (bounds.max_patch_columns - bounds.window[1]) // bounds.window_stride[1] + 1
    max_columns = min(max_pixels, max_windows)
    if target.window and not bounds.is_pooling:
        max_columns = target.window.output_columns
    if bounds.sweeps_rows and not bounds.row_per_task:
        max_columns = min(max_columns, MAX_TASK_ROWS)
    widths = [n for n in range(1, min(bounds.columns, max_columns) + 1) if bounds.columns % n == 0]
    if bounds.row_per_task:
        widths = [width for width in widths if width == bounds.columns]
    for outputs in _list_output_counts(target, bounds):
        for columns in widths:
            max_lines = 1 if bounds.sweeps_rows else max_pixels // columns
            for lines in _list_line_counts(bounds.lines, max_lines):
                tile = TileShape(target, bounds, lines, columns, outputs)
                if not tile.fits(target):
                    break
                yield tile


def _list_output_counts(target: TargetParameters, bounds: LoopBounds) -> list[int]:
    if bounds.block_outputs:
        return [min(bounds.block_outputs, bounds.channels)]
    parts = target.parts
    counts = {target.lanes * n for n in (1, 2, 3, 4, 6, 8, 16, 32, 64, parts, 2 * parts)}
    if bounds.held_taps * target.lanes > target.held_words:
        counts.add(max(1, target.held_words // bounds.held_taps))
    return sorted({min(count, bounds.channels) for count in counts if count <= target.max_outputs})


def _list_line_counts(lines: int, maximum: int) -> list[int]:
    """Each candidate size, and the size that splits `lines` evenly into as many blocks."""
    sizes = [n for n in CANDIDATE_SIZES if n < min(lines, maximum)] + [min(lines, max(1, maximum))]
    return sorted({*sizes, *(ceil_div(lines, ceil_div(lines, size)) for size in sizes)})


def _list_chunk_sizes(target: TargetParameters, bounds: LoopBounds, grid: TileGrid) -> list[int]:
    """Slices per request. The next request must find free slots while this one is in use."""
    free_slots = min(grid.held_slots, grid.streamed_slots) // 4
    maximum = max(1, min(target.max_chunk, target.count_run_slices(bounds), free_slots))
    return sorted({min(size, maximum) for size in (1, 2, 4, 8, 16)})


def _list_single_slice_counts(grid: TileGrid, chunk_slices: int) -> list[int]:
    counts = (0, 2 * chunk_slices, grid.slices, 2 * grid.slices, 4 * grid.slices)
    return sorted({min(count, MAX_SINGLE_SLICES) for count in counts}) if chunk_slices > 1 else [0]
