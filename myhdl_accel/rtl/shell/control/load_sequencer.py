"""Steps through an instruction's runs, queues its tasks and selects their loads."""

from myhdl import Signal, always_comb, always_seq, block, enum, instances

from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.shell.control.decoder import DecodeStatus
from myhdl_accel.rtl.shell.control.load_builder import LoadCommand
from myhdl_accel.rtl.shell.control.loop_nest import LoopState
from myhdl_accel.rtl.shell.control.record_requests import RecordQueue
from myhdl_accel.rtl.shell.control.scoreboard import LoadPermits
from myhdl_accel.spec.instruction import Combine, RowOperation

NO_SIDE, SOFTMAX = int(Combine.NONE), int(RowOperation.SOFTMAX)

SequencerState = enum(
    "AWAIT_RUN",
    "FETCH",
    "CUT",
    "RESERVE",
    "QUEUE_TASK",
    "LOAD_ZEROS",
    "LOAD_HELD",
    "LOAD_STREAMED",
    "LOAD_TABLE",
    "QUEUE_RECORDS",
    "LOAD_SIDE",
    "END_RUN",
)


class Credits(Interface[Forward]):
    """Space for a task in the queues, and for the chunk in each operand memory."""

    def __init__(self) -> None:
        self.task = self.forward(flag())
        self.held = self.forward(flag())
        self.streamed = self.forward(flag())


class SequencerEvents(Interface[Forward]):
    """Pulses, and three levels that tell why the sequencer is stalled."""

    def __init__(self) -> None:
        self.new_run = self.forward(flag())
        self.new_chunk = self.forward(flag())
        self.reserve_held = self.forward(flag())
        self.reserve_streamed = self.forward(flag())
        self.queue_task = self.forward(flag())
        self.run_done = self.forward(flag())
        self.task_done = self.forward(flag())
        self.instruction_done = self.forward(flag())
        self.operand_stall = self.forward(flag())
        self.result_stall = self.forward(flag())
        self.dependence_stall = self.forward(flag())


