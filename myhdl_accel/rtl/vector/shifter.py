"""An arithmetic right shift that keeps what rounding needs to know of the bits that it drops."""

from myhdl import always, always_comb, block, concat, instances, intbv, modbv

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, signed, unsigned
from myhdl_accel.spec.instruction import FIRST_ROUNDING_SHIFT

STEPS = (16, 4, 1)
"""Each stage shifts by up to three times its step, as two bits of the amount select."""
AMOUNT_BITS = 2 * len(STEPS)
SHIFTER_LATENCY = len(STEPS)


class ShiftedValue(Interface[Forward]):
    """`halves` has one fraction bit. The flags stand for the bits dropped at either end."""

    def __init__(self, bits: int) -> None:
        self.halves = self.forward(signed(bits))
        self.amount = self.forward(unsigned(AMOUNT_BITS))
        self.negative = self.forward(flag())
        self.out_of_range = self.forward(flag())
        self.dropped_one = self.forward(flag())
        self.dropped_zero = self.forward(flag())


@block
def shifter(
    clk: Input,
    enable: Input,
    double_rounding: Input,
    value: Input,
    amount: Input,
    shifted: ShiftedValue[Output],
) -> Instances:
    """`shifted` is `value / 2 ** amount`, SHIFTER_LATENCY enabled cycles later.

    With `double_rounding`, the bits below the half of the first rounding do not count as dropped.
    """
    bits = len(value)
    sign = bits - 1
    unshifted = ShiftedValue(bits + 1)
    # A stage keeps just the bits that the later stages can shift into the result.
    inner = tuple(ShiftedValue(len(shifted.halves) + step - 1) for step in STEPS[:-1])
    sources, sinks = (unshifted, *inner), (*inner, shifted)
    stages = []
    for index, step in enumerate(STEPS):
        ignored_bits = 0 if index else FIRST_ROUNDING_SHIFT
        stages.append(
            shift_stage(
                clk, enable, double_rounding, sources[index], sinks[index], step, ignored_bits
            )
        )

    @always_comb
    def drive_unshifted() -> None:
        unshifted.halves.next = concat(value[bits:], False).signed()
        unshifted.amount.next = amount
        unshifted.negative.next = value[sign]
        unshifted.out_of_range.next = False
        unshifted.dropped_one.next = False
        unshifted.dropped_zero.next = False

    return instances()


@block
def shift_stage(
    clk: Input,
    enable: Input,
    double_rounding: Input,
    source: ShiftedValue[Input],
    sink: ShiftedValue[Output],
    step: int,
    ignored_bits: int,
) -> Instances:
    """A cycle of the shifter: `sink` is `source`, shifted by `step` times a digit of `amount`."""
    source_bits, sink_bits = len(source.halves), len(sink.halves)
    digit_low, digit_high = step.bit_length() - 1, step.bit_length() + 1
    two_steps, three_steps = 2 * step, 3 * step
    # The bits from the sink's sign up must all equal the source's sign.
    sink_sign, upper_bits = sink_bits - 1, source_bits - sink_bits + 1
    limit = 1 << source_bits - 1

    @always(clk.posedge)
    def shift_source() -> None:
        halves = intbv(0, min=-limit, max=limit)
        excess = modbv(0)[upper_bits:]
        ones = modbv(0)[three_steps:]
        zeros = modbv(0)[three_steps:]
        if enable:
            excess[:] = source.halves[source_bits:sink_sign]
            if source.negative:
                excess[:] = ~excess
            ones[:] = source.halves[three_steps:]
            zeros[:] = ~ones
            zeros[:] = zeros >> ignored_bits << ignored_bits
            if double_rounding:
                ones[:] = ones >> ignored_bits << ignored_bits

            if source.amount[digit_high:digit_low] == 0:
                halves[:] = source.halves
                sink.dropped_one.next = source.dropped_one
                sink.dropped_zero.next = source.dropped_zero
            elif source.amount[digit_high:digit_low] == 1:
                halves[:] = source.halves >> step
                excess[:] = excess >> step
                sink.dropped_one.next = source.dropped_one or ones[step:] != 0
                sink.dropped_zero.next = source.dropped_zero or zeros[step:] != 0
            elif source.amount[digit_high:digit_low] == 2:
                halves[:] = source.halves >> two_steps
                excess[:] = excess >> two_steps
                sink.dropped_one.next = source.dropped_one or ones[two_steps:] != 0
                sink.dropped_zero.next = source.dropped_zero or zeros[two_steps:] != 0
            else:
                halves[:] = source.halves >> three_steps
                excess[:] = excess >> three_steps
                sink.dropped_one.next = source.dropped_one or ones != 0
                sink.dropped_zero.next = source.dropped_zero or zeros != 0
            sink.halves.next = halves[sink_bits:].signed()
            sink.out_of_range.next = source.out_of_range or excess != 0
            sink.negative.next = source.negative
            sink.amount.next = source.amount

    return shift_source
