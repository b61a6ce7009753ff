"""The whole accelerator: an engine in its shell, behind an AXI4 and an AXI4-Lite port."""

from myhdl import block, instances

from myhdl_accel.rtl.common.axi import Axi4, Axi4Lite
from myhdl_accel.rtl.common.signals import Input, Instances, Output, synchronous_reset
from myhdl_accel.rtl.shell.core import accelerator_core
from myhdl_accel.rtl.shell.csr.counters import CounterIncrements, CounterReads, counter_bank
from myhdl_accel.rtl.shell.csr.monitor import (
    StallCause,
    core_monitor,
    event_classifier,
    stall_attributor,
)
from myhdl_accel.rtl.shell.csr.register_file import register_reader, register_writer
from myhdl_accel.rtl.shell.csr.supervisor import (
    CoreStatus,
    CounterLog,
    CsrCommand,
    ProgramStatus,
    supervisor,
)
from myhdl_accel.rtl.shell.interfaces import BaseAddresses, ControllerStatus, RunState, UnitStatus
from myhdl_accel.rtl.shell.resets import CoreResets, reset_tree
from myhdl_accel.spec.design import Design


@block
def accelerator(
    clk: Input,
    rst: Input,
    m_axi: Axi4[Output, Input],
    s_axil: Axi4Lite[Input, Output],
    irq: Output,
    design: Design,
) -> Instances:
    """A matrix-multiply and convolution accelerator, which runs programs from memory.

    `rst` is synchronous, with the design's polarity, and one clock edge of it is enough. `irq` is
    a level.
    """
    reset, resets = synchronous_reset(), CoreResets()
    command, status, run = CsrCommand(design), ProgramStatus(), RunState()
    bases, control_status, units = BaseAddresses(design), ControllerStatus(), UnitStatus()
    core_status, stall_cause = CoreStatus(), StallCause()
    increments, counter_log, counter_reads = CounterIncrements(design), CounterLog(), CounterReads()

    reset_control = reset_tree(
        clk, rst, status.busy, status.running, reset, resets, design.reset_active_low
    )
    register_writes = register_writer(clk, reset, s_axil.aw, s_axil.w, s_axil.b, command)
    register_reads = register_reader(
        clk, reset, s_axil.ar, s_axil.r, command, status, counter_reads, design
    )
    run_control = supervisor(
        clk, reset, command, core_status, counter_log, status, run, bases, irq, design.overlap
    )
    core = accelerator_core(clk, resets, run, bases, m_axi, control_status, units, design)
    stalls = stall_attributor(clk, resets.core, control_status, units, stall_cause)
    monitor = core_monitor(
        clk, control_status, units, stall_cause, m_axi.ar, m_axi.r, m_axi.aw, m_axi.w, core_status
    )
    events = event_classifier(
        clk, status, run.halted, units, stall_cause, m_axi.r, m_axi.w, increments
    )
    counters = counter_bank(
        clk, resets.ports, status.clear, increments, counter_log, counter_reads, design
    )
    return instances()
