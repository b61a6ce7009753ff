"""Products of any width, from the one multiplier block."""

from myhdl import always, always_comb, block, instances

from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.delay import gated_shift_register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, signed
from myhdl_accel.spec.arithmetic import MULTIPLIER_OPERAND_BITS, get_multiplier_latency

DIGIT_BITS = MULTIPLIER_OPERAND_BITS - 1
"""The low digit of a split operand is unsigned, so it leaves a bit for the sign."""


def get_wide_latency(a_bits: int, b_bits: int, target: str) -> int:
    split_count = sum(max(0, (bits - 2) // DIGIT_BITS) for bits in (a_bits, b_bits))
    return get_multiplier_latency(target) + split_count


@block
def wide_multiplier(
    clk: Input, enable: Input, a: Input, b: Input, product: Output, target: str
) -> Instances:
    """`product` is `a * b`, `get_wide_latency` cycles later. It is as wide as both together."""
    if len(a) < len(b):
        a, b = b, a
    if len(a) <= MULTIPLIER_OPERAND_BITS:
        return multiplier(clk, a, b, product, target)
    return split_multiplier(clk, enable, a, b, product, target)


@block
def split_multiplier(
    clk: Input, enable: Input, a: Input, b: Input, product: Output, target: str
) -> Instances:
    """Multiplies `b` by the low digit of `a` and by the rest, and adds the two a cycle later."""
    a_bits, upper_bits = len(a), len(product) - DIGIT_BITS
    low, high = signed(DIGIT_BITS + 1), signed(a_bits - DIGIT_BITS)
    early_low_product, high_product = signed(len(low) + len(b)), signed(upper_bits)
    low_product = like(early_low_product)
    high_latency, low_latency = (get_wide_latency(len(x), len(b), target) for x in (high, low))

    low_multiplier = wide_multiplier(clk, enable, low, b, early_low_product, target)
    high_multiplier = wide_multiplier(clk, enable, high, b, high_product, target)
    low_delay = gated_shift_register(
        clk, enable, early_low_product, low_product, high_latency - low_latency
    )

    @always_comb
    def drive_digits() -> None:
        low.next = a[DIGIT_BITS:]
        high.next = a[a_bits:DIGIT_BITS].signed()

    @always(clk.posedge)
    def add_partial_products() -> None:
        if enable:
            upper = (low_product >> DIGIT_BITS) + high_product
            product.next = upper << DIGIT_BITS | low_product[DIGIT_BITS:]

    return instances()
