"""The write DMA.

groups -> chunk splitter -+-> packer -> beats -+-> write port
task ---> row generator --+                    +-> third memory
"""

from myhdl import always_comb, block, instances

from myhdl_accel.rtl.common.axi import AddressChannel, WriteDataChannel, WriteResponseChannel
from myhdl_accel.rtl.common.channels import ResultGroups
from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.shell.fields import WriteFields
from myhdl_accel.rtl.shell.interfaces import (
    BaseAddresses,
    ThirdMemoryWrites,
    WriteStatus,
    WriteTasks,
)
from myhdl_accel.rtl.shell.resets import CoreResets
from myhdl_accel.rtl.shell.wiring import connect_by_name
from myhdl_accel.rtl.shell.write.chunks import ResultChunks, chunk_splitter
from myhdl_accel.rtl.shell.write.completion import completion_tracker
from myhdl_accel.rtl.shell.write.packer import WriteBeats, packer
from myhdl_accel.rtl.shell.write.port import OutstandingBursts, write_port
from myhdl_accel.rtl.shell.write.rows import OutputRows, write_row_generator
from myhdl_accel.spec.design import Design


@block
def write_dma(
    clk: Input,
    resets: CoreResets[Input],
    fields: WriteFields[Input],
    bases: BaseAddresses[Input],
    task: WriteTasks[Input, Output],
    groups: ResultGroups[Input, Output],
    third: ThirdMemoryWrites[Output],
    aw: AddressChannel[Output, Input],
    w: WriteDataChannel[Output, Input],
    b: WriteResponseChannel[Input, Output],
    status: WriteStatus[Output],
    design: Design,
) -> Instances:
    """Up to a beat per cycle, to any byte address. No byte outside a result is written."""
    overlap, third_address_bits = design.overlap, len(third.address)
    chunks, rows = ResultChunks(design), OutputRows(design)
    beats, bus_beats = WriteBeats(design), WriteBeats(design)
    bursts, task_end = OutstandingBursts(design), flag()

    splitter = chunk_splitter(clk, resets.core, fields.narrow_output, groups, chunks, design)
    row_generator = write_row_generator(clk, resets.core, fields, bases, task, rows, design)
    beat_packer = packer(clk, resets.core, chunks, rows, beats, design)
    bus_payload = connect_by_name(get_payload(beats), get_payload(bus_beats))
    port = write_port(clk, resets.ports, bus_beats, aw, w, b, bursts, status.port, design)
    tracker = completion_tracker(
        clk, resets.core, task_end, bursts, status.port.outstanding, status.task_written, overlap
    )

    @always_comb
    def route_beats() -> None:
        beats.ready.next = bus_beats.ready
        bus_beats.valid.next = beats.valid and not fields.output_on_chip
        third.address.next = beats.address[third_address_bits:]
        third.data.next = beats.data
        third.strobes.next = 0
        if beats.valid and fields.output_on_chip:
            third.strobes.next = beats.strobes
        task_end.next = beats.valid and (beats.instruction_end or (overlap and beats.task_end))
        status.instruction_packed.next = beats.valid and beats.instruction_end

    return instances()
