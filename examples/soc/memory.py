"""A RAM and a ROM, shared by the processor and the accelerator. Bursts have priority."""

from myhdl import always, always_comb, always_seq, block, concat, instances, modbv

from myhdl_accel.rtl.common.axi import (
    AddressChannel,
    Axi4,
    ReadDataChannel,
    WriteDataChannel,
    WriteResponseChannel,
)
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.ram import ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import connect, pack, unpack
from myhdl_accel.spec.integers import log2

BANK_BITS = 20
BANK_BYTES = 1 << BANK_BITS
"""The size of the RAM, which is at address 0, and of the ROM."""
ROM_BIT = 23
ROM_ADDRESS = 1 << ROM_BIT
ROM_BANK = ROM_ADDRESS >> BANK_BITS
OKAY, DECERR = 0, 3


class WordRequest(Stream[Forward, Backward]):
    """A 32-bit access. It is a read if `strobes` is 0, and `read_data` follows a cycle later."""

    def __init__(self) -> None:
        super().__init__()
        self.address = self.forward(unsigned(32))
        self.data = self.forward(unsigned(32))
        self.strobes = self.forward(unsigned(4))
        self.read_data = self.backward(unsigned(32))


class BurstState(Interface[Forward]):
    """The burst in progress. `unmapped` is high if its address is in neither memory."""

    def __init__(self, beat_bytes: int) -> None:
        self.active = self.forward(flag())
        self.last = self.forward(flag())
        self.unmapped = self.forward(flag())
        self.in_rom = self.forward(flag())
        self.word = self.forward(unsigned(BANK_BITS - log2(beat_bytes)))


@block
def shared_memory(
    clk: Input, reset: Input, cpu: WordRequest[Input, Output], bus: Axi4[Input, Output]
) -> Instances:
    """The ROM is writable only through `cpu` during reset. A write burst to it gets DECERR."""
    lane_count, data_bits = len(bus.w.strb), len(bus.w.data)
    word_shift, word_mask = log2(lane_count), lane_count // 4 - 1
    reading, writing = BurstState(lane_count), BurstState(lane_count)
    read_step, write_step, read_enable = flag(), flag(), flag()
    read_word, write_word, cpu_word = (unsigned(len(reading.word) + 1) for _ in range(3))
    read_data, write_data, strobes = unsigned(data_bits), unsigned(data_bits), unsigned(lane_count)
    subword, subword_q = unsigned(4), unsigned(4)

    reader = burst_reader(clk, reset, bus.ar, bus.r, read_data, reading, read_step)
    writer = burst_writer(clk, reset, bus.aw, bus.w, bus.b, writing, write_step)
    storage = byte_ram(clk, strobes, write_word, write_data, read_enable, read_word, read_data)

    @always_comb
    def decode_cpu_address() -> None:
        cpu_word.next = concat(cpu.address[ROM_BIT], cpu.address[BANK_BITS:word_shift])
        subword.next = cpu.address[6:2] & word_mask

    @always_comb
    def drive_read_port() -> None:
        read_enable.next = read_step or (cpu.valid and cpu.ready)
        if reading.active:
            read_word.next = concat(reading.in_rom, reading.word)
        else:
            read_word.next = cpu_word

    @always_comb
    def drive_cpu_ready() -> None:
        # The RAM's output register is also the read channel's data, so that must have been taken.
        cpu.ready.next = not (reading.active or bus.r.valid or writing.active)

    @always_comb
    def drive_write_port() -> None:
        data = modbv(0)[data_bits:]
        enables = modbv(0)[lane_count:]
        data[:] = cpu.data
        enables[:] = cpu.strobes
        write_word.next = writing.word
        write_data.next = bus.w.data
        strobes.next = 0
        if write_step and not (writing.unmapped or writing.in_rom):
            strobes.next = bus.w.strb
        elif cpu.valid and cpu.ready and (reset or not cpu.address[ROM_BIT]):
            write_word.next = cpu_word
            write_data.next = data << int(subword) * 32
            strobes.next = enables << int(subword) * 4

    @always(clk.posedge)
    def register_subword() -> None:
        subword_q.next = subword

    @always_comb
    def select_read_data() -> None:
        beat = modbv(0)[data_bits:]
        beat[:] = read_data >> int(subword_q) * 32
        cpu.read_data.next = beat[32:]

    return instances()


