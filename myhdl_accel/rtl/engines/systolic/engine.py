"""The top block of the systolic engine."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.single_part import sideband_pipeline
from myhdl_accel.rtl.engines.systolic.cell import ColumnLink, RowLink, systolic_column
from myhdl_accel.rtl.engines.systolic.edges import FEED_CYCLES, stream_skew, write_back
from myhdl_accel.rtl.engines.systolic.sequencer import systolic_sequencer
from myhdl_accel.spec.design import Design


@block
def systolic_engine(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    window: WindowSettings[Input] | None,
    results: EngineResults[Output],
    activity: EngineActivity[Output],
    design: Design,
) -> Instances:
    """A column holds a held row. Streamed operands move right, and partial sums move down.

    No cycle is idle between tiles that each have `max(rows, columns)` streamed rows or more.
    """
    row_count, column_count = design.array
    arithmetic, latency = Arithmetic(design.formats, design.target), design.shape.latency
    held_row, load_mask = like(held.data), unsigned(column_count)
    accepted, launch, first_valid, last_valid = flag(), flag(), flag(), flag()
    row_cycles = arithmetic.adder_latency
    loads = tuple(flag() for _ in range(column_count))
    links = tuple(
        tuple(RowLink(arithmetic) for _ in range(row_count)) for _ in range(column_count + 1)
    )
    bottom = tuple(ColumnLink(arithmetic) for _ in loads)
    partial_sums = tuple(link.partial_sum for link in bottom)

    sequencer = systolic_sequencer(
        clk, reset, held, streamed, held_row, load_mask, accepted, launch, row_count
    )
    unpacker = unpack(load_mask, loads)
    skew = stream_skew(
        clk, accepted, streamed.data, tuple(link.streamed for link in links[0]), row_cycles
    )
    # The update bit runs down the first column, and from there along each row.
    wavefront = [delay(clk, launch, links[0][0].update, FEED_CYCLES, reset)]
    wavefront += [
        delay(clk, links[1][n].update, link.update, row_cycles - 1, reset)
        for n, link in enumerate(links[0][1:])
    ]
    columns = [
        systolic_column(clk, reset, load, held_row, links[n], links[n + 1], bottom[n], arithmetic)
        for n, load in enumerate(loads)
    ]
    valid_delay = delay(clk, accepted, first_valid, latency - (column_count - 1), reset)
    bottom_edge = write_back(clk, reset, first_valid, partial_sums, last_valid, results.sums)
    sideband = sideband_pipeline(
        clk,
        reset,
        accepted,
        streamed.last,
        streamed.tag,
        last_valid,
        results.sideband,
        activity,
        latency,
    )
    return instances()
