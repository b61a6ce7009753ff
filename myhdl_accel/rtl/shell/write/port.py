"""AXI4's three write channels."""

from myhdl import always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.axi import (
    AddressChannel,
    WriteDataChannel,
    WriteResponseChannel,
    get_max_outstanding_bursts,
)
from myhdl_accel.rtl.common.counters import credit_counter, up_down_counter
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.shell.addresses import Bursts, address_channel_driver
from myhdl_accel.rtl.shell.interfaces import PortStatus
from myhdl_accel.rtl.shell.write.packer import PIPELINE_BEATS, WriteBeats
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

QUEUED_BURSTS = 16


class OutstandingBursts(Interface[Forward]):
    """`count` includes a burst two cycles after its last beat, and falls after `response`."""

    def __init__(self, design: Design) -> None:
        self.count = self.forward(unsigned(get_max_outstanding_bursts(design).bit_length()))
        self.response = self.forward(flag())


@block
def write_port(
    clk: Input,
    reset: Input,
    beats: WriteBeats[Input, Output],
    aw: AddressChannel[Output, Input],
    w: WriteDataChannel[Output, Input],
    b: WriteResponseChannel[Input, Output],
    outstanding: OutstandingBursts[Output],
    status: PortStatus[Output],
    design: Design,
) -> Instances:
    """A beat per cycle. A burst starts only once all its beats are queued.

    So a stopped core leaves no burst incomplete, and a slow one never blocks the bus.
    """
    beat_shift, address_bits = log2(design.sizes.bus_bytes), len(aw.addr)
    depth, margin = 2 * max(16, design.sizes.burst_beats), PIPELINE_BEATS + 2
    received, queued = WriteDataChannel(design.bus_bits), WriteDataChannel(design.bus_bits)
    burst, queued_burst = Bursts(design), Bursts(design)
    in_burst, burst_queued, burst_sent = flag(), flag(), flag()

    data_queue = fifo(clk, reset, received, queued, depth, margin, design.target)
    address_queue = fifo(clk, reset, burst, queued_burst, QUEUED_BURSTS, margin)
    address_driver = address_channel_driver(queued_burst, aw, design)
    queued_counter = credit_counter(
        clk, reset, burst.valid, burst_sent, burst_queued, 2 * depth - 1
    )
    outstanding_counter = up_down_counter(
        clk, reset, burst.valid, outstanding.response, outstanding.count, status.outstanding
    )

    @always_comb
    def drive_data_queue() -> None:
        received.valid.next = beats.valid
        received.data.next = beats.data
        received.strb.next = beats.strobes
        received.last.next = beats.last

    @always_comb
    def drive_data_channel() -> None:
        w.valid.next = queued.valid and burst_queued
        w.data.next = queued.data
        w.strb.next = queued.strb
        w.last.next = queued.last
        b.ready.next = True

    @always_comb
    def drive_ready() -> None:
        queued.ready.next = w.ready and burst_queued
        burst_sent.next = queued.valid and burst_queued and w.ready and queued.last

    @always_seq(clk.posedge, reset)
    def update_burst() -> None:
        start = modbv(0)[address_bits:]
        beats.ready.next = received.ready and burst.ready
        burst.valid.next = beats.valid and beats.last
        outstanding.response.next = b.valid
        status.error.next = b.valid and b.resp[1]
        if beats.valid:
            in_burst.next = not beats.last
            if in_burst:
                burst.length.next = burst.length + 1
            else:
                start[:] = beats.address
                burst.address.next = start << beat_shift
                burst.length.next = 0

    return instances()
