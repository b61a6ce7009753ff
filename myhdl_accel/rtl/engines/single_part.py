"""Control that the systolic and cube engines share. In both, a transfer gives one result."""

from myhdl import always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, unsigned
from myhdl_accel.rtl.engines.ports import TAG_BITS, EngineActivity, ResultSideband


@block
def lane_selector(
    clk: Input, reset: Input, step: Input, last: Input, selected: Output
) -> Instances:
    """A cycle after each `step`, one bit of `selected` is high: the next, or bit 0 after `last`."""
    next_lane = unsigned(len(selected), 1)

    @always_seq(clk.posedge, reset)
    def select_lane() -> None:
        selected.next = 0
        if step:
            selected.next = next_lane
            if last:
                next_lane.next = 1
            else:
                next_lane.next = next_lane << 1

    return select_lane


@block
def sideband_pipeline(
    clk: Input,
    reset: Input,
    accepted: Input,
    last: Input,
    tag: Input,
    result_valid: Input,
    sideband: ResultSideband[Output],
    activity: EngineActivity[Output],
    latency: int,
) -> Instances:
    """Delays `last` and `tag` of each accepted transfer by `latency`, to meet `result_valid`."""
    tile_end = unsigned(TAG_BITS + 1)
    delayed_tile_end = like(tile_end)
    stages = delay(clk, tile_end, delayed_tile_end, latency - 1, reset)

    @always_seq(clk.posedge, reset)
    def sample_transfer() -> None:
        activity.busy.next = accepted
        activity.ram_read.next = False
        tile_end.next = 0
        if accepted and last:
            tile_end.next = concat(tag, last)

    @always_comb
    def drive_sideband() -> None:
        sideband.valid.next = result_valid
        sideband.part.next = 0
        sideband.row_end.next = result_valid
        sideband.last.next = delayed_tile_end[0]
        sideband.tag.next = delayed_tile_end[TAG_BITS + 1 : 1]

    return instances()
