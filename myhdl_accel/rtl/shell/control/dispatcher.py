"""Passes each instruction from the load stage on to the later stages.

load (the decoder's registers) -+-> arrival: zero points and operand memories
                                +-> preload: held tiles
                                +-> compute: streamed tiles, engine and accumulators
                                +-> output: drain, vector unit and write DMA

Each later stage copies its fields once it is done with the instruction before. So the next
instruction loads while this one computes, and computes while this one drains.
"""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.delay import delay, enable_register
from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.common.wiring import connect
from myhdl_accel.rtl.shell.compute.zero_points import ZERO_POINT_LATENCY
from myhdl_accel.rtl.shell.control.decoder import DecodeStatus
from myhdl_accel.rtl.shell.fields import StageFields
from myhdl_accel.rtl.shell.interfaces import UnitStatus
from myhdl_accel.spec.design import Design


class StageStarts(Interface[Forward]):
    """Each pulses as its stage copies an instruction. With `all_started`, each has the latest."""

    def __init__(self) -> None:
        self.preload = self.forward(flag())
        self.compute = self.forward(flag())
        self.output = self.forward(flag())
        self.compute_pending = self.forward(flag())
        self.all_started = self.forward(flag())


@block
def dispatcher(
    clk: Input,
    reset: Input,
    instruction: InstructionFields[Input],
    decode: DecodeStatus[Input],
    units: UnitStatus[Input],
    log_full: Input,
    starts: StageStarts[Output],
    fields: StageFields[Output],
    design: Design,
) -> Instances:
    """A stage starts once an instruction is accepted and the stage is done with the one before.

    Without `Design.overlap` the stages have no copies, and `instruction` is steady to its end.
    """
    overlap, accepted, arrival_start = (
        design.overlap,
        decode.accepted,
        units.read.instruction_switch,
    )
    # Such an engine reads the window settings as it loads a tile.
    preloads_with_window = design.shape.window is not None
    arrival_pending, preload_pending, output_pending, pitch_start = (flag() for _ in range(4))
    has_held_tiles, preload_blocked, output_blocked = flag(), flag(), flag()

    pitch_delay = delay(clk, arrival_start, pitch_start, ZERO_POINT_LATENCY, reset)
    preload_control = stage_control(
        clk,
        reset,
        has_held_tiles,
        units.compute.held_done,
        preload_blocked,
        preload_pending,
        starts.preload,
    )
    compute_control = stage_control(
        clk, reset, accepted, units.compute.done, log_full, starts.compute_pending, starts.compute
    )
    output_control = stage_control(
        clk,
        reset,
        accepted,
        units.write.instruction_packed,
        output_blocked,
        output_pending,
        starts.output,
    )
    zero_points = field_register(clk, arrival_start, instruction, fields.zero_points, overlap)
    pitches = field_register(clk, pitch_start, instruction, fields.pitches, overlap)
    preload = field_register(clk, starts.preload, instruction, fields.preload, overlap)
    compute = field_register(clk, starts.compute, instruction, fields.compute, overlap)
    window = field_register(clk, starts.compute, instruction, fields.window, overlap)
    drain = field_register(clk, starts.output, instruction, fields.drain, overlap)
    vector = field_register(clk, starts.output, instruction, fields.vector, overlap)
    write = field_register(clk, starts.output, instruction, fields.write, overlap)

    @always_comb
    def drive_conditions() -> None:
        has_held_tiles.next = accepted and not decode.pooling
        preload_blocked.next = preloads_with_window and starts.compute_pending
        output_blocked.next = False
        starts.all_started.next = not (
            arrival_pending or preload_pending or starts.compute_pending or output_pending
        )

    @always_seq(clk.posedge, reset)
    def update_arrival() -> None:
        arrival_pending.next = accepted or (arrival_pending and not pitch_start)

    return instances()


@block
def stage_control(
    clk: Input,
    reset: Input,
    accepted: Input,
    done: Input,
    blocked: Input,
    pending: Output,
    start: Output,
) -> Instances:
    """`pending` is high from `accepted` to the `start` pulse, which awaits the previous `done`."""
    busy = flag()

    @always_seq(clk.posedge, reset)
    def update_stage() -> None:
        starting = bool(pending and (done or not busy) and not blocked and not start)
        start.next = starting
        pending.next = accepted or (pending and not start)
        busy.next = starting or (busy and not done)

    return update_stage


@block
def field_register(
    clk: Input,
    enable: Input,
    instruction: InstructionFields[Input],
    fields: Interface[Output],
    registered: bool,
) -> Instances:
    """Each member of `fields` samples the instruction field of its name, or else is wired to it."""
    members = []
    for name, member in vars(fields).items():
        source = getattr(instruction, name)
        members.append(
            enable_register(clk, enable, source, member) if registered else connect(source, member)
        )
    return members
