"""The one multiplier."""

from myhdl import block

from myhdl_accel.rtl.arithmetic.ecp5 import ecp5_multiplier
from myhdl_accel.rtl.arithmetic.inferred import (
    input_registered_multiplier,
    output_registered_multiplier,
)
from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.spec.arithmetic import MULTIPLIER_OPERAND_BITS


@block
def multiplier(clk: Input, a: Input, b: Input, product: Output, target: str) -> Instances:
    """`product` is `a * b`, `get_multiplier_latency(target)` cycles later. It never stalls.

    All three are signed, and `product` has any width that holds the products that occur. Drive `a`
    and `b` straight from registers, because only some targets register them again.
    """
    for operand in (a, b):
        if operand.min >= 0 or len(operand) > MULTIPLIER_OPERAND_BITS:
            raise ValueError(
                f"a multiplier's operand is signed and at most {MULTIPLIER_OPERAND_BITS} bits "
                f"wide, not from {operand.min} to {operand.max - 1}"
            )
    if target == "ecp5":
        return ecp5_multiplier(clk, a, b, product)
    if target == "xilinx":
        return input_registered_multiplier(clk, a, b, product)
    return output_registered_multiplier(clk, a, b, product)
