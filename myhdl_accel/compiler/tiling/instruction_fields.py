"""The instruction for a nest and its tiling."""

from myhdl_accel.compiler.tiling.loop_nest import LoopNest
from myhdl_accel.compiler.tiling.tiles import TargetParameters, Tiling
from myhdl_accel.spec.instruction import Instruction


def build_loop_instruction(target: TargetParameters, nest: LoopNest, tiling: Tiling) -> Instruction:
    """All but the addresses, the zero points and the vector unit's settings."""
    bounds, streamed, grid = nest.bounds, nest.streamed, tiling.grid
    full_tile, last_tile = grid.shapes[0], grid.shapes[3]
    batch_results, line_results, pixel_results = nest.output_steps
    taps = bounds.held_taps
    instruction = Instruction(
        opcode=bounds.opcode,
        keep_held=grid.keep_held,
        keep_streamed=grid.keep_streamed,
        batches=bounds.batches,
        column_blocks=grid.column_blocks,
        line_blocks=grid.line_blocks,
        output_blocks=grid.output_blocks,
        tap_lines=bounds.taps[0],
        tap_columns=bounds.taps[1],
        run_bytes=bounds.run_bytes,
        task_slices=grid.slices,
        single_slices=tiling.single_slices,
        chunk_bytes=tiling.chunk_slices * target.vector_bytes,
        row_per_task=bounds.row_per_task,
        reduce_rows=full_tile.reduce_rows,
        depthwise=bounds.depthwise,
        held_taps=taps,
        window_channels=target.count_window_channels(bounds),
        outputs=full_tile.outputs,
        last_outputs=last_tile.outputs,
        tiles=full_tile.tiles,
        last_tiles=last_tile.tiles,
        tile_words=target.tile_rows * taps,
        final_tile_words=full_tile.final_tile_rows * taps,
        last_final_tile_words=last_tile.final_tile_rows * taps,
        held_words=full_tile.held_words,
        streamed_words=full_tile.streamed_words,
        last_streamed_words=last_tile.streamed_words,
        ring_tile_words=full_tile.ring_tile_words,
        last_ring_tile_words=last_tile.ring_tile_words,
        input_lines=full_tile.input_lines,
        last_input_lines=last_tile.input_lines,
        input_columns=full_tile.input_columns,
        output_lines=full_tile.lines,
        last_output_lines=last_tile.lines,
        output_columns=full_tile.columns,
        streamed_batch_step=streamed.batch_step,
        image_bytes=streamed.image_bytes,
        line_bytes=streamed.line_bytes,
        line_start=streamed.start[0],
        line_block_step=full_tile.lines * bounds.window_stride[0] * streamed.step[0],
        line_tap_step=streamed.tap_step[0],
        line_step=streamed.step[0],
        column_start=streamed.start[1],
        column_block_step=full_tile.columns * bounds.window_stride[1] * streamed.step[1],
        column_group_step=streamed.group_step,
        column_tap_step=streamed.tap_step[1],
        column_step=streamed.step[1],
        output_batch_step=batch_results,
        output_line_block_step=full_tile.lines * line_results,
        output_column_block_step=full_tile.columns * pixel_results,
        output_line_step=line_results,
        output_column_step=pixel_results,
    )
    if not bounds.reduce_rows:
        instruction.window_lines, instruction.window_columns = bounds.window
        instruction.window_line_stride, instruction.window_column_stride = bounds.window_stride
    if held := nest.held:
        instruction.held_batch_step = held.batch_step
        instruction.held_block_step = full_tile.outputs * held.row_step
        instruction.held_row_step = held.row_step
        instruction.held_run_step = instruction.held_tap_step = held.inner_step
    return instruction
