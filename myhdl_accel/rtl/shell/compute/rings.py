"""The ring memories. A word holds a partial sum of every accumulator."""

from myhdl import always, always_comb, block, instances

from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Interface
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits, log2


def _get_word_bits(design: Design) -> int:
    return design.shape.streamed_rows * design.shape.lanes * design.formats.accumulator.bits


class RingReads(Duplex[Forward, Backward]):
    """`data` follows RING_READ_LATENCY cycles after `valid`. With `zero`, it is 0."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.zero = self.forward(flag())
        self.ring = self.forward(unsigned(index_bits(design.rings)))
        self.address = self.forward(unsigned(log2(design.ring_words)))
        self.data = self.backward(unsigned(_get_word_bits(design)))


class RingWrites(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.ring = self.forward(unsigned(index_bits(design.rings)))
        self.address = self.forward(unsigned(log2(design.ring_words)))
        self.data = self.forward(unsigned(_get_word_bits(design)))


@block
def ring_memories(
    clk: Input,
    accumulator_reads: RingReads[Input, Output],
    drain_reads: RingReads[Input, Output],
    writes: RingWrites[Input],
    design: Design,
) -> Instances:
    """Two reads and a write per cycle. The two readers never read the same ring at once."""
    words = tuple(like(writes.data) for _ in range(design.rings))
    rings = []
    for index, word in enumerate(words):
        rings.append(
            ring_memory(clk, accumulator_reads, drain_reads, writes, word, index, design.target)
        )
    # The multiplexer has inputs for the most rings. It never selects the repeated ones.
    inputs = (*words, words[-1], words[-1])[:4]
    accumulator_mux = ring_mux(clk, accumulator_reads, *inputs)
    drain_mux = ring_mux(clk, drain_reads, *inputs)
    return instances()


@block
def ring_memory(
    clk: Input,
    accumulator_reads: RingReads[Input, Input],
    drain_reads: RingReads[Input, Input],
    writes: RingWrites[Input],
    word: Output,
    index: int,
    target: str,
) -> Instances:
    """Ring `index`. `word` follows a read by two cycles."""
    read, read_q, write, address = flag(), flag(), flag(), like(writes.address)

    ports = write, writes.address, writes.data, read, address, read_q, word
    memory = registered_ram(clk, *ports, 1 << len(address), target)
    read_register = register(clk, read, read_q)

    @always_comb
    def select_reader() -> None:
        drains = bool(drain_reads.valid and drain_reads.ring == index)
        write.next = writes.valid and writes.ring == index
        read.next = drains or (accumulator_reads.valid and accumulator_reads.ring == index)
        if drains:
            address.next = drain_reads.address
        else:
            address.next = accumulator_reads.address

    return instances()


@block
def ring_mux(
    clk: Input,
    reads: RingReads[Input, Output],
    ring_0: Input,
    ring_1: Input,
    ring_2: Input,
    ring_3: Input,
) -> Instances:
    """The third cycle of a read: it selects the word of the ring that was read."""
    read_valid, read_zero, read_ring = flag(), flag(), like(reads.ring)
    valid, zero, ring = flag(), flag(), unsigned(2)

    @always(clk.posedge)
    def select_ring() -> None:
        read_valid.next = reads.valid
        read_zero.next = reads.zero
        read_ring.next = reads.ring
        valid.next = read_valid
        zero.next = read_zero
        ring.next = read_ring
        if valid:
            if zero:
                reads.data.next = 0
            elif ring == 0:
                reads.data.next = ring_0
            elif ring == 1:
                reads.data.next = ring_1
            elif ring == 2:
                reads.data.next = ring_2
            else:
                reads.data.next = ring_3

    return select_ring
