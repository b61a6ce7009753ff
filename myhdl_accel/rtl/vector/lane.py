"""A lane: the arithmetic of a pass for one sum of each group. It never stalls."""

from myhdl import always, block, concat, instances, intbv

from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.delay import enable_register, gated_bundle_delay, gated_shift_register
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import connect, extract
from myhdl_accel.rtl.vector.controls import (
    AdderControl,
    LaneControl,
    MultiplierControl,
    ResultControl,
    SideControl,
)
from myhdl_accel.rtl.vector.records import Record
from myhdl_accel.rtl.vector.shifter import AMOUNT_BITS, ShiftedValue, shifter
from myhdl_accel.rtl.vector.table import TableControl, lookup_table
from myhdl_accel.rtl.vector.timing import (
    BYTE_OPERAND_BITS,
    SIDE_SELECT_CYCLE,
    SIDE_STORE_CYCLE,
    get_multiplier_bits,
    get_pass_cycles,
    get_product_latency,
    get_rounding_cycle,
    get_side_operand_bits,
    get_side_term_bits,
    get_value_bits,
)
from myhdl_accel.rtl.vector.wide_multiplier import wide_multiplier
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import FIRST_ROUNDING_SHIFT, SIDE_TERM_SHIFT, UPSCALE_SHIFT
from myhdl_accel.spec.microcode import Addend, Augend, SideSource, SideStore
from myhdl_accel.spec.row_operations import EXPONENTIAL_BITS

SUM, PREVIOUS, PREVIOUS_UPSCALED, _ = map(int, Augend)
BIAS, WIDE_SIDE, SIDE_TERM, TABLE_WORD, _ = map(int, Addend)
STORED, STORED_SHIFTED, _ = map(int, SideSource)
_, STORE_LOAD, STORE_PREVIOUS = map(int, SideStore)


class LaneOperands(Interface[Forward]):
    """`sum` is valid when its group is issued, and the side operands a cycle later.

    `record` is valid in OPERAND_SELECT_CYCLE.
    """

    def __init__(self, design: Design) -> None:
        formats = design.formats
        self.sum = self.forward(signed(formats.sum.bits))
        self.narrow_side = self.forward(unsigned(formats.streamed.storage_bits))
        self.wide_side = self.forward(signed(formats.sum.bits))
        self.record: Record[Forward] = Record(design)


class PassOperands(Interface[Forward]):
    """What a pass selects from, in OPERAND_SELECT_CYCLE."""

    def __init__(self, design: Design) -> None:
        self.sum = self.forward(signed(design.formats.sum.bits))
        self.previous = self.forward(signed(get_value_bits(design)))
        self.bias = self.forward(signed(design.formats.sum.bits))
        self.wide_side = self.forward(signed(design.formats.sum.bits))
        self.side_term = self.forward(signed(get_side_term_bits(design)))
        self.exponential = self.forward(unsigned(EXPONENTIAL_BITS))


@block
def lane(
    clk: Input,
    enable: Input,
    control: LaneControl[Input],
    operands: LaneOperands[Input],
    table_control: TableControl[Input],
    active: Input,
    result: Output,
    output_value: Output,
    overflow: Output,
    design: Design,
) -> Instances:
    """A pass may start in every enabled cycle. `result` follows its cycle 0 by `get_pass_cycles`.

    `active` is sampled a cycle before that. While it is low, `result` and `overflow` become 0.
    `output_value` is `result`, or with a table its entry, TABLE_LATENCY cycles later.
    """
    value_bits, selectable = get_value_bits(design), PassOperands(design)
    early_sum, side_operand = like(operands.sum), signed(get_side_operand_bits(design))
    multiplicand, factor = signed(value_bits + 1), signed(get_multiplier_bits(design))
    product, shift = signed(len(multiplicand) + len(factor)), unsigned(AMOUNT_BITS)
    shifted, sum_negative = ShiftedValue(value_bits + 1), flag()

    early_sum_register = enable_register(clk, enable, operands.sum, early_sum)
    sum_register = enable_register(clk, enable, early_sum, selectable.sum)
    side_register = enable_register(clk, enable, operands.wide_side, selectable.wide_side)
    bias = connect(operands.record.bias, selectable.bias)
    feedback = connect(selectable.previous, result)
    sum_sign = extract(early_sum, len(early_sum) - 1, sum_negative)

    side = side_path(
        clk,
        enable,
        control.side,
        operands.narrow_side,
        selectable.sum,
        result,
        side_operand,
        design,
    )
    weighting = multiplier(
        clk, side_operand, control.side.weight, selectable.side_term, design.target
    )
    adder = operand_adder(clk, enable, control.adder, selectable, multiplicand)
    selector = multiplier_selector(
        clk,
        enable,
        control.multiplier,
        operands.record,
        selectable.side_term,
        sum_negative,
        shifted.negative,
        factor,
        shift,
        design,
    )
    scaler = wide_multiplier(clk, enable, multiplicand, factor, product, design.target)
    divider = shifter(clk, enable, control.result.double_rounding, product, shift, shifted)
    limiter = rounding_clamp(
        clk, enable, control.result, shifted, active, selectable.previous, overflow
    )
    lookup = lookup_table(
        clk,
        enable,
        table_control,
        side_operand,
        selectable.exponential,
        result,
        output_value,
        design,
    )
    return instances()


