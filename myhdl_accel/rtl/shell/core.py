"""The core: everything that is held in reset between programs.

controller -> read DMA -> operand buffers -> compute path -> drain -> vector unit -> write DMA
                 ^                                                                      |
                 +---------------------------- third memory <---------------------------+
"""

from myhdl import always, block, instances

from myhdl_accel.rtl.common.axi import Axi4
from myhdl_accel.rtl.common.channels import DmaReadData, ResultGroups
from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, synchronous_reset
from myhdl_accel.rtl.common.wiring import tie_low
from myhdl_accel.rtl.shell.compute.compute_path import DrainPort, compute_path
from myhdl_accel.rtl.shell.compute.drain import drain
from myhdl_accel.rtl.shell.compute.operand_memory import OperandPorts, operand_buffers
from myhdl_accel.rtl.shell.control.controller import controller
from myhdl_accel.rtl.shell.fields import StageFields
from myhdl_accel.rtl.shell.interfaces import (
    BaseAddresses,
    ControllerStatus,
    LoadRequests,
    RunState,
    TaskStreams,
    ThirdMemoryReads,
    ThirdMemoryWrites,
    UnitStatus,
)
from myhdl_accel.rtl.shell.read.dma import read_dma
from myhdl_accel.rtl.shell.resets import CoreResets
from myhdl_accel.rtl.shell.third_memory import third_memory
from myhdl_accel.rtl.shell.write.dma import write_dma
from myhdl_accel.rtl.vector.float_unit import float_vector_unit
from myhdl_accel.rtl.vector.unit import vector_unit
from myhdl_accel.spec.design import Design


@block
def accelerator_core(
    clk: Input,
    resets: CoreResets[Input],
    run: RunState[Input],
    bases: BaseAddresses[Input],
    m_axi: Axi4[Output, Input],
    control_status: ControllerStatus[Output],
    units: UnitStatus[Output],
    design: Design,
) -> Instances:
    """Runs the program at `bases.program` once `resets.core` falls. `bases` is steady meanwhile."""
    reset = resets.core
    fields, tasks, load = StageFields(design), TaskStreams(design), LoadRequests(design)
    words, operands, rings = DmaReadData(design), OperandPorts(design), DrainPort(design)
    third_reads, third_writes = ThirdMemoryReads(design), ThirdMemoryWrites(design)
    sums = ResultGroups(design)
    results = ResultGroups(design) if design.vector_lanes else sums

    control = controller(clk, reset, run, words, units, load, tasks, fields, control_status, design)
    reader = read_dma(
        clk, resets, bases, load, third_reads, m_axi.ar, m_axi.r, words, units.read, design
    )
    buffers = operand_buffers(
        clk, reset, fields.zero_points, fields.pitches, words, operands, design
    )
    compute = compute_path(
        clk,
        reset,
        fields.preload,
        fields.compute,
        fields.window,
        tasks.held,
        tasks.streamed,
        operands,
        rings,
        units.compute,
        design,
    )
    ring_drain = drain(
        clk,
        reset,
        fields.drain,
        tasks.drain,
        rings.ring,
        rings.reads,
        sums,
        units.sum_overflow,
        design,
    )
    vector_status = units.vector_task_done, units.vector_overflow
    if design.vector_lanes:
        unit = float_vector_unit if design.float_format else vector_unit
        # A copy of its own halves the fan-out of the reset. Nothing reaches the unit that soon.
        vector_reset = synchronous_reset()
        reset_register = register(clk, reset, vector_reset)
        vector = unit(
            clk, vector_reset, fields.vector, words, sums, results, *vector_status, design
        )
    else:
        vector = [tie_low(clk, signal) for signal in vector_status]
    writer = write_dma(
        clk,
        resets,
        fields.write,
        bases,
        tasks.write,
        results,
        third_writes,
        m_axi.aw,
        m_axi.w,
        m_axi.b,
        units.write,
        design,
    )
    if design.third_memory_kib:
        scratchpad = third_memory(clk, third_writes, third_reads, design.target)
    else:
        scratchpad = tie_low(clk, third_reads.data)

    @always(clk.posedge)
    def register_data_transfer() -> None:
        units.data_transfer.next = words.valid or (results.valid and results.ready)

    return instances()
