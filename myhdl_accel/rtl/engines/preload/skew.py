"""Rows pass along the array's edge, a stage per cycle, in step with the chained adders.

Writes are skewed as reads are, so every column sees the banks change in the same order, and none
waits for another. Each stage copies whole rows: that simulates faster than a triangle of lanes, and
synthesis removes the lanes that no later column reads.
"""

from myhdl import always, block

from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.engines.preload.interfaces import HeldWrite, StreamedRead


@block
def write_stage(clk: Input, source: HeldWrite[Input], sink: HeldWrite[Output]) -> Instances:
    """`sink` is `source`, a cycle later."""

    @always(clk.posedge)
    def sample_write() -> None:
        sink.enables.next = source.enables
        sink.address.next = source.address
        sink.data.next = source.data

    return sample_write


@block
def read_stage(clk: Input, source: StreamedRead[Input], sink: StreamedRead[Output]) -> Instances:
    """`sink` is `source`, a cycle later."""

    @always(clk.posedge)
    def sample_read() -> None:
        sink.enable.next = source.enable
        sink.address.next = source.address
        sink.data.next = source.data

    return sample_read
