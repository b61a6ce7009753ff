"""Multipliers that synthesis maps to DSP blocks by itself."""

from myhdl import always, block

from myhdl_accel.rtl.common.signals import Input, Instances, KeptSignal, Output, like


@block
def output_registered_multiplier(clk: Input, a: Input, b: Input, product: Output) -> Instances:
    """Both registers follow the multiplication, where synthesis tools can absorb or retime them."""
    # Where one product's register feeds the adder after another product, Yosys's `synth_ice40 -dsp`
    # moves that register into both DSP blocks, and silently loses the first product. Keeping
    # `early` leaves the second register, and so the adder, outside the block.
    early = KeptSignal(product.val)

    @always(clk.posedge)
    def multiply_operands() -> None:
        product.next = early
        early.next = a * b

    return multiply_operands


@block
def input_registered_multiplier(clk: Input, a: Input, b: Input, product: Output) -> Instances:
    """`product` is `a * b`, two cycles later, with a register on each side of the multiplication.

    That leaves a DSP48's adder and output register for the chain, which then uses the cascade.
    """
    a_q, b_q = like(a), like(b)

    @always(clk.posedge)
    def multiply_operands() -> None:
        product.next = a_q * b_q
        a_q.next = a
        b_q.next = b

    return multiply_operands
