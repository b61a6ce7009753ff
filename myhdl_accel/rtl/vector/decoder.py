"""From a microinstruction and the instruction's fields to the signals that all lanes share."""

from myhdl import always, block, instances, intbv

from myhdl_accel.rtl.common.delay import gated_shift_register, interface_delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed
from myhdl_accel.rtl.common.wiring import connect, extract
from myhdl_accel.rtl.vector.controls import (
    LaneControl,
    Microinstruction,
    MultiplierControl,
    ResultControl,
    RowOperands,
    SideControl,
)
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.timing import (
    ENTRY_CYCLE,
    OPERAND_SELECT_CYCLE,
    SIDE_SELECT_CYCLE,
    SIDE_STORE_CYCLE,
    get_rounding_cycle,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import SIDE_TERM_SHIFT, UPSCALE_SHIFT, Combine
from myhdl_accel.spec.microcode import Limits, Multiplier, Rectifier, Shift, SideWeight

ADD_SCALED_OWN, ADD_SCALED_SIDE = int(Combine.ADD_SCALED_OWN), int(Combine.ADD_SCALED_SIDE)
SIDE_MULTIPLIER, OWN_MULTIPLIER, WEIGHT_ONE, _ = map(int, SideWeight)
UPSCALE_WEIGHT = 1 << UPSCALE_SHIFT - SIDE_TERM_SHIFT
BY_RECORD, BY_SIDE_TERM, _, BY_MINUS_ONE, BY_OWN, BY_MINUS_OWN, BY_OUTER, BY_ROW = map(
    int, Multiplier
)
_, SHIFT_INNER, SHIFT_COMBINE = map(int, Shift)
_, ONE_BY_SUM, INNER_BY_SUM, INNER_BY_EARLIER_SUM, MINUS_ONE_BY_PREVIOUS = map(int, Rectifier)
OUTPUT, OUTPUT_PLUS_ONE, OWN, SUM, _, NONNEGATIVE, NONPOSITIVE, BOOLEAN, SIGN = map(int, Limits)


@block
def pass_decoder(
    clk: Input,
    enable: Input,
    fields: VectorFields[Input],
    microinstruction: Microinstruction[Input],
    row_active: Input,
    row: RowOperands[Input],
    own_multiplier: Output,
    control: LaneControl[Output],
    design: Design,
) -> Instances:
    """`microinstruction` is valid in SIDE_SELECT_CYCLE. Each control follows in its own cycle.

    `own_multiplier` is that of `Multiplier.OWN`, a cycle after `fields`.
    """
    entering, limits = Microinstruction(), like(microinstruction.limits)
    adder_lag = OPERAND_SELECT_CYCLE - ENTRY_CYCLE
    limits_lag = get_rounding_cycle(design) - 1 - ENTRY_CYCLE

    # `enable` may rise as late as a group's entry, so this stage runs without it.
    entry_delay = interface_delay(clk, microinstruction, entering, ENTRY_CYCLE - SIDE_SELECT_CYCLE)
    augend_delay = gated_shift_register(
        clk, enable, entering.augend, control.adder.augend, adder_lag
    )
    addend_delay = gated_shift_register(
        clk, enable, entering.addend, control.adder.addend, adder_lag
    )
    limits_delay = gated_shift_register(clk, enable, entering.limits, limits, limits_lag)
    side = side_decoder(
        clk, enable, fields, microinstruction, entering.side_store, row_active, row, control.side
    )
    multiplier = multiplier_decoder(
        clk, enable, fields, entering, own_multiplier, row, control.multiplier
    )
    result = result_decoder(clk, enable, fields, limits, control.result, design)

    @always(clk.posedge)
    def select_offset() -> None:
        if enable:
            control.adder.offset.next = row.offset if row_active else 0

    @always(clk.posedge)
    def select_own_multiplier() -> None:
        if fields.vector:
            upscales = fields.combine == ADD_SCALED_OWN or fields.combine == ADD_SCALED_SIDE
            if fields.wide_own or upscales:
                own_multiplier.next = fields.inner_multiplier
            else:
                own_multiplier.next = fields.own_multiplier

    return instances()


@block
def side_decoder(
    clk: Input,
    enable: Input,
    fields: VectorFields[Input],
    microinstruction: Microinstruction[Input],
    side_store: Input,
    row_active: Input,
    row: RowOperands[Input],
    control: SideControl[Output],
) -> Instances:
    """`microinstruction` is valid in SIDE_SELECT_CYCLE, and `side_store` in ENTRY_CYCLE."""
    zero_bits, store_lag = len(control.zero), SIDE_STORE_CYCLE - ENTRY_CYCLE

    store_delay = gated_shift_register(clk, enable, side_store, control.store, store_lag)
    operand_choice = connect(row_active, control.takes_sum)
    signedness = connect(fields.side_signed, control.is_signed)
    source = connect(microinstruction.side_source, control.source)

    @always(clk.posedge)
    def select_zero_and_weight() -> None:
        if enable:
            if row_active:
                control.zero.next = row.maximum
            else:
                control.zero.next = fields.side_zero[zero_bits:].signed()

            if microinstruction.side_weight == SIDE_MULTIPLIER:
                control.weight.next = fields.side_multiplier
            elif microinstruction.side_weight == OWN_MULTIPLIER:
                control.weight.next = fields.own_multiplier
            elif microinstruction.side_weight == WEIGHT_ONE:
                control.weight.next = 1
            else:
                control.weight.next = UPSCALE_WEIGHT

    return instances()


@block
def multiplier_decoder(
    clk: Input,
    enable: Input,
    fields: VectorFields[Input],
    microinstruction: Microinstruction[Input],
    own_multiplier: Input,
    row: RowOperands[Input],
    control: MultiplierControl[Output],
) -> Instances:
    """The flags of `control` follow `microinstruction` by a cycle, and its factors by two."""
    bits, limit = len(own_multiplier), 1 << len(own_multiplier)
    negated_own_multiplier = like(own_multiplier)
    multiplier, shift = like(microinstruction.multiplier), like(microinstruction.shift)
    rectifier = like(microinstruction.rectifier)

    @always(clk.posedge)
    def decode_flags() -> None:
        if enable:
            multiplier.next = microinstruction.multiplier
            shift.next = microinstruction.shift
            rectifier.next = microinstruction.rectifier
            control.use_record.next = microinstruction.multiplier == BY_RECORD
            control.use_side_term.next = microinstruction.multiplier == BY_SIDE_TERM
            control.rectify_by_sum.next = (
                microinstruction.rectifier == ONE_BY_SUM
                or microinstruction.rectifier == INNER_BY_SUM
            )
            control.rectify_by_earlier_sum.next = microinstruction.rectifier == INNER_BY_EARLIER_SUM
            control.rectify_by_previous.next = microinstruction.rectifier == MINUS_ONE_BY_PREVIOUS

    @always(clk.posedge)
    def select_factors() -> None:
        negated = intbv(0, min=-limit, max=limit)
        if enable:
            negated[:] = -own_multiplier
            negated_own_multiplier.next = negated[bits:].signed()

            if multiplier == BY_ROW:
                control.multiplier.next = row.multiplier
            elif multiplier == BY_OUTER:
                control.multiplier.next = fields.outer_multiplier
            elif multiplier == BY_MINUS_OWN:
                control.multiplier.next = negated_own_multiplier
            elif multiplier == BY_OWN:
                control.multiplier.next = own_multiplier
            elif multiplier == BY_MINUS_ONE:
                control.multiplier.next = -1
            else:
                control.multiplier.next = 1

            if multiplier == BY_ROW:
                control.shift.next = row.shift
            elif shift == SHIFT_COMBINE:
                control.shift.next = fields.combine_shift
            elif shift == SHIFT_INNER:
                control.shift.next = fields.inner_shift
            else:
                control.shift.next = 0

            control.rectified_shift.next = 0
            if rectifier == ONE_BY_SUM:
                control.rectified_multiplier.next = 1
            elif rectifier == MINUS_ONE_BY_PREVIOUS:
                control.rectified_multiplier.next = -1
            else:
                control.rectified_multiplier.next = fields.inner_multiplier
                control.rectified_shift.next = fields.inner_shift

    return instances()


@block
def result_decoder(
    clk: Input,
    enable: Input,
    fields: VectorFields[Input],
    limits: Input,
    control: ResultControl[Output],
    design: Design,
) -> Instances:
    """`zero_point` follows `limits` by a cycle, the thresholds by two, the rest by three."""
    late_limits, check_low, check_high = like(limits), flag(), flag()
    own_low, own_high = (signed(design.formats.streamed.bits) for _ in range(2))
    value_limit = 1 << len(control.low) - 1
    value_min, value_max = -value_limit, value_limit - 1
    sum_min, sum_max = value_min >> 1, value_max >> 1

    rounding = connect(fields.double_rounding, control.double_rounding)
    own_low_field = extract(fields.own_low, 0, own_low)
    own_high_field = extract(fields.own_high, 0, own_high)

    @always(clk.posedge)
    def select_zero_point() -> None:
        if enable:
            late_limits.next = limits
            if limits == OUTPUT:
                control.zero_point.next = fields.output_zero
            elif limits == OUTPUT_PLUS_ONE:
                control.zero_point.next = fields.output_zero + 1
            else:
                control.zero_point.next = 0

    @always(clk.posedge)
    def select_limits() -> None:
        if enable:
            low = sum_min
            high = sum_max
            check_low.next = False
            check_high.next = False
            if late_limits == OUTPUT or late_limits == OUTPUT_PLUS_ONE:
                check_low.next = not (fields.clamp_low or fields.use_table)
                check_high.next = not (fields.clamp_high or fields.use_table)
                if fields.clamp_low:
                    low = int(fields.low)
                if fields.clamp_high:
                    high = int(fields.high)
            elif late_limits == OWN and not fields.wide_own:
                low = int(own_low)
                high = int(own_high)
            elif late_limits == OWN or late_limits == SUM:
                check_low.next = late_limits == OWN or not fields.narrow_output
                check_high.next = late_limits == OWN or not fields.narrow_output
            else:
                low = value_min
                high = value_max
                if late_limits == NONNEGATIVE or late_limits == BOOLEAN:
                    low = 0
                elif late_limits == SIGN:
                    low = -1
                if late_limits == NONPOSITIVE:
                    high = 0
                elif late_limits == BOOLEAN or late_limits == SIGN:
                    high = 1
            control.low_threshold.next = low
            control.high_threshold.next = high

            control.low.next = control.low_threshold
            control.high.next = control.high_threshold
            control.check_low.next = check_low
            control.check_high.next = check_high

    return instances()
