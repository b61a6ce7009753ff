"""The controller.

words -> decoder -> loop nest -> load sequencer -+-> load builder -> load requests
            |                         ^          +-> task queues --> tasks
            |             credits, scoreboard
            +-> dispatcher -> each later stage's fields
"""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.channels import DmaReadData
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.common.wiring import tie_low
from myhdl_accel.rtl.shell.control.chunks import Chunk, chunk_generator, operand_credit_counter
from myhdl_accel.rtl.shell.control.decoder import DecodeStatus, decoder
from myhdl_accel.rtl.shell.control.dispatcher import StageStarts, dispatcher
from myhdl_accel.rtl.shell.control.load_builder import LoadCommand, load_builder
from myhdl_accel.rtl.shell.control.load_sequencer import Credits, SequencerEvents, load_sequencer
from myhdl_accel.rtl.shell.control.loop_nest import LoopState, loop_nest
from myhdl_accel.rtl.shell.control.record_requests import (
    RecordQueue,
    RecordRequests,
    record_requester,
)
from myhdl_accel.rtl.shell.control.scoreboard import LoadPermits, scoreboard
from myhdl_accel.rtl.shell.control.task_queues import task_queues
from myhdl_accel.rtl.shell.fields import StageFields
from myhdl_accel.rtl.shell.interfaces import (
    ControllerStatus,
    LoadRequests,
    RunState,
    TaskStreams,
    UnitStatus,
)
from myhdl_accel.spec.design import Design


@block
def controller(
    clk: Input,
    reset: Input,
    run: RunState[Input],
    words: DmaReadData[Input],
    units: UnitStatus[Input],
    load: LoadRequests[Output, Input],
    tasks: TaskStreams[Output, Input],
    fields: StageFields[Output],
    status: ControllerStatus[Output],
    design: Design,
) -> Instances:
    """Fetches the first instruction after `reset`, and runs ahead of the engine from there.

    It reserves space for a load before it requests it. At most two instructions are in flight.
    """
    sizes, overlap, retirement = design.sizes, design.overlap, status.retirement
    has_row_unit = design.row_unit
    instruction, decode, loop = InstructionFields(design), DecodeStatus(), LoopState(design)
    chunk, command, events = Chunk(design), LoadCommand(), SequencerEvents()
    credits, permits, starts = Credits(), LoadPermits(), StageStarts()
    record_queue, records = RecordQueue(), RecordRequests(design)
    all_issued, handover, decode_next, port_busy = flag(), flag(), flag(), flag()
    queue_credit, task_issued, has_results = flag(), flag(), flag()

    instruction_decoder = decoder(
        clk, reset, words, decode_next, run.halted, instruction, decode, design
    )
    nest = loop_nest(clk, reset, instruction, decode.loops_ready, events.run_done, loop)
    chunks = chunk_generator(
        clk, instruction, decode.loops_ready, events.new_run, events.new_chunk, chunk, design
    )
    held_credits = operand_credit_counter(
        clk,
        reset,
        events.reserve_held,
        chunk.slices,
        instruction.held_words,
        units.compute.held_freed,
        fields.preload.held_words,
        credits.held,
        sizes.held_words,
    )
    streamed_credits = operand_credit_counter(
        clk,
        reset,
        events.reserve_streamed,
        chunk.slices,
        instruction.streamed_words,
        units.compute.streamed_freed,
        fields.compute.streamed_words,
        credits.streamed,
        sizes.streamed_words,
    )
    if design.vector_lanes:
        record_loads = record_requester(
            clk,
            reset,
            instruction,
            decode.accepted,
            loop,
            record_queue,
            permits.parameters,
            units.vector_task_done,
            records,
            design,
        )
    else:
        idle_members = record_queue.ready, record_queue.pending, *get_payload(records).values()
        record_loads = [tie_low(clk, member) for member in (records.valid, *idle_members)]
    sequencer = load_sequencer(
        clk,
        reset,
        instruction,
        decode,
        loop,
        chunk.last,
        credits,
        permits,
        port_busy,
        command,
        record_queue,
        events,
    )
    builder = load_builder(
        clk, reset, instruction, decode.accepted, loop, chunk, command, records, load, design
    )
    queues = task_queues(
        clk,
        reset,
        loop,
        events.queue_task,
        decode.pooling,
        has_results,
        starts,
        tasks,
        queue_credit,
        sizes.task_queue_depth,
    )
    dependences = scoreboard(
        clk,
        reset,
        instruction,
        run,
        decode.accepted,
        chunk.last,
        task_issued,
        handover,
        units.write.task_written,
        permits,
        retirement,
        overlap,
    )
    stages = dispatcher(
        clk, reset, instruction, decode, units, run.log_full, starts, fields, design
    )

    @always_comb
    def drive_has_results() -> None:
        # The earlier sweeps of a row operation only collect statistics.
        has_results.next = (
            not has_row_unit or instruction.row_operation == 0 or loop.flags.last_lines
        )

    @always_comb
    def drive_events() -> None:
        port_busy.next = load.valid or records.valid
        if overlap:
            task_issued.next = events.task_done and has_results
            decode_next.next = handover and not instruction.last
        else:
            task_issued.next = events.instruction_done
            decode_next.next = retirement.done and not retirement.last

    @always_seq(clk.posedge, reset)
    def update_handover() -> None:
        # Tasks are queued several cycles apart, so their credit may be a cycle late.
        credits.task.next = queue_credit and permits.task
        can_hand_over = bool(
            starts.all_started and not (load.valid or record_queue.pending or retirement.active)
        )
        handover.next = all_issued and can_hand_over and not handover
        all_issued.next = events.instruction_done or (all_issued and not handover)

    @always_comb
    def drive_status() -> None:
        # An invalid instruction stops the program only after the one before it is complete.
        earlier_complete = bool(not retirement.active and not run.halted)
        status.unknown_instruction.next = decode.unknown and earlier_complete
        status.wrong_design.next = decode.wrong_design and earlier_complete
        status.layer_computed.next = (
            units.compute.done and fields.compute.pause and not fields.compute.last
        )
        status.log_stall.next = run.log_full and starts.compute_pending and not retirement.active
        status.decoding.next = decode.decoding
        status.operand_stall.next = events.operand_stall
        status.result_stall.next = events.result_stall
        status.dependence_stall.next = events.dependence_stall

    return instances()
