"""A small AXI manager with the accelerator's ports, on which the harness itself is tested.

It copies BURSTS bursts from the start of the image to just after them, and counts its cycles. The
high word of the image's address selects a `Defect`, so that one build serves for all of them.
"""

from enum import IntEnum
from pathlib import Path

import numpy as np
from myhdl import always, always_comb, block, concat, instances

from myhdl_accel import Design
from myhdl_accel.hdl import tops
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.runner import execute_program
from myhdl_accel.spec.registers import ERROR_SHIFT, Counter, ErrorCode, Register, Waiting
from myhdl_accel.util import cache

DESIGN = Design(array=(2, 2), bus_bits=64, address_bits=64, max_burst=4)
BURSTS, BEATS, WORD_BYTES = 6, 4, 8
BURST_BYTES = BEATS * WORD_BYTES
COPIED_BYTES = BURSTS * BURST_BYTES
IMAGE = np.random.default_rng(1).integers(0, 256, 2 * COPIED_BYTES, np.uint8)

CONTROL, STATUS, WAITING = int(Register.CONTROL), int(Register.STATUS), int(Register.WAITING)
LOW, HIGH, CYCLES = int(Register.PROGRAM_LOW), int(Register.PROGRAM_HIGH), Counter.CYCLES.address
BUS_READ, BUS_WRITE = (
    int(code) << ERROR_SHIFT for code in (ErrorCode.BUS_READ, ErrorCode.BUS_WRITE)
)
BYTES_READ = Counter.BYTES_READ.address
WAITING_BITS = int(Waiting.DMA_FOR_WRITE_RESPONSE)

Defect = IntEnum(
    "Defect",
    "DROPS_READ MOVES_READ NARROW_READ FIXED_WRITE LONG_READ DROPS_WRITE CHANGES_DATA NO_LAST "
    "EARLY EXTRA_READ BAD_REGISTER SILENT ENDLESS",
)
globals().update({defect.name: int(defect) for defect in Defect})  # MyHDL converts plain numbers.
# ruff: noqa: F821


@block
def copier(clk, rst, m_axi, s_axil, irq, design):
    base, defect, cycles = unsigned(32), unsigned(32), unsigned(32)
    busy, error = flag(), unsigned(16)
    read_count, write_count, response_count = unsigned(8), unsigned(8), unsigned(8)
    source, target = unsigned(32), unsigned(32)

    @always_comb
    def drive_addresses():
        source.next = base + int(read_count) * BURST_BYTES
        if defect == ENDLESS or (defect == MOVES_READ and cycles[0]):
            source.next = base
        target.next = base + (int(write_count) + BURSTS) * BURST_BYTES

    @always_comb
    def drive_requests():
        m_axi.arvalid.next = (
            busy and read_count != BURSTS and not (defect == DROPS_READ and cycles[0])
        )
        if defect == ENDLESS:
            m_axi.arvalid.next = busy
        if defect == EXTRA_READ:
            m_axi.arvalid.next = busy and read_count <= BURSTS
        m_axi.araddr.next = concat(defect, source)
        m_axi.awvalid.next = (
            busy and write_count != BURSTS and not (defect == DROPS_WRITE and cycles[0])
        )
        m_axi.awaddr.next = concat(defect, target)

    copy_count = unsigned(8)

    @always_comb
    def forward_data():
        m_axi.wvalid.next = m_axi.rvalid and copy_count != BURSTS and defect < SILENT
        m_axi.rready.next = m_axi.wready and copy_count != BURSTS and defect != SILENT
        m_axi.wdata.next = m_axi.rdata
        if defect == CHANGES_DATA:
            m_axi.wdata.next = cycles
        m_axi.wlast.next = m_axi.rlast and defect != NO_LAST

    @always(clk.posedge)
    def drive_attributes():
        m_axi.arid.next = 0
        m_axi.arlen.next = BEATS - 1
        m_axi.arsize.next = 3
        m_axi.arburst.next = 1
        m_axi.arlock.next = False
        m_axi.arcache.next = 0
        m_axi.arprot.next = 0
        m_axi.awid.next = 0
        m_axi.awlen.next = BEATS - 1
        m_axi.awsize.next = 3
        m_axi.awburst.next = 1
        m_axi.awlock.next = False
        m_axi.awcache.next = 0
        m_axi.awprot.next = 0
        m_axi.wstrb.next = 255
        m_axi.bready.next = True
        s_axil.awready.next = True
        s_axil.wready.next = True
        s_axil.arready.next = True
        s_axil.bresp.next = 0
        s_axil.rresp.next = 0
        if defect == LONG_READ:
            m_axi.arlen.next = BEATS
        if defect == NARROW_READ:
            m_axi.arsize.next = 2
        if defect == FIXED_WRITE:
            m_axi.awburst.next = 0
        if defect == BAD_REGISTER:
            s_axil.rresp.next = 2

    @always(clk.posedge)
    def access_registers():
        s_axil.bvalid.next = s_axil.wvalid and not rst
        s_axil.rvalid.next = s_axil.arvalid and not rst
        s_axil.rdata.next = 0
        if s_axil.araddr == CYCLES:
            s_axil.rdata.next = cycles
        if s_axil.araddr == BYTES_READ and defect != SILENT:
            s_axil.rdata.next = cycles
        if s_axil.araddr == LOW:
            s_axil.rdata.next = base
        if s_axil.araddr == STATUS:
            s_axil.rdata.next = error
        if s_axil.araddr == WAITING:
            s_axil.rdata.next = WAITING_BITS
        if s_axil.wvalid and s_axil.awaddr == LOW:
            base.next = s_axil.wdata
        if s_axil.wvalid and s_axil.awaddr == HIGH:
            defect.next = s_axil.wdata
        if rst:
            defect.next = 0

    @always(clk.posedge)
    def update_counts():
        start = bool(s_axil.wvalid and s_axil.awaddr == CONTROL)
        if busy:
            cycles.next = cycles + 1
        if m_axi.arvalid and m_axi.arready:
            read_count.next = read_count + 1
        if m_axi.awvalid and m_axi.awready:
            write_count.next = write_count + 1
        if m_axi.wvalid and m_axi.wready and m_axi.rlast:
            copy_count.next = copy_count + 1
        if m_axi.rvalid and m_axi.rresp != 0:
            error.next = BUS_READ
        if m_axi.bvalid:
            response_count.next = response_count + 1
            if m_axi.bresp != 0 and error == 0:
                error.next = BUS_WRITE
            if response_count == BURSTS - 1 or defect == EARLY:
                busy.next = False
                irq.next = True
        if rst or start:
            busy.next = not rst
            irq.next = False
            error.next = 0
            cycles.next = 0
            read_count.next = 0
            write_count.next = 0
            copy_count.next = 0
            response_count.next = 0

    return instances()


def elaborate_copier(design):
    return tops.elaborate_manager(copier, design)


def install(replace=setattr):
    """Have the back ends take the copier for the accelerator, under cache entries of its own."""
    digest = cache.hash_files(Path(__file__)) + cache.hash_hdl_sources()
    replace(tops, "elaborate_accelerator", elaborate_copier)
    replace(cache, "hash_hdl_sources", lambda: digest)


def run_copier(
    backend, defect=0, offset=0, image=IMAGE, progress=None, estimated_cycles=100, **options
):
    options = RunOptions(backend, base_address=defect << 32 | offset, **options)
    return execute_program(
        DESIGN, image, options, estimated_cycles=estimated_cycles, progress=progress
    )
