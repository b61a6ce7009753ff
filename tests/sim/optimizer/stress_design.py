"""A design with every structure that the optimiser could get wrong. `noise[31]` resets it."""

from myhdl import always, always_comb, block, concat, instances, modbv

from myhdl_accel.rtl.arithmetic.inferred import output_registered_multiplier
from myhdl_accel.rtl.common.delay import delay, enable_register, register
from myhdl_accel.rtl.common.ram import LazyMemory, ram
from myhdl_accel.rtl.common.signals import flag, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack

LANE_COUNT = 12
RESULT_BITS = 16 * LANE_COUNT + 100
TABLE = (3, 200, 41, 7)


@block
def ring_lane(clk, noise, write, neighbor, broadcast, value, result):
    """Lanes in a ring, a swap, a read after a write, a default that a branch overrides, a common
    operand that one of the lanes writes, logic between registers, and a memory."""
    other, mixed, stored, delayed = (like(value) for _ in range(4))
    read, address = flag(), unsigned(1)
    wires = extract(noise, 20, read), extract(noise, 21, address)
    memory = ram(clk, write, address, value, read, address, stored, 2)
    stored_delay = delay(clk, stored, delayed, 5)

    @always_comb
    def mix_operands():
        mixed.next = neighbor ^ other
        if value[1]:
            mixed.next = other

    @always(clk.posedge)
    def update_lane():
        value.next = mixed + noise[30:22] + broadcast
        other.next = value
        if write:
            other.next = neighbor
        if noise[31]:
            value.next = 5
            other.next = 1
        if value[0]:
            result.next = delayed
        else:
            result.next = other

    return instances()


@block
def stress_engine(clk, noise, outputs, history):
    values = tuple(unsigned(8) for _ in range(LANE_COUNT))
    writes, first = tuple(flag() for _ in values), outputs[0]
    unpacker = unpack(noise, writes)
    lanes = [
        ring_lane(clk, noise, writes[n], values[n - 1], values[3], values[n], outputs[n])
        for n in range(LANE_COUNT)
    ]

    @always(clk.posedge)
    def shift_history():
        history.next = concat(history[24:], first)

    return instances()


@block
def gated_lane(clk, enable, source, offset, result):
    """A clock enable, a variable, and a register without the enable that settles by itself."""
    total, follower = signed(8), signed(8)

    @always(clk.posedge)
    def accumulate():
        wide = modbv(0)[12:]
        if enable:
            wide[:] = source * 3 + offset
            if wide[9]:
                wide[:] = wide >> offset[2:]
            total.next = wide[8:].signed()

    @always(clk.posedge)
    def follow_total():
        if follower < total:
            follower.next = follower + 1
        else:
            follower.next = total
        result.next = follower[8:]

    return instances()


@block
def gated_unit(clk, noise, packed, offset, results):
    enable, sources = flag(), tuple(map(like, results))
    unpacker = unpack(packed, sources)
    lanes = [gated_lane(clk, enable, sources[n], offset, results[n]) for n in range(LANE_COUNT)]

    @always(clk.posedge)
    def sample_enable():
        enable.next = noise[12]

    return instances()


@block
def capture_lane(clk, select, history, matched):
    """Reads the busy region's data under its lane's own condition, and seldom changes."""

    @always(clk.posedge)
    def match_history():
        if select:
            matched.next = history[3:] == 0

    return match_history


@block
def timer(clk, noise, remaining, entry):
    """Keeps running long after its inputs last changed. It has a ROM, a swap and bit targets."""
    first, second, reversed_bits = (unsigned(8) for _ in range(3))

    @always(clk.posedge)
    def count_down():
        if noise[31]:
            remaining.next = 0
            first.next = 1
            second.next = 2
        elif noise[12]:
            remaining.next = noise[20:16]
        elif remaining != 0:
            remaining.next = remaining - 1
            first.next = second
            second.next = first
            for index in range(8):
                reversed_bits.next[index] = reversed_bits[7 - index] ^ first[index]

    @always(clk.posedge)
    def read_table():
        if remaining[2]:
            entry.next = TABLE[int(remaining[2:])]
        else:
            entry.next = reversed_bits

    return instances()


@block
def memory_writer(clk, noise, words):
    @always(clk.posedge)
    def write_word():
        if noise[13]:
            words[noise[15:14]].next = noise[30:22]

    return write_word


@block
def memory_reader(clk, noise, words, result):
    """Reads another process's memory, and its own after writing it."""
    own = LazyMemory(result, 2)

    @always(clk.posedge)
    def read_words():
        if noise[18]:
            own[noise[22:21]].next = noise[30:22]
        result.next = own[noise[17:16]] ^ words[noise[15:14]]

    return read_words


@block
def pipeline(clk, source, sink):
    """Has enough registers for a region of its own."""
    delayed = like(source)
    stages = delay(clk, source, delayed, 4)

    @always(clk.posedge)
    def invert_output():
        sink.next = ~delayed

    return instances()


@block
def busy_system(clk, noise, outputs, history, read_word):
    words = LazyMemory(read_word, 2)
    engine = stress_engine(clk, noise, outputs, history)
    writer, reader = memory_writer(clk, noise, words), memory_reader(clk, noise, words, read_word)
    return instances()


@block
def stress_design(clk, noise, results):
    outputs, gated = (tuple(unsigned(8) for _ in range(LANE_COUNT)) for _ in range(2))
    history, sample, late_sample, echo = (unsigned(32) for _ in range(4))
    remaining, sampling, packed = unsigned(4), flag(), unsigned(8 * LANE_COUNT)
    entry, word, busy_word, mixed, other, late_mixed, late_other = (unsigned(8) for _ in range(7))
    factor, product, late_product = signed(8), signed(16), signed(16)
    words = LazyMemory(word, 2)

    busy = busy_system(clk, noise, outputs, history, busy_word)
    countdown = timer(clk, noise, remaining, entry)
    lane_packer = pack((*gated[1:], late_other), packed)
    vector = gated_unit(clk, noise, packed, entry, gated)
    writer, reader = memory_writer(clk, noise, words), memory_reader(clk, noise, words, word)
    sampler = enable_register(clk, sampling, echo, sample)
    sample_pipeline = pipeline(clk, sample, late_sample)
    mixed_pipeline = pipeline(clk, mixed, late_mixed)
    other_pipeline = pipeline(clk, other, late_other)
    sign_cast = extract(late_other, 0, factor)
    multiplier = output_registered_multiplier(clk, factor, factor, product)
    product_pipeline = pipeline(clk, product, late_product)
    selects, matches = (tuple(flag() for _ in range(4)) for _ in range(2))
    selector = unpack(entry, selects)
    captures = [capture_lane(clk, selects[n], history, matches[n]) for n in range(4)]
    echo_register = register(clk, noise, echo)
    fields = *outputs, *gated, late_sample, late_mixed, late_other, late_product, echo, *matches
    packer = pack(fields, results)

    @always_comb
    def select_operands():
        total = modbv(0)[8:]
        total[:] = entry + word + busy_word
        sampling.next = remaining[3]
        if remaining[0]:
            mixed.next = total + history[3]
            other.next = entry
        else:
            mixed.next = word
            other.next = remaining

    return instances()
