"""AXI4's two read channels."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.axi import AddressChannel, ReadDataChannel, get_max_outstanding_bursts
from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.fifo import skid_buffer
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.addresses import Bursts, address_channel_driver
from myhdl_accel.rtl.shell.interfaces import PortStatus
from myhdl_accel.rtl.shell.read.rows import AddressedRows
from myhdl_accel.rtl.shell.resets import CoreResets
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2


class ReadRequests(Stream[Forward, Backward]):
    """The members of `AddressedRows` that the bus needs."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.address = self.forward(unsigned(design.address_bits))
        self.last_byte_offset = self.forward(like(AddressedRows(design).last_byte_offset))


class ReadBeats(Stream[Forward, Backward]):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.data = self.forward(unsigned(design.bus_bits))


@block
def read_port(
    clk: Input,
    resets: CoreResets[Input],
    requests: ReadRequests[Input, Output],
    beats: ReadBeats[Output, Input],
    ar: AddressChannel[Output, Input],
    r: ReadDataChannel[Input, Output],
    status: PortStatus[Output],
    design: Design,
) -> Instances:
    """A burst per cycle, and each request's beats in order. Bus outputs come from registers.

    While the core is in reset, outstanding bursts complete and their beats are discarded.
    """
    burst, registered_burst = Bursts(design), Bursts(design)
    received, buffered = ReadBeats(design), ReadBeats(design)
    issued, completed = flag(), flag()

    splitter = burst_splitter(clk, resets.core, requests, burst, design)
    address_driver = address_channel_driver(registered_burst, ar, design)
    data_buffer = skid_buffer(clk, resets.ports, received, buffered)
    burst_counter = credit_counter(
        clk, resets.ports, issued, completed, status.outstanding, get_max_outstanding_bursts(design)
    )

    @always_comb
    def drive_beats() -> None:
        received.valid.next = r.valid
        received.data.next = r.data
        beats.valid.next = buffered.valid
        beats.data.next = buffered.data

    @always_comb
    def drive_ready() -> None:
        burst.ready.next = registered_burst.ready or not registered_burst.valid
        r.ready.next = received.ready
        buffered.ready.next = beats.ready or resets.core

    @always_seq(clk.posedge, resets.ports)
    def register_burst() -> None:
        issued.next = burst.ready and burst.valid
        completed.next = r.valid and r.ready and r.last
        status.error.next = r.valid and r.ready and r.resp[1]
        if burst.ready:
            registered_burst.valid.next = burst.valid
            if burst.valid:
                registered_burst.address.next = burst.address
                registered_burst.length.next = burst.length

    return instances()


@block
def burst_splitter(
    clk: Input,
    reset: Input,
    requests: ReadRequests[Input, Output],
    burst: Bursts[Output, Input],
    design: Design,
) -> Instances:
    """A cycle of latency. Bursts end at multiples of the longest, which divides 4 KiB."""
    beat_shift, beat_mask = log2(design.sizes.bus_bytes), design.sizes.burst_beats - 1
    burst_shift = beat_shift + log2(design.sizes.burst_beats)
    offset_bits, address_bits = len(requests.last_byte_offset), len(burst.address)
    burst_index, first_beat = unsigned(address_bits - burst_shift), unsigned(8)
    remaining, final_beat, last = unsigned(offset_bits - burst_shift), unsigned(8), flag()

    @always_comb
    def drive_burst() -> None:
        start = modbv(0)[address_bits:]
        beat_offset = modbv(0)[address_bits:]
        start[:] = burst_index
        start[:] = start << burst_shift
        beat_offset[:] = first_beat
        beat_offset[:] = beat_offset << beat_shift
        burst.address.next = start | beat_offset
        requests.ready.next = not burst.valid or (last and burst.ready)
        if last:
            burst.length.next = final_beat - first_beat
        else:
            burst.length.next = first_beat ^ beat_mask

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        if requests.ready:
            burst.valid.next = requests.valid

    @always(clk.posedge)
    def update_position() -> None:
        last_beat = modbv(0)[8:]
        if requests.ready:
            if requests.valid:
                burst_index.next = requests.address[address_bits:burst_shift]
                first_beat.next = requests.address[beat_shift + 8 : beat_shift] & beat_mask
                last_beat[:] = requests.last_byte_offset >> beat_shift
                final_beat.next = last_beat & beat_mask
                remaining.next = requests.last_byte_offset[offset_bits:burst_shift]
                last.next = requests.last_byte_offset[offset_bits:burst_shift] == 0
        elif burst.ready:
            burst_index.next = burst_index + 1
            first_beat.next = 0
            remaining.next = remaining - 1
            last.next = remaining == 1

    return instances()