@block
def load_sequencer(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    decode: DecodeStatus[Input],
    loop: LoopState[Input],
    last_chunk: Input,
    credits: Credits[Input],
    permits: LoadPermits[Input],
    port_busy: Input,
    command: LoadCommand[Output],
    records: RecordQueue[Output, Input],
    events: SequencerEvents[Output],
) -> Instances:
    """Runs ahead of the engine for as long as there are credits. A state takes a cycle or more.

    For each chunk of a run: CUT, RESERVE, (QUEUE_TASK, LOAD_ZEROS), LOAD_HELD, LOAD_STREAMED.
    After a task's last: (LOAD_TABLE), QUEUE_RECORDS, (LOAD_SIDE). The next instruction is fetched
    after the first task, or before it if an earlier instruction keeps the engine busy.
    """
    state, flags = Signal(SequencerState.FETCH), loop.flags
    fetch_due, fetch_allowed, table_due, task_due = flag(), flag(), flag(), flag()
    loads_held, loads_zeros, loads_records, loads_side = flag(), flag(), flag(), flag()
    issues_zeros, issues_held, issues_streamed, issues_other = (flag() for _ in range(4))

    @always_comb
    def decode_state() -> None:
        command.instruction.next = state == SequencerState.FETCH
        command.zeros.next = state == SequencerState.LOAD_ZEROS
        command.held.next = state == SequencerState.LOAD_HELD
        command.streamed.next = state == SequencerState.LOAD_STREAMED
        command.table.next = state == SequencerState.LOAD_TABLE
        records.push.next = state == SequencerState.QUEUE_RECORDS
        command.side.next = state == SequencerState.LOAD_SIDE
        events.new_run.next = state == SequencerState.AWAIT_RUN
        events.new_chunk.next = state == SequencerState.CUT
        events.reserve_held.next = state == SequencerState.RESERVE and loads_held
        events.reserve_streamed.next = state == SequencerState.RESERVE and flags.loads_streamed
        events.queue_task.next = state == SequencerState.QUEUE_TASK and credits.task
        events.run_done.next = state == SequencerState.END_RUN
        events.task_done.next = state == SequencerState.END_RUN and flags.last_run
        events.instruction_done.next = (
            state == SequencerState.END_RUN and flags.last_run and flags.last_task
        )

    @always_comb
    def check_load() -> None:
        loads_parameters = bool(command.zeros or command.held)
        loads_vector_operand = bool(command.table or command.side)
        events.operand_stall.next = (command.held and not credits.held) or (
            command.streamed and not credits.streamed
        )
        # A task's side operands need the slot that its records reserve.
        events.result_stall.next = (
            (state == SequencerState.QUEUE_TASK and not credits.task)
            or (records.push and not records.ready)
            or (command.side and records.pending)
        )
        events.dependence_stall.next = (
            (loads_parameters and not permits.parameters)
            or (command.streamed and not permits.streamed)
            or (loads_vector_operand and not permits.exclusive)
        )
        issues_zeros.next = command.zeros and permits.parameters and not port_busy
        issues_held.next = command.held and permits.parameters and credits.held and not port_busy
        issues_streamed.next = (
            command.streamed and permits.streamed and credits.streamed and not port_busy
        )
        issues_other.next = not port_busy and (
            command.instruction
            or (command.table and permits.exclusive)
            or (command.side and permits.exclusive and not records.pending)
        )

    @always_comb
    def drive_issue() -> None:
        command.issue.next = issues_zeros or issues_held or issues_streamed or issues_other

    @always_seq(clk.posedge, reset)
    def update_flags() -> None:
        if decode.accepted:
            fetch_due.next = not instruction.last
            fetch_allowed.next = not permits.exclusive
            table_due.next = instruction.use_table or instruction.row_operation == SOFTMAX
            loads_side.next = instruction.combine != NO_SIDE
        else:
            fetch_due.next = fetch_due and not command.instruction
            fetch_allowed.next = fetch_allowed or events.task_done
            table_due.next = table_due and not command.table
        if events.new_run and loop.valid and decode.valid:
            task_due.next = flags.first_run
            loads_records.next = flags.last_run and instruction.vector
            loads_held.next = flags.loads_held and not decode.pooling
            loads_zeros.next = flags.loads_held and instruction.held_zero_per_row
        elif events.queue_task:
            task_due.next = False

    @always_seq(clk.posedge, reset)
    def sequencer_fsm() -> None:
        chunk_begins = bool(
            (state == SequencerState.RESERVE and not task_due)
            or (events.queue_task and not loads_zeros)
            or issues_zeros
        )
        held_done = bool((chunk_begins and not loads_held) or issues_held)
        chunk_done = bool((held_done and not flags.loads_streamed) or issues_streamed)
        if state == SequencerState.AWAIT_RUN:
            if fetch_due and fetch_allowed:
                state.next = SequencerState.FETCH
            elif loop.valid and decode.valid:
                state.next = SequencerState.CUT
        elif state == SequencerState.FETCH:
            if not port_busy:
                state.next = SequencerState.AWAIT_RUN
        elif state == SequencerState.CUT:
            state.next = SequencerState.RESERVE
        elif state == SequencerState.LOAD_TABLE:
            if issues_other:
                state.next = SequencerState.QUEUE_RECORDS
        elif state == SequencerState.QUEUE_RECORDS:
            if records.ready and loads_side:
                state.next = SequencerState.LOAD_SIDE
            elif records.ready:
                state.next = SequencerState.END_RUN
        elif state == SequencerState.LOAD_SIDE:
            if issues_other:
                state.next = SequencerState.END_RUN
        elif state == SequencerState.END_RUN:
            state.next = SequencerState.AWAIT_RUN
        elif chunk_done:
            if not last_chunk:
                state.next = SequencerState.CUT
            elif not loads_records:
                state.next = SequencerState.END_RUN
            elif table_due:
                state.next = SequencerState.LOAD_TABLE
            else:
                state.next = SequencerState.QUEUE_RECORDS
        elif held_done:
            state.next = SequencerState.LOAD_STREAMED
        elif chunk_begins:
            state.next = SequencerState.LOAD_HELD
        elif state == SequencerState.RESERVE:
            state.next = SequencerState.QUEUE_TASK
        elif events.queue_task:
            state.next = SequencerState.LOAD_ZEROS

    return instances()
