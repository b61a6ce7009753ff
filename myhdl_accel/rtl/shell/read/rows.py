"""From a load request to its rows: the address of each, and how much of it is padding."""

from myhdl import always, always_comb, block, instances, modbv

from myhdl_accel.rtl.common.channels import DESTINATION_BITS
from myhdl_accel.rtl.common.counters import stride_counter
from myhdl_accel.rtl.common.delay import gated_bundle_delay
from myhdl_accel.rtl.common.fifo import skid_buffer
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.addresses import (
    GridCells,
    Grids,
    base_address_mux,
    grid_counter,
    offset_adder,
)
from myhdl_accel.rtl.shell.interfaces import BaseAddresses, LoadRequests, get_row_size_bits
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

STAGE_COUNT = 3


class RowDescriptors(Stream[Forward, Backward]):
    """A row of `extra_words` + 1 words, of which bytes `valid_start` up to `valid_end` are data.

    `source_words` aligned words are read, from the one that holds `address`.
    """

    def __init__(self, address_bits: int, design: Design) -> None:
        super().__init__()
        size_bits = get_row_size_bits(design)
        word_count_bits = size_bits + 1 - log2(design.sizes.word_bytes)
        self.destination = self.forward(unsigned(DESTINATION_BITS))
        self.instruction_parity = self.forward(flag())
        self.on_chip = self.forward(flag())
        self.line_end = self.forward(flag())
        self.load_end = self.forward(flag())
        self.address = self.forward(unsigned(address_bits))
        self.valid_start = self.forward(unsigned(size_bits))
        self.valid_end = self.forward(unsigned(size_bits))
        self.extra_words = self.forward(unsigned(word_count_bits))
        self.source_words = self.forward(unsigned(word_count_bits))


class AddressedRows(RowDescriptors[Forward, Backward]):
    """`last_byte_offset` counts from the multiple of the longest burst at or below `address`."""

    def __init__(self, design: Design) -> None:
        super().__init__(design.address_bits, design)
        burst_bits = log2(design.sizes.burst_beats * design.sizes.bus_bytes)
        self.last_byte_offset = self.forward(unsigned(max(len(self.valid_end), burst_bits) + 1))
        self.uses_bus = self.forward(flag())


class RowBounds(Interface[Forward]):
    """Of a row's `size` bytes, those from `valid_start` up to `valid_end` are not padding."""

    def __init__(self, size_bits: int) -> None:
        self.valid_start = self.forward(unsigned(size_bits))
        self.valid_end = self.forward(unsigned(size_bits))
        self.size = self.forward(unsigned(size_bits))
        self.on_chip = self.forward(flag())


@block
def read_row_generator(
    clk: Input,
    reset: Input,
    bases: BaseAddresses[Input],
    load: LoadRequests[Input, Output],
    rows: AddressedRows[Output, Input],
    design: Design,
) -> Instances:
    """A row per cycle. All stages stall together. A load is transferred with its last row."""
    sizes = design.sizes
    word_shift, burst_shift = log2(sizes.word_bytes), log2(sizes.burst_beats * sizes.bus_bytes)
    word_mask, total_bits = sizes.word_bytes - 1, len(rows.last_byte_offset)
    grids, cells, row = Grids(len(load.lines)), GridCells(), AddressedRows(design)
    bounds = RowBounds(len(rows.valid_end))
    line, column, offset = (like(load.base) for _ in range(3))
    base, origin, address = (like(bases.program) for _ in range(3))

    counter = grid_counter(clk, reset, grids, load.columns, cells)
    line_offset = stride_counter(
        clk, grids.ready, cells.new_line, load.line_start, load.line_step, line
    )
    column_offset = stride_counter(
        clk, cells.new_line, cells.ready, load.column_start, load.column_step, column
    )
    sideband = gated_bundle_delay(
        clk,
        row.ready,
        (
            cells.valid,
            load.destination,
            load.instruction_parity,
            load.on_chip,
            cells.line_end,
            cells.last,
        ),
        (
            row.valid,
            row.destination,
            row.instruction_parity,
            row.on_chip,
            row.line_end,
            row.load_end,
        ),
        STAGE_COUNT,
        reset,
    )
    base_mux = base_address_mux(bases, load.on_chip, load.in_working_area, base)
    origin_adder = offset_adder(clk, row.ready, base, load.base, origin)
    address_adder = offset_adder(clk, row.ready, origin, offset, address)
    padding = padding_detector(clk, row.ready, load, line, column, bounds)
    output_buffer = skid_buffer(clk, reset, row, rows)

    @always_comb
    def drive_handshakes() -> None:
        grids.valid.next = load.valid and not cells.valid
        grids.lines.next = load.lines
        cells.ready.next = row.ready
        load.ready.next = cells.valid and row.ready and cells.last

    @always(clk.posedge)
    def add_offsets() -> None:
        if row.ready and cells.valid:
            offset.next = line + column

    @always(clk.posedge)
    def measure_row() -> None:
        first_byte = modbv(0)[total_bits:]
        total = modbv(0)[total_bits:]
        if row.ready:
            row.address.next = address
            row.valid_start.next = bounds.valid_start
            row.valid_end.next = bounds.valid_end
            total[:] = bounds.size - 1
            row.extra_words.next = total >> word_shift
            first_byte[:] = address[burst_shift:]
            total[:] = first_byte + bounds.valid_end
            row.last_byte_offset.next = total - 1
            total[:] = first_byte & word_mask
            total[:] = total + bounds.valid_end
            total[:] = total + word_mask
            if bounds.valid_end > bounds.valid_start:
                row.source_words.next = total >> word_shift
                row.uses_bus.next = not bounds.on_chip
            else:
                row.source_words.next = 0
                row.uses_bus.next = False

    return instances()


@block
def padding_detector(
    clk: Input,
    advance: Input,
    load: LoadRequests[Input, Input],
    line: Input,
    column: Input,
    bounds: RowBounds[Output],
) -> Instances:
    """`bounds` follows the offsets by two cycles of `advance`. A negative `line` is a large one."""
    size_bits, offset_bits = len(bounds.size), len(column)
    sign, max_size = offset_bits - 1, (1 << size_bits) - 1
    padded, on_chip, line_outside, has_left_padding = flag(), flag(), flag(), flag()
    left_padding, line_remainder, size = like(column), like(column), like(bounds.size)

    @always(clk.posedge)
    def update_bounds() -> None:
        zero = modbv(0)[offset_bits:]
        if advance:
            zero[:] = 0
            padded.next = load.padded
            on_chip.next = load.on_chip
            size.next = load.row_bytes
            line_outside.next = line >= load.image_bytes
            has_left_padding.next = load.padded and column[sign]
            left_padding.next = zero - column
            line_remainder.next = load.line_bytes - column

            bounds.on_chip.next = on_chip
            bounds.size.next = size
            if not has_left_padding:
                bounds.valid_start.next = 0
            elif left_padding[offset_bits:size_bits] != 0:
                bounds.valid_start.next = max_size
            else:
                bounds.valid_start.next = left_padding[size_bits:]
            if padded and (line_outside or line_remainder[sign]):
                bounds.valid_end.next = 0
            elif (
                padded
                and line_remainder[offset_bits:size_bits] == 0
                and line_remainder[size_bits:] < size
            ):
                bounds.valid_end.next = line_remainder[size_bits:]
            else:
                bounds.valid_end.next = size

    return update_bounds
