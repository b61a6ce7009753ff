"""The read DMA.

load -> row generator -+-> read port -> beats -+
                       +-> outstanding rows ---+-> aligner -> words
                              third memory ----+
"""

from myhdl import always_comb, block, instances

from myhdl_accel.rtl.common.axi import AddressChannel, ReadDataChannel
from myhdl_accel.rtl.common.channels import DmaReadData
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.shell.interfaces import (
    BaseAddresses,
    LoadRequests,
    ReadStatus,
    ThirdMemoryReads,
)
from myhdl_accel.rtl.shell.read.aligner import aligner
from myhdl_accel.rtl.shell.read.port import ReadBeats, ReadRequests, read_port
from myhdl_accel.rtl.shell.read.rows import AddressedRows, RowDescriptors, read_row_generator
from myhdl_accel.rtl.shell.resets import CoreResets
from myhdl_accel.rtl.shell.wiring import connect_by_name
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

MAX_OUTSTANDING_ROWS = 128
"""Rows of a single beat keep the bus busy up to a latency of about this many cycles."""


@block
def read_dma(
    clk: Input,
    resets: CoreResets[Input],
    bases: BaseAddresses[Input],
    load: LoadRequests[Input, Output],
    third: ThirdMemoryReads[Output, Input],
    ar: AddressChannel[Output, Input],
    r: ReadDataChannel[Input, Output],
    words: DmaReadData[Output],
    status: ReadStatus[Output],
    design: Design,
) -> Instances:
    """Up to a row request and a word per cycle, in the loads' order, from any byte address."""
    rows, requests, beats = AddressedRows(design), ReadRequests(design), ReadBeats(design)
    # The aligner needs a row's offset in its beat, or in the third memory.
    offset_bits = log2(design.sizes.bus_bytes) + len(third.address)
    requested, outstanding = (RowDescriptors(offset_bits, design) for _ in range(2))

    row_generator = read_row_generator(clk, resets.core, bases, load, rows, design)
    request_payload = connect_by_name(get_payload(rows), get_payload(requests))
    descriptor_payload = connect_by_name(get_payload(rows), get_payload(requested))
    port = read_port(clk, resets, requests, beats, ar, r, status.port, design)
    row_queue = fifo(
        clk, resets.core, requested, outstanding, MAX_OUTSTANDING_ROWS, target=design.target
    )
    row_aligner = aligner(
        clk,
        resets.core,
        outstanding,
        beats,
        third,
        words,
        status.instruction_switch,
        status.active,
        status.destination,
        design,
    )

    @always_comb
    def fork_rows() -> None:
        rows.ready.next = requested.ready and requests.ready
        requests.valid.next = rows.valid and rows.uses_bus and requested.ready
        requested.valid.next = rows.valid and requests.ready

    return instances()
