"""When held rows may enter the shadow registers, and when a tile's stream may start."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.engines.ports import HeldRows, StreamedRows
from myhdl_accel.rtl.engines.single_part import lane_selector
from myhdl_accel.spec.integers import index_bits


@block
def systolic_sequencer(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    held_row: Output,
    load_mask: Output,
    accepted: Output,
    launch: Output,
    rows: int,
) -> Instances:
    """Runs both handshakes. A bit of `load_mask` loads `held_row` into that column.

    `launch` marks a tile's first streamed row, which starts the wavefront. The next tile
    may follow it into the shadows from that very cycle, sooner than a registered `ready` can say.
    So that tile's first row is taken early, and waits in `held_row`.
    """
    pending, pending_last = flag(), flag()
    shadows_free = flag(True)
    issue, issue_last, complete = flag(), flag(), flag()
    loaded, streaming, starting = flag(), flag(), flag()
    loaded_next, streaming_next = flag(), flag()

    column_selector = lane_selector(clk, reset, issue, issue_last, load_mask)
    timer = shift_timer(clk, reset, issue, issue_last, complete, rows)

    @always_comb
    def drive_handshake() -> None:
        held.ready.next = not pending
        accepted.next = streamed.valid and streamed.ready
        launch.next = streamed.valid and starting
        issue.next = (held.valid or pending) and (shadows_free or (streamed.valid and starting))
        issue_last.next = (pending and pending_last) or (not pending and held.last)

    @always_comb
    def compute_next_state() -> None:
        loaded_next.next = complete or (loaded and not launch)
        streaming_next.next = (accepted and not streamed.last) or (streaming and not accepted)

    @always(clk.posedge)
    def sample_row() -> None:
        if held.valid and not pending:
            held_row.next = held.data
            pending_last.next = held.last

    @always_seq(clk.posedge, reset)
    def update_state() -> None:
        pending.next = (held.valid or pending) and not issue
        shadows_free.next = (shadows_free or launch) and not (issue and issue_last)
        loaded.next = loaded_next
        streaming.next = streaming_next
        starting.next = loaded_next and not streaming_next
        streamed.ready.next = loaded_next or streaming_next

    return instances()


@block
def shift_timer(
    clk: Input, reset: Input, issue: Input, issue_last: Input, complete: Output, rows: int
) -> Instances:
    """`complete` says that a wavefront launched in the next cycle finds every shadow loaded.

    A column takes `rows` cycles to fill. The wavefront reaches column c after c cycles, so a tile
    of at least `rows` columns is complete with its last row, and a narrower one waits out the rest.
    """
    all_steps, single_row = rows - 1, rows == 1
    remaining = unsigned(index_bits(rows), all_steps)
    expired, finishing = flag(single_row), flag()

    @always_comb
    def drive_complete() -> None:
        complete.next = expired and (finishing or (issue and issue_last))

    @always_seq(clk.posedge, reset)
    def update_timer() -> None:
        finishing.next = not expired and (finishing or (issue and issue_last))
        if complete:
            remaining.next = all_steps
            expired.next = single_row
        elif not expired and (issue or finishing):
            remaining.next = remaining - 1
            expired.next = remaining == 1

    return instances()
