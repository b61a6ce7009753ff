"""Starts, pauses and stops a program, and raises the interrupt."""

from myhdl import Signal, always, always_comb, always_seq, block, enum, instances

from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.shell.interfaces import BaseAddresses, RunState
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits, log2
from myhdl_accel.spec.registers import STUCK_CYCLES, ErrorCode, Waiting

NO_ERROR, STUCK, ABORTED = int(ErrorCode.NONE), int(ErrorCode.STUCK), int(ErrorCode.ABORTED)
ERROR_BITS = index_bits(len(ErrorCode))
SETTLE_CYCLES = 3
"""After a stop: the core's reset, a last burst's latency to a bus port, and the port's count."""

SupervisorState = enum("IDLE", "RUN", "SETTLE", "FLUSH_BUS", "FLUSH_LOG")


class CsrCommand(Interface[Forward]):
    """What the host has written. `step` and `profile` come with the `start` pulse.

    `resume`, `abort` and `acknowledge` are pulses too.
    """

    def __init__(self, design: Design) -> None:
        self.start = self.forward(flag())
        self.step = self.forward(flag())
        self.profile = self.forward(flag())
        self.resume = self.forward(flag())
        self.abort = self.forward(flag())
        self.acknowledge = self.forward(flag())
        self.interrupt_enable = self.forward(flag())
        self.bases = BaseAddresses[Forward](design)


class CoreStatus(Interface[Forward]):
    """`error` is an ErrorCode. The `done` members are pulses, and `activity` is any progress."""

    def __init__(self) -> None:
        self.error = self.forward(unsigned(ERROR_BITS))
        self.program_done = self.forward(flag())
        self.step_done = self.forward(flag())
        self.layer_done = self.forward(flag())
        self.log_stall = self.forward(flag())
        self.activity = self.forward(flag())
        self.bus_busy = self.forward(flag())
        self.waiting = self.forward(unsigned(len(Waiting)))


class ProgramStatus(Interface[Forward]):
    """The status registers. The core is in reset unless `running`; `clear` pulses at a start."""

    def __init__(self) -> None:
        self.busy = self.forward(flag())
        self.running = self.forward(flag())
        self.paused = self.forward(flag())
        self.interrupt = self.forward(flag())
        self.clear = self.forward(flag(True))
        self.error = self.forward(unsigned(ERROR_BITS))
        self.waiting = self.forward(unsigned(len(Waiting)))


class CounterLog(Duplex[Forward, Backward]):
    """A queue of samples of the counters. The oldest can be read while there is one `available`.

    `occupied` also counts samples that are still being stored. With `full`, at most one more fits.
    """

    def __init__(self) -> None:
        self.push = self.forward(flag())
        self.pop = self.forward(flag())
        self.available = self.backward(flag())
        self.occupied = self.backward(flag())
        self.full = self.backward(flag())


@block
def supervisor(
    clk: Input,
    reset: Input,
    command: CsrCommand[Input],
    core: CoreStatus[Input],
    log: CounterLog[Output, Input],
    status: ProgramStatus[Output],
    run: RunState[Output],
    bases: BaseAddresses[Output],
    irq: Output,
    has_log: bool,
) -> Instances:
    """A stop resets the core at once, and the bus ports when their bursts are complete.

    The final interrupt comes after that, and after the host has read each sample in the log.
    """
    state, settle_count = Signal(SupervisorState.IDLE), unsigned(index_bits(SETTLE_CYCLES))
    profiling, stuck, ending, log_stall = flag(), flag(), flag(), flag()

    timeout = watchdog(clk, status, core, stuck)

    @always_comb
    def drive_run_state() -> None:
        log_empty = bool(not log.occupied or status.error != NO_ERROR)
        flushing = bool(state == SupervisorState.FLUSH_BUS or state == SupervisorState.FLUSH_LOG)
        ending.next = flushing and log_empty and not core.bus_busy
        log.push.next = profiling and core.layer_done
        log.pop.next = profiling and status.paused and command.resume
        run.log_full.next = log.full
        run.halted.next = (
            (run.stepping and status.paused) or log_stall or state == SupervisorState.FLUSH_LOG
        )

    @always_seq(clk.posedge, reset)
    def supervisor_fsm() -> None:
        status.clear.next = False
        if state == SupervisorState.IDLE:
            if command.start:
                state.next = SupervisorState.RUN
                status.busy.next = True
                status.running.next = True
                status.clear.next = True
                status.error.next = NO_ERROR
                bases.program.next = command.bases.program
                bases.working.next = command.bases.working
                # Without overlap, a pause changes no count, so profiling needs no log.
                run.stepping.next = command.step or (command.profile and not has_log)
                profiling.next = has_log and command.profile and not command.step
        elif state == SupervisorState.RUN:
            settle_count.next = 1
            status.waiting.next = core.waiting
            if core.error != NO_ERROR:
                status.error.next = core.error
            elif stuck:
                status.error.next = STUCK
            elif command.abort:
                status.error.next = ABORTED
            if core.error != NO_ERROR or stuck or command.abort or core.program_done:
                state.next = SupervisorState.SETTLE
                status.running.next = False
        elif state == SupervisorState.SETTLE:
            settle_count.next = settle_count + 1
            if settle_count == SETTLE_CYCLES:
                state.next = SupervisorState.FLUSH_BUS
        elif ending:
            state.next = SupervisorState.IDLE
            status.busy.next = False
        elif not core.bus_busy:
            state.next = SupervisorState.FLUSH_LOG
            if command.abort:
                status.error.next = ABORTED

    @always_seq(clk.posedge, reset)
    def update_interrupt() -> None:
        irq.next = status.interrupt and command.interrupt_enable
        log_stall.next = has_log and status.running and core.log_stall
        if command.acknowledge or (command.start and not status.busy):
            status.interrupt.next = False
        if status.error != NO_ERROR or not status.busy:
            status.paused.next = False
        elif status.paused:
            if command.resume:
                status.paused.next = False
                status.interrupt.next = False
        elif log.available or (status.running and core.step_done):
            status.paused.next = True
            status.interrupt.next = True
        if ending:
            status.interrupt.next = True

    return instances()


@block
def watchdog(
    clk: Input, status: ProgramStatus[Input], core: CoreStatus[Input], stuck: Output
) -> Instances:
    """`stuck` rises after STUCK_CYCLES without activity.

    A slow bus has no timeout, as only the host knows how slow it may be.
    """
    top_bit = log2(STUCK_CYCLES)
    idle_cycles = unsigned(top_bit + 1)

    @always(clk.posedge)
    def count_idle_cycles() -> None:
        stuck.next = status.running and idle_cycles[top_bit]
        if not status.running or status.paused or core.activity or core.bus_busy:
            idle_cycles.next = 0
        else:
            idle_cycles.next = idle_cycles + 1

    return count_idle_cycles
