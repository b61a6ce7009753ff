"""Observes the units: errors, progress, and what each cycle is spent on."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.axi import AddressChannel, ReadDataChannel, WriteDataChannel
from myhdl_accel.rtl.common.channels import LoadDestination
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.shell.csr.counters import CounterIncrements
from myhdl_accel.rtl.shell.csr.supervisor import CoreStatus, ProgramStatus
from myhdl_accel.rtl.shell.interfaces import ControllerStatus, UnitStatus
from myhdl_accel.spec.registers import ErrorCode, Waiting

NO_ERROR, UNKNOWN_INSTRUCTION, WRONG_DESIGN, BUS_READ, BUS_WRITE, OVERFLOW, *_ = map(int, ErrorCode)
INSTRUCTION, STREAMED = int(LoadDestination.INSTRUCTION), int(LoadDestination.STREAMED)
SIDE = int(LoadDestination.SIDE)
(
    CONTROLLER_FOR_INSTRUCTION,
    CONTROLLER_FOR_ROOM,
    DMA_FOR_READ_ADDRESS_READY,
    DMA_FOR_READ_DATA,
    ENGINE_FOR_HELD_ROWS,
    ENGINE_FOR_STREAMED_ROWS,
    ENGINE_FOR_FREE_RING,
    DMA_FOR_WRITE_READY,
    DMA_FOR_WRITE_RESPONSE,
) = (bit.bit_length() - 1 for bit in Waiting)


class StallCause(Interface[Forward]):
    """One flag is high in each cycle in which the engine is idle. See the IDLE counters."""

    def __init__(self) -> None:
        self.instruction = self.forward(flag())
        self.held = self.forward(flag())
        self.streamed = self.forward(flag())
        self.ring = self.forward(flag())
        self.finish = self.forward(flag())


@block
def stall_attributor(
    clk: Input,
    reset: Input,
    controller: ControllerStatus[Input],
    units: UnitStatus[Input],
    cause: StallCause[Output],
) -> Instances:
    """Combinational but for two flags: attributes an idle cycle to the resource that limits it.

    Loads arrive in order, so a missing slice is attributed to the load that occupies the read DMA,
    unless the DMA became idle because the controller was stalled.
    """
    compute, read = units.compute, units.read
    stalled_by_results, stalled_by_dependence = flag(), flag()

    @always_seq(clk.posedge, reset)
    def track_controller_stalls() -> None:
        if not read.active and (controller.result_stall or controller.dependence_stall):
            stalled_by_results.next = controller.result_stall
            stalled_by_dependence.next = controller.dependence_stall
        elif compute.busy:
            stalled_by_results.next = False
            stalled_by_dependence.next = False

    @always_comb
    def attribute_stall() -> None:
        starved = bool(compute.held_empty or compute.streamed_empty)
        cause.instruction.next = False
        cause.held.next = False
        cause.streamed.next = False
        cause.ring.next = False
        cause.finish.next = False
        if compute.busy:
            pass
        elif compute.ring_stall:
            cause.ring.next = True
        elif not compute.has_task and controller.retirement.active:
            cause.finish.next = True
        elif not compute.has_task and controller.decoding:
            cause.instruction.next = True
        elif starved and stalled_by_results:
            cause.ring.next = True
        elif starved and stalled_by_dependence:
            cause.finish.next = True
        elif starved and read.active:
            if read.destination == INSTRUCTION:
                cause.instruction.next = True
            elif read.destination == STREAMED or read.destination == SIDE:
                cause.streamed.next = True
            else:
                cause.held.next = True
        elif compute.held_empty or compute.held_transfer or compute.streamed_valid:
            cause.held.next = True
        elif compute.hazard_stall:
            cause.ring.next = True
        else:
            cause.streamed.next = True

    return instances()


@block
def core_monitor(
    clk: Input,
    controller: ControllerStatus[Input],
    units: UnitStatus[Input],
    cause: StallCause[Input],
    ar: AddressChannel[Input, Input],
    r: ReadDataChannel[Input, Input],
    aw: AddressChannel[Input, Input],
    w: WriteDataChannel[Input, Input],
    core: CoreStatus[Output],
) -> Instances:
    """`error`, `activity` and `waiting` lag by a cycle. The other members are combinational."""
    read_port, write_port, retirement = units.read.port, units.write.port, controller.retirement

    @always_comb
    def drive_status() -> None:
        core.program_done.next = retirement.done and retirement.last
        core.step_done.next = retirement.done and retirement.pause and not retirement.last
        core.layer_done.next = controller.layer_computed
        core.log_stall.next = controller.log_stall
        core.bus_busy.next = read_port.outstanding or write_port.outstanding

    @always(clk.posedge)
    def encode_error() -> None:
        if read_port.error:
            core.error.next = BUS_READ
        elif write_port.error:
            core.error.next = BUS_WRITE
        elif controller.unknown_instruction:
            core.error.next = UNKNOWN_INSTRUCTION
        elif controller.wrong_design:
            core.error.next = WRONG_DESIGN
        elif units.sum_overflow or units.vector_overflow:
            core.error.next = OVERFLOW
        else:
            core.error.next = NO_ERROR

    @always(clk.posedge)
    def update_waiting() -> None:
        sending = bool(aw.valid or w.valid)
        core.activity.next = units.compute.busy or units.data_transfer
        core.waiting.next[CONTROLLER_FOR_INSTRUCTION] = controller.decoding
        core.waiting.next[CONTROLLER_FOR_ROOM] = controller.operand_stall or controller.result_stall
        core.waiting.next[DMA_FOR_READ_ADDRESS_READY] = ar.valid and not ar.ready
        core.waiting.next[DMA_FOR_READ_DATA] = read_port.outstanding and not r.valid
        core.waiting.next[ENGINE_FOR_HELD_ROWS] = cause.held
        core.waiting.next[ENGINE_FOR_STREAMED_ROWS] = cause.streamed
        core.waiting.next[ENGINE_FOR_FREE_RING] = cause.ring
        core.waiting.next[DMA_FOR_WRITE_READY] = sending
        core.waiting.next[DMA_FOR_WRITE_RESPONSE] = write_port.outstanding and not sending

    return instances()


@block
def event_classifier(
    clk: Input,
    status: ProgramStatus[Input],
    halted: Input,
    units: UnitStatus[Input],
    cause: StallCause[Input],
    r: ReadDataChannel[Input, Input],
    w: WriteDataChannel[Input, Input],
    increments: CounterIncrements[Output],
) -> Instances:
    """`increments` follows an event by a cycle, and a written beat by two."""
    compute, bus_bytes = units.compute, len(w.strb)
    strobes = like(w.strb)

    @always(clk.posedge)
    def classify_cycle() -> None:
        timed = bool(status.busy and not halted)
        running = bool(status.running and not halted)
        increments.cycles.next = timed
        increments.busy.next = running and compute.busy
        increments.idle_instruction.next = running and cause.instruction
        increments.idle_held.next = running and cause.held
        increments.idle_streamed.next = running and cause.streamed
        increments.idle_ring.next = running and cause.ring
        increments.idle_finish.next = (timed and not status.running) or (running and cause.finish)
        increments.ram_reads.next = running and compute.ram_read
        increments.second_reads.next = running and compute.second_read

    @always(clk.posedge)
    def measure_traffic() -> None:
        byte_count = modbv(0)[8:]
        strobes.next = 0
        increments.bytes_read.next = 0
        increments.bytes_written.next = 0
        if status.busy:
            if r.valid and r.ready:
                increments.bytes_read.next = bus_bytes
            if w.valid and w.ready:
                strobes.next = w.strb
            if strobes != 0:
                byte_count[:] = 0
                for index in range(bus_bytes):
                    byte_count[:] = byte_count + int(strobes[index])
                increments.bytes_written.next = byte_count

    return instances()