@block
def side_path(
    clk: Input,
    enable: Input,
    control: SideControl[Input],
    stored_side: Input,
    sum_value: Input,
    previous: Input,
    operand: Output,
    design: Design,
) -> Instances:
    """Keeps a group's side operand from pass to pass. `operand` is valid in ENTRY_CYCLE of each.

    `stored_side` is valid a cycle after the group's issue, and `sum_value` two cycles after it.
    """
    storage_bits, bits = len(stored_side), design.formats.streamed.bits
    sign, limit = storage_bits - 1, 1 << bits
    widened, side, own, kept, selectable, returned = (signed(bits) for _ in range(6))
    # `kept` is valid in the cycle after the one in which `control.store` selects it.
    return_lag = SIDE_STORE_CYCLE - SIDE_SELECT_CYCLE
    select_lag = get_pass_cycles(design) - 1 - return_lag
    has_row_unit = design.row_unit

    select_delay = gated_shift_register(clk, enable, kept, selectable, select_lag)
    return_delay = gated_shift_register(clk, enable, selectable, returned, return_lag)

    @always(clk.posedge)
    def subtract_zero_point() -> None:
        difference = intbv(0, min=-limit, max=limit)
        if enable:
            negative = control.is_signed and stored_side[sign]
            if has_row_unit and control.takes_sum:
                widened.next = sum_value[bits:].signed()
            else:
                widened.next = concat(negative, stored_side).signed()
            difference[:] = widened - control.zero
            side.next = difference[bits:].signed()

    @always(clk.posedge)
    def select_operand() -> None:
        if enable:
            own.next = previous[bits:].signed()
            if control.store == STORE_LOAD:
                kept.next = side
            elif control.store == STORE_PREVIOUS:
                kept.next = own
            else:
                kept.next = returned

            if control.source == STORED_SHIFTED:
                operand.next = selectable[BYTE_OPERAND_BITS:].signed() << SIDE_TERM_SHIFT
            elif control.source == STORED or not has_row_unit:
                operand.next = selectable
            else:
                operand.next = side

    return instances()


@block
def operand_adder(
    clk: Input,
    enable: Input,
    control: AdderControl[Input],
    operands: PassOperands[Input],
    total: Output,
) -> Instances:
    """`total` is the sum of the two `operands` that `control` selects, two cycles later."""
    augend, addend = like(operands.previous), like(operands.sum)

    @always(clk.posedge)
    def add_operands() -> None:
        if enable:
            if control.augend == SUM:
                augend.next = operands.sum
            elif control.augend == PREVIOUS:
                augend.next = operands.previous
            elif control.augend == PREVIOUS_UPSCALED:
                augend.next = operands.previous[BYTE_OPERAND_BITS:].signed() << UPSCALE_SHIFT
            else:
                augend.next = control.offset

            if control.addend > TABLE_WORD:
                addend.next = 0
            elif control.addend[2:] == BIAS:
                addend.next = operands.bias
            elif control.addend[2:] == WIDE_SIDE:
                addend.next = operands.wide_side
            elif control.addend[2:] == SIDE_TERM:
                addend.next = operands.side_term
            else:
                addend.next = operands.exponential

            total.next = augend + addend

    return add_operands


