"""A design that uses nothing of this package: a buffered serial transmitter with a monitor.

It is written in the styles of MyHDL's own manual: plain classes as interfaces, an asynchronous
reset, lists of signals, a tuple as a ROM, shadow signals and functions.
"""

from myhdl import (
    ConcatSignal,
    Signal,
    always,
    always_comb,
    always_seq,
    block,
    downrange,
    enum,
    instances,
    intbv,
    modbv,
)

State = enum("IDLE", "START", "DATA", "WAIT", encoding="one_hot")
SEGMENTS = (63, 6, 91, 79, 102, 109, 125, 7, 127, 111, 119, 124, 57, 94, 121, 113)
LAST_BIT = 7


class Channel:
    def __init__(self):
        self.valid, self.ready = Signal(False), Signal(True)
        self.data = Signal(intbv(0)[8:])


def find_highest_bit(word):
    for index in downrange(len(word)):
        if word[index]:
            return index
    return -1


def saturate(value, limit):
    if value > limit:
        return limit
    if value < -limit:
        return -limit
    return value


@block
def write_port(clk, enable, address, data, words):
    @always(clk.posedge)
    def write():
        if enable:
            words[address].next = data

    return write


@block
def ring_buffer(clk, reset, source, sink, depth):
    """Holds `depth` bytes. Its output is combinational.

    Verilator and other tools must read this as a comment: größe */ `define
    """
    words = [Signal(intbv(index)[8:]) for index in range(depth)]
    head, tail = (Signal(modbv(0, min=0, max=depth)) for _ in range(2))
    level, push = Signal(intbv(0, min=0, max=depth + 1)), Signal(False)
    writer = write_port(clk, push, head, source.data, words)

    @always_comb
    def drive_handshake():
        push.next = source.valid and source.ready
        source.ready.next = level < depth
        sink.valid.next = level != 0
        sink.data.next = words[tail]

    @always_seq(clk.posedge, reset)
    def update_pointers():
        pop = bool(sink.valid and sink.ready)
        level.next = level + push - pop
        if push:
            head.next = head + 1
        if pop:
            tail.next = tail + 1

    return writer, drive_handshake, update_pointers


@block
def transmitter(clk, reset, source, line):
    """A start bit, eight data bits and a stop bit, one per cycle."""
    state, count = Signal(State.IDLE), Signal(modbv(0)[3:])
    byte = Signal(intbv(0)[8:])

    @always(state)
    def drive_ready():
        source.ready.next = state == State.IDLE

    @always(clk.posedge, reset.negedge)
    def advance():
        if reset == 0:
            state.next = State.IDLE
            line.next = 1
        else:
            match state:
                case State.IDLE if source.valid:
                    byte.next = source.data
                    state.next = State.START
                case State.START:
                    line.next = 0
                    count.next = 0
                    state.next = State.DATA
                case State.DATA:
                    # The least significant bit goes first.
                    line.next = byte[count]
                    count.next = count + 1
                    if count == LAST_BIT:
                        state.next = State.WAIT
                case _:
                    line.next = 1
                    state.next = State.IDLE

    return instances()


@block
def display(digit, segments):
    """A hexadecimal digit on seven segments."""

    @always_comb
    def decode():
        segments.next = SEGMENTS[int(digit)]

    return decode


@block
def monitor(clk, data, statistics):
    """Has no reset, so it depends on its initial values."""
    history = [Signal(intbv(-3, min=-128, max=128)) for _ in range(3)]

    @always(clk.posedge)
    def measure():
        history[0].next = data.signed()
        for index in range(1, len(history)):
            history[index].next = history[index - 1]
        statistics.mean.next = (history[0] + history[1]) >> 1
        statistics.product.next = saturate((history[0] - history[1]) * (history[2] - data), 1000)
        statistics.highest.next = find_highest_bit(data)
        statistics.selected.next = history[data[0] + data[1]]
        zeros = 0
        for index in range(8):
            if data[index]:
                break
            zeros += 1
        statistics.trailing_zeros.next = zeros
        ones = intbv(0)[4:]
        for index in range(8):
            if not data[index]:
                continue
            ones += 1
        statistics.ones.next = ones

    return measure


class Statistics:
    def __init__(self):
        self.mean, self.selected = (Signal(intbv(0, min=-128, max=128)) for _ in range(2))
        self.product = Signal(intbv(5, min=-1000, max=1001))
        self.highest = Signal(intbv(0, min=-1, max=8))
        self.trailing_zeros, self.ones = (Signal(intbv(0)[4:]) for _ in range(2))


@block
def serial_link(clk, reset, source, line, digits, statistics):
    """Sends each byte of `source` on `line`, and shows the next one on two `digits`."""
    middle, buffered = Channel(), Channel()
    first = ring_buffer(clk, reset, source, middle, 4)
    second = ring_buffer(clk, reset, middle, buffered, 4)
    sender = transmitter(clk, reset, buffered, line)
    low, high = buffered.data(4, 0), buffered.data(8, 4)
    displays = [display(low, digits[0]), display(high, digits[1])]
    observer = monitor(clk, ConcatSignal(low, high), statistics)
    return first, second, sender, displays, observer
