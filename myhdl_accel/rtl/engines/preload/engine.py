"""The top block of the preload engine."""

from myhdl import block, instances

from myhdl_accel.rtl.common.delay import interface_delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.common.wiring import connect
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    ResultSideband,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.preload.array import cell_array
from myhdl_accel.rtl.engines.preload.depthwise import window_filter
from myhdl_accel.rtl.engines.preload.interfaces import (
    HeldWrite,
    PhaseIssue,
    StreamedRead,
    make_part_index,
)
from myhdl_accel.rtl.engines.preload.loader import tile_loader
from myhdl_accel.rtl.engines.preload.phase_shifter import phase_bypass, phase_shifter
from myhdl_accel.rtl.engines.preload.sequencer import preload_sequencer
from myhdl_accel.rtl.engines.preload.skew import write_stage
from myhdl_accel.rtl.engines.preload.winograd_array import winograd_array
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import count_preload_pairs, get_preload_array_latency


@block
def preload_engine(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    window: WindowSettings[Input] | None,
    results: EngineResults[Output],
    activity: EngineActivity[Output],
    design: Design,
) -> Instances:
    """A tile of held rows loads into the cells' RAMs, and each streamed row takes a cycle per part.

    Writes and reads take equally long to reach a cell. So a tile's first read directly follows its
    last write, and the bank's next write directly follows that tile's last read.

    With `window.depthwise`, a tile has a kernel in each held row and at most one part, and its
    streamed rows are a patch of pixels in raster order, which must come in consecutive cycles.
    """
    load_part = make_part_index(design)
    issue, read, sideband = PhaseIssue(design), StreamedRead(design), ResultSideband(design)
    load, is_paired = HeldWrite(design), count_preload_pairs(design) > 0
    write = HeldWrite(design) if design.phase_shift else load

    loader = tile_loader(clk, reset, held, load_part, load)
    sequencer = preload_sequencer(clk, reset, held, load_part, streamed, issue, is_paired)
    if design.phase_shift:
        shifter = phase_shifter(clk, reset, issue, read, sideband)
        write_delay = write_stage(clk, load, write)
    else:
        shifter = phase_bypass(issue, read, sideband)
    if is_paired:
        array = winograd_array(clk, write, read, results.sums, design)
    else:
        array = cell_array(clk, reset, window, write, read, results.sums, design)
    latency, filtered = get_preload_array_latency(design), sideband
    if window and design.shape.depthwise_windows:
        latency, filtered = latency - 1, ResultSideband(design)
        result_filter = window_filter(clk, reset, window, sideband, filtered)
    sideband_delay = interface_delay(clk, filtered, results.sideband, latency, reset)
    events = connect(sideband.valid, activity.busy), connect(read.enable, activity.ram_read)
    return instances()
