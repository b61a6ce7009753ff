"""The signals that all lanes share. `timing` defines the cycles in which they are valid."""

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Output, flag, signed, unsigned
from myhdl_accel.rtl.vector.shifter import AMOUNT_BITS
from myhdl_accel.rtl.vector.timing import BYTE_OPERAND_BITS, get_multiplier_bits, get_value_bits
from myhdl_accel.spec.arithmetic import MULTIPLIER_OPERAND_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import get_field_bits
from myhdl_accel.spec.integers import index_bits
from myhdl_accel.spec.microcode import PASS_FIELD_NAMES, PASSES
from myhdl_accel.spec.row_operations import FACTOR_FRACTION_BITS, ROW_SUM_BITS

ADDRESS_BITS = index_bits(len(PASSES))
OFFSET_BITS = ROW_SUM_BITS + 1


def make_pass_field(name: str) -> Output:
    """A signal for a field of `spec.microcode.Pass`."""
    values = [getattr(each, name) for each in PASSES]
    return flag() if isinstance(values[0], bool) else unsigned(index_bits(max(values) + 1))


class Microinstruction(Interface[Forward]):
    """The fields of `spec.microcode.Pass`."""

    augend: Forward
    addend: Forward
    multiplier: Forward
    shift: Forward
    limits: Forward
    rectifier: Forward
    side_source: Forward
    side_weight: Forward
    side_store: Forward
    reads_record: Forward
    is_last: Forward

    def __init__(self) -> None:
        for name in PASS_FIELD_NAMES:
            setattr(self, name, make_pass_field(name))


class GroupSideband(Interface[Forward]):
    """The members of `ResultGroups` that accompany a group through the lanes."""

    def __init__(self, design: Design) -> None:
        self.valid = self.forward(flag())
        self.count = self.forward(unsigned(design.sizes.drain_lanes.bit_length()))
        self.row_end = self.forward(flag())
        self.task_end = self.forward(flag())


class SideControl(Interface[Forward]):
    """`source` is valid in SIDE_SELECT_CYCLE, `weight` a cycle later, and `store` in cycle 1.

    With `takes_sum`, the operand is the sum, and `zero` is valid a cycle before `source`.
    """

    def __init__(self, design: Design) -> None:
        self.takes_sum = self.forward(flag())
        self.is_signed = self.forward(flag())
        self.zero = self.forward(signed(design.formats.streamed.bits))
        self.source = self.forward(make_pass_field("side_source"))
        self.weight = self.forward(signed(MULTIPLIER_OPERAND_BITS))
        self.store = self.forward(make_pass_field("side_store"))


class AdderControl(Interface[Forward]):
    """Valid in OPERAND_SELECT_CYCLE."""

    def __init__(self) -> None:
        self.augend = self.forward(make_pass_field("augend"))
        self.addend = self.forward(make_pass_field("addend"))
        self.offset = self.forward(signed(OFFSET_BITS))


class MultiplierControl(Interface[Forward]):
    """The factors are valid in OPERAND_SELECT_CYCLE, and the flags that choose a cycle earlier."""

    def __init__(self, design: Design) -> None:
        self.use_record = self.forward(flag())
        self.use_side_term = self.forward(flag())
        self.rectify_by_sum = self.forward(flag())
        self.rectify_by_earlier_sum = self.forward(flag())
        self.rectify_by_previous = self.forward(flag())
        self.multiplier = self.forward(signed(get_multiplier_bits(design)))
        self.shift = self.forward(unsigned(AMOUNT_BITS))
        self.rectified_multiplier = self.forward(signed(get_multiplier_bits(design)))
        self.rectified_shift = self.forward(unsigned(AMOUNT_BITS))


class ResultControl(Interface[Forward]):
    """`zero_point` is valid in the rounding cycle, the thresholds in the next, then the rest."""

    def __init__(self, design: Design) -> None:
        value_bits = get_value_bits(design)
        self.double_rounding = self.forward(flag())
        self.zero_point = self.forward(signed(get_field_bits("output_zero") + 1))
        self.low_threshold = self.forward(signed(value_bits))
        self.high_threshold = self.forward(signed(value_bits))
        self.low = self.forward(signed(value_bits))
        self.high = self.forward(signed(value_bits))
        self.check_low = self.forward(flag())
        self.check_high = self.forward(flag())


class LaneControl(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.side: SideControl[Forward] = SideControl(design)
        self.adder: AdderControl[Forward] = AdderControl()
        self.multiplier: MultiplierControl[Forward] = MultiplierControl(design)
        self.result: ResultControl[Forward] = ResultControl(design)


class RowOperands(Interface[Forward]):
    """What the row unit supplies to a group's first pass.

    `routine` is valid a cycle after the group's issue, and `maximum` after two. The others are
    valid a cycle before OPERAND_SELECT_CYCLE.
    """

    def __init__(self) -> None:
        self.routine = self.forward(unsigned(ADDRESS_BITS))
        self.maximum = self.forward(unsigned(BYTE_OPERAND_BITS - 1))
        self.offset = self.forward(signed(OFFSET_BITS))
        self.multiplier = self.forward(unsigned(FACTOR_FRACTION_BITS))
        self.shift = self.forward(unsigned(AMOUNT_BITS))
