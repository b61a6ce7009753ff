"""The queue that delays the memory's requests by its latency."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.interfaces import Stream, get_payload
from myhdl_accel.rtl.common.ram import LazyMemory, ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.spec.integers import index_bits


@block
def latency_queue(
    clk: Input,
    reset: Input,
    delay: Input,
    stall: Input,
    source: Stream[Input, Output],
    sink: Stream[Output, Input],
    depth: int,
) -> Instances:
    """`sink` offers each item `delay` + 1 cycles after it was accepted, or when it is the oldest.

    The queue holds `depth` items, a power of two, and accepts none in the cycle after `stall`.
    The payload of `sink` is a subset of the payload of `source`.
    """
    bits = index_bits(depth)
    write_pointer, expired_pointer, read_pointer, occupancy = (unsigned(bits + 1) for _ in range(4))
    write_address, read_address = unsigned(bits), unsigned(bits)
    timer = like(delay)
    deadlines = LazyMemory(timer, depth)
    push, load = flag(), flag()
    fields = []
    for name, outgoing in get_payload(sink).items():
        incoming = getattr(source, name)
        fields.append(ram(clk, push, write_address, incoming, load, read_address, outgoing, depth))

    @always_comb
    def drive_memory_ports() -> None:
        push.next = source.valid and source.ready
        load.next = read_pointer != expired_pointer and (sink.ready or not sink.valid)
        write_address.next = write_pointer[bits:]
        read_address.next = read_pointer[bits:]

    @always_seq(clk.posedge, reset)
    def update_pointers() -> None:
        count = modbv(0)[bits + 1 :]
        count[:] = occupancy
        if push or expired_pointer != write_pointer:  # The timer stops while nothing is pending.
            timer.next = timer + 1
        if push:
            write_pointer.next = write_pointer + 1
            count[:] = count + 1
        if delay == 0:
            if push:
                expired_pointer.next = expired_pointer + 1
        elif expired_pointer != write_pointer:
            if deadlines[expired_pointer[bits:]] == timer:
                expired_pointer.next = expired_pointer + 1
        if sink.valid and sink.ready:
            sink.valid.next = False
            count[:] = count - 1
        if load:
            sink.valid.next = True
            read_pointer.next = read_pointer + 1
        occupancy.next = count
        source.ready.next = count < depth and not stall

    @always(clk.posedge)
    def write_deadline() -> None:
        if push:
            deadlines[write_address].next = timer + delay

    return instances()
