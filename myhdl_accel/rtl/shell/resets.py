"""The reset domains."""

from myhdl import always, always_comb, block, instances

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, synchronous_reset


class CoreResets(Interface[Forward]):
    """`core` rises when a program stops, and `ports` once its bursts are complete."""

    def __init__(self) -> None:
        self.core = self.forward(synchronous_reset())
        self.ports = self.forward(synchronous_reset())


@block
def reset_tree(
    clk: Input,
    rst: Input,
    busy: Input,
    running: Input,
    reset: Output,
    resets: CoreResets[Output],
    active_low: bool,
) -> Instances:
    """Between programs all but the control and status registers are held in reset.

    `reset` is `rst`, active high. `resets.core` follows `running` a cycle later.
    """

    @always_comb
    def drive_resets() -> None:
        reset.next = rst != active_low
        resets.ports.next = rst != active_low or not busy

    @always(clk.posedge)
    def update_core_reset() -> None:
        resets.core.next = reset or not running

    return instances()