@block
def multiplier_selector(
    clk: Input,
    enable: Input,
    control: MultiplierControl[Input],
    record: Record[Input],
    side_term: Input,
    sum_negative: Input,
    product_negative: Input,
    factor: Output,
    shift: Output,
    design: Design,
) -> Instances:
    """Selects in OPERAND_SELECT_CYCLE. `factor` follows by two cycles, `shift` with the product.

    `sum_negative` is valid a cycle before the selection, and `product_negative` in the rounding
    cycle of the pass before.
    """
    early_factor, early_shift = like(factor), like(shift)
    # Synthesis would recode a 2-bit selector one-hot, which doubles the multiplexer's LUTs.
    from_control, alternative = flag(), flag()
    earlier_sum_negative, previous_negative = flag(), flag()
    pass_cycles = get_pass_cycles(design)
    previous_lag = pass_cycles - 1 - get_rounding_cycle(design)

    sum_delay = gated_bundle_delay(
        clk, enable, (sum_negative,), (earlier_sum_negative,), pass_cycles
    )
    previous_delay = gated_bundle_delay(
        clk, enable, (product_negative,), (previous_negative,), previous_lag
    )
    factor_register = enable_register(clk, enable, early_factor, factor)
    shift_lag = 1 + get_product_latency(design)
    shift_delay = gated_shift_register(clk, enable, early_shift, shift, shift_lag)

    @always(clk.posedge)
    def select_source() -> None:
        if enable:
            rectifies = (
                (control.rectify_by_sum and not sum_negative)
                or (control.rectify_by_earlier_sum and not earlier_sum_negative)
                or (control.rectify_by_previous and not previous_negative)
            )
            from_control.next = rectifies or not (control.use_record or control.use_side_term)
            alternative.next = rectifies or control.use_side_term

    @always(clk.posedge)
    def select_factor() -> None:
        if enable:
            if from_control:
                early_factor.next = (
                    control.rectified_multiplier if alternative else control.multiplier
                )
                early_shift.next = control.rectified_shift if alternative else control.shift
            else:
                early_factor.next = side_term if alternative else record.multiplier
                early_shift.next = control.shift if alternative else record.shift

    return instances()


@block
def rounding_clamp(
    clk: Input,
    enable: Input,
    control: ResultControl[Input],
    shifted: ShiftedValue[Input],
    active: Input,
    result: Output,
    overflow: Output,
) -> Instances:
    """Rounds `shifted`, adds the zero point, and clamps: `result` is valid three cycles later."""
    bits, zero_bits = len(result), len(control.zero_point)
    rounded, unclamped = signed(bits + 1), like(result)
    negative, out_of_range, below, above = flag(), flag(), flag(), flag()
    halves_bits = len(shifted.halves)

    @always(clk.posedge)
    def round_and_add_zero_point() -> None:
        if enable:
            half = bool(shifted.halves[0])
            increment = half
            if not control.double_rounding:
                increment = bool(half and (shifted.halves[1] or shifted.dropped_one))
            elif shifted.amount > FIRST_ROUNDING_SHIFT and shifted.negative:
                increment = bool(half and shifted.dropped_one)
            elif shifted.amount > FIRST_ROUNDING_SHIFT:
                # The first rounding carries a fraction of all ones into the half.
                increment = bool(half or not shifted.dropped_zero)
            # The increment is the carry out of an extra low bit, so one adder takes all three.
            augend = concat(shifted.halves[halves_bits:1], True).signed()
            addend = concat(control.zero_point[zero_bits:], increment).signed()
            rounded.next = augend + addend >> 1
            negative.next = shifted.negative
            out_of_range.next = shifted.out_of_range

    @always(clk.posedge)
    def clamp_result() -> None:
        if enable:
            if out_of_range:
                below.next = negative
                above.next = not negative
            else:
                # For the ECP5, Yosys builds `>` with a further test for equality, but not `<`.
                below.next = rounded < control.low_threshold
                above.next = control.high_threshold < rounded
            unclamped.next = rounded[bits:].signed()

            if not active:
                result.next = 0
            elif above:
                result.next = control.high
            elif below:
                result.next = control.low
            else:
                result.next = unclamped
            overflow.next = active and (
                (above and control.check_high) or (below and control.check_low)
            )

    return instances()
