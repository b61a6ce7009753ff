"""Results in their memory format, in chunks no longer than a beat."""

from myhdl import always, always_comb, always_seq, block, instances, intbv, modbv

from myhdl_accel.rtl.common.channels import ResultGroups
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits, log2


class ResultChunks(Stream[Forward, Backward]):
    """`size` bytes of a row. The rest of `data` is undefined."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        group_bytes = design.sizes.drain_lanes * design.formats.sum.storage_bytes
        chunk_bytes = min(design.sizes.bus_bytes, group_bytes)
        self.data = self.forward(unsigned(8 * chunk_bytes))
        self.size = self.forward(unsigned(chunk_bytes.bit_length()))
        self.row_end = self.forward(flag())


@block
def chunk_splitter(
    clk: Input,
    reset: Input,
    narrow: Input,
    groups: ResultGroups[Input, Output],
    chunks: ResultChunks[Output, Input],
    design: Design,
) -> Instances:
    """Registers a group, and offers its chunks from the next cycle, one per cycle."""
    formats, lane_count = design.formats, design.sizes.drain_lanes
    narrow_shift, wide_shift = log2(formats.output.storage_bytes), log2(formats.sum.storage_bytes)
    chunk_bits, group_bytes = len(chunks.data), lane_count * formats.sum.storage_bytes
    chunk_bytes, size_bits = chunk_bits // 8, group_bytes.bit_length()
    formatted, group = unsigned(8 * group_bytes), unsigned(8 * group_bytes)
    chunk_count = group_bytes // chunk_bytes
    index, remaining_bytes = unsigned(index_bits(chunk_count)), unsigned(size_bits)
    more_chunks, row_end = flag(), flag()

    formatter = group_formatter(narrow, groups.data, formatted, design)

    @always_comb
    def drive_chunk() -> None:
        groups.ready.next = not chunks.valid or (chunks.ready and not more_chunks)
        chunks.data.next = group[chunk_bits:]
        for position in range(1, chunk_count):
            if index == position:
                chunks.data.next = group[(position + 1) * chunk_bits : position * chunk_bits]

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        if groups.ready:
            chunks.valid.next = groups.valid

    @always(clk.posedge)
    def update_position() -> None:
        size = modbv(0)[size_bits:]
        if groups.ready:
            if groups.valid:
                size[:] = groups.count << narrow_shift if narrow else groups.count << wide_shift
                group.next = formatted
                index.next = 0
                remaining_bytes.next = size - chunk_bytes
                chunks.size.next = min(size, chunk_bytes)
                chunks.row_end.next = groups.row_end and size <= chunk_bytes
                more_chunks.next = size > chunk_bytes
                row_end.next = groups.row_end
        elif chunks.ready:
            index.next = index + 1
            remaining_bytes.next = remaining_bytes - chunk_bytes
            chunks.size.next = min(remaining_bytes, chunk_bytes)
            chunks.row_end.next = row_end and remaining_bytes <= chunk_bytes
            more_chunks.next = remaining_bytes > chunk_bytes

    return instances()


@block
def group_formatter(narrow: Input, group: Input, stored_group: Output, design: Design) -> Instances:
    """Combinational: a group as it lies in memory. Bits after a `narrow` one are undefined."""
    formats, lane_count = design.formats, design.sizes.drain_lanes
    sums = tuple(signed(formats.sum.bits) for _ in range(lane_count))
    narrow_lanes = tuple(unsigned(formats.output.storage_bits) for _ in sums)
    wide_lanes = tuple(unsigned(formats.sum.storage_bits) for _ in sums)
    narrow_bits = lane_count * formats.output.storage_bits
    narrow_group, wide_group = unsigned(narrow_bits), unsigned(len(stored_group))
    group_bits = len(stored_group)

    unpacker = unpack(group, sums)
    truncations, extensions = [], []
    for index in range(lane_count):
        truncations.append(extract(group, index * formats.sum.bits, narrow_lanes[index]))
        extensions.append(sign_extender(sums[index], wide_lanes[index]))
    narrow_packer = pack(narrow_lanes, narrow_group)
    wide_packer = pack(wide_lanes, wide_group)

    @always_comb
    def select_format() -> None:
        selected = modbv(0)[group_bits:]
        selected[:] = wide_group
        if narrow:
            selected[narrow_bits:] = narrow_group
        stored_group.next = selected

    return instances()


@block
def sign_extender(source: Input, sink: Output) -> Instances:
    """Combinational: the unsigned `sink` has the two's complement bits of `source`."""
    bits = len(sink)
    bound = 1 << bits

    @always_comb
    def extend_sign() -> None:
        extended = intbv(0, min=-bound, max=bound)
        extended[:] = source
        sink.next = extended[bits:]

    return extend_sign
