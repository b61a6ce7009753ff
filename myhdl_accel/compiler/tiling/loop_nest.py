"""A loop nest: the loops of a layer, or of a part of one, before they are tiled into tasks."""

from dataclasses import dataclass, replace

from myhdl_accel.ir.window import Pair
from myhdl_accel.spec.instruction import MAX_GRID_SIDE, Opcode


@dataclass(frozen=True)
class LoopBounds:
    """All that decides a nest's speed. It is the planner's cache key."""

    batches: int
    lines: int
    columns: int
    channels: int
    run_bytes: int
    taps: Pair = (1, 1)
    opcode: Opcode = Opcode.MULTIPLY
    block_outputs: int | None = None
    """Output channels in a task, where each block of them reads input channels of its own."""
    window: Pair = (1, 1)
    window_stride: Pair = (1, 1)
    """Of the window that the engine slides by itself."""
    held_taps: int = 1
    """Held rows per output channel and slice."""
    max_patch_columns: int = MAX_GRID_SIDE
    depthwise: bool = False
    reduce_rows: bool = False
    """A task is one output pixel, and the accumulators add up the rows of its `window`."""
    held_per_batch: bool = False
    zeros_per_row: bool = False
    held_aligned: bool = True
    streamed_aligned: bool = True
    output_aligned: bool = True
    output_dense: bool = False
    """A pixel's results directly follow those of the one before it."""
    result_bytes: int = 4
    side_bytes: int = 0
    vector: bool = False
    shared_record: bool = False
    vector_passes: int = 1
    sweeps_rows: bool = False
    """The lines are the sweeps of a row operation, and each is a block of its own."""
    row_per_task: bool = False
    """All columns form one row of that operation, so a task must take them all."""

    @property
    def is_pooling(self) -> bool:
        return self.opcode != Opcode.MULTIPLY

    @property
    def is_single_part(self) -> bool:
        """Whether a pixel takes one ring word, whatever the engine's parts."""
        return self.is_pooling or self.depthwise

    def get_patch_size(self, axis: int, output_count: int) -> int:
        """Streamed rows along `axis` that `output_count` output pixels read."""
        return (output_count - 1) * self.window_stride[axis] + self.window[axis]


@dataclass(frozen=True)
class HeldAccessPattern:
    """Steps are in bytes, and `offset` counts from the held tensor's first element."""

    row_step: int
    inner_step: int = 0
    """From one run, or one of the engine's taps, to the next."""
    batch_step: int = 0
    offset: int = 0


@dataclass(frozen=True)
class StreamedAccessPattern:
    """Sizes and steps are in bytes, and `offset` counts from the streamed tensor's first element.

    A line offset outside `image_bytes`, or a column offset outside `line_bytes`, is padding.
    """

    image_bytes: int
    line_bytes: int
    step: Pair
    """From one streamed row to the next."""
    tap_step: Pair = (0, 0)
    start: Pair = (0, 0)
    offset: int = 0
    batch_step: int = 0
    group_step: int = 0
    zero: int = 0


@dataclass(frozen=True)
class LoopNest:
    bounds: LoopBounds
    held: HeldAccessPattern | None
    streamed: StreamedAccessPattern
    output_steps: tuple[int, int, int]
    """Results from one batch, line and pixel to the next."""
    first_result: int = 0
    """Counted from the output's first element."""
    first_channel: int = 0

    def slice_columns(self, first: int, count: int) -> LoopNest:
        """The nest that gives `count` output columns from column `first`."""
        streamed, stride = self.streamed, self.bounds.window_stride[1]
        start = streamed.start[0], streamed.start[1] + first * stride * streamed.step[1]
        return replace(
            self,
            bounds=replace(self.bounds, columns=count),
            streamed=replace(streamed, start=start),
            first_result=self.first_result + first * self.output_steps[2],
        )

    def slice_channel_blocks(self, first: int, count: int) -> LoopNest:
        """The nest that gives `count` channels from `first`, a multiple of `block_outputs`."""
        streamed, held, block_outputs = self.streamed, self.held, self.bounds.block_outputs
        assert held and block_outputs
        column = streamed.start[1] + first // block_outputs * streamed.group_step
        return replace(
            self,
            bounds=replace(self.bounds, channels=count),
            held=replace(held, offset=held.offset + first * held.row_step),
            streamed=replace(streamed, start=(streamed.start[0], column)),
            first_result=self.first_result + first,
            first_channel=self.first_channel + first,
        )
