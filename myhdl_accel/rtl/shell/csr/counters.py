"""The performance counters, and the log that samples them while a program runs on."""

from myhdl import always, always_comb, always_seq, block, concat, instances, modbv

from myhdl_accel.rtl.common.axi import LITE_DATA_BITS
from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Interface, get_signals
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack
from myhdl_accel.rtl.shell.csr.supervisor import CounterLog
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits, log2
from myhdl_accel.spec.registers import LOG_ENTRIES, Counter

COUNTER_WORD_COUNT = 2 * len(Counter)
WORD_INDEX_BITS = index_bits(COUNTER_WORD_COUNT)


class CounterIncrements(Interface[Forward]):
    """What to add to each Counter, in their order."""

    def __init__(self, design: Design) -> None:
        byte_count_bits = design.sizes.bus_bytes.bit_length()
        self.cycles = self.forward(flag())
        self.busy = self.forward(flag())
        self.idle_instruction = self.forward(flag())
        self.idle_held = self.forward(flag())
        self.idle_streamed = self.forward(flag())
        self.idle_ring = self.forward(flag())
        self.idle_finish = self.forward(flag())
        self.bytes_read = self.forward(unsigned(byte_count_bits))
        self.bytes_written = self.forward(unsigned(byte_count_bits))
        self.ram_reads = self.forward(flag())
        self.second_reads = self.forward(flag())


class CounterReads(Duplex[Forward, Backward]):
    """`data` is register word `index` of the counters, two cycles after `read` with `ready`."""

    def __init__(self) -> None:
        self.read = self.forward(flag())
        self.index = self.forward(unsigned(WORD_INDEX_BITS))
        self.ready = self.backward(flag())
        self.data = self.backward(unsigned(LITE_DATA_BITS))


@block
def counter_bank(
    clk: Input,
    reset: Input,
    clear: Input,
    increments: CounterIncrements[Input],
    log: CounterLog[Input, Output],
    reads: CounterReads[Input, Output],
    design: Design,
) -> Instances:
    """Each counter adds its increment in every cycle. `reset` empties the log."""
    totals = tuple(unsigned(2 * LITE_DATA_BITS) for _ in Counter)
    words = unsigned(COUNTER_WORD_COUNT * LITE_DATA_BITS)

    counters = []
    for increment, total in zip(get_signals(increments), totals, strict=True):
        counters.append(event_counter(clk, clear, increment, total, design.sizes.counter_bits))
    packer = pack(totals, words)
    if design.overlap:
        read_port = logged_counter_reader(clk, reset, words, log, reads, design.target)
    else:
        read_port = direct_counter_reader(clk, words, log, reads)
    return instances()


@block
def event_counter(
    clk: Input, clear: Input, increment: Input, total: Output, bits: int
) -> Instances:
    """`total` wraps at `bits` bits, and is 0 a cycle after `clear`."""

    @always(clk.posedge)
    def add_increment() -> None:
        wrapped = modbv(0)[bits:]
        if clear:
            total.next = 0
        elif increment:
            wrapped[:] = total[bits:] + int(increment)
            total.next = wrapped

    return add_increment


@block
def direct_counter_reader(
    clk: Input, words: Input, log: CounterLog[Input, Output], reads: CounterReads[Input, Output]
) -> Instances:
    """Reads the running counters. The log is always empty."""
    selecting, index = flag(), like(reads.index)

    mux = word_mux(clk, selecting, words, index, reads.data)

    @always(clk.posedge)
    def register_read() -> None:
        selecting.next = reads.read
        index.next = reads.index
        reads.ready.next = True
        log.available.next = False
        log.occupied.next = False
        log.full.next = False

    return instances()


@block
def logged_counter_reader(
    clk: Input,
    reset: Input,
    words: Input,
    log: CounterLog[Input, Output],
    reads: CounterReads[Input, Output],
    target: str,
) -> Instances:
    """Reads the oldest sample in the log, or the running counters if there is none.

    A sample is taken a cycle after `log.push`, or once the one before it is stored. Storing takes a
    cycle per word through the multiplexer that reads use, so `reads.ready` is low meanwhile.
    """
    entry_bits, last_index = log2(LOG_ENTRIES), COUNTER_WORD_COUNT - 1
    full_level = LOG_ENTRIES - 1
    # Wrapping counts of samples: requested, stored and removed.
    pushed, stored, popped = (unsigned(entry_bits + 1) for _ in range(3))
    sample, index = like(words), like(reads.index)
    sampling, selecting, copying, write, from_log = (flag() for _ in range(5))
    sample_word, log_word = like(reads.data), like(reads.data)
    write_address, read_address = (unsigned(entry_bits + WORD_INDEX_BITS) for _ in range(2))

    sample_register = enable_register(clk, sampling, words, sample)
    mux = word_mux(clk, selecting, sample, index, sample_word)
    ports = write, write_address, sample_word, reads.read, read_address, selecting, log_word
    memory = registered_ram(clk, *ports, 1 << len(read_address), target)

    @always_comb
    def drive_status() -> None:
        reads.ready.next = pushed == stored
        log.available.next = stored != popped
        log.occupied.next = pushed != popped

    @always_comb
    def drive_datapath() -> None:
        sampling.next = not copying
        read_address.next = concat(popped[entry_bits:], reads.index)
        if from_log:
            reads.data.next = log_word
        else:
            reads.data.next = sample_word

    @always_seq(clk.posedge, reset)
    def update_pointers() -> None:
        level = modbv(0)[entry_bits + 1 :]
        level[:] = pushed - popped
        log.full.next = level >= full_level
        write.next = copying
        if log.push:
            pushed.next = pushed + 1
        if log.pop:
            popped.next = popped + 1
        if not copying:
            copying.next = pushed != stored
        elif index == last_index:
            copying.next = False
            stored.next = stored + 1

    @always(clk.posedge)
    def update_index() -> None:
        selecting.next = reads.read or pushed != stored
        if copying:
            write_address.next = concat(stored[entry_bits:], index)
            index.next = index + 1
        elif reads.read:
            index.next = reads.index
            from_log.next = log.available
        else:
            index.next = 0

    return instances()
