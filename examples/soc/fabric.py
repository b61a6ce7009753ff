"""The interconnect between PicoRV32 and the accelerator: reset, address decoding and memory."""

import re

from myhdl import always, always_comb, always_seq, block, instances

from examples.soc.memory import WordRequest, shared_memory
from myhdl_accel import Design
from myhdl_accel.hdl.conversion import Top, get_port_signals
from myhdl_accel.rtl.common.axi import Axi4, Axi4Lite, axi4, axi4_lite
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.signals import (
    Input,
    Instances,
    Output,
    flag,
    synchronous_reset,
    unsigned,
)

MEMORY, CONSOLE, EXIT, ACCELERATOR = range(4)
"""Regions, selected by the top four bits of an address."""
REGION_SHIFT = 28
_OUTPUT_PORTS = re.compile(
    "resetn|rst|host_.*|mem_r.*|m_axi_((aw|ar|w)ready|[rb](?!ready).*)"
    "|s_axil_((aw|ar|w)(?!ready).*|[rb]ready)"
)


class ProcessorBus(Stream[Forward, Backward]):
    """PicoRV32's native memory interface. `rdata` is valid with `ready`."""

    def __init__(self) -> None:
        super().__init__()
        self.addr = self.forward(unsigned(32))
        self.wdata = self.forward(unsigned(32))
        self.wstrb = self.forward(unsigned(4))
        self.rdata = self.backward(unsigned(32))


class LoadPort(Interface[Forward]):
    """The simulator writes one word of the RAM or the ROM in each cycle with `valid`."""

    def __init__(self) -> None:
        self.valid = self.forward(flag())
        self.address = self.forward(unsigned(32))
        self.data = self.forward(unsigned(32))


class HostPort(Interface[Forward]):
    """Pulses that ask the simulator to print `data`, or to exit with it as the status."""

    def __init__(self) -> None:
        self.print_valid = self.forward(flag())
        self.exit_valid = self.forward(flag())
        self.data = self.forward(unsigned(8))


def create_fabric_top(design: Design) -> Top:
    ports = LoadPort(), HostPort(), ProcessorBus(), axi4(design), axi4_lite()
    instance = fabric(flag(), flag(), flag(), *ports, design)
    return Top(instance, [*filter(_OUTPUT_PORTS.fullmatch, get_port_signals(instance))])


@block
def fabric(
    clk: Input,
    resetn: Output,
    rst: Output,
    load: LoadPort[Input],
    host: HostPort[Output],
    mem: ProcessorBus[Input, Output],
    m_axi: Axi4[Input, Output],
    s_axil: Axi4Lite[Output, Input],
    design: Design,
) -> Instances:
    """The processor (`resetn`) and the accelerator (`rst`) are held in reset during loading."""
    active_low = design.reset_active_low
    reset, request, region = synchronous_reset(), WordRequest(), unsigned(32 - REGION_SHIFT)
    register_select, register_done, acknowledged = flag(), flag(), flag()

    memory = shared_memory(clk, reset, request, m_axi)
    bridge = register_bridge(
        clk, reset, register_select, register_done, mem.addr, mem.wdata, mem.wstrb, s_axil
    )

    @always_comb
    def drive_resets() -> None:
        reset.next = load.valid
        resetn.next = not load.valid
        rst.next = load.valid != active_low

    @always_comb
    def decode_region() -> None:
        region.next = mem.addr[32:REGION_SHIFT]

    @always_comb
    def drive_request() -> None:
        register_select.next = mem.valid and region == ACCELERATOR
        if load.valid:
            request.valid.next = True
            request.address.next = load.address
            request.data.next = load.data
            request.strobes.next = 0b1111
        else:
            request.valid.next = mem.valid and region == MEMORY and not acknowledged
            request.address.next = mem.addr
            request.data.next = mem.wdata
            request.strobes.next = mem.wstrb

    @always_comb
    def drive_response() -> None:
        mem.ready.next = acknowledged or register_done
        if region == ACCELERATOR:
            mem.rdata.next = s_axil.r.data
        else:
            mem.rdata.next = request.read_data

    @always_seq(clk.posedge, reset)
    def acknowledge_access() -> None:
        pending = bool(mem.valid and not acknowledged)
        acknowledged.next = (
            pending and region != ACCELERATOR and (region != MEMORY or request.ready)
        )
        host.print_valid.next = pending and region == CONSOLE
        host.exit_valid.next = pending and region == EXIT

    @always(clk.posedge)
    def register_host_data() -> None:
        host.data.next = mem.wdata[8:]

    return instances()


@block
def register_bridge(
    clk: Input,
    reset: Input,
    selected: Input,
    done: Output,
    address: Input,
    data: Input,
    strobes: Input,
    bus: Axi4Lite[Output, Input],
) -> Instances:
    """Turns an access, which is held until `done`, into one AXI4-Lite transaction."""
    address_bits, in_progress = len(bus.aw.addr), flag()

    @always_comb
    def drive_payload() -> None:
        bus.aw.addr.next = address[address_bits:]
        bus.ar.addr.next = address[address_bits:]
        bus.w.data.next = data
        bus.w.strb.next = strobes
        bus.aw.prot.next = 0
        bus.ar.prot.next = 0
        bus.b.ready.next = True
        bus.r.ready.next = True
        done.next = bus.b.valid or bus.r.valid

    @always_seq(clk.posedge, reset)
    def drive_valid() -> None:
        start = bool(selected and not in_progress)
        in_progress.next = selected and not done
        bus.aw.valid.next = (start and strobes != 0) or (bus.aw.valid and not bus.aw.ready)
        bus.w.valid.next = (start and strobes != 0) or (bus.w.valid and not bus.w.ready)
        bus.ar.valid.next = (start and strobes == 0) or (bus.ar.valid and not bus.ar.ready)

    return instances()
