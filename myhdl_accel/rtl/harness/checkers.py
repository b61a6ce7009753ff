"""Protocol checkers for the accelerator's side of the AXI4 bus. Every output is sticky."""

from myhdl import always, always_seq, block, instances, intbv

from myhdl_accel.rtl.common.axi import INCREMENTING, AddressChannel, Axi4, WriteDataChannel
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

PAGE_BYTES = 4096


@block
def address_checker(
    clk: Input,
    reset: Input,
    request: AddressChannel[Input, Input],
    changed: Output,
    illegal: Output,
    crosses_page: Output,
    design: Design,
) -> Instances:
    """A request is stable until accepted, and is an aligned, full-width INCR burst in one page."""
    size = log2(design.sizes.bus_bytes)
    page_bits, page_beats = log2(PAGE_BYTES), PAGE_BYTES >> size
    max_burst = design.max_burst
    stalled = flag()
    address, length = like(request.addr), like(request.len)

    @always_seq(clk.posedge, reset)
    def check_request() -> None:
        if stalled and (not request.valid or request.addr != address or request.len != length):
            changed.next = True
        stalled.next = request.valid and not request.ready
        if request.valid:
            address.next = request.addr
            length.next = request.len
            if request.size != size or request.burst != INCREMENTING or request.addr[size:] != 0:
                illegal.next = True
            if int(request.len) >= max_burst:
                illegal.next = True
            if int(request.addr[page_bits:size]) + int(request.len) >= page_beats:
                crosses_page.next = True

    return check_request


@block
def write_data_checker(
    clk: Input, reset: Input, beat: WriteDataChannel[Input, Input], changed: Output
) -> Instances:
    """A beat of write data is stable until accepted."""
    stalled = flag()
    data, strobes, last = like(beat.data), like(beat.strb), flag()

    @always(clk.posedge)
    def sample_beat() -> None:
        if beat.valid and not beat.ready:
            data.next = beat.data
            strobes.next = beat.strb
            last.next = beat.last

    @always_seq(clk.posedge, reset)
    def check_beat() -> None:
        stalled.next = beat.valid and not beat.ready
        if stalled:
            if not beat.valid or beat.strb != strobes or beat.last != last:
                changed.next = True
            # Bytes without a strobe may be undefined, and in VHDL those are always unequal.
            if beat.data < data or beat.data > data:
                changed.next = True

    return instances()


@block
def completion_checker(
    clk: Input,
    reset: Input,
    bus: Axi4[Input, Input],
    irq: Input,
    stopped: Input,
    profiling: Input,
    early_interrupt: Output,
    reads_outstanding: Output,
) -> Instances:
    """No burst is outstanding while `stopped`, and no write during an interrupt.

    A program that is `profiling` runs on during its interrupts.
    """
    read_count, write_count = unsigned(8), unsigned(8)

    @always_seq(clk.posedge, reset)
    def check_outstanding() -> None:
        count = intbv(0)[8:]
        count[:] = read_count
        if bus.ar.valid and bus.ar.ready:
            count[:] = count + 1
        if bus.r.valid and bus.r.ready and bus.r.last:
            count[:] = count - 1
        read_count.next = count
        count[:] = write_count
        if bus.aw.valid and bus.aw.ready:
            count[:] = count + 1
        if bus.b.valid and bus.b.ready:
            count[:] = count - 1
        write_count.next = count
        if (stopped or (irq and not profiling)) and (
            write_count != 0 or bus.aw.valid or bus.w.valid
        ):
            early_interrupt.next = True
        if stopped and (read_count != 0 or bus.ar.valid):
            reads_outstanding.next = True

    return check_outstanding
