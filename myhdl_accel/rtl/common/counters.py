"""Counters for loops, addresses and credits."""

from myhdl import always, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import connect


@block
def trip_counter(clk: Input, restart: Input, step: Input, trips: Input, last: Output) -> Instances:
    """`last` is a register, and is high in the final one of `trips` iterations."""
    remaining = like(trips)

    @always(clk.posedge)
    def update_remaining() -> None:
        if restart:
            remaining.next = trips
            last.next = trips == 1
        elif step:
            remaining.next = remaining - 1
            last.next = remaining == 2

    return update_remaining


@block
def stride_counter(
    clk: Input, restart: Input, step: Input, start: Input | int, stride: Input, value: Output
) -> Instances:
    """`value` is `start` a cycle after `restart`, and increases by `stride` with each `step`."""

    @always(clk.posedge)
    def update_value() -> None:
        if restart:
            value.next = start
        elif step:
            value.next = value + stride

    return update_value


@block
def modulo_counter(clk: Input, reset: Input, step: Input, index: Output, modulus: int) -> Instances:
    """Each `step` increments `index`, which wraps from `modulus` - 1 to 0."""
    last_index = modulus - 1

    @always_seq(clk.posedge, reset)
    def update_index() -> None:
        if step:
            if index == last_index:
                index.next = 0
            else:
                index.next = index + 1

    return update_index


@block
def credit_counter(
    clk: Input,
    reset: Input,
    increment: Input,
    decrement: Input,
    nonzero: Output,
    maximum: int,
    initial: int = 0,
) -> Instances:
    """`nonzero` is a register, and is high while at least one credit is available."""
    count, nonzero_q = unsigned(maximum.bit_length(), initial), flag(initial > 0)
    counter = up_down_counter(clk, reset, increment, decrement, count, nonzero_q)
    output = connect(nonzero_q, nonzero)
    return instances()


@block
def up_down_counter(
    clk: Input, reset: Input, increment: Input, decrement: Input, count: Output, nonzero: Output
) -> Instances:
    """`count` and `nonzero` are registers. The caller prevents overflow and underflow."""
    bits = len(count)

    @always_seq(clk.posedge, reset)
    def update_count() -> None:
        # One adder serves both directions.
        change = modbv(0)[bits:]
        if increment != decrement:
            change[:] = 0
            if not increment:
                change[:] = ~change
            change[0] = 1
            count.next = count + change
            nonzero.next = increment or count != 1

    return update_count