@block
def burst_counter(
    clk: Input,
    reset: Input,
    request: AddressChannel[Input, Output],
    step: Input,
    burst: BurstState[Output],
) -> Instances:
    """`step` advances by one beat. The next request is accepted with a burst's last beat."""
    word_shift, remaining = BANK_BITS - len(burst.word), like(request.len)

    @always_comb
    def drive_handshake() -> None:
        burst.last.next = remaining == 0
        request.ready.next = not burst.active or (step and remaining == 0)

    @always_seq(clk.posedge, reset)
    def update_burst() -> None:
        if request.ready:
            burst.active.next = request.valid
            burst.word.next = request.addr[BANK_BITS:word_shift]
            burst.in_rom.next = request.addr >> BANK_BITS == ROM_BANK
            burst.unmapped.next = (
                request.addr >> BANK_BITS != 0 and request.addr >> BANK_BITS != ROM_BANK
            )
            remaining.next = request.len
        elif step:
            burst.word.next = burst.word + 1
            remaining.next = remaining - 1

    return instances()


@block
def burst_reader(
    clk: Input,
    reset: Input,
    request: AddressChannel[Input, Output],
    response: ReadDataChannel[Output, Input],
    read_data: Input,
    burst: BurstState[Output],
    step: Output,
) -> Instances:
    """The RAM gives `read_data` a cycle after `step`."""
    data = connect(read_data, response.data)
    counter = burst_counter(clk, reset, request, step, burst)

    @always_comb
    def drive_step() -> None:
        step.next = burst.active and (response.ready or not response.valid)

    @always_seq(clk.posedge, reset)
    def drive_response() -> None:
        response.id.next = 0
        response.valid.next = step or (response.valid and not response.ready)
        if step:
            response.last.next = burst.last
            response.resp.next = DECERR if burst.unmapped else OKAY

    return instances()


@block
def burst_writer(
    clk: Input,
    reset: Input,
    request: AddressChannel[Input, Output],
    data: WriteDataChannel[Input, Output],
    response: WriteResponseChannel[Output, Input],
    burst: BurstState[Output],
    step: Output,
) -> Instances:
    """`step` is high in each cycle in which a beat of `data` is accepted."""
    counter = burst_counter(clk, reset, request, step, burst)

    @always_comb
    def drive_step() -> None:
        ready = bool(burst.active and (response.ready or not response.valid))
        data.ready.next = ready
        step.next = ready and data.valid

    @always_seq(clk.posedge, reset)
    def drive_response() -> None:
        response.id.next = 0
        response.valid.next = (step and burst.last) or (response.valid and not response.ready)
        if step:
            response.resp.next = DECERR if burst.unmapped or burst.in_rom else OKAY

    return instances()


@block
def byte_ram(
    clk: Input,
    strobes: Input,
    write_word: Input,
    write_data: Input,
    read: Input,
    read_word: Input,
    read_data: Output,
) -> Instances:
    """A RAM with byte enables, built from one RAM for each byte lane."""
    lane_count, word_count = len(strobes), 1 << len(read_word)
    enables = tuple(flag() for _ in range(lane_count))
    bytes_in, bytes_out = (tuple(unsigned(8) for _ in range(lane_count)) for _ in range(2))
    wiring = [unpack(strobes, enables), unpack(write_data, bytes_in), pack(bytes_out, read_data)]
    lanes = [
        ram(clk, enable, write_word, byte_in, read, read_word, byte_out, word_count)
        for enable, byte_in, byte_out in zip(enables, bytes_in, bytes_out, strict=True)
    ]
    return instances()
