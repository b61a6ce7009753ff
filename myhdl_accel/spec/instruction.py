"""The instruction format.

An instruction is one nest of loops. From the outside in: batches, column blocks, line blocks and
output blocks choose a *task*, whose sums stay in one ring; tap lines and tap columns choose a *run*
of operands that are contiguous in memory; and a run is cut into *slices* of one vector each.
An instruction reads memory once the results of the one before it have been written, unless it has
`overlap`.

Addresses are signed byte offsets from the start of the program, from the working area, or into the
third memory.
A field whose name starts with `last_` replaces its namesake in the last block of its loop.
"""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from myhdl_accel.util.errors import InputError

FORMAT_VERSION = 1
INSTRUCTION_BYTES = 256
RECORD_BYTES = 16
"""An output channel's record: bias (int64), multiplier (int32), shift (uint8), 3 spare bytes."""
MULTIPLIER_BITS = 32
MAX_SHIFT = 63
FIRST_ROUNDING_SHIFT = 31
"""See `double_rounding`."""
UPSCALE_SHIFT, SIDE_TERM_SHIFT = 20, 4
"""See Combine.ADD_SCALED_OWN."""
MAX_GRID_SIDE = 4095
TABLE_ENTRIES = 256
"""Entries in the vector unit's table, each as wide as an operand."""
PENDING_TASK_BITS = 2
"""The width of each limit in `pending_tasks`."""
LIMITED_TASK_COUNT = 4
"""The number of limits in `pending_tasks`."""


class Opcode(IntEnum):
    MULTIPLY = 1
    """Sums of products of the held and the streamed operand."""
    SUM = 2
    """Each channel of the streamed operand, summed over the taps, without the engine."""
    MAXIMUM = 3
    """As SUM, but the largest over the taps. Padding never wins."""


class Combine(IntEnum):
    """How the vector unit joins a scaled result `v` with its side operand `s`."""

    NONE = 0
    ADD = 1
    """round((v * own_multiplier + s * side_multiplier) / 2 ** combine_shift)"""
    MULTIPLY = 2
    """round(v * s * own_multiplier / 2 ** combine_shift)"""
    MAXIMUM = 3
    """The larger of ADD's two terms, rounded in the same way."""
    MINIMUM = 4
    """The smaller of ADD's two terms, rounded in the same way."""
    GREATER = 5
    """1 if ADD's first term is greater than its second, else 0."""
    LESS = 6
    """1 if ADD's first term is less than its second, else 0."""
    EQUAL = 7
    """1 if ADD's two terms are equal, else 0."""
    BIAS = 8
    """The side operand is as wide as a sum, and is added to it before scaling."""
    SCALED_PRODUCT = 9
    """round(v * s * side_multiplier * outer_multiplier / 2 ** combine_shift)"""
    ADD_SCALED_OWN = 10
    """round((t + s * 16 * side_multiplier) * outer_multiplier / 2 ** combine_shift), where t is
    round(v * 2 ** 20 * inner_multiplier / 2 ** inner_shift). `v` and `s` have 9 bits."""
    ADD_SCALED_SIDE = 11
    """As ADD_SCALED_OWN, with `v` and `s` exchanged."""


class RowOperation(IntEnum):
    """An operation on each pixel's channels, for Opcode.SUM of one tap of 8-bit values `x`.

    The line blocks are sweeps over the same pixels, at most 256 to a task: three for SOFTMAX and
    two for the others. Only the last writes results. The sweeps before it give each pixel a
    denominator D = (T * side_multiplier - S ** 2) * 2 ** 10 + epsilon, where epsilon's low word is
    `inner_multiplier` and its high word `outer_multiplier`. `combine_shift` counts modulo 64.
    """

    NONE = 0
    SOFTMAX = 1
    """e * 2 ** (16 - combine_shift) / D replaces the scaled result. `x` is not negative, e is the
    32-bit entry of the table for x - max(x), T is the sum of e, and S is 0."""
    LAYER_NORM = 2
    """(x * side_multiplier - S) * 2 ** (16 - combine_shift) / sqrt(D) replaces the sum. T is the
    sum of x ** 2, and S that of x."""
    RMS_NORM = 3
    """As LAYER_NORM, with S = 0."""


