"""An AXI4 subordinate of any width on two ports of LiteDRAM's crossbar, at a word per cycle.

LiteDRAM's own converters idle for a cycle after each wide word, and its up-converter accepts write
data before the command, which its AXI4 front end does not allow for.
"""

import copy
from typing import Any

from litedram.common import LiteDRAMNativePort
from litedram.frontend.axi import LiteDRAMAXI2NativeR, LiteDRAMAXI2NativeW
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Array, Cat, If, Replicate, Signal, log2_int

BUFFER_DEPTH = 32
"""Beats in flight in each direction."""


class DramPort(LiteXModule):
    """Reads and writes have a port each, so the controller can group them by direction."""

    def __init__(self, axi: Any, crossbar: Any, base_address: int) -> None:
        # The front ends' `ready` for an address is late, and would go on into the accelerator.
        buffered = copy.copy(axi)
        for name in "ar", "aw":
            channel = getattr(axi, name)
            skid_buffer = stream.Buffer(channel.description, pipe_valid=False, pipe_ready=True)
            self.submodules += skid_buffer
            self.comb += channel.connect(skid_buffer.sink)
            setattr(buffered, name, skid_buffer.source)
        for mode, front_end_class in ("read", LiteDRAMAXI2NativeR), ("write", LiteDRAMAXI2NativeW):
            dram = crossbar.get_port(mode)
            shift = log2_int(axi.data_width) - log2_int(dram.data_width)
            port = LiteDRAMNativePort(mode, dram.address_width - shift, axi.data_width)
            front_end = front_end_class(buffered, port, BUFFER_DEPTH, base_address)
            # Registers both directions, to cut the path through the crossbar's arbiters.
            commands = stream.Buffer(dram.cmd.description, pipe_valid=True, pipe_ready=True)
            self.comb += [front_end.cmd_grant.eq(1), commands.source.connect(dram.cmd)]
            self.submodules += front_end, commands
            if shift < 0:
                self._add_lane_select(port, commands.sink, dram, -shift)
            else:
                self._add_splitter(port, commands.sink, dram, shift)

    def _add_splitter(self, port: Any, command: Any, dram: Any, index_bits: int) -> None:
        """Each beat is 2 ** `index_bits` words of the DRAM."""
        index = Signal(max(index_bits, 1))
        is_last = index == (1 << index_bits) - 1
        self.comb += [
            command.valid.eq(port.cmd.valid),
            command.we.eq(port.cmd.we),
            command.addr.eq(port.cmd.addr << index_bits | index),
            port.cmd.ready.eq(command.ready & is_last),
        ]
        self.sync += If(
            command.valid & command.ready, index.eq(index + 1), If(is_last, index.eq(0))
        )
        source, sink = (dram.rdata, port.rdata) if port.mode == "read" else (port.wdata, dram.wdata)
        converter = stream.StrideConverter(source.description, sink.description)
        self.submodules += converter
        self.comb += [source.connect(converter.sink), converter.source.connect(sink)]

    def _add_lane_select(self, port: Any, command: Any, dram: Any, lane_bits: int) -> None:
        """Each beat is one of 2 ** `lane_bits` lanes of a word of the DRAM."""
        lanes = stream.SyncFIFO([("lane", lane_bits)], 2 * BUFFER_DEPTH)
        self.submodules += lanes
        lane, lane_count, width = lanes.source.lane, 1 << lane_bits, port.data_width
        self.comb += [
            port.cmd.connect(command, omit={"addr"}),
            command.addr.eq(port.cmd.addr[lane_bits:]),
            lanes.sink.valid.eq(command.valid & command.ready),
            lanes.sink.lane.eq(port.cmd.addr[:lane_bits]),
        ]
        if port.mode == "read":
            words = Array(dram.rdata.data[i * width : (i + 1) * width] for i in range(lane_count))
            self.comb += [
                dram.rdata.connect(port.rdata, omit={"data"}),
                port.rdata.data.eq(words[lane]),
                lanes.source.ready.eq(dram.rdata.valid),
            ]
        else:
            strobes = (port.wdata.we & Replicate(lane == i, width // 8) for i in range(lane_count))
            self.comb += [
                port.wdata.connect(dram.wdata, omit={"data", "we"}),
                dram.wdata.data.eq(Replicate(port.wdata.data, lane_count)),
                dram.wdata.we.eq(Cat(*strobes)),
                lanes.source.ready.eq(dram.wdata.ready),
            ]
