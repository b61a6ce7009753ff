"""The vector unit, between the rings and the write DMA.

                         +---- next pass ----+
    source -+-> issue ---+--> lanes ---------+--> table --> queue -+-> sink
            +------------------ without `vector` ------------------+

A group is issued once its records and side operands have arrived and the queue has room for all
that are in flight. From there nothing stalls. `spec.microcode` lists the passes of each operation.
"""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.channels import DmaReadData, ResultGroups
from myhdl_accel.rtl.common.delay import gated_bundle_delay, interface_delay
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import get_signals, iterate_members
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import tie_low
from myhdl_accel.rtl.vector.clock_enable import clock_enable
from myhdl_accel.rtl.vector.controls import (
    ADDRESS_BITS,
    GroupSideband,
    LaneControl,
    Microinstruction,
    RowOperands,
)
from myhdl_accel.rtl.vector.datapath import datapath
from myhdl_accel.rtl.vector.decoder import pass_decoder
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.records import RECORD_BITS, record_store
from myhdl_accel.rtl.vector.rows.unit import SOFTMAX, get_row_latency, row_unit
from myhdl_accel.rtl.vector.sequencer import routine_decoder, sequencer
from myhdl_accel.rtl.vector.side import SideGroups, side_aligner, side_queue
from myhdl_accel.rtl.vector.table import RowWords, TableControl
from myhdl_accel.rtl.vector.timing import (
    ENTRY_CYCLE,
    ROW_ISSUE_CYCLE,
    TABLE_LATENCY,
    get_pass_cycles,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.microcode import MAX_PASS_COUNT

QUEUE_HEADROOM = 4
"""Groups that wait in the queue while it flows freely."""
MIN_QUEUE_RESULTS = 256
"""With few lanes this makes the queue deep enough for a block RAM, which saves the LUTs."""


def _get_latency(design: Design, pass_count: int) -> int:
    """The most cycles from a group's issue to the queue."""
    return pass_count * get_pass_cycles(design) - ROW_ISSUE_CYCLE + TABLE_LATENCY


@block
def vector_unit(
    clk: Input,
    reset: Input,
    fields: VectorFields[Input],
    words: DmaReadData[Input],
    source: ResultGroups[Input, Output],
    sink: ResultGroups[Output, Input],
    task_done: Output,
    overflow: Output,
    design: Design,
) -> Instances:
    """Takes a group per cycle and pass of the instruction's routine, and keeps their order.

    `fields` is steady from six cycles before the instruction's first group, side operand or table
    word until its last result has left. The table precedes the instruction's first records.
    `task_done` pulses when a task's records and side operands may be replaced. `overflow` pulses
    before a result leaves that did not fit a sum, or that depends on such a value.
    """
    busy, enable, admit, has_records, has_side, table_loading = (flag() for _ in range(6))
    task_issued, read_record, finished = flag(), flag(), flag()
    offered, entry, returned = (GroupSideband(design) for _ in range(3))
    routine, recirculating = unsigned(ADDRESS_BITS), unsigned(get_pass_cycles(design))
    microinstruction, control = Microinstruction(), LaneControl(design)
    own_multiplier = like(fields.inner_multiplier)
    side_words, side = RowWords(design), SideGroups(design)
    records = unsigned(design.sizes.drain_lanes * RECORD_BITS)
    table_control, lane_results = TableControl(design), like(source.data)
    row_active, row_stall, reducing = flag(), flag(), flag()
    row_entering, row_operands = GroupSideband(design), RowOperands()
    entering, delivered = GroupSideband(design), flag()
    results, queued = ResultGroups(design), ResultGroups(design)
    result_data = like(results.data)
    # A recirculating group takes the slot of a new one, so one pass bounds the groups in flight.
    margin = _get_latency(design, 1) + 2
    depth = max(margin + QUEUE_HEADROOM, MIN_QUEUE_RESULTS // design.sizes.drain_lanes)

    record_memory = record_store(
        clk,
        reset,
        enable,
        words,
        fields.shared_record,
        task_issued,
        has_records,
        read_record,
        entry,
        records,
        task_done,
        design,
    )
    side_buffer = side_queue(
        clk, reset, words, side_words, table_control.writes, table_loading, design
    )
    aligner = side_aligner(
        clk, reset, enable, fields, side_words, offered.valid, source.row_end, has_side, side
    )
    admission = admission_control(
        clk,
        reset,
        fields.vector,
        source.valid,
        recirculating,
        row_active,
        row_stall,
        table_loading,
        results.ready,
        busy,
        admit,
        max(_get_latency(design, MAX_PASS_COUNT), get_row_latency(design)),
    )
    gate = clock_enable(clk, busy, enable, design.target)
    routine_selector = routine_decoder(clk, fields, own_multiplier, row_operands.routine, routine)
    pass_sequencer = sequencer(
        clk,
        reset,
        enable,
        routine,
        entering,
        recirculating,
        microinstruction,
        entry,
        read_record,
        returned,
        finished,
        design,
    )
    decoder = pass_decoder(
        clk,
        enable,
        fields,
        microinstruction,
        row_active,
        row_operands,
        own_multiplier,
        control,
        design,
    )
    lanes = datapath(
        clk,
        reset,
        enable,
        control,
        source.data,
        side,
        records,
        table_control,
        returned,
        lane_results,
        result_data,
        overflow,
        design,
    )
    row_outputs = row_active, row_stall, row_entering, row_operands, reducing
    if design.row_unit:
        rows = row_unit(clk, reset, fields, offered, lane_results, *row_outputs, design)
    else:
        tie_offs = []
        for _, signal in iterate_members(row_outputs):
            tie_offs.append(tie_low(clk, signal))
    collector = result_collector(
        clk, reset, enable, fields.use_table, returned, delivered, result_data, results, design
    )
    queue = fifo(clk, reset, results, queued, depth, margin, design.target)
    can_issue = flag()
    bypass = bypass_mux(fields.vector, can_issue, source, queued, sink)

    @always_comb
    def drive_issue() -> None:
        admitted = admit and has_records and has_side
        can_issue.next = admitted
        task_issued.next = admitted and source.valid and source.task_end
        # A row operation has no side operand, so only `entering` waits for one.
        offered.valid.next = admit and has_records and source.valid
        offered.count.next = source.count
        offered.row_end.next = source.row_end
        offered.task_end.next = source.task_end

    @always_comb
    def drive_entering() -> None:
        delivered.next = finished and not reducing
        table_control.use_table.next = fields.use_table
        table_control.use_words.next = fields.row_operation == SOFTMAX
        if row_active:
            entering.valid.next = row_entering.valid
            entering.count.next = row_entering.count
            entering.row_end.next = row_entering.row_end
            entering.task_end.next = row_entering.task_end
        else:
            entering.valid.next = offered.valid and has_side
            entering.count.next = offered.count
            entering.row_end.next = offered.row_end
            entering.task_end.next = offered.task_end

    return instances()


@block
def bypass_mux(
    vector: Input,
    can_issue: Input,
    source: ResultGroups[Input, Output],
    processed: ResultGroups[Input, Output],
    sink: ResultGroups[Output, Input],
) -> Instances:
    """Combinational. With `vector`, `sink` takes the `processed` groups, and otherwise `source`."""

    @always_comb
    def drive_ready() -> None:
        source.ready.next = can_issue or (sink.ready and not vector)
        processed.ready.next = sink.ready

    @always_comb
    def drive_sink() -> None:
        sink.valid.next = processed.valid or (source.valid and not vector)
        if vector:
            sink.data.next = processed.data
            sink.count.next = processed.count
            sink.row_end.next = processed.row_end
            sink.task_end.next = processed.task_end
        else:
            sink.data.next = source.data
            sink.count.next = source.count
            sink.row_end.next = source.row_end
            sink.task_end.next = source.task_end

    return instances()


@block
def admission_control(
    clk: Input,
    reset: Input,
    vector: Input,
    source_valid: Input,
    recirculating: Input,
    row_active: Input,
    row_stall: Input,
    table_loading: Input,
    queue_ready: Input,
    enable: Output,
    admit: Output,
    latency: int,
) -> Instances:
    """`admit` is high in the cycles in which a group may be issued, if its operands have arrived.

    `enable` is the lanes' clock enable. It rises a cycle after a group is offered, and falls once
    none has been offered for `latency` cycles, so that an idle unit does not toggle.
    """
    remaining = unsigned(latency.bit_length())
    slot_tap = len(recirculating) - 2
    row_slot_tap = slot_tap - (ENTRY_CYCLE - ROW_ISSUE_CYCLE)

    @always_seq(clk.posedge, reset)
    def update_admit() -> None:
        has_group = vector and source_valid
        busy = has_group or remaining != 0
        enable.next = busy
        blocked = (
            recirculating[row_slot_tap] or row_stall if row_active else recirculating[slot_tap]
        )
        admit.next = busy and vector and not blocked and queue_ready and not table_loading
        if has_group:
            remaining.next = latency
        elif remaining != 0:
            remaining.next = remaining - 1

    return update_admit


@block
def result_collector(
    clk: Input,
    reset: Input,
    enable: Input,
    use_table: Input,
    returned: GroupSideband[Input],
    finished: Input,
    data: Input,
    results: ResultGroups[Output, Input],
    design: Design,
) -> Instances:
    """Adds its sideband to `data`: with `finished`, or with `use_table` TABLE_LATENCY later."""
    clamped, looked_up, lookup = GroupSideband(design), GroupSideband(design), flag()

    clamp_delay = interface_delay(clk, returned, clamped, -ENTRY_CYCLE, reset)
    table_inputs = (lookup, clamped.count, clamped.row_end, clamped.task_end)
    table_delay = gated_bundle_delay(
        clk, enable, table_inputs, get_signals(looked_up), TABLE_LATENCY, reset
    )

    @always_comb
    def drive_results() -> None:
        results.data.next = data
        lookup.next = finished and use_table
        if use_table:
            results.valid.next = looked_up.valid
            results.count.next = looked_up.count
            results.row_end.next = looked_up.row_end
            results.task_end.next = looked_up.task_end
        else:
            results.valid.next = finished
            results.count.next = clamped.count
            results.row_end.next = clamped.row_end
            results.task_end.next = clamped.task_end

    return instances()