def _unsigned(bits: int, text: str, default: int = 0) -> Any:
    return field(default=default, metadata={"bits": bits, "signed": False, "help": text})


def _signed(bits: int, text: str, default: int = 0) -> Any:
    return field(default=default, metadata={"bits": bits, "signed": True, "help": text})


def _count(bits: int, text: str) -> Any:
    return _unsigned(bits, text, default=1)


def _flag(text: str) -> Any:
    return _unsigned(1, text)


def _offset(text: str) -> Any:
    return field(default=0, metadata={"bits": 32, "signed": True, "help": text, "is_offset": True})


@dataclass
class Instruction:
    """Fields fill little-endian 32-bit words from bit 0, in this order, and none straddles two."""

    design_id: int = _unsigned(32, "The identifier of the design that this was compiled for.")
    opcode: int = _unsigned(8, "An Opcode.")
    last: int = _flag("The program ends with this instruction.")
    pause: int = _flag("A layer ends with this instruction: see STEP and PROFILE.")
    keep_held: int = _flag("Load all held rows once, and use them for every block of pixels.")
    keep_streamed: int = _flag("Load a block of pixels once, and use it for every output block.")
    held_signed: int = _flag("Held operands are signed.")
    streamed_signed: int = _flag("Streamed operands are signed.")
    held_on_chip: int = _flag("The held operand is in the third memory.")
    streamed_on_chip: int = _flag("The streamed operand is in the third memory.")
    side_on_chip: int = _flag("The side operand is in the third memory.")
    output_on_chip: int = _flag("The output goes to the third memory.")
    held_zero_per_row: int = _flag("Each output channel has its own zero point, in memory.")
    depthwise: int = _flag(
        "Each lane of the window has its own channel, and a pixel's row ends with them."
    )
    vector: int = _flag("Results pass through the vector unit.")
    narrow_output: int = _flag("Results are as wide as operands, not as sums. Needs `vector`.")
    side_signed: int = _flag("Side operands are signed.")
    use_table: int = _flag("The low byte of each result selects an entry of the table.")
    clamp_low: int = _flag("Raise results to `low`.")
    clamp_high: int = _flag("Lower results to `high`.")
    combine: int = _unsigned(4, "A Combine operation.")
    overlap: int = _flag(
        "Earlier instructions write none of its held rows, zero points and records, so these may "
        "load while those finish. So may streamed rows, within `pending_tasks`."
    )
    reduce_rows: int = _flag(
        "All streamed rows of a task add up to one output pixel, with no more channels than a pool "
        "has. It needs the vector unit, and an engine that streams one row at a time."
    )

    batches: int = _count(24, "Trips of the outermost loop.")
    single_slices: int = _unsigned(8, "Slices fetched one at a time at first, to start sooner.")
    line_blocks: int = _count(24, "Tasks down the output.")
    held_taps: int = _count(8, "Held rows per output channel: 1, unless the engine slides windows.")
    output_blocks: int = _count(24, "Tasks across the output channels.")
    window_lines: int = _count(4, "Lines of the window that the engine slides by itself.")
    window_columns: int = _count(4, "Columns of that window.")
    column_blocks: int = _count(24, "Tasks across the output's columns.")
    window_line_stride: int = _count(4, "That window's stride down the patch.")
    window_column_stride: int = _count(4, "That window's stride across the patch.")
    task_slices: int = _count(24, "Slices in a task, over all its runs.")
    window_channels: int = _count(8, "Lanes of a slice that hold channels, for that window.")
    tap_lines: int = _count(16, "Runs down the kernel.")
    tap_columns: int = _count(16, "Runs across the kernel.")
    run_bytes: int = _count(25, "Bytes in a run.")
    short_slices: int = _unsigned(4, "Ignored.")
    early_chunks: int = _flag(
        "The first limit of `pending_tasks` is one more but for a run's last chunk."
    )
    chunk_bytes: int = _count(12, "Bytes of a run fetched per row at once: whole vectors.")
    tile_words: int = _count(16, "Held rows in a full tile.")
    held_in_working_area: int = _flag("`held_address` counts from the working area.")
    streamed_in_working_area: int = _flag("`streamed_address` counts from the working area.")
    side_in_working_area: int = _flag("`side_address` counts from the working area.")
    output_in_working_area: int = _flag("`output_address` counts from the working area.")

    outputs: int = _count(12, "Output channels in a task.")
    last_outputs: int = _count(12, "Output channels in the last output block.")
    tiles: int = _count(8, "Held tiles in a slice.")
    last_tiles: int = _count(8, "Held tiles in a slice of the last output block.")
    final_tile_words: int = _count(16, "Held rows in a slice's final tile.")
    pending_tasks: int = _unsigned(
        LIMITED_TASK_COUNT * PENDING_TASK_BITS,
        "With `overlap`, a limit for each of the first four tasks, from bit 0. A task loads its "
        "streamed rows once at most that many earlier instructions' tasks are unwritten. Later "
        "tasks have the limit 0.",
    )
    last_final_tile_words: int = _count(16, "The same in the last output block.")
    held_words: int = _count(16, "Words of the first memory set aside for a slice.")
    held_slots: int = _count(16, "Ignored.")
    streamed_slots: int = _count(16, "Ignored.")
    streamed_words: int = _count(16, "Words of the second memory in a slice.")
    last_streamed_words: int = _count(16, "The same in the last line block.")
    ring_tile_words: int = _count(16, "Ring words from one tile's sums to the next.")
    last_ring_tile_words: int = _count(16, "The same in the last line block.")
    input_lines: int = _count(12, "Lines of streamed rows in a task.")
    last_input_lines: int = _count(12, "The same in the last line block.")
    input_columns: int = _count(12, "Streamed rows in each of those lines.")
    output_lines: int = _count(12, "Lines of output pixels in a task.")
    last_output_lines: int = _count(12, "The same in the last line block.")
    output_columns: int = _count(12, "Output pixels in each of those lines.")
    held_zero: int = _unsigned(16, "The held operand's zero point, as it would be stored.")
    streamed_zero: int = _unsigned(16, "The streamed operand's zero point, as it would be stored.")

    held_address: int = _offset("The first held row.")
    held_batch_step: int = _offset("Bytes from one batch's held rows to the next.")
    held_block_step: int = _offset("Bytes from one output block's held rows to the next.")
    held_run_step: int = _offset("Bytes from one run of a held row to the next.")
    held_row_step: int = _offset("Bytes from one output channel's held row to the next.")
    held_tap_step: int = _offset("Bytes between the `held_taps` rows of an output channel.")
    zeros_address: int = _offset("The held operand's zero points, one per output channel.")

    streamed_address: int = _offset("The first image of the streamed operand.")
    streamed_batch_step: int = _offset("Bytes from one image to the next.")
    image_bytes: int = _offset("A line at a negative offset, or at this or more, is padding.")
    line_bytes: int = _offset("A byte of a line at a negative offset, or this or more, is padding.")
    line_start: int = _offset("The first line's offset in its image.")
    line_block_step: int = _offset("Added to the line offset per line block.")
    line_tap_step: int = _offset("Added to the line offset per tap line.")
    line_step: int = _offset("Added to the line offset per line of a task.")
    column_start: int = _offset("The first pixel's offset in its line.")
    column_block_step: int = _offset("Added to the column offset per column block.")
    column_group_step: int = _offset("Added to the column offset per output block.")
    column_tap_step: int = _offset("Added to the column offset per tap column.")
    column_step: int = _offset("Added to the column offset per pixel of a task.")

    output_address: int = _offset("The first result.")
    output_batch_step: int = _offset("Results, not bytes, from one batch to the next.")
    output_column_block_step: int = _offset("Results from one column block to the next.")
    output_line_block_step: int = _offset("Results from one line block to the next.")
    output_line_step: int = _offset("Results from one line to the next.")
    output_column_step: int = _offset("Results from one pixel to the next.")

    records_address: int = _offset("The vector unit's records, one per output channel.")
    side_address: int = _offset("The side operand, which is laid out like the output.")
    table_address: int = _offset("The vector unit's table.")
    low: int = _signed(32, "The least result, with `clamp_low`.")
    high: int = _signed(32, "The greatest result, with `clamp_high`.")
    output_zero: int = _signed(17, "Added to each result before it is clamped.")
    combine_shift: int = _unsigned(6, "See Combine.")
    side_zero: int = _signed(17, "Subtracted from each narrow side operand.")
    own_low: int = _signed(17, "The least scaled result that enters a Combine operation but BIAS.")
    double_rounding: int = _flag(
        "Round as TFLite does: half up after the first 31 bits of a shift, and half away from zero "
        "after the rest."
    )
    wide_own: int = _flag(
        "The scaled result enters a Combine operation as wide as a sum, not clamped. ADD's first "
        "term is then round(v * inner_multiplier / 2 ** inner_shift). With Combine.NONE, each sum "
        "is scaled in that way before its bias is added, which gives the bias fraction bits."
    )
    scale_twice: int = _flag(
        "With Combine.NONE, scale again: by `outer_multiplier` / 2 ** `combine_shift`."
    )
    rectify: int = _flag(
        "With Combine.NONE, scale a sum that is not negative by `inner_multiplier` / "
        "2 ** `inner_shift` alone."
    )
    shared_record: int = _flag("The first record serves all channels. It fills a DMA word.")
    row_operation: int = _unsigned(2, "A RowOperation. It needs Combine.NONE.")
    row_per_task: int = _flag("A row operation takes all the pixels of a task as one row.")
    own_high: int = _signed(17, "The greatest such result.")
    inner_shift: int = _unsigned(6, "See Combine, `wide_own` and `rectify`.")
    own_multiplier: int = _signed(18, "See Combine.")
    side_multiplier: int = _signed(18, "See Combine.")
    inner_multiplier: int = _signed(MULTIPLIER_BITS, "See Combine, `wide_own` and `rectify`.")
    outer_multiplier: int = _signed(MULTIPLIER_BITS, "See Combine and `scale_twice`.")

    def encode(self) -> bytes:
        packed = 0
        for layout in LAYOUT:
            value = int(getattr(self, layout.name))
            minimum = -(1 << layout.bits - 1) if layout.signed else 0
            if not minimum <= value < minimum + (1 << layout.bits):
                raise InputError(
                    f"the job is too large: an instruction's {layout.name} would be {value}, "
                    f"which does not fit in {layout.bits} bits"
                )
            packed |= (value & (1 << layout.bits) - 1) << layout.position
        return packed.to_bytes(INSTRUCTION_BYTES, "little")


@dataclass(frozen=True)
class FieldLayout:
    """A field's bit position and width in an instruction."""

    name: str
    position: int
    bits: int
    signed: bool
    help: str
    is_offset: bool = False
    """The hardware keeps `Sizes.offset_bits` of it."""


def _compute_layout() -> tuple[FieldLayout, ...]:
    layouts, position = [], 0
    for entry in fields(Instruction):
        bits = entry.metadata["bits"]
        if position % 32 + bits > 32:
            position += -position % 32
        layouts.append(FieldLayout(entry.name, position, **entry.metadata))
        position += bits
    assert position <= 8 * INSTRUCTION_BYTES
    return tuple(layouts)


LAYOUT = _compute_layout()


def get_field_bits(name: str) -> int:
    return next(layout.bits for layout in LAYOUT if layout.name == name)
