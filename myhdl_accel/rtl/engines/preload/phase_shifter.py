"""The order in which the cells read their RAMs, with the pi phase shifter and without it."""

from myhdl import Signal, always, always_comb, always_seq, block, concat, enum, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.engines.ports import ResultSideband
from myhdl_accel.rtl.engines.preload.interfaces import PhaseIssue, StreamedRead

Direction = enum("ASCENDING", "DESCENDING")


@block
def phase_shifter(
    clk: Input,
    reset: Input,
    issue: PhaseIssue[Input],
    read: StreamedRead[Output],
    sideband: ResultSideband[Output],
) -> Instances:
    """Delays the streamed rows a cycle, and reads the RAMs in alternating directions.

    A new streamed row then meets the word that the RAMs already give, so within a tile only one of
    a multiplier's inputs changes at a time. `sideband.part` is the word of each result.
    """
    direction, within_tile, bank = Signal(Direction.ASCENDING), flag(), flag()

    @always_seq(clk.posedge, reset)
    def update_direction() -> None:
        read.enable.next = issue.valid and (issue.phase != 0 or not within_tile)
        if issue.valid:
            within_tile.next = not issue.last
        if issue.row_end:
            if direction == Direction.ASCENDING and not issue.last:
                direction.next = Direction.DESCENDING
            else:
                direction.next = Direction.ASCENDING
        sideband.valid.next = issue.valid
        sideband.row_end.next = issue.row_end
        sideband.last.next = issue.last

    @always(clk.posedge)
    def delay_operands() -> None:
        if direction == Direction.DESCENDING:
            sideband.part.next = issue.phases_left
        else:
            sideband.part.next = issue.phase
        bank.next = issue.bank
        read.data.next = issue.data
        sideband.tag.next = issue.tag

    @always_comb
    def drive_address() -> None:
        read.address.next = concat(sideband.part, bank)

    return instances()


@block
def phase_bypass(
    issue: PhaseIssue[Input], read: StreamedRead[Output], sideband: ResultSideband[Output]
) -> Instances:
    """No delay, and a read in every cycle, from the first part up."""

    @always_comb
    def drive_read() -> None:
        read.enable.next = issue.valid
        read.address.next = concat(issue.phase, issue.bank)
        read.data.next = issue.data
        sideband.valid.next = issue.valid
        sideband.part.next = issue.phase
        sideband.row_end.next = issue.row_end
        sideband.last.next = issue.last
        sideband.tag.next = issue.tag

    return drive_read
