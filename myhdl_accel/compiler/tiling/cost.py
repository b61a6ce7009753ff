"""An estimate of a tiling's cycles, for choosing among tilings. It is never reported as a result.

Loading, computing and draining overlap. The loads limit the rate up to some slice, and the engine
limits it after that; the estimate is the maximum over all such slices.
"""

import math

from myhdl_accel.compiler.tiling.loop_nest import LoopBounds
from myhdl_accel.compiler.tiling.tiles import TargetParameters, TileGrid, TileShape
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, RECORD_BYTES
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.spec.sizes import VECTOR_TASKS

MEMORY_ROUND_TRIP_CYCLES = 56
"""From a load request to its first word, at the default memory latency."""
PIPELINE_CYCLES = 125
"""The latency of an instruction through the shell, without the memory round trips."""
TASKS_IN_FLIGHT, TASK_LATENCY_CYCLES = 5, 135
"""The tasks between the controller and the write DMA, and their delay beside their own cycles."""
LOAD_GAP_CYCLES, CHUNK_ISSUE_CYCLES, RUN_ISSUE_CYCLES, HAZARD_STALL_CYCLES = 2, 4, 6, 6
ROW_STATISTICS_CYCLES = 40
"""The stall after a sweep over fewer rows than this."""


def get_min_cycles(target: TargetParameters, bounds: LoopBounds) -> int:
    """A bound that no tiling beats: each streamed row passes each group of lanes in a cycle."""
    rows = bounds.batches * bounds.lines * bounds.columns * target.count_task_slices(bounds)
    lane_groups = ceil_div(bounds.channels, min(bounds.block_outputs or target.lanes, target.lanes))
    return rows * lane_groups // target.streamed_rows


