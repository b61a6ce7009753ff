"""Winograd's inner product: one multiplier for two products, exactly.

    h0*s0 + h1*s1 = (h0 + s1) * (h1 + s0) - h0*h1 - s0*s1

A held row's term, the sum of its `h0*h1`, is computed once as the row loads. A streamed row's term
serves every held row. The unpaired operand of an odd length is multiplied directly.
"""

from myhdl import always, block, instances, intbv

from myhdl_accel.rtl.arithmetic.adder import adder
from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.arithmetic.reduction import Reduction
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, signed


@block
def pair_product(
    clk: Input,
    held: tuple[Input, ...],
    streamed: tuple[Input, ...],
    product: Output,
    arithmetic: Arithmetic,
) -> Instances:
    """`(h0 + s1) * (h1 + s0)` of two operand pairs, `get_pair_product_latency(target)` later."""
    left, right = signed(len(held[0]) + 1), signed(len(held[0]) + 1)
    left_adder = adder(clk, held[0], streamed[1], left)
    right_adder = adder(clk, held[1], streamed[0], right)
    multiplier = arithmetic.multiplier(clk, left, right, product)
    return instances()


@block
def row_term(
    clk: Input,
    operands: tuple[Input, ...],
    term: Output,
    reduction: Reduction,
    arithmetic: Arithmetic,
) -> Instances:
    """`x0*x1 + x2*x3 + ...` of one row, after a multiplier's latency and the reduction's."""
    products = tuple(like(term) for _ in range(len(operands) // 2))
    multipliers = [
        arithmetic.multiplier(clk, operands[2 * pair], operands[2 * pair + 1], product)
        for pair, product in enumerate(products)
    ]
    adders = reduction(clk, products, term, arithmetic)
    return instances()


@block
def term_subtractor(
    clk: Input, held_term: Input, streamed_term: Input, paired_sum: Input, result: Output
) -> Instances:
    """Subtracts both terms from a sum of pair products.

    The terms come a cycle before `paired_sum`, and `result` a cycle after it.
    """
    terms = signed(max(len(held_term), len(streamed_term)) + 1)
    term_adder = adder(clk, held_term, streamed_term, terms)
    bits = len(result)
    limit = 1 << max(len(paired_sum), len(terms), bits)

    @always(clk.posedge)
    def subtract_terms() -> None:
        # Between tiles, the terms and the sum may belong to different rows, so this can wrap.
        difference = intbv(0, min=-limit, max=limit)
        difference[:] = paired_sum - terms
        result.next = difference[bits:].signed()

    return instances()
