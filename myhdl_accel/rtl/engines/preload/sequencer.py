"""Decides in which cycles the engine takes rows."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.engines.ports import HeldRows, StreamedRows
from myhdl_accel.rtl.engines.preload.interfaces import PhaseIssue


@block
def preload_sequencer(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    load_part: Input,
    streamed: StreamedRows[Input, Output],
    issue: PhaseIssue[Output],
    samples_idle_bus: bool,
) -> Instances:
    """Tracks the occupancy of both banks, and issues a streamed row for each part of its tile.

    A tile can start in the cycle after its last held row is taken, and its bank can take a new row
    in the cycle after its last phase. A row's first phase is in `issue` a cycle after it is taken.
    """
    bank, any_full, both_full = flag(), flag(), flag()
    last_part, pending_last_part, one_part = like(load_part), like(load_part), flag()
    accepted, loaded, ends_row, ends_tile = flag(), flag(), flag(), flag()
    mid_row, final_row = flag(), flag()
    # Known a cycle early, which keeps comparisons out of the handshakes' paths.
    last_phase, last_phase_of_tile = flag(), flag()

    # `ready` is a register, which allows a faster clock. `accepted` keeps idle multipliers still.
    row_enable = streamed.ready if samples_idle_bus else accepted
    row_register = enable_register(clk, row_enable, streamed.data, issue.data)

    @always_comb
    def decode_events() -> None:
        accepting = bool(streamed.valid and streamed.ready)
        accepted.next = accepting
        loaded.next = held.valid and held.ready and held.last
        ends_row.next = last_phase or (accepting and one_part)
        ends_tile.next = last_phase_of_tile or (accepting and one_part and streamed.last)

    @always_seq(clk.posedge, reset)
    def update_banks() -> None:
        any_next = bool(both_full or loaded or (any_full and not ends_tile))
        both_next = bool((both_full or (any_full and loaded)) and not ends_tile)
        mid_next = bool((accepted or mid_row) and not ends_row)
        any_full.next = any_next
        both_full.next = both_next
        mid_row.next = mid_next
        held.ready.next = not both_next
        streamed.ready.next = any_next and not mid_next
        bank.next = bank != ends_tile
        issue.valid.next = accepted or mid_row
        issue.row_end.next = ends_row
        issue.last.next = ends_tile
        if mid_row:
            last_phase.next = int(issue.phases_left) == 2
            last_phase_of_tile.next = int(issue.phases_left) == 2 and final_row
        else:
            last_phase.next = accepted and last_part == 1
            last_phase_of_tile.next = accepted and last_part == 1 and streamed.last

    @always(clk.posedge)
    def track_last_part() -> None:
        # A loading bank tracks `load_part`, and so ends with its tile's last part.
        if not both_full:
            pending_last_part.next = load_part
        if ends_tile or not any_full:
            if both_full:
                last_part.next = pending_last_part
                one_part.next = pending_last_part == 0
            else:
                last_part.next = load_part
                one_part.next = load_part == 0

    @always(clk.posedge)
    def update_phase() -> None:
        issue.bank.next = bank
        if mid_row:
            issue.phase.next = issue.phase + 1
            issue.phases_left.next = issue.phases_left - 1
        else:
            issue.phase.next = 0
            issue.phases_left.next = last_part
            issue.tag.next = streamed.tag
            final_row.next = streamed.last

    return instances()
