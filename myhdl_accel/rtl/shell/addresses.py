"""Address generation that the two DMA directions and the drain share."""

from myhdl import always, always_comb, always_seq, block, instances, intbv

from myhdl_accel.rtl.common.axi import INCREMENTING, NORMAL_BUFFERABLE, AddressChannel
from myhdl_accel.rtl.common.counters import trip_counter
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.shell.interfaces import BaseAddresses
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2


class Grids(Stream[Forward, Backward]):
    """The number of lines in each grid."""

    def __init__(self, line_bits: int) -> None:
        super().__init__()
        self.lines = self.forward(unsigned(line_bits))


class GridCells(Stream[Forward, Backward]):
    """A grid's cells, line by line. With `new_line`, the next cell is the first of a line."""

    def __init__(self) -> None:
        super().__init__()
        self.line_end = self.forward(flag())
        self.last = self.forward(flag())
        self.new_line = self.forward(flag())


class Bursts(Stream[Forward, Backward]):
    """AXI's AxADDR and AxLEN."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.address = self.forward(unsigned(design.address_bits))
        self.length = self.forward(unsigned(8))


@block
def grid_counter(
    clk: Input,
    reset: Input,
    grids: Grids[Input, Output],
    columns: Input,
    cells: GridCells[Output, Input],
) -> Instances:
    """A cell per cycle, from a cycle after the grid's transfer, with no gap between grids.

    `columns` is steady until the grid's last cell.
    """
    last_line = flag()

    column_counter = trip_counter(clk, cells.new_line, cells.ready, columns, cells.line_end)
    line_counter = trip_counter(clk, grids.ready, cells.new_line, grids.lines, last_line)

    @always_comb
    def drive_handshake() -> None:
        cells.last.next = cells.line_end and last_line
        cells.new_line.next = not cells.valid or (cells.ready and cells.line_end)
        grids.ready.next = not cells.valid or (cells.ready and cells.line_end and last_line)

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        if grids.ready:
            cells.valid.next = grids.valid

    return instances()


@block
def offset_adder(
    clk: Input, enable: Input, origin: Input, offset: Input, address: Output
) -> Instances:
    """A cycle after `enable`, `address` is `origin` plus a two's complement `offset`."""
    bits, offset_bits = len(address), len(offset)
    bound = 1 << max(bits, offset_bits)

    @always(clk.posedge)
    def add_offset() -> None:
        extended = intbv(0, min=-bound, max=bound)
        if enable:
            extended[:] = offset[offset_bits:].signed()
            address.next = origin + extended[bits:]

    return add_offset


@block
def base_address_mux(
    bases: BaseAddresses[Input], on_chip: Input, in_working_area: Input, base: Output
) -> Instances:
    """Combinational: the address from which an offset counts."""

    @always_comb
    def select_base() -> None:
        if on_chip:
            base.next = 0
        elif in_working_area:
            base.next = bases.working
        else:
            base.next = bases.program

    return select_base


@block
def address_channel_driver(
    bursts: Bursts[Input, Output], channel: AddressChannel[Output, Input], design: Design
) -> Instances:
    """Combinational: adds the attributes that all bursts have in common."""
    size = log2(design.sizes.bus_bytes)

    @always_comb
    def drive_channel() -> None:
        channel.valid.next = bursts.valid
        channel.addr.next = bursts.address
        channel.len.next = bursts.length
        channel.id.next = 0
        channel.size.next = size
        channel.burst.next = INCREMENTING
        channel.lock.next = False
        channel.cache.next = NORMAL_BUFFERABLE
        channel.prot.next = 0

    @always_comb
    def drive_ready() -> None:
        bursts.ready.next = channel.ready

    return instances()
