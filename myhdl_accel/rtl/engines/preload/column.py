"""A column of cells. They share their RAM addresses, their write data and a streamed operand."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.common.wiring import connect, extract, unpack
from myhdl_accel.rtl.engines.preload.cell import pair_cell, preload_cell
from myhdl_accel.rtl.engines.preload.depthwise import operand_select
from myhdl_accel.rtl.engines.preload.interfaces import HeldWrite, RamPorts, StreamedRead
from myhdl_accel.spec.design import Design


@block
def ram_port_wiring(
    write: HeldWrite[Input],
    read: StreamedRead[Input],
    data: Input,
    low: int,
    ports: RamPorts[Output],
) -> Instances:
    """`ports` has the addresses of one skew stage, and the bits of `data` from `low` up."""
    return (
        connect(write.address, ports.write_address),
        extract(data, low, ports.write_data),
        connect(read.enable, ports.read),
        connect(read.address, ports.read_address),
    )


@block
def cell_column(
    clk: Input,
    write_enables: Input,
    ram_ports: RamPorts[Input],
    streamed: Input,
    tap_enable: Input | None,
    taps: tuple[Input, ...],
    sums_in: tuple[Input, ...],
    sums_out: tuple[Output, ...],
    design: Design,
) -> Instances:
    """A cell for each row of the array, with the timing of one cell.

    All multiply by `streamed`, or with `tap_enable` by their own depthwise channel of `taps`.
    """
    arithmetic, depth = Arithmetic(design.formats, design.target), design.depth
    writes, selected = tuple(flag() for _ in sums_out), tuple(map(like, taps))
    operands = (*selected, *(streamed for _ in sums_out[len(taps) :]))
    unpacker = unpack(write_enables, writes)
    if tap_enable is not None:
        selectors = [
            operand_select(tap_enable, tap, streamed, operand)
            for tap, operand in zip(taps, selected, strict=True)
        ]
    cells = [
        preload_cell(clk, write, ram_ports, operands[n], sums_in[n], sums_out[n], depth, arithmetic)
        for n, write in enumerate(writes)
    ]
    return instances()


@block
def pair_column(
    clk: Input,
    write_enables: Input,
    ram_ports: tuple[RamPorts[Input], ...],
    streamed: tuple[Input, ...],
    sums_in: tuple[Input, ...],
    sums_out: tuple[Output, ...],
    design: Design,
) -> Instances:
    """Two adjacent columns in Winograd's form: a pair cell for each row of the array."""
    arithmetic, depth = Arithmetic(design.formats, design.target), design.depth
    writes = tuple(flag() for _ in sums_out)
    unpacker = unpack(write_enables, writes)
    cells = [
        pair_cell(clk, write, ram_ports, streamed, sums_in[row], sums_out[row], depth, arithmetic)
        for row, write in enumerate(writes)
    ]
    return instances()
