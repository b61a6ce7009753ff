"""The row unit. A row operation's line blocks are sweeps over the same rows, a row per pixel."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.delay import gated_bundle_delay, gated_shift_register
from myhdl_accel.rtl.common.interfaces import get_signals
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.rtl.vector.clock_enable import clock_enable
from myhdl_accel.rtl.vector.controls import GroupSideband, RowOperands
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.rows.factor import RowFactor, factor_unit, get_factor_latency
from myhdl_accel.rtl.vector.rows.reduction import (
    ACCUMULATOR_LATENCY,
    ACCUMULATOR_REUSE_CYCLES,
    MAXIMUM_BITS,
    Reduction,
    RowSideband,
    RowStatistics,
    reduction_tree,
    row_accumulator,
)
from myhdl_accel.rtl.vector.timing import (
    ENTRY_CYCLE,
    OPERAND_SELECT_CYCLE,
    ROW_ISSUE_CYCLE,
    get_pass_cycles,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import RowOperation
from myhdl_accel.spec.integers import log2
from myhdl_accel.spec.microcode import MOMENT_SHIFT, ROUTINE_ADDRESSES
from myhdl_accel.spec.row_operations import MAX_TASK_ROWS

NONE, SOFTMAX, LAYER_NORM, _ = map(int, RowOperation)
ROW_MAXIMUM, SUM_EXPONENTIALS, DIVIDE_EXPONENTIALS, SUM_MOMENTS, NORMALIZE = (
    ROUTINE_ADDRESSES[name]
    for name in (
        "ROW_MAXIMUM",
        "SUM_EXPONENTIALS",
        "DIVIDE_EXPONENTIALS",
        "SUM_MOMENTS",
        "NORMALIZE",
    )
)
MOMENT_OFFSET = 1 << MOMENT_SHIFT
READ_LATENCY = 2
"""From a row to its statistics."""


def _get_result_lag(design: Design) -> int:
    """From a group's issue to the result of its first pass."""
    return get_pass_cycles(design) - ROW_ISSUE_CYCLE


def _get_statistics_lag(design: Design) -> int:
    return _get_result_lag(design) + log2(design.sizes.drain_lanes) - 1 + ACCUMULATOR_LATENCY


def get_row_latency(design: Design) -> int:
    """From the issue of a row's last group of statistics until its factor can be read."""
    return _get_statistics_lag(design) + get_factor_latency(design.target) + 1


@block
def row_unit(
    clk: Input,
    reset: Input,
    fields: VectorFields[Input],
    issued: GroupSideband[Input],
    lane_results: Input,
    active: Output,
    stall: Output,
    entering: GroupSideband[Output],
    operands: RowOperands[Output],
    reducing: Output,
    design: Design,
) -> Instances:
    """Collects each row's statistics in all sweeps but the last, and supplies them to the lanes.

    `active` is high for a row operation, a cycle after `fields`, and is the unit's clock enable.
    A group is then `issued` in ROW_ISSUE_CYCLE, and is `entering` in ENTRY_CYCLE. `reducing` is
    high while `lane_results` are terms of statistics, which must not be delivered. No group may be
    issued a cycle after `stall`.
    """
    is_softmax, subtracts_mean, last_sweep = flag(), flag(), flag()
    row_issued, sideband = GroupSideband(design), RowSideband()
    early, updated, finished = RowSideband(), RowSideband(), RowSideband()
    reduction, statistics = Reduction(design.sizes.drain_lanes), RowStatistics()
    factor, stored_factor, stored_center = RowFactor(), RowFactor(), like(statistics.center)
    factor_bits = sum(map(len, get_signals(factor)))
    factor_data, stored_factor_data = unsigned(factor_bits), unsigned(factor_bits)
    enable, write_center, write_factor = flag(), flag(), flag()
    early_lag = _get_statistics_lag(design) - ACCUMULATOR_LATENCY

    gate = clock_enable(clk, active, enable, design.target)
    sweeps = sweep_sequencer(clk, reset, fields, row_issued, sideband, last_sweep, stall, design)
    entry_lag = ENTRY_CYCLE - ROW_ISSUE_CYCLE
    entry_delay = gated_bundle_delay(
        clk, enable, get_signals(row_issued), get_signals(entering), entry_lag, reset
    )
    reducing_delay = gated_bundle_delay(
        clk, enable, (sideband.valid,), (reducing,), _get_result_lag(design), reset
    )
    early_delay = gated_bundle_delay(
        clk, enable, get_signals(sideband), get_signals(early), early_lag, reset
    )
    tree = reduction_tree(clk, enable, lane_results, reduction)
    accumulator = row_accumulator(
        clk,
        reset,
        enable,
        is_softmax,
        subtracts_mean,
        early,
        reduction,
        updated,
        statistics,
        design.target,
    )
    inverter = factor_unit(clk, enable, fields, is_softmax, statistics, factor, design.target)
    factor_lag = get_factor_latency(design.target)
    finished_delay = gated_bundle_delay(
        clk, enable, get_signals(updated), get_signals(finished), factor_lag, reset
    )
    factor_packer = pack(get_signals(factor), factor_data)
    read_port, memory = (enable, sideband.row, enable), (MAX_TASK_ROWS, design.target)
    centers = registered_ram(
        clk, write_center, updated.row, statistics.center, *read_port, stored_center, *memory
    )
    factors = registered_ram(
        clk, write_factor, finished.row, factor_data, *read_port, stored_factor_data, *memory
    )
    factor_unpacker = unpack(stored_factor_data, get_signals(stored_factor))
    selector = operand_selector(
        clk,
        enable,
        is_softmax,
        sideband.first_sweep,
        last_sweep,
        stored_center,
        stored_factor,
        operands,
    )

    @always(clk.posedge)
    def decode_operation() -> None:
        active.next = fields.row_operation != NONE
        is_softmax.next = fields.row_operation == SOFTMAX
        subtracts_mean.next = fields.row_operation == LAYER_NORM

    @always_comb
    def drive_valid_flags() -> None:
        row_issued.valid.next = issued.valid and active
        row_issued.count.next = issued.count
        row_issued.row_end.next = issued.row_end
        row_issued.task_end.next = issued.task_end
        write_center.next = updated.valid and updated.row_end and updated.first_sweep
        write_factor.next = finished.valid and finished.row_end

    return instances()