class CostModel:
    def __init__(self, target: TargetParameters, bounds: LoopBounds, grid: TileGrid) -> None:
        self._target, self._bounds, self._grid = target, bounds, grid
        repeats = bounds.batches * grid.column_blocks
        self._task_counts = [
            repeats * lines * outputs
            for lines in (grid.line_blocks - 1, 1)
            for outputs in (grid.output_blocks - 1, 1)
        ]
        self._slice_cycles = [self._estimate_slice_cycles(tile) for tile in grid.shapes]
        self._drain_cycles = [self._estimate_drain_cycles(tile) for tile in grid.shapes]
        self._compute_cycles = grid.slices * self._sum_over_tasks(self._slice_cycles)
        if grid.output_blocks > 1:
            # The next task's first tile loads during the last output block's final slice.
            load_cycles = grid.shapes[0].held_words / grid.shapes[0].tiles
            self._compute_cycles += sum(
                self._task_counts[n] * max(0, load_cycles - self._slice_cycles[n]) for n in (1, 3)
            )
        self._phases: dict[int, list[tuple[int, float, float]]] = {}

    @property
    def busy_cycles(self) -> float:
        """The engine's cycles and the last task's drain, which every estimate includes."""
        return self._compute_cycles + self._drain_cycles[3]

    def estimate_cycles(self, chunk_slices: int, single_slices: int) -> int:
        """With `single_slices` below 0, as if a chunk arrived as soon as a single slice."""
        grid, slice_cycles, drain_cycles = self._grid, self._slice_cycles, self._drain_cycles
        chunked = self._get_phases(chunk_slices)
        single = self._get_phases(1) if single_slices > 0 else chunked
        wait = (
            min(chunk_slices, self._target.count_run_slices(self._bounds))
            if single_slices >= 0
            else 1
        )
        loaded = computed = lag = first_done = 0.0
        for (slices, load, compute), (_, single_load, _) in zip(chunked, single, strict=True):
            early = min(max(single_slices, 0), slices)
            single_slices -= early
            for count, slice_load, step in ((early, single_load, 1), (slices - early, load, wait)):
                if count:
                    lag = max(lag, loaded + step * slice_load - computed)
                    loaded, computed = loaded + count * slice_load, computed + count * compute
                    lag = max(lag, loaded + step * compute - computed)
            first_done = first_done or lag + computed

        lag = max(lag, self._estimate_last_block_stalls(chunk_slices))
        finish = lag + self._compute_cycles + drain_cycles[3]
        if sum(self._task_counts) > 1:
            before_last = drain_cycles[2] if grid.output_blocks > 1 else drain_cycles[1]
            finish += max(0, before_last - grid.slices * slice_cycles[3])
        if self._bounds.is_single_part:
            # Loads are as slow as the engine here, so they cannot make up for a short last block.
            repeats = self._bounds.batches * grid.column_blocks
            finish += repeats * (slice_cycles[0] - slice_cycles[2]) / 2
        target = self._target
        fixed = (
            PIPELINE_CYCLES + MEMORY_ROUND_TRIP_CYCLES + 2 * INSTRUCTION_BYTES // target.word_bytes
        )
        return round(
            fixed + target.latency + max(finish, first_done + self._sum_over_tasks(drain_cycles))
        )

    def _estimate_last_block_stalls(self, chunk_slices: int) -> float:
        """A short last line block loads every held row for few pixels, so it can wait for loads.

        The phases would let it spend the time that earlier blocks saved, but the loads can be
        ahead only by as many slices as the memories hold.
        """
        bounds, grid, tile = self._bounds, self._grid, self._grid.shapes[2]
        if grid.keep_held or bounds.is_single_part or tile is grid.shapes[0]:
            return 0
        held, streamed = (
            self._estimate_load_cycles(rows, bounds.run_bytes, is_aligned, chunk_slices)
            for rows, is_aligned in (
                (tile.held_words, bounds.held_aligned),
                (tile.streamed_rows, bounds.streamed_aligned),
            )
        )
        load = held + streamed / (grid.output_blocks if grid.keep_streamed else 1)
        deficit = (load - self._slice_cycles[2]) * grid.slices * grid.output_blocks
        stalls = max(0, deficit - load * min(grid.held_slots, grid.streamed_slots))
        return bounds.batches * grid.column_blocks * stalls

    def _sum_over_tasks(self, cycles: list[float]) -> float:
        return math.sumprod(self._task_counts, cycles)

    def _get_phases(self, chunk_slices: int) -> list[tuple[int, float, float]]:
        if chunk_slices not in self._phases:
            self._phases[chunk_slices] = self._compute_phases(chunk_slices)
        return self._phases[chunk_slices]

    def _compute_phases(self, chunk_slices: int) -> list[tuple[int, float, float]]:
        """Slice count, load cycles and compute cycles: the first task, its block, and the rest."""
        bounds, grid, slice_cycles = self._bounds, self._grid, self._slice_cycles
        full_tile, last_tile, slices = grid.shapes[0], grid.shapes[3], grid.slices
        held = [
            self._estimate_load_cycles(
                tile.held_words, bounds.run_bytes, bounds.held_aligned, chunk_slices
            )
            for tile in (full_tile, last_tile)
        ]
        streamed = [
            self._estimate_load_cycles(
                tile.streamed_rows, tile.streamed_run_bytes, bounds.streamed_aligned, chunk_slices
            )
            for tile in (full_tile, last_tile)
        ]
        parameter_cycles = self._estimate_parameter_loads(full_tile) / slices
        tasks, full_blocks = sum(self._task_counts), grid.output_blocks - 1

        held_block = full_blocks * held[0] + held[1]
        held_loads = tasks // grid.output_blocks
        if grid.keep_held:
            held_loads = bounds.batches if bounds.held_per_batch else 1
        streamed_loads = 1 if grid.keep_streamed else grid.output_blocks
        streamed_image = (grid.line_blocks - 1) * streamed[0] + streamed[1]
        images = bounds.batches * grid.column_blocks
        totals = (
            (1, held[0] + streamed[0], slice_cycles[0]),
            (
                1 + full_blocks,
                held_block + streamed_loads * streamed[0],
                full_blocks * slice_cycles[0] + slice_cycles[1],
            ),
            (
                tasks,
                held_loads * held_block + streamed_loads * images * streamed_image,
                self._compute_cycles / slices,
            ),
        )

        run_slices = self._target.count_run_slices(bounds)
        issue_cycles = (
            ceil_div(run_slices, chunk_slices) * CHUNK_ISSUE_CYCLES + RUN_ISSUE_CYCLES
        ) / run_slices
        slots = min(grid.streamed_slots, grid.held_slots)
        phases, previous = [], (0, 0.0, 0.0)
        for total in totals:
            if count := total[0] - previous[0]:
                load, compute = (total[1] - previous[1]) / count, (total[2] - previous[2]) / count
                # A slot is taken from the request for its slice until that has been used.
                turnover = (
                    (MEMORY_ROUND_TRIP_CYCLES + chunk_slices * (load + compute)) / slots
                    if load
                    else 0
                )
                task_latency = TASK_LATENCY_CYCLES + load + compute + self._drain_cycles[0]
                task_turnover = task_latency / TASKS_IN_FLIGHT / slices
                load = max(load + parameter_cycles, issue_cycles, turnover, task_turnover)
                phases.append((count * slices, load, compute))
            previous = total
        return phases

    def _estimate_load_cycles(
        self, rows: int, run_bytes: int, aligned: bool, chunk_slices: int
    ) -> float:
        """Cycles to load a slice of this many rows."""
        if not rows:
            return 0
        target = self._target
        chunk_bytes = chunk_slices * target.vector_bytes
        full_chunks, remainder = divmod(run_bytes, chunk_bytes)
        chunks = full_chunks + (remainder > 0)
        words: float = full_chunks * ceil_div(chunk_bytes, target.word_bytes)
        words += ceil_div(remainder, target.word_bytes)
        if not aligned or (chunks > 1 and chunk_bytes % target.word_bytes):
            words += chunks * min(1.0, (min(run_bytes, chunk_bytes) - 1) / target.word_bytes)
        return max(rows * words, (rows + LOAD_GAP_CYCLES) * chunks) / target.count_run_slices(
            self._bounds
        )

    def _estimate_parameter_loads(self, tile: TileShape) -> float:
        bounds = self._bounds
        record_count = 1 if bounds.shared_record else tile.outputs
        records = record_count * RECORD_BYTES / self._target.word_bytes if bounds.vector else 0
        if bounds.shared_record or VECTOR_TASKS % self._grid.output_blocks == 0:
            # Only the first tasks load their records.
            records *= min(1, VECTOR_TASKS / sum(self._task_counts))
        zeros = tile.outputs if bounds.zeros_per_row and not self._grid.keep_held else 0
        return records + (LOAD_GAP_CYCLES + 1) * bounds.vector + zeros + tile.side_words

    def _estimate_slice_cycles(self, tile: TileShape) -> float:
        target, bounds = self._target, self._bounds
        if bounds.is_pooling:
            return tile.streamed_words + (HAZARD_STALL_CYCLES if tile.short else 0)
        streaming = tile.streamed_words
        if target.window:
            channels = 1 if bounds.depthwise else target.count_window_channels(bounds)
            steps = bounds.window[0] * bounds.window[1] * channels
            streaming = max(tile.lines * steps, tile.streamed_rows)
        # The next tile loads while this one is in use, so the slower of the two counts.
        full = streaming * target.parts, target.tile_rows * bounds.held_taps
        final_parts = ceil_div(tile.final_tile_rows, target.lanes)
        final = streaming * final_parts, tile.final_tile_rows * bounds.held_taps
        if tile.tiles == 1:
            cycles = max(*final, 2)
        else:
            cycles = (tile.tiles - 2) * max(*full, 2)
            cycles += max(full[0], final[1], 2) + max(final[0], full[1], 2)
        if not tile.short:
            return cycles
        # The next slice's first tile loads during the stall.
        first_streaming, first_load = final if tile.tiles == 1 else full
        hidden_cycles = max(0, first_load - first_streaming)
        return cycles + max(0, target.latency + HAZARD_STALL_CYCLES - hidden_cycles)

    def _estimate_drain_cycles(self, tile: TileShape) -> float:
        target, bounds = self._target, self._bounds
        row_bytes = tile.outputs * bounds.result_bytes
        beats = ceil_div(row_bytes, target.bus_bytes)
        groups = ceil_div(tile.outputs, target.drain_lanes)
        if bounds.sweeps_rows:
            # The average of all sweeps, of which only the last has further passes.
            passes = 1 + (bounds.vector_passes - 1) / bounds.lines
            wait = ROW_STATISTICS_CYCLES * (
                bounds.row_per_task or tile.pixels < ROW_STATISTICS_CYCLES
            )
            return tile.pixels * groups * passes + 4 + wait / self._grid.output_blocks
        row: float = max(groups * bounds.vector_passes, beats)
        contiguous = bounds.output_dense and tile.outputs == bounds.channels
        if not contiguous and (not bounds.output_aligned or row_bytes % target.bus_bytes):
            row += min(row_bytes, target.bus_bytes) / target.bus_bytes / 2
        return tile.pixels * row + 2
