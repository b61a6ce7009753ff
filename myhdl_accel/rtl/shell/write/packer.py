"""Packs each row's chunks into aligned beats."""

from myhdl import always, always_comb, always_seq, block, concat, instances, modbv

from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.rtl.shell.write.chunks import ResultChunks
from myhdl_accel.rtl.shell.write.rows import OutputRows
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import log2

PIPELINE_BEATS = 6
"""Beats that may still come once `ready` has fallen."""


class WriteBeats(Stream[Forward, Backward]):
    """`address` counts beats, and `last` ends a burst. Bytes without a strobe are 0.

    Every `valid` beat is transferred. `ready` is high while PIPELINE_BEATS more fit.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        bus_bytes = design.sizes.bus_bytes
        self.address = self.forward(unsigned(design.address_bits - log2(bus_bytes)))
        self.data = self.forward(unsigned(design.bus_bits))
        self.strobes = self.forward(unsigned(bus_bytes))
        self.last = self.forward(flag())
        self.task_end = self.forward(flag())
        self.instruction_end = self.forward(flag())


class PackerCommand(Interface[Forward]):
    """A chunk for the beat at `address`. With `emits` that beat is complete, and with `closes`
    it is the last of a contiguous run of rows."""

    def __init__(self, address_bits: int) -> None:
        self.valid = self.forward(flag())
        self.address = self.forward(unsigned(address_bits))
        self.emits = self.forward(flag())
        self.closes = self.forward(flag())
        self.task_end = self.forward(flag())
        self.instruction_end = self.forward(flag())


class PositionedChunk(Interface[Forward]):
    """`size` bytes of `data` that go to byte `offset` of a beat and up."""

    def __init__(self, design: Design) -> None:
        chunks = ResultChunks(design)
        self.data = self.forward(like(chunks.data))
        self.size = self.forward(like(chunks.size))
        self.offset = self.forward(unsigned(log2(design.sizes.bus_bytes)))


@block
def packer(
    clk: Input,
    reset: Input,
    chunks: ResultChunks[Input, Output],
    rows: OutputRows[Input, Output],
    beats: WriteBeats[Output, Input],
    design: Design,
) -> Instances:
    """A chunk per cycle, in three stages that never stall. Contiguous rows share their bursts."""
    bus_bytes, bus_bits = design.sizes.bus_bytes, design.bus_bits
    beat_mask, offset_bits = design.sizes.burst_beats - 1, log2(bus_bytes)
    issued, command = PackerCommand(len(beats.address)), PackerCommand(len(beats.address))
    chunk, rotated = PositionedChunk(design), unsigned(bus_bits)
    strobes, spilled_strobes = like(beats.strobes), like(beats.strobes)
    new_bytes, beat_bytes = (tuple(unsigned(8) for _ in range(bus_bytes)) for _ in range(2))
    new_flags, spilled_flags, beat_flags = (tuple(flag() for _ in new_bytes) for _ in range(3))

    control = packer_control(clk, reset, chunks, rows, beats.ready, issued, chunk)
    data_unpacker = unpack(rotated, new_bytes)
    strobe_unpacker = unpack(strobes, new_flags)
    spill_unpacker = unpack(spilled_strobes, spilled_flags)
    byte_lanes = []
    for lane in zip(new_bytes, new_flags, spilled_flags, beat_bytes, beat_flags, strict=True):
        byte_lanes.append(byte_merger(clk, reset, command.valid, command.emits, *lane))
    data_packer = pack(beat_bytes, beats.data)
    strobe_packer = pack(beat_flags, beats.strobes)

    @always(clk.posedge)
    def rotate_chunk() -> None:
        data = modbv(0)[bus_bits:]
        doubled = modbv(0)[2 * bus_bits :]
        mask = modbv(0)[2 * bus_bytes :]
        if issued.valid:
            data[:] = chunk.data
            for level in range(offset_bits):
                if chunk.offset[level]:
                    doubled[:] = concat(data, data)
                    doubled[:] = doubled << 8 * 2**level
                    data[:] = doubled[2 * bus_bits : bus_bits]
            rotated.next = data
            mask[:] = 0
            mask[:] = ~mask
            mask[:] = mask << chunk.size
            mask[:] = ~mask
            mask[:] = mask << chunk.offset
            strobes.next = mask[bus_bytes:]
            spilled_strobes.next = mask[2 * bus_bytes : bus_bytes]
            command.address.next = issued.address
            command.emits.next = issued.emits
            command.closes.next = issued.closes
            command.task_end.next = issued.task_end
            command.instruction_end.next = issued.instruction_end

    @always(clk.posedge)
    def emit_beat() -> None:
        if command.valid and command.emits:
            beats.address.next = command.address
            beats.last.next = command.closes or (command.address[8:] & beat_mask) == beat_mask
            beats.task_end.next = command.closes and command.task_end
            beats.instruction_end.next = command.closes and command.instruction_end

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        command.valid.next = issued.valid
        beats.valid.next = command.valid and command.emits

    return instances()


@block
def byte_merger(
    clk: Input,
    reset: Input,
    valid: Input,
    emit: Input,
    new_byte: Input,
    for_this_beat: Input,
    for_next_beat: Input,
    beat_byte: Output,
    strobe: Output,
) -> Instances:
    """One byte lane. It stores a byte until its beat is complete, a cycle after `emit`."""
    stored_byte, stored = like(new_byte), flag()

    @always(clk.posedge)
    def update_bytes() -> None:
        if valid:
            if for_this_beat or for_next_beat:
                stored_byte.next = new_byte
            if emit:
                strobe.next = for_this_beat or stored
                if for_this_beat:
                    beat_byte.next = new_byte
                elif stored:
                    beat_byte.next = stored_byte
                else:
                    beat_byte.next = 0

    @always_seq(clk.posedge, reset)
    def update_stored() -> None:
        if valid:
            if emit:
                stored.next = for_next_beat
            else:
                stored.next = stored or for_this_beat

    return instances()


@block
def packer_control(
    clk: Input,
    reset: Input,
    chunks: ResultChunks[Input, Output],
    rows: OutputRows[Input, Output],
    credit_available: Input,
    command: PackerCommand[Output],
    chunk: PositionedChunk[Output],
) -> Instances:
    """One stage. If a run's last chunk spills into another beat, an empty chunk flushes that."""
    offset_bits, address_bits = len(chunk.offset), len(rows.address)
    has_row, contiguous, task_end, instruction_end = (flag() for _ in range(4))
    flushing, transfer, spills = flag(), flag(), flag()
    beat_address, offset = like(command.address), like(chunk.offset)
    end_offset = unsigned(offset_bits + 1)

    @always_comb
    def drive_handshake() -> None:
        transfer.next = chunks.ready and chunks.valid
        rows.ready.next = not has_row or (chunks.ready and chunks.valid and chunks.row_end)
        end_offset.next = offset + chunks.size

    @always_comb
    def detect_spill() -> None:
        spills.next = end_offset[offset_bits] and end_offset[offset_bits:] != 0

    @always_seq(clk.posedge, reset)
    def update_handshake() -> None:
        will_flush = bool(transfer and chunks.row_end and not contiguous and spills)
        will_have_row = bool(rows.valid or not rows.ready)
        command.valid.next = transfer or flushing
        flushing.next = will_flush
        has_row.next = will_have_row
        chunks.ready.next = will_have_row and credit_available and not will_flush
        if rows.valid and rows.ready:
            contiguous.next = rows.contiguous

    @always(clk.posedge)
    def update_position() -> None:
        if flushing:
            command.address.next = command.address + 1
            command.closes.next = True
            chunk.size.next = 0
        elif transfer:
            ends_run = bool(chunks.row_end and not contiguous)
            command.address.next = beat_address
            command.emits.next = ends_run or end_offset[offset_bits]
            command.closes.next = ends_run and not spills
            command.task_end.next = task_end
            command.instruction_end.next = instruction_end
            chunk.data.next = chunks.data
            chunk.size.next = chunks.size
            chunk.offset.next = offset
        if rows.ready:
            task_end.next = rows.task_end
            instruction_end.next = rows.instruction_end
        if rows.ready and not contiguous:
            beat_address.next = rows.address[address_bits:offset_bits]
            offset.next = rows.address[offset_bits:]
        elif transfer:
            offset.next = end_offset[offset_bits:]
            if end_offset[offset_bits]:
                beat_address.next = beat_address + 1

    return instances()
