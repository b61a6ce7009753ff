"""Distributes a tile's rows over the rows of the array."""

from myhdl import always, always_seq, block, concat, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.engines.ports import HeldRows
from myhdl_accel.rtl.engines.preload.interfaces import HeldWrite


@block
def tile_loader(
    clk: Input, reset: Input, held: HeldRows[Input, Input], part: Output, write: HeldWrite[Output]
) -> Instances:
    """Row `part * rows + row` of a tile goes to word `part` of the RAMs in that row of the array.

    `part` is that of the row on offer, and `write` follows its transfer by a cycle.
    """
    bank = flag()
    last_row = len(write.enables) - 1
    row = unsigned(last_row + 1, initial=1)  # One-hot, so that no cell decodes an index.

    @always_seq(clk.posedge, reset)
    def update_row() -> None:
        write.enables.next = 0
        if held.valid and held.ready:
            write.enables.next = row
            if held.last:
                row.next = 1
                part.next = 0
                bank.next = not bank
            elif row[last_row]:
                row.next = 1
                part.next = part + 1
            else:
                row.next = row << 1

    @always(clk.posedge)
    def sample_row() -> None:
        write.address.next = concat(part, bank)
        write.data.next = held.data

    return instances()
