"""The compute path.

first memory  -> held tiles ------------------> engine -> accumulators <-> rings -> drain
second memory -> streamed tiles -> interlock -+---^          ^
                                              +-- pooling ---+
"""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.engines import registry
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.shell.compute.accumulators import AccumulatorMode, accumulators
from myhdl_accel.rtl.shell.compute.interlock import accumulator_interlock, short_slice_detector
from myhdl_accel.rtl.shell.compute.operand_memory import OperandPorts
from myhdl_accel.rtl.shell.compute.ring_switch import (
    RingAllocation,
    RingDrain,
    RingFill,
    ring_switch,
)
from myhdl_accel.rtl.shell.compute.rings import RingReads, RingWrites, ring_memories
from myhdl_accel.rtl.shell.compute.tiles import TileRows, Tiles, tile_reader, tile_scheduler
from myhdl_accel.rtl.shell.fields import ComputeFields, TileFields
from myhdl_accel.rtl.shell.interfaces import ComputeStatus, Tasks, TileTasks
from myhdl_accel.rtl.shell.wiring import connect_by_name
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Opcode

MULTIPLY, MAXIMUM = int(Opcode.MULTIPLY), int(Opcode.MAXIMUM)


class DrainPort(Duplex[Forward, Backward]):
    """The drain's access to the rings."""

    def __init__(self, design: Design) -> None:
        self.ring = RingDrain[Forward, Backward](design.rings)
        self.reads = RingReads[Forward, Backward](design)


@block
def compute_path(
    clk: Input,
    reset: Input,
    held_fields: TileFields[Input],
    fields: ComputeFields[Input],
    window: WindowSettings[Input],
    held_task: TileTasks[Input, Output],
    streamed_task: TileTasks[Input, Output],
    operands: OperandPorts[Output, Input],
    drain: DrainPort[Input, Output],
    status: ComputeStatus[Output],
    design: Design,
) -> Instances:
    """Computes each task into a ring, with no idle cycle between tiles whose operands are loaded.

    `fields` and `window` are steady from an instruction's first streamed task to `status.done`,
    and `held_fields` from its first held task to `status.held_done`.
    """
    has_vector_unit, reduces_rows = design.vector_lanes > 0, design.sizes.reduces_rows
    held_tiles = Tiles(len(operands.held.address))
    streamed_tiles, admitted_tiles = (Tiles(len(operands.streamed.address)) for _ in range(2))
    held_rows = TileRows(len(operands.held.data))
    streamed_rows = TileRows(len(operands.streamed.data))
    held, streamed = HeldRows(design), StreamedRows(design)
    results, activity, mode = EngineResults(design), EngineActivity(), AccumulatorMode()
    allocation, fill = RingAllocation(), RingFill(design.rings)
    ring_reads, ring_writes = RingReads(design), RingWrites(design)
    short_slices, hazard_cleared, reading_held, reading_streamed = (flag() for _ in range(4))
    held_pending, streamed_scheduled, sums_pending = flag(), flag(), flag()

    held_scheduler = tile_scheduler(
        clk,
        reset,
        held_fields,
        held_task,
        operands.held_write_pointer,
        short_slices,
        held_tiles,
        status.held_empty,
        held=True,
    )
    held_reader = tile_reader(
        clk, reset, held_tiles, operands.held, held_rows, status.held_freed, reading_held
    )
    held_payload = connect_by_name(get_payload(held_rows), get_payload(held))
    hazard_detector = short_slice_detector(clk, fields, streamed_task, short_slices, design)
    streamed_scheduler = tile_scheduler(
        clk,
        reset,
        fields,
        streamed_task,
        operands.streamed_write_pointer,
        short_slices,
        streamed_tiles,
        status.streamed_empty,
        held=False,
    )
    interlock = accumulator_interlock(
        clk, reset, streamed_tiles, admitted_tiles, allocation, hazard_cleared, status.hazard_stall
    )
    streamed_reader = tile_reader(
        clk,
        reset,
        admitted_tiles,
        operands.streamed,
        streamed_rows,
        status.streamed_freed,
        reading_streamed,
    )
    streamed_payload = connect_by_name(get_payload(streamed_rows), get_payload(streamed))
    engine = registry.engine(clk, reset, held, streamed, window, results, activity, design)
    adders = accumulators(
        clk,
        reset,
        mode,
        results,
        streamed_rows,
        fill,
        ring_reads,
        ring_writes,
        hazard_cleared,
        design,
    )
    switch = ring_switch(clk, reset, allocation, fill, drain.ring, design.rings)
    rings = ring_memories(clk, ring_reads, drain.reads, ring_writes, design)
    # One task more than there are rings can wait at the interlock.
    task_counter = credit_counter(
        clk, reset, streamed_scheduled, fill.filled, sums_pending, design.rings + 1
    )
    held_end = instruction_end_detector(clk, reset, held_task, held_pending, status.held_done)
    sums_end = instruction_end_detector(clk, reset, streamed_task, sums_pending, status.done)

    @always(clk.posedge)
    def decode_mode() -> None:
        if streamed_task.valid:
            mode.pooling.next = has_vector_unit and fields.opcode != MULTIPLY
            mode.multiplying.next = not has_vector_unit or fields.opcode == MULTIPLY
            mode.maximum.next = has_vector_unit and fields.opcode == MAXIMUM
            mode.reduce_rows.next = reduces_rows and fields.reduce_rows
            mode.single_part.next = fields.opcode != MULTIPLY or window.depthwise

    @always_comb
    def route_rows() -> None:
        held.valid.next = held_rows.valid
        held_rows.ready.next = held.ready
        streamed.valid.next = streamed_rows.valid and not mode.pooling
        streamed_rows.ready.next = streamed.ready or mode.pooling

    @always_comb
    def drive_status() -> None:
        status.busy.next = activity.busy or (streamed_rows.valid and mode.pooling)
        status.ram_read.next = activity.ram_read
        status.second_read.next = operands.streamed.read
        status.has_task.next = (
            streamed_task.valid or streamed_tiles.valid or reading_streamed or streamed_rows.valid
        )
        held_pending.next = held_tiles.valid or reading_held
        streamed_scheduled.next = streamed_task.valid and streamed_task.ready
        status.held_transfer.next = held_rows.valid and held.ready
        status.streamed_valid.next = streamed_rows.valid
        status.ring_stall.next = streamed_tiles.valid and not allocation.available

    return instances()


@block
def instruction_end_detector(
    clk: Input, reset: Input, task: Tasks[Input, Input], pending: Input, done: Output
) -> Instances:
    """`done` pulses in the first cycle without `pending` after an instruction's last task."""
    last_scheduled = flag()

    @always_comb
    def drive_done() -> None:
        done.next = last_scheduled and not pending

    @always_seq(clk.posedge, reset)
    def update_last_scheduled() -> None:
        last_transfer = bool(task.valid and task.ready and task.last_task)
        last_scheduled.next = last_transfer or (last_scheduled and pending)

    return instances()
