"""The grid of cells. Each row's chained adders give one dot product per cycle."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import extract, tie_low, unpack
from myhdl_accel.rtl.engines.ports import WindowSettings
from myhdl_accel.rtl.engines.preload.column import cell_column, ram_port_wiring
from myhdl_accel.rtl.engines.preload.depthwise import TAP_LATENCY, get_tap_lines, window_generator
from myhdl_accel.rtl.engines.preload.interfaces import HeldWrite, RamPorts, StreamedRead
from myhdl_accel.rtl.engines.preload.skew import read_stage, write_stage
from myhdl_accel.spec.design import Design


@block
def cell_array(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input] | None,
    write: HeldWrite[Input],
    read: StreamedRead[Input],
    sums: tuple[Output, ...],
    design: Design,
) -> Instances:
    """Column c takes `write` and `read` after c adders' latency, and adds to the previous sums.

    `sums` follow `read` by the RAM's cycle, the multiplier's latency and an adder's per column.
    """
    arithmetic, column_count = Arithmetic(design.formats, design.target), design.shape.vector
    held_bits, streamed_bits = design.formats.held.bits, design.formats.streamed.bits
    last_stage = (column_count - 1) * arithmetic.adder_latency
    skewed_writes = tuple(HeldWrite(design) for _ in range(last_stage))
    skewed_reads = tuple(StreamedRead(design) for _ in range(last_stage + 1))
    writes, reads = (write, *skewed_writes), (read, *skewed_reads)
    ram_ports = tuple(RamPorts(design, held_bits) for _ in range(column_count))
    streamed = tuple(arithmetic.make_streamed_signal() for _ in ram_ports)
    zero = arithmetic.make_sum_signal()
    partial_sums = (
        *(tuple(arithmetic.make_sum_signal() for _ in sums) for _ in ram_ports[1:]),
        sums,
    )

    write_skew = [write_stage(clk, writes[n], stage) for n, stage in enumerate(skewed_writes)]
    read_skew = [read_stage(clk, reads[n], stage) for n, stage in enumerate(skewed_reads)]
    chain_start = tie_low(clk, zero)
    tap_enables = tuple(flag() for _ in ram_ports)
    grids = design.shape.depthwise_windows if window else ()
    column_lines = [get_tap_lines(grids, index) for index in range(column_count)]
    tap_lines = tuple(dict.fromkeys(filter(None, column_lines)))
    taps = tuple(tuple(map(like, streamed[: len(sums)])) for _ in tap_lines)
    if window and grids:
        tap_mask = unsigned(column_count)
        skewed = tuple(reads[grid.columns - TAP_LATENCY].data for grid in grids)
        windows = window_generator(
            clk, reset, window, skewed, tap_mask, taps, tap_lines, grids, design.target
        )
        tap_unpacker = unpack(tap_mask, tap_enables)
    wiring, columns = [], []
    for index, (ports, lines) in enumerate(zip(ram_ports, column_lines, strict=True)):
        skew = index * arithmetic.adder_latency
        stage = writes[skew]
        wiring.append(ram_port_wiring(stage, reads[skew], stage.data, index * held_bits, ports))
        wiring.append(extract(reads[skew + 1].data, index * streamed_bits, streamed[index]))
        columns.append(
            cell_column(
                clk,
                stage.enables,
                ports,
                streamed[index],
                tap_enables[index] if lines else None,
                taps[tap_lines.index(lines)] if lines else (),
                partial_sums[index - 1] if index else (zero,) * len(sums),
                partial_sums[index],
                design,
            )
        )
    return instances()
