"""The clock enable of a unit that stops while it is idle."""

from myhdl import block

from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.common.wiring import connect, tie_high


@block
def clock_enable(clk: Input, busy: Input, enable: Output, target: str) -> Instances:
    """`enable` follows `busy`, which saves power and simulation time, and changes no result.

    On an ECP5 it is always high: nextpnr neither replicates nor buffers a net, and one with
    thousands of loads takes most of a cycle.
    """
    return tie_high(clk, enable) if target == "ecp5" else connect(busy, enable)
