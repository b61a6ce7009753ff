"""From a row's statistics to the reciprocal or the inverse square root of its denominator."""

from myhdl import always, block, concat, instances, modbv

from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.delay import gated_shift_register
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import connect, pack, tie_low
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.rows.reduction import RowStatistics
from myhdl_accel.rtl.vector.shifter import AMOUNT_BITS
from myhdl_accel.rtl.vector.wide_multiplier import get_wide_latency, wide_multiplier
from myhdl_accel.spec.arithmetic import get_multiplier_latency
from myhdl_accel.spec.row_operations import (
    DENOMINATOR_BITS,
    DENOMINATOR_FRACTION_BITS,
    EPSILON_BITS,
    FACTOR_FRACTION_BITS,
    FACTOR_LINES,
    MANTISSA_BITS,
    OFFSET_BITS,
    RECIPROCAL,
    ROW_SUM_BITS,
    SEGMENT_BITS,
    TOTAL_BITS,
)

NORMALIZER_STEPS = tuple(1 << level for level in reversed(range(AMOUNT_BITS)))
FIRST_VALUES, DECREASES = (tuple(column) for column in zip(*FACTOR_LINES, strict=True))


class RowFactor(Interface[Forward]):
    """The factor `multiplier / 2 ** shift`."""

    def __init__(self) -> None:
        self.multiplier = self.forward(unsigned(FACTOR_FRACTION_BITS))
        self.shift = self.forward(unsigned(AMOUNT_BITS))


def _get_square_latency(target: str) -> int:
    return get_wide_latency(ROW_SUM_BITS, ROW_SUM_BITS, target)


def get_factor_latency(target: str) -> int:
    return (
        _get_square_latency(target) + 2 + len(NORMALIZER_STEPS) + get_multiplier_latency(target) + 3
    )


@block
def factor_unit(
    clk: Input,
    enable: Input,
    fields: VectorFields[Input],
    is_softmax: Input,
    statistics: RowStatistics[Input],
    factor: RowFactor[Output],
    target: str,
) -> Instances:
    """`factor` follows `statistics` by `get_factor_latency` cycles, for a row in every cycle."""
    epsilon = unsigned(len(fields.inner_multiplier) + len(fields.outer_multiplier))
    # A stage keeps just the bits that the later stages can shift into the mantissa.
    values = (
        unsigned(DENOMINATOR_BITS),
        *(unsigned(MANTISSA_BITS + step) for step in NORMALIZER_STEPS),
    )
    zero_counts = tuple(unsigned(AMOUNT_BITS) for _ in values)

    epsilon_packer = pack((fields.inner_multiplier, fields.outer_multiplier), epsilon)
    denominator = denominator_unit(
        clk, enable, fields.side_multiplier, epsilon, statistics, values[0], target
    )
    no_zeros = tie_low(clk, zero_counts[0])
    normalizer = []
    for index, step in enumerate(NORMALIZER_STEPS):
        inputs, outputs = ((values[n], zero_counts[n]) for n in (index, index + 1))
        normalizer.append(normalizer_stage(clk, enable, *inputs, *outputs, step))
    interpolator = factor_interpolator(
        clk, enable, is_softmax, fields.combine_shift, values[-1], zero_counts[-1], factor, target
    )
    return instances()


@block
def denominator_unit(
    clk: Input,
    enable: Input,
    weight: Input,
    epsilon: Input,
    statistics: RowStatistics[Input],
    denominator: Output,
    target: str,
) -> Instances:
    """`denominator` is `(total * weight - center ** 2) * 2 ** DENOMINATOR_FRACTION_BITS + epsilon`.

    It follows `statistics` by two cycles more than the square does.
    """
    late_total, total = like(statistics.total), signed(TOTAL_BITS + 1)
    weighted, square = signed(len(total) + len(weight)), signed(2 * ROW_SUM_BITS)
    integer_bits = DENOMINATOR_BITS - DENOMINATOR_FRACTION_BITS
    difference, square_bits = unsigned(integer_bits), len(square)
    lead = _get_square_latency(target) - get_wide_latency(len(total), len(weight), target)

    total_delay = gated_shift_register(clk, enable, statistics.total, late_total, lead)
    total_cast = connect(late_total, total)
    weighting = wide_multiplier(clk, enable, total, weight, weighted, target)
    squaring = wide_multiplier(clk, enable, statistics.center, statistics.center, square, target)

    @always(clk.posedge)
    def add_terms() -> None:
        integer = modbv(0)[integer_bits:]
        if enable:
            difference.next = weighted[integer_bits:] - square[square_bits:]
            integer[:] = difference + epsilon[EPSILON_BITS:DENOMINATOR_FRACTION_BITS]
            denominator.next = concat(integer, epsilon[DENOMINATOR_FRACTION_BITS:])

    return instances()


@block
def normalizer_stage(
    clk: Input,
    enable: Input,
    value: Input,
    zero_count: Input,
    shifted: Output,
    shifted_zero_count: Output,
    step: int,
) -> Instances:
    """If `value` begins with `step` zeros, drops and counts them. `shifted` has its top bits."""
    bits = len(value)
    rest_bits, dropped_bits = bits - step, bits - len(shifted)

    @always(clk.posedge)
    def shift_value() -> None:
        aligned = modbv(0)[bits:]
        if enable:
            if value[bits:rest_bits] == 0:
                aligned[:] = value << step
                shifted_zero_count.next = zero_count | step
            else:
                aligned[:] = value
                shifted_zero_count.next = zero_count
            shifted.next = aligned[bits:dropped_bits]

    return shift_value


@block
def factor_interpolator(
    clk: Input,
    enable: Input,
    is_softmax: Input,
    base_shift: Input,
    normalized: Input,
    zero_count: Input,
    factor: RowFactor[Output],
    target: str,
) -> Instances:
    """Interpolates in `FACTOR_LINES`. `factor` follows by three cycles more than a product does."""
    exponent, line = like(zero_count), unsigned(SEGMENT_BITS + RECIPROCAL.bit_length())
    first_value, late_first_value = like(factor.multiplier), like(factor.multiplier)
    decrease, offset = signed(max(DECREASES).bit_length() + 1), signed(OFFSET_BITS + 1)
    correction, shift = signed(len(decrease) + len(offset)), like(factor.shift)
    correction_bits, top_bit = len(correction), DENOMINATOR_BITS - 1
    early_offset, latency = unsigned(OFFSET_BITS), get_multiplier_latency(target)

    scaling = multiplier(clk, decrease, offset, correction, target)
    value_delay = gated_shift_register(clk, enable, first_value, late_first_value, latency)
    shift_delay = gated_shift_register(clk, enable, shift, factor.shift, latency + 1)

    @always(clk.posedge)
    def select_line() -> None:
        if enable:
            exponent.next = top_bit - zero_count
            early_offset.next = normalized[OFFSET_BITS:]
            function = RECIPROCAL if is_softmax else (top_bit - zero_count) % 2
            line.next = function << SEGMENT_BITS | normalized[MANTISSA_BITS:OFFSET_BITS]

    @always(clk.posedge)
    def read_line() -> None:
        if enable:
            first_value.next = FIRST_VALUES[int(line)]
            decrease.next = DECREASES[int(line)]
            offset.next = early_offset
            if is_softmax:
                shift.next = base_shift + exponent
            else:
                shift.next = base_shift + exponent[AMOUNT_BITS:1]
            factor.multiplier.next = late_first_value - correction[correction_bits:OFFSET_BITS]

    return instances()
