"""The ECP5's DSP block, with its input and output registers in use.

Yosys moves no register into this block by itself, so it is instantiated. Only synthesis sees the
primitive; simulators get two registers and a `*`, and so need no vendor library.
"""

from myhdl import always_comb, block, instances

from myhdl_accel.rtl.arithmetic.inferred import input_registered_multiplier
from myhdl_accel.rtl.common.primitives import Primitive, bind_primitives, ground_bus, map_bus
from myhdl_accel.rtl.common.signals import Input, Instances, Output, signed
from myhdl_accel.rtl.common.wiring import connect, extract
from myhdl_accel.spec.arithmetic import MULTIPLIER_OPERAND_BITS as OPERAND_BITS

PRODUCT_BITS = 2 * OPERAND_BITS
# The registers sample on both edges of their clock, so it is the divider that makes that once per
# rising edge. Enables and resets are active high, and a source of 0 is the parallel input.
PARAMETERS = {"CLK0_DIV": "ENABLED", "RESETMODE": "SYNC"} | {
    f"REG_{register}_{pin}": f"{pin}0"
    for register in ("INPUTA", "INPUTB", "OUTPUT")
    for pin in ("CLK", "CE", "RST")
}
TIED_PINS = {"CE0": 1, "RST0": 0, "SIGNEDA": 1, "SIGNEDB": 1, "SOURCEA": 0, "SOURCEB": 0}


@block
def ecp5_multiplier(clk: Input, a: Input, b: Input, product: Output) -> Instances:
    """Operands take the top pins. Zeros below need no routing, as copies of a sign above would."""
    wide_a, wide_b, wide_product = signed(OPERAND_BITS), signed(OPERAND_BITS), signed(PRODUCT_BITS)
    low = PRODUCT_BITS - len(a) - len(b)
    full_product = signed(min(len(a) + len(b), len(product)))
    pins = ground_bus("C", OPERAND_BITS) | TIED_PINS | {"CLK0": (clk, 0)}
    for prefix, signal in ("A", wide_a), ("B", wide_b), ("P", wide_product):
        pins |= map_bus(prefix, signal, range(len(signal)))
    primitive = Primitive("MULT18X18D", PARAMETERS, pins)
    return (
        align_to_top(a, wide_a),
        align_to_top(b, wide_b),
        bind_primitives(mult18x18d(clk, wide_a, wide_b, wide_product), [primitive]),
        extract(wide_product, low, full_product),
        connect(full_product, product),
    )


@block
def align_to_top(narrow: Input, wide: Output) -> Instances:
    """`wide` has `narrow` in its top bits, and zeros below."""
    zeros = len(wide) - len(narrow)

    @always_comb
    def align_operand() -> None:
        wide.next = narrow << zeros

    return align_operand


@block
def mult18x18d(clk: Input, a: Input, b: Input, p: Output) -> Instances:
    """`p` is `a * b`, two cycles later, in one MULT18X18D."""
    model = input_registered_multiplier(clk, a, b, p)
    return instances()
