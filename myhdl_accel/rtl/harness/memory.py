"""An AXI4 memory with latency and stalls, in front of an array that the simulator supplies."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.axi import AddressChannel, Axi4, WriteDataChannel
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.harness.latency_queue import latency_queue
from myhdl_accel.rtl.harness.ports import WORD_INDEX_BITS, MemorySettings, Storage
from myhdl_accel.spec.harness import (
    MAX_OUTSTANDING_BURSTS,
    MAX_OUTSTANDING_WRITE_BEATS,
    MIN_LATENCY,
    STALL_BITS,
    XORSHIFT_DISTANCES,
)
from myhdl_accel.spec.integers import log2

OKAY, SLVERR, DECERR = 0, 2, 3
FIRST_SHIFT, SECOND_SHIFT, THIRD_SHIFT = XORSHIFT_DISTANCES


class Stalls(Interface[Forward]):
    """Whether each AXI channel stalls in this cycle."""

    def __init__(self) -> None:
        self.ar, self.r, self.aw, self.w, self.b = (self.forward(flag()) for _ in range(5))


class Bursts(Stream[Forward, Backward]):
    """The members of an address channel that the memory uses."""

    def __init__(self, address_bits: int) -> None:
        super().__init__()
        self.id = self.forward(unsigned(1))
        self.addr = self.forward(unsigned(address_bits))
        self.len = self.forward(unsigned(8))


class Beats(Stream[Forward, Backward]):
    """The word that each beat of a burst addresses, and its response code."""

    def __init__(self) -> None:
        super().__init__()
        self.id = self.forward(unsigned(1))
        self.word_index = self.forward(unsigned(WORD_INDEX_BITS))
        self.last = self.forward(flag())
        self.resp = self.forward(unsigned(2))


@block
def axi_memory(
    clk: Input,
    reset: Input,
    reseed: Input,
    settings: MemorySettings[Input],
    bus: Axi4[Input, Output],
    storage: Storage[Output, Input],
    wrong_last: Output,
) -> Instances:
    """Reads and writes are independent. Each moves a beat per cycle, with no gap between bursts.

    A read's first beat is transferred `latency` cycles after its address, and a write's response
    that long after its address and last beat. Data reaches `storage` as late as it can: a burst's
    last beat, as its response is raised. `reseed` restarts the stalls. `wrong_last` is sticky.
    """
    word_bytes = len(bus.w.strb)
    delay, stalls, worst_response = like(settings.latency), Stalls(), unsigned(2)
    reads, writes, data = Beats(), Beats(), WriteDataChannel(len(bus.w.data))

    stall_source = stall_generator(clk, reset, reseed, settings, stalls)
    read_bursts = burst_expander(
        clk, reset, settings, delay, stalls.ar, settings.read_error_word, bus.ar, reads, word_bytes
    )
    write_bursts = burst_expander(
        clk,
        reset,
        settings,
        delay,
        stalls.aw,
        settings.write_error_word,
        bus.aw,
        writes,
        word_bytes,
    )
    data_queue = latency_queue(
        clk, reset, delay, stalls.w, bus.w, data, MAX_OUTSTANDING_WRITE_BEATS
    )

    @always(clk.posedge)
    def load_delay() -> None:
        if reset:
            if settings.latency > MIN_LATENCY:
                delay.next = settings.latency - MIN_LATENCY
            else:
                delay.next = 0

    @always_comb
    def drive_handshakes() -> None:
        reads.ready.next = reads.valid and not stalls.r and (bus.r.ready or not bus.r.valid)
        writes.ready.next = (
            writes.valid
            and data.valid
            and (not writes.last or (not stalls.b and (bus.b.ready or not bus.b.valid)))
        )

    @always_comb
    def drive_storage() -> None:
        storage.read.next = reads.valid and reads.resp == OKAY
        storage.read_address.next = reads.word_index
        storage.write.next = writes.ready and writes.resp == OKAY
        storage.write_address.next = writes.word_index
        storage.write_data.next = data.data
        storage.write_strobes.next = data.strb
        data.ready.next = writes.ready

    @always_seq(clk.posedge, reset)
    def drive_read_data() -> None:
        if reads.ready:
            bus.r.valid.next = True
            bus.r.id.next = reads.id
            bus.r.last.next = reads.last
            bus.r.resp.next = reads.resp
            if storage.read:
                bus.r.data.next = storage.read_data
        elif bus.r.ready:
            bus.r.valid.next = False

    @always_seq(clk.posedge, reset)
    def drive_write_response() -> None:
        if bus.b.ready:
            bus.b.valid.next = False
        if writes.ready:
            worst_response.next = worst_response | writes.resp
            if data.last != writes.last:
                wrong_last.next = True
            if writes.last:
                bus.b.valid.next = True
                bus.b.id.next = writes.id
                bus.b.resp.next = worst_response | writes.resp
                worst_response.next = OKAY

    return instances()


@block
def stall_generator(
    clk: Input, reset: Input, reseed: Input, settings: MemorySettings[Input], stalls: Stalls[Output]
) -> Instances:
    """Each channel compares its own bits of a 64-bit xorshift generator with the threshold."""
    state = unsigned(64)
    r_low, aw_low, w_low, b_low, b_high = (STALL_BITS * count for count in range(1, 6))

    @always(clk.posedge)
    def draw_stalls() -> None:
        bits = modbv(0)[64:]
        shifted = modbv(0)[64:]
        if reset or settings.stall_threshold != 0:
            if reset or reseed:
                bits[:] = settings.stall_state
            else:
                bits[:] = state
            shifted[:] = bits << FIRST_SHIFT
            bits[:] = bits ^ shifted
            shifted[:] = bits >> SECOND_SHIFT
            bits[:] = bits ^ shifted
            shifted[:] = bits << THIRD_SHIFT
            bits[:] = bits ^ shifted
            state.next = bits
            stalls.ar.next = bits[r_low:] < settings.stall_threshold
            stalls.r.next = bits[aw_low:r_low] < settings.stall_threshold
            stalls.aw.next = bits[w_low:aw_low] < settings.stall_threshold
            stalls.w.next = bits[b_low:w_low] < settings.stall_threshold
            stalls.b.next = bits[b_high:b_low] < settings.stall_threshold

    return draw_stalls


@block
def burst_expander(
    clk: Input,
    reset: Input,
    settings: MemorySettings[Input],
    delay: Input,
    stall: Input,
    error_word: Input,
    requests: AddressChannel[Input, Output],
    beats: Beats[Output, Input],
    word_bytes: int,
) -> Instances:
    """Accepts bursts and, `delay` + 1 cycles later, offers their beats in turn."""
    bursts, beat_index = Bursts(len(requests.addr)), like(requests.len)
    offset_bits = log2(word_bytes)
    base_word = unsigned(64)
    queue = latency_queue(clk, reset, delay, stall, requests, bursts, MAX_OUTSTANDING_BURSTS)

    @always_comb
    def drive_beat() -> None:
        index = modbv(0)[64:]
        index[:] = bursts.addr
        index[:] = index >> offset_bits
        index[:] = index - base_word
        index[:] = index + beat_index
        beats.valid.next = bursts.valid
        beats.id.next = bursts.id
        beats.word_index.next = index[WORD_INDEX_BITS:]
        beats.last.next = beat_index == bursts.len
        if index >= settings.word_count:
            beats.resp.next = DECERR
        elif index == error_word:
            beats.resp.next = SLVERR
        else:
            beats.resp.next = OKAY

    @always_comb
    def drive_burst_ready() -> None:
        bursts.ready.next = beats.valid and beats.ready and beats.last

    @always(clk.posedge)
    def count_beats() -> None:
        if reset:
            base_word.next = settings.base_address >> offset_bits
        if reset or bursts.ready:
            beat_index.next = 0
        elif beats.valid and beats.ready:
            beat_index.next = beat_index + 1

    return instances()
