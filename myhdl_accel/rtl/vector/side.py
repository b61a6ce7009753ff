"""The queue of side operands, which also stages the table."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination
from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.fifo import fifo, skid_buffer
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import connect, pack, unpack
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.table import TABLE, RowWords, TableWrites, table_loader
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import TABLE_ENTRIES, Combine
from myhdl_accel.spec.integers import index_bits

SIDE = int(LoadDestination.SIDE)
NONE, BIAS = int(Combine.NONE), int(Combine.BIAS)


class SideGroups(Interface[Forward]):
    """A group's side operands, read both as operands and as sums."""

    def __init__(self, design: Design) -> None:
        lane_count, formats = design.sizes.drain_lanes, design.formats
        self.narrow = self.forward(unsigned(lane_count * formats.streamed.storage_bits))
        self.wide = self.forward(unsigned(lane_count * formats.sum.storage_bits))


@block
def side_queue(
    clk: Input,
    reset: Input,
    words: DmaReadData[Input],
    side_words: RowWords[Output, Input],
    table_writes: TableWrites[Output],
    table_loading: Output,
    design: Design,
) -> Instances:
    """Queues the table and the side operands, which follow it. The DMA cannot be stalled.

    The shell requests at most `sizes.side_words` side words at once. TABLE_ENTRIES words hold the
    table and a smaller allowance together, and a larger one arrives only after the table has left.
    """
    arriving, queued, table_words = (RowWords(design) for _ in range(3))
    unbuffered = RowWords(design)
    depth = max(design.sizes.side_words, TABLE_ENTRIES)

    queue = fifo(clk, reset, arriving, queued, depth, almost_full_margin=1, target=design.target)
    loader = table_loader(clk, reset, words, table_words, table_writes, table_loading)
    # This keeps the path from a group's issue out of the queue's pointers.
    side_buffer = skid_buffer(clk, reset, unbuffered, side_words)

    @always_comb
    def drive_arriving() -> None:
        arriving.valid.next = words.valid and (
            words.destination == SIDE or words.destination == TABLE
        )
        arriving.data.next = words.data
        arriving.row_end.next = words.row_end

    @always_comb
    def drive_outputs() -> None:
        table_words.valid.next = queued.valid
        table_words.data.next = queued.data
        table_words.row_end.next = queued.row_end
        unbuffered.valid.next = queued.valid and not table_loading
        unbuffered.data.next = queued.data
        unbuffered.row_end.next = queued.row_end

    @always_comb
    def drive_ready() -> None:
        queued.ready.next = table_words.ready or (unbuffered.ready and not table_loading)

    return instances()


@block
def side_aligner(
    clk: Input,
    reset: Input,
    enable: Input,
    fields: VectorFields[Input],
    words: RowWords[Input, Output],
    request: Input,
    row_end: Input,
    available: Output,
    groups: SideGroups[Output],
) -> Instances:
    """`groups` has a group's side operands a cycle after `request` and `available` are both high.

    `available` is high while the next group's operands have arrived, or the instruction has none.
    Each row starts a word.
    """
    word_bits = len(words.data)
    uses_side, is_wide = flag(), flag()
    line, line_valid, line_ready = unsigned(max(word_bits, len(groups.wide))), flag(), flag()
    last_narrow, last_wide = (
        max(1, word_bits // len(group)) - 1 for group in (groups.narrow, groups.wide)
    )
    index, wide_index = unsigned(index_bits(last_narrow + 1)), unsigned(index_bits(last_wide + 1))
    line_end = flag()

    if len(line) > word_bits:
        narrow_words = max(1, len(groups.narrow) // word_bits)
        gatherer = word_gatherer(
            clk, reset, is_wide, words, line, line_valid, line_ready, narrow_words
        )
    else:
        data, valid = connect(words.data, line), connect(words.valid, line_valid)
        ready = connect(line_ready, words.ready)
    narrow_selector = word_mux(clk, enable, line, index, groups.narrow)
    wide_selector = word_mux(clk, enable, line, wide_index, groups.wide)

    @always(clk.posedge)
    def decode_combine() -> None:
        uses_side.next = fields.combine != NONE
        is_wide.next = fields.combine == BIAS

    @always_comb
    def drive_line_end() -> None:
        wide_index.next = index & last_wide
        available.next = line_valid or not uses_side
        if is_wide:
            line_end.next = row_end or index == last_wide
        else:
            line_end.next = row_end or index == last_narrow

    @always_comb
    def drive_ready() -> None:
        line_ready.next = request and line_end

    @always_seq(clk.posedge, reset)
    def update_index() -> None:
        if request and available:
            if line_end:
                index.next = 0
            else:
                index.next = index + 1

    return instances()


@block
def word_gatherer(
    clk: Input,
    reset: Input,
    is_wide: Input,
    words: RowWords[Input, Output],
    line: Output,
    line_valid: Output,
    line_ready: Input,
    narrow_words: int,
) -> Instances:
    """Joins the words of a group, a word per cycle. A row's last group may have fewer."""
    parts = tuple(like(words.data) for _ in range(len(line) // len(words.data)))
    last_wide, last_narrow = len(parts) - 1, narrow_words - 1
    index, accept = unsigned(index_bits(len(parts))), flag()
    part_count = len(parts)
    writes, write_bits = tuple(flag() for _ in parts), unsigned(part_count)

    unpacker = unpack(write_bits, writes)
    registers = []
    for write, part in zip(writes, parts, strict=True):
        registers.append(enable_register(clk, write, words.data, part))
    packer = pack(parts, line)

    @always_comb
    def drive_handshake() -> None:
        words.ready.next = line_ready or not line_valid
        accept.next = words.valid and (line_ready or not line_valid)

    @always_comb
    def drive_writes() -> None:
        for part_index in range(part_count):
            write_bits.next[part_index] = accept and index == part_index

    @always_seq(clk.posedge, reset)
    def update_index() -> None:
        if line_ready:
            line_valid.next = False
        if accept:
            if words.row_end or index == last_wide or (index == last_narrow and not is_wide):
                index.next = 0
                line_valid.next = True
            else:
                index.next = index + 1

    return instances()
