"""Executes a simulator's commands on the accelerator's AXI4-Lite port and its interrupt."""

from myhdl import Signal, always_seq, block, enum

from myhdl_accel.rtl.common.axi import Axi4Lite
from myhdl_accel.rtl.common.signals import Input, Instances, Output, unsigned
from myhdl_accel.rtl.harness.ports import Command
from myhdl_accel.spec.harness import Operation

NONE, READ_REGISTER, WRITE_REGISTER, WAIT_FOR_INTERRUPT = map(int, Operation)
RESPONSE_TIMEOUT_CYCLES = 255
SETTLE_CYCLES = 4
"""The interrupt may take this long to fall after the write that clears it."""

ManagerState = enum("IDLE", "TRANSFER", "SETTLE", "AWAIT_INTERRUPT")


@block
def register_manager(
    clk: Input,
    reset: Input,
    command: Command[Input],
    bus: Axi4Lite[Output, Input],
    irq: Input,
    done: Output,
    read_data: Output,
    failed: Output,
) -> Instances:
    """Pulses `done` when `command` has completed. A new command cancels a wait for the interrupt.

    `failed` is sticky: a transfer got an error response, or none.
    """
    state, timer = Signal(ManagerState.IDLE), unsigned(8)

    @always_seq(clk.posedge, reset)
    def execute_command() -> None:
        done.next = False
        if command.operation == WAIT_FOR_INTERRUPT:
            timer.next = SETTLE_CYCLES
            state.next = ManagerState.SETTLE
        elif command.operation != NONE:
            bus.aw.valid.next = command.operation == WRITE_REGISTER
            bus.aw.addr.next = command.address
            bus.aw.prot.next = 0
            bus.w.valid.next = command.operation == WRITE_REGISTER
            bus.w.data.next = command.data
            bus.w.strb.next = 0b1111
            bus.b.ready.next = True
            bus.ar.valid.next = command.operation == READ_REGISTER
            bus.ar.addr.next = command.address
            bus.ar.prot.next = 0
            bus.r.ready.next = True
            timer.next = RESPONSE_TIMEOUT_CYCLES
            state.next = ManagerState.TRANSFER
        elif state == ManagerState.TRANSFER:
            timer.next = timer - 1
            if bus.aw.ready:
                bus.aw.valid.next = False
            if bus.w.ready:
                bus.w.valid.next = False
            if bus.ar.ready:
                bus.ar.valid.next = False
            if bus.r.valid:
                read_data.next = bus.r.data
            if timer == 0 or (bus.b.valid and bus.b.resp != 0) or (bus.r.valid and bus.r.resp != 0):
                failed.next = True
            if bus.b.valid or bus.r.valid:
                done.next = True
                state.next = ManagerState.IDLE
        elif state == ManagerState.SETTLE:
            timer.next = timer - 1
            if timer == 0:
                state.next = ManagerState.AWAIT_INTERRUPT
        elif state == ManagerState.AWAIT_INTERRUPT and irq:
            done.next = True
            state.next = ManagerState.IDLE

    return execute_command
