"""Reads an operand memory for the engine: each task's slices in turn, and each slice's tiles."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import trip_counter
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import connect
from myhdl_accel.rtl.engines.ports import TAG_BITS
from myhdl_accel.rtl.shell.compute.operand_memory import OperandReads
from myhdl_accel.rtl.shell.fields import TileFields
from myhdl_accel.rtl.shell.interfaces import TileTasks

MID_SLICE, SLICE_END, SHORT_SLICE_END, TASK_END = range(4)
"""A tile's tag, which tells the accumulators what ends with the tile."""


class Tiles(Stream[Forward, Backward]):
    """Words to read. With `frees`, they are the last use of their slice."""

    def __init__(self, address_bits: int) -> None:
        super().__init__()
        self.address = self.forward(unsigned(address_bits))
        self.words = self.forward(unsigned(address_bits + 1))
        self.tag = self.forward(unsigned(TAG_BITS))
        self.frees = self.forward(flag())


class TileRows(Stream[Forward, Backward]):
    """The words of the tiles. `tag` is valid with `last`."""

    def __init__(self, word_bits: int) -> None:
        super().__init__()
        self.data = self.forward(unsigned(word_bits))
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))


@block
def tile_scheduler(
    clk: Input,
    reset: Input,
    fields: TileFields[Input],
    task: TileTasks[Input, Output],
    write_pointer: Input,
    short_slices: Input,
    tile: Tiles[Output, Input],
    empty: Output,
    held: bool,
) -> Instances:
    """A tile at most every other cycle. The first comes three cycles after `task.valid`.

    A `held` slice is cut into its tiles; a streamed one is read whole for each of them. A task is
    transferred with its last tile. `empty` is high while its next slice has not arrived.
    """
    pitch = fields.held_words if held else fields.streamed_words
    address_bits = len(tile.address)
    slice_start, oldest_slice = like(write_pointer), like(write_pointer)
    active, idle, slice_present, issue, slice_done, new_slice = (flag() for _ in range(6))
    first_tile, last_tile, last_slice, tile_count = flag(), flag(), flag(), like(fields.tiles)

    slice_counter = trip_counter(clk, idle, slice_done, fields.task_slices, last_slice)
    tile_counter = trip_counter(clk, new_slice, issue, tile_count, last_tile)

    @always_comb
    def drive_enables() -> None:
        issuing = bool(slice_present and not tile.valid)
        idle.next = not active
        empty.next = active and not slice_present
        issue.next = issuing
        slice_done.next = issuing and last_tile
        new_slice.next = not active or (issuing and last_tile)
        task.ready.next = issuing and last_tile and last_slice
        if task.last_outputs:
            tile_count.next = fields.last_tiles
        else:
            tile_count.next = fields.tiles

    @always_seq(clk.posedge, reset)
    def update_position() -> None:
        active.next = task.valid and not task.ready
        slice_present.next = active and slice_start != write_pointer
        tile.valid.next = issue or (tile.valid and not tile.ready)
        first_tile.next = new_slice or (first_tile and not issue)
        if slice_done:
            slice_start.next = slice_start + pitch
            if task.frees:
                oldest_slice.next = slice_start + pitch
        elif idle and task.valid and task.rewinds:
            slice_start.next = oldest_slice

    @always(clk.posedge)
    def describe_tile() -> None:
        if issue:
            tile.frees.next = last_tile and task.frees
            if first_tile or not held:
                tile.address.next = slice_start[address_bits:]
            else:
                tile.address.next = tile.address + fields.tile_words

            if not held and task.last_lines:
                tile.words.next = fields.last_streamed_words
            elif not held:
                tile.words.next = fields.streamed_words
            elif not last_tile:
                tile.words.next = fields.tile_words
            elif task.last_outputs:
                tile.words.next = fields.last_final_tile_words
            else:
                tile.words.next = fields.final_tile_words

            if not last_tile:
                tile.tag.next = MID_SLICE
            elif last_slice:
                tile.tag.next = TASK_END
            elif short_slices:
                tile.tag.next = SHORT_SLICE_END
            else:
                tile.tag.next = SLICE_END

    return instances()


@block
def tile_reader(
    clk: Input,
    reset: Input,
    tile: Tiles[Input, Output],
    reads: OperandReads[Output, Input],
    rows: TileRows[Output, Input],
    slice_freed: Output,
    active: Output,
) -> Instances:
    """A word per cycle, with no gap between tiles. Address, RAM and output stall together.

    `active` is high from a tile's transfer to its last read.
    """
    advance, last_word, frees, tag = flag(), flag(), flag(), like(tile.tag)
    read_valid, read_last, read_tag = flag(), flag(), like(tile.tag)

    word_counter = trip_counter(clk, tile.ready, advance, tile.words, last_word)
    data = connect(reads.data, rows.data)

    @always_comb
    def drive_handshake() -> None:
        advancing = bool(rows.ready or not rows.valid)
        advance.next = advancing
        reads.read.next = advancing and active
        reads.load.next = advancing and read_valid
        tile.ready.next = not active or (advancing and last_word)

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        slice_freed.next = reads.read and last_word and frees
        if tile.ready:
            active.next = tile.valid
        if advance:
            read_valid.next = active
            rows.valid.next = read_valid

    @always(clk.posedge)
    def advance_stages() -> None:
        if tile.ready:
            reads.address.next = tile.address
            tag.next = tile.tag
            frees.next = tile.frees
        elif advance:
            reads.address.next = reads.address + 1
        if advance:
            read_last.next = last_word
            read_tag.next = tag
            if read_valid:
                rows.last.next = read_last
                rows.tag.next = read_tag

    return instances()
