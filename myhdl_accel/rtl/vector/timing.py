"""The lanes' widths, and the cycle of a pass in which each stage has its inputs.

Cycles count from the selection of the adder's operands. A pass's result is in its register in cycle
`get_pass_cycles(design)`, which is cycle 0 of the group's next pass.
"""

from myhdl_accel.rtl.vector.shifter import SHIFTER_LATENCY
from myhdl_accel.rtl.vector.wide_multiplier import get_wide_latency
from myhdl_accel.spec.arithmetic import MULTIPLIER_OPERAND_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import MULTIPLIER_BITS, SIDE_TERM_SHIFT

ROW_ISSUE_CYCLE = -7
"""A row operation takes a group from the source, as its side term needs the sums."""
FETCH_CYCLE = -5
"""The microcode's address is selected. It is read in the next cycle."""
SIDE_SELECT_CYCLE = -3
"""The operands of the side term are selected."""
ENTRY_CYCLE = -2
"""Other operations take a group from the source. Its records are read."""
OPERAND_SELECT_CYCLE = 0
SIDE_STORE_CYCLE = 1
MULTIPLY_CYCLE = 2
CLAMP_LATENCY = 2
TABLE_LATENCY = 3
BYTE_OPERAND_BITS = 9
"""An 8-bit integer less its zero point. Some operations take no more, whatever the design."""


def get_value_bits(design: Design) -> int:
    """The result of a pass holds the total of two sums."""
    return design.formats.sum.bits + 1


def get_side_operand_bits(design: Design) -> int:
    return max(design.formats.streamed.bits, BYTE_OPERAND_BITS + SIDE_TERM_SHIFT)


def get_side_term_bits(design: Design) -> int:
    return get_side_operand_bits(design) + MULTIPLIER_OPERAND_BITS


def get_multiplier_bits(design: Design) -> int:
    return max(MULTIPLIER_BITS, get_side_term_bits(design))


def get_product_latency(design: Design) -> int:
    return get_wide_latency(get_value_bits(design) + 1, get_multiplier_bits(design), design.target)


def get_rounding_cycle(design: Design) -> int:
    """The shifted product is rounded, and the zero point is added."""
    return MULTIPLY_CYCLE + get_product_latency(design) + SHIFTER_LATENCY


def get_pass_cycles(design: Design) -> int:
    return get_rounding_cycle(design) + 1 + CLAMP_LATENCY
