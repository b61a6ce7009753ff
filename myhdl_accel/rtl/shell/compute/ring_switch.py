"""The switch: it assigns each ring (accumulator bank) to the accumulators, the drain, and back."""

from myhdl import block, instances

from myhdl_accel.rtl.common.counters import credit_counter, modulo_counter
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.spec.integers import index_bits


class RingAllocation(Duplex[Forward, Backward]):
    """A task's rows may flow while a ring is `available`. Its last tile pulses `allocate`."""

    def __init__(self) -> None:
        self.allocate = self.forward(flag())
        self.available = self.backward(flag())


class RingFill(Duplex[Forward, Backward]):
    """A task's sums go to `ring`.

    `input_done` pulses as the last of them enters the accumulators, and `filled` as it leaves them.
    """

    def __init__(self, ring_count: int) -> None:
        self.input_done = self.forward(flag())
        self.filled = self.forward(flag())
        self.ring = self.backward(unsigned(index_bits(ring_count)))


class RingDrain(Duplex[Forward, Backward]):
    """While a full ring is `available`, the drain may `acquire` it.

    It reads `ring`, which is the oldest that it has acquired, until it pulses `drained`.
    """

    def __init__(self, ring_count: int) -> None:
        self.acquire = self.forward(flag())
        self.drained = self.forward(flag())
        self.available = self.backward(flag())
        self.ring = self.backward(unsigned(index_bits(ring_count)))


@block
def ring_switch(
    clk: Input,
    reset: Input,
    allocation: RingAllocation[Input, Output],
    fill: RingFill[Input, Output],
    drain: RingDrain[Input, Output],
    ring_count: int,
) -> Instances:
    """Rings are used in turn. Each output is a register, and follows a pulse by a cycle."""
    free_rings = credit_counter(
        clk, reset, drain.drained, allocation.allocate, allocation.available, ring_count, ring_count
    )
    full_rings = credit_counter(clk, reset, fill.filled, drain.acquire, drain.available, ring_count)
    fill_index = modulo_counter(clk, reset, fill.input_done, fill.ring, ring_count)
    drain_index = modulo_counter(clk, reset, drain.drained, drain.ring, ring_count)
    return instances()