@block
def sweep_sequencer(
    clk: Input,
    reset: Input,
    fields: VectorFields[Input],
    issued: GroupSideband[Input],
    sideband: RowSideband[Output],
    last_sweep: Output,
    stall: Output,
    design: Design,
) -> Instances:
    """`sideband` and `last_sweep` describe the group that is `issued` in this cycle.

    A task with few rows is followed by `stall`, so that a row returns only after its statistics
    have been written. So is each last sweep, as its second pass reads the records: the next group
    must not read its own before that.
    """
    sweep_latency, pass_cycles = get_row_latency(design), get_pass_cycles(design)
    output_block = unsigned(len(fields.output_blocks), 1)
    next_line_block = unsigned(len(fields.line_blocks), 2)
    last_task, later_task, later_sweep, hazard = flag(), flag(), flag(), flag()
    next_is_last, task_ends, task_ended, waiting = flag(), flag(), flag(), flag()
    remaining = unsigned(sweep_latency.bit_length())

    @always(clk.posedge)
    def compare_blocks() -> None:
        # The counters settle in the stall after a task, or within the rows of a longer one.
        last_task.next = output_block == fields.output_blocks
        next_is_last.next = next_line_block == fields.line_blocks

    @always_comb
    def drive_sideband() -> None:
        task_ends.next = issued.valid and issued.task_end
        sideband.valid.next = issued.valid and not last_sweep
        sideband.row_end.next = issued.task_end if fields.row_per_task else issued.row_end
        sideband.first_task.next = not later_task
        sideband.first_sweep.next = not later_sweep
        if last_task:
            hazard.next = last_sweep or sideband.row < sweep_latency
        else:
            hazard.next = sideband.row < ACCUMULATOR_REUSE_CYCLES

    @always_comb
    def drive_stall() -> None:
        stall.next = (task_ends and hazard) or waiting

    @always(clk.posedge)
    def count_stall_cycles() -> None:
        if waiting:
            remaining.next = remaining - 1
        elif not last_task:
            remaining.next = ACCUMULATOR_REUSE_CYCLES
        else:
            remaining.next = pass_cycles if last_sweep else sweep_latency

    @always_seq(clk.posedge, reset)
    def update_position() -> None:
        task_ended.next = task_ends
        waiting.next = (task_ends and hazard) or (waiting and remaining != 1)
        if not later_sweep:
            last_sweep.next = fields.line_blocks == 1
        if task_ends:
            sideband.row.next = 0
            later_task.next = not last_task
            if last_task:
                later_sweep.next = not last_sweep
                last_sweep.next = fields.line_blocks == 1 if last_sweep else next_is_last
        elif issued.valid and sideband.row_end:
            sideband.row.next = sideband.row + 1

    @always_seq(clk.posedge, reset)
    def count_blocks() -> None:
        if task_ended and last_task:
            output_block.next = 1
            next_line_block.next = next_line_block + 1 if later_sweep else 2
        elif task_ended:
            output_block.next = output_block + 1

    return instances()


@block
def operand_selector(
    clk: Input,
    enable: Input,
    is_softmax: Input,
    first_sweep: Input,
    last_sweep: Input,
    center: Input,
    factor: RowFactor[Input],
    operands: RowOperands[Output],
) -> Instances:
    """The sweeps are valid in ROW_ISSUE_CYCLE, and `center` and `factor` READ_LATENCY later."""
    read_first, read_last, offset = flag(), flag(), like(operands.offset)
    read_cycle = ROW_ISSUE_CYCLE + READ_LATENCY

    sweep_delay = gated_bundle_delay(
        clk, enable, (first_sweep, last_sweep), (read_first, read_last), READ_LATENCY
    )
    factor_lag = OPERAND_SELECT_CYCLE - 1 - read_cycle
    offset_delay = gated_shift_register(clk, enable, offset, operands.offset, factor_lag - 1)
    factor_delay = gated_bundle_delay(
        clk, enable, get_signals(factor), (operands.multiplier, operands.shift), factor_lag
    )

    @always_comb
    def drive_maximum() -> None:
        if is_softmax and not read_first:
            operands.maximum.next = center[MAXIMUM_BITS:]
        else:
            operands.maximum.next = 0

    @always(clk.posedge)
    def select_routine() -> None:
        if enable:
            if not is_softmax:
                operands.routine.next = NORMALIZE if last_sweep else SUM_MOMENTS
            elif last_sweep:
                operands.routine.next = DIVIDE_EXPONENTIALS
            else:
                operands.routine.next = ROW_MAXIMUM if first_sweep else SUM_EXPONENTIALS

    @always(clk.posedge)
    def select_offset() -> None:
        if enable:
            if is_softmax:
                offset.next = 0
            else:
                offset.next = -center if read_last else MOMENT_OFFSET

    return instances()
