"""The FIFO, the skid buffer and the ring switch lose and repeat nothing.

Each claim tracks one item, which the prover chooses, and so holds for all of them.
"""

from myhdl import always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.fifo import fifo, skid_buffer
from myhdl_accel.rtl.common.signals import flag, like, unsigned
from myhdl_accel.rtl.shell.compute.ring_switch import (
    RingAllocation,
    RingDrain,
    RingFill,
    ring_switch,
)
from myhdl_accel.rtl.shell.control.decoder import InstructionWords
from tests.verification.proofs.prover import Signals, find_counterexample

COUNT_BITS = 5


def check_queue(directory, depth, margin=0):
    """A depth of None stands for the skid buffer."""
    free = Signals(valid=flag(), data=unsigned(1), ready=flag(), track=flag())
    properties = "order", "duplicate", "loss", "handshake", "capacity"
    return find_counterexample(directory, queue_claim, free, properties, depth, margin)


@block
def queue_claim(clk, rst, free, violations, depth, margin):
    source, sink = InstructionWords(1), InstructionWords(1)
    push, pop, tracking, item = flag(), flag(), flag(), like(free.data)
    level, ahead, wait_cycles, credit = (unsigned(COUNT_BITS) for _ in range(4))
    stalled, stalled_data, was_empty = flag(), like(free.data), flag()
    latency, uses_handshake = 3 if depth else 1, margin == 0

    if depth:
        queue = fifo(clk, rst, source, sink, depth, margin)
    else:
        queue = skid_buffer(clk, rst, source, sink)

    @always_comb
    def drive_streams():
        source.valid.next = free.valid and (uses_handshake or source.ready or credit != 0)
        source.data.next = free.data
        sink.ready.next = free.ready
        push.next = free.valid and (source.ready or credit != 0)
        pop.next = sink.valid and free.ready

    @always_seq(clk.posedge, rst)
    def check_properties():
        remaining = modbv(0)[COUNT_BITS:]
        remaining[:] = level - int(pop)
        level.next = remaining + int(push)
        if source.ready:
            credit.next = margin
        elif push:
            credit.next = credit - 1
        if not tracking:
            tracking.next = push and free.track
            item.next = source.data
            ahead.next = remaining
        elif pop:
            tracking.next = ahead != 0
            ahead.next = ahead - 1
        wait_cycles.next = 0
        if level != 0 and not sink.valid:
            wait_cycles.next = wait_cycles + 1
        stalled.next = sink.valid and not sink.ready
        stalled_data.next = sink.data
        was_empty.next = level == 0

        violations.order.next = tracking and ahead == 0 and sink.valid and sink.data != item
        violations.duplicate.next = sink.valid and level == 0
        violations.loss.next = wait_cycles >= latency
        violations.handshake.next = stalled and (not sink.valid or sink.data != stalled_data)
        violations.capacity.next = was_empty and not source.ready

    return instances()


def check_ring_switch(directory, ring_count):
    events = "allocate", "input_done", "fill", "acquire", "drain", "track"
    free = Signals(**{name: flag() for name in events})
    properties = "order", "duplicate", "loss", "overwrite", "index_range"
    return find_counterexample(directory, ring_claim, free, properties, ring_count)


@block
def ring_claim(clk, rst, free, violations, ring_count):
    """A task is allocated, closed, filled, acquired and drained, with any delays between."""
    allocation, fill, drain = RingAllocation(), RingFill(ring_count), RingDrain(ring_count)
    allocated, closed, filled, acquired, ahead = (unsigned(COUNT_BITS) for _ in range(5))
    tracking, ring = flag(), like(fill.ring)

    switch = ring_switch(clk, rst, allocation, fill, drain, ring_count)

    @always_comb
    def drive_pulses():
        allocation.allocate.next = free.allocate and allocation.available
        fill.input_done.next = free.input_done and allocated != 0
        fill.filled.next = free.fill and closed != 0
        drain.acquire.next = free.acquire and drain.available
        drain.drained.next = free.drain and acquired != 0

    @always_seq(clk.posedge, rst)
    def check_properties():
        allocated.next = allocated + int(allocation.allocate) - int(fill.input_done)
        closed.next = closed + int(fill.input_done) - int(fill.filled)
        filled.next = filled + int(fill.filled) - int(drain.acquire)
        acquired.next = acquired + int(drain.acquire) - int(drain.drained)
        if not tracking:
            tracking.next = fill.input_done and free.track
            ring.next = fill.ring
            ahead.next = closed + filled + acquired - int(drain.drained)
        elif drain.drained:
            tracking.next = ahead != 0
            ahead.next = ahead - 1

        in_use = int(allocated) + int(closed) + int(filled) + int(acquired)
        violations.order.next = tracking and acquired != 0 and (drain.ring == ring) != (ahead == 0)
        violations.duplicate.next = drain.available and filled == 0
        violations.loss.next = (filled != 0 and not drain.available) or (
            in_use < ring_count and not allocation.available
        )
        violations.overwrite.next = (
            tracking and (allocation.available or allocated != 0) and fill.ring == ring
        )
        violations.index_range.next = int(fill.ring) >= ring_count or int(drain.ring) >= ring_count

    return instances()
