"""Which storage register of the units is being written, and which is being used."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.engines.cube.unit import StorageControl
from myhdl_accel.rtl.engines.ports import HeldRows, StreamedRows
from myhdl_accel.rtl.engines.single_part import lane_selector


@block
def cube_sequencer(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    accepted: Output,
    write_mask: Output,
    control: StorageControl[Output],
) -> Instances:
    """Runs both handshakes. `control` and `write_mask`, a bit per block, follow a cycle after them.

    A storage register is in use from its tile's last held row to that tile's last streamed rows.
    """
    held_accepted, filled, emptied = flag(), flag(), flag()
    both_full, write_index, use_index, tile_start = flag(), flag(), flag(), flag(True)

    block_selector = lane_selector(clk, reset, held_accepted, held.last, write_mask)

    @always_comb
    def drive_handshake() -> None:
        held.ready.next = not both_full
        held_accepted.next = held.valid and not both_full
        filled.next = held.valid and not both_full and held.last
        accepted.next = streamed.valid and streamed.ready
        emptied.next = streamed.valid and streamed.ready and streamed.last

    @always_seq(clk.posedge, reset)
    def count_tiles() -> None:
        streamed.ready.next = filled or both_full or (streamed.ready and not emptied)
        both_full.next = (both_full or (filled and streamed.ready)) and not emptied
        control.switch.next = accepted and tile_start
        if filled:
            write_index.next = not write_index
        if emptied:
            use_index.next = not use_index
        if accepted:
            tile_start.next = streamed.last

    @always(clk.posedge)
    def drive_selectors() -> None:
        control.write_select.next = write_index
        control.use_select.next = use_index

    return instances()
