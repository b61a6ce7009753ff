"""The storage of one unit."""

from myhdl import always, block

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like


class StorageControl(Interface[Forward]):
    """The two selectors of every unit. `switch` comes with a tile's first streamed rows."""

    def __init__(self) -> None:
        self.write_select = self.forward(flag())
        self.switch = self.forward(flag())
        self.use_select = self.forward(flag())


@block
def unit_storage(
    clk: Input, control: StorageControl[Input], write: Input, write_data: Input, held: Output
) -> Instances:
    """Two storage registers and their selectors, so that one loads while the other is in use.

    `held` follows `switch` by a cycle. It is the multiplier's input register, which keeps the
    selector out of the multiplier's path.
    """
    first, second = like(write_data), like(write_data)

    @always(clk.posedge)
    def update_storage() -> None:
        if control.switch:
            if control.use_select:
                held.next = second
            else:
                held.next = first
        if write:
            if control.write_select:
                second.next = write_data
            else:
                first.next = write_data

    return update_storage
