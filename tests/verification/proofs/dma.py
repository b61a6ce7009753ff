"""The DMA keeps AXI's rules, whatever the core requests and whenever a program starts or stops.

The supervisor and the reset tree are the real ones. The memory responds at any time, but only to
what was requested, and has at most MAX_OUTSTANDING bursts outstanding.
"""

from unittest import mock

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.axi import axi4
from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import flag, synchronous_reset, unsigned
from myhdl_accel.rtl.harness.checkers import address_checker, write_data_checker
from myhdl_accel.rtl.shell.csr.supervisor import (
    CoreStatus,
    CounterLog,
    CsrCommand,
    ProgramStatus,
    supervisor,
)
from myhdl_accel.rtl.shell.interfaces import BaseAddresses, PortStatus, RunState, get_row_size_bits
from myhdl_accel.rtl.shell.read.port import ReadBeats, ReadRequests, read_port
from myhdl_accel.rtl.shell.resets import CoreResets, reset_tree
from myhdl_accel.rtl.shell.wiring import connect_by_name
from myhdl_accel.rtl.shell.write.chunks import ResultChunks
from myhdl_accel.rtl.shell.write.completion import completion_tracker
from myhdl_accel.rtl.shell.write.packer import WriteBeats, packer
from myhdl_accel.rtl.shell.write.port import OutstandingBursts, write_port
from myhdl_accel.rtl.shell.write.rows import OutputRows
from myhdl_accel.spec.integers import log2
from tests.verification.proofs.prover import Signals, find_counterexample

MAX_OUTSTANDING = 3
ADDRESS_PROPERTIES = "address_changed", "illegal_burst", "crosses_page"


def make_free_control(design):
    """The host's commands, and all of the core's status but that of the port under test."""
    return Signals(command=CsrCommand(design), core=CoreStatus(), log=CounterLog())


def make_free_stream(stream):
    return Signals(valid=flag(), **get_payload(stream))


def select_forward_members(stream):
    return {name: member for name, member in vars(stream).items() if name != "ready"}


@block
def supervised_resets(clk, rst, free, port, resets, status, design):
    core, log, reset = CoreStatus(), CounterLog(), synchronous_reset()
    run, bases, irq = RunState(), BaseAddresses(design), flag()
    free_members = {name: member for name, member in vars(core).items() if name != "bus_busy"}

    core_members = connect_by_name(vars(free.core), free_members)
    tree = reset_tree(clk, rst, status.busy, status.running, reset, resets, False)
    control = supervisor(clk, reset, free.command, core, log, status, run, bases, irq, True)

    @always_comb
    def drive_status():
        core.bus_busy.next = port.outstanding or free.core.bus_busy
        log.available.next = free.log.available
        log.occupied.next = free.log.occupied
        log.full.next = free.log.full

    return instances()


@block
def reference_counter(clk, rst, increment, decrement, count):
    @always_seq(clk.posedge, rst)
    def update_count():
        count.next = count + int(increment) - int(decrement)

    return update_count


def check_reads(directory, design):
    address, extra_bytes = unsigned(design.address_bits), unsigned(get_row_size_bits(design))
    free = Signals(
        control=make_free_control(design),
        request=Signals(valid=flag(), address=address, extra_bytes=extra_bytes),
        r=make_free_stream(axi4(design).r),
        address_ready=flag(),
        beat_ready=flag(),
    )
    properties = (*ADDRESS_PROPERTIES, "ends_early", "blocks_data")
    return find_counterexample(directory, read_claim, free, properties, design)


@block
def read_claim(clk, rst, free, violations, design):
    """A request is for one byte or more, from any address."""
    bus, resets, status, port_status = axi4(design), CoreResets(), ProgramStatus(), PortStatus()
    ar, r, requests, beats = bus.ar, bus.r, ReadRequests(design), ReadBeats(design)
    issued, completed, burst_count, was_reset = flag(), flag(), unsigned(2), flag()
    burst_shift = log2(design.sizes.burst_beats * design.sizes.bus_bytes)

    control = supervised_resets(clk, rst, free.control, port_status, resets, status, design)
    read_data = connect_by_name(vars(free.r), get_payload(r))
    port = read_port(clk, resets, requests, beats, ar, r, port_status, design)
    checker_flags = violations.address_changed, violations.illegal_burst, violations.crosses_page
    checker = address_checker(clk, rst, ar, *checker_flags, design)
    counter = reference_counter(clk, rst, issued, completed, burst_count)

    @always_comb
    def drive_inputs():
        requests.valid.next = free.request.valid
        requests.address.next = free.request.address
        requests.last_byte_offset.next = (
            free.request.address[burst_shift:] + free.request.extra_bytes
        )
        beats.ready.next = free.beat_ready
        ar.ready.next = free.address_ready and burst_count != MAX_OUTSTANDING
        r.valid.next = free.r.valid and burst_count != 0

    @always_comb
    def detect_transfers():
        issued.next = ar.valid and ar.ready
        completed.next = r.valid and r.ready and r.last

    @always_seq(clk.posedge, rst)
    def check_properties():
        was_reset.next = resets.core
        violations.ends_early.next = not status.busy and (burst_count != 0 or ar.valid)
        violations.blocks_data.next = was_reset and not r.ready

    return instances()


def check_write_handshakes(directory, design):
    free = Signals(
        beat=make_free_stream(WriteBeats(design)),
        b=make_free_stream(axi4(design).b),
        address_ready=flag(),
        data_ready=flag(),
    )
    properties = "address_changed", "data_changed", "partial_burst"
    return find_counterexample(directory, write_handshake_claim, free, properties, design)


@block
def write_handshake_claim(clk, rst, free, violations, design):
    """The write port with its queues, given any beats at any time."""
    bus = axi4(design)
    beats = WriteBeats(design)
    bursts = OutstandingBursts(design)
    status = PortStatus()
    aw, w, b = bus.aw, bus.w, bus.b
    closed, sent, queued_count, count_overflowed = flag(), flag(), unsigned(3), flag()

    beat_members = connect_by_name(vars(free.beat), select_forward_members(beats))
    response_members = connect_by_name(vars(free.b), select_forward_members(b))
    port = write_port(clk, rst, beats, aw, w, b, bursts, status, design)
    checker = address_checker(clk, rst, aw, violations.address_changed, flag(), flag(), design)
    data_checker = write_data_checker(clk, rst, w, violations.data_changed)
    counter = reference_counter(clk, rst, closed, sent, queued_count)

    @always_comb
    def drive_inputs():
        aw.ready.next = free.address_ready
        w.ready.next = free.data_ready
        closed.next = beats.valid and beats.last
        sent.next = w.valid and free.data_ready and w.last

    @always_seq(clk.posedge, rst)
    def check_properties():
        count_overflowed.next = count_overflowed or queued_count > MAX_OUTSTANDING
        violations.partial_burst.next = w.valid and queued_count == 0 and not count_overflowed

    return instances()


def check_write_bursts(directory, design):
    free = Signals(
        control=make_free_control(design),
        chunk=make_free_stream(ResultChunks(design)),
        row=make_free_stream(OutputRows(design)),
        b=make_free_stream(axi4(design).b),
        data_ready=flag(),
        address_ready=flag(),
    )
    overruns = "data_overrun", "address_overrun"
    properties = (*ADDRESS_PROPERTIES, "ends_early", "wrong_length", *overruns)
    return find_counterexample(directory, write_burst_claim, free, properties, design)


@block
def write_burst_claim(clk, rst, free, violations, design):
    """What enters the write port's queues, for rows at any address with chunks of any size.

    With the queues inside, the prover does not finish. They are proved separately, and here each is
    replaced by a model of its contract.
    """
    bus, resets, status, port_status = axi4(design), CoreResets(), ProgramStatus(), PortStatus()
    aw, w, b = bus.aw, bus.w, bus.b
    chunks, rows, beats = ResultChunks(design), OutputRows(design), WriteBeats(design)
    bursts, address_ready, closed = OutstandingBursts(design), flag(), flag()
    burst_count, beat_count, length = unsigned(4), unsigned(8), unsigned(8)

    @block
    def abstract_queue(clk, reset, source, sink, depth, margin, target=None):
        if "length" in vars(source):
            ready, overrun = address_ready, violations.address_overrun
        else:
            ready, overrun = free.data_ready, violations.data_overrun
        return queue_contract(clk, reset, source, sink, margin, ready, overrun)

    control = supervised_resets(clk, rst, free.control, port_status, resets, status, design)
    chunk_members = connect_by_name(vars(free.chunk), select_forward_members(chunks))
    row_members = connect_by_name(vars(free.row), select_forward_members(rows))
    response_members = connect_by_name(vars(free.b), get_payload(b))
    beat_packer = packer(clk, resets.core, chunks, rows, beats, design)
    with mock.patch.dict(write_port.func.__globals__, fifo=abstract_queue):
        port = write_port(clk, resets.ports, beats, aw, w, b, bursts, port_status, design)
    checker_flags = violations.address_changed, violations.illegal_burst, violations.crosses_page
    checker = address_checker(clk, rst, aw, *checker_flags, design)
    counter = reference_counter(clk, rst, aw.valid, b.valid, burst_count)

    @always_comb
    def drive_inputs():
        address_ready.next = free.address_ready and burst_count < MAX_OUTSTANDING
        aw.ready.next = True
        w.ready.next = free.data_ready
        b.valid.next = free.b.valid and burst_count != 0

    @always_seq(clk.posedge, resets.ports)
    def count_beats():
        closed.next = beats.valid and beats.last
        length.next = beat_count
        if beats.valid and beats.last:
            beat_count.next = 0
        elif beats.valid:
            beat_count.next = beat_count + 1

    @always_seq(clk.posedge, rst)
    def check_properties():
        violations.ends_early.next = not status.busy and (burst_count != 0 or aw.valid)
        violations.wrong_length.next = aw.valid != closed or (closed and aw.len != length)

    return instances()


@block
def queue_contract(clk, reset, source, sink, margin, ready, overrun):
    """Outputs each item as it enters. After `ready` falls, only `margin` more may."""
    credit = unsigned(margin.bit_length())
    payload = connect_by_name(get_payload(source), get_payload(sink))

    @always_comb
    def drive_handshake():
        source.ready.next = ready
        sink.valid.next = source.valid

    @always_seq(clk.posedge, reset)
    def count_credits():
        if ready:
            credit.next = margin
        elif source.valid:
            credit.next = credit - 1
        overrun.next = source.valid and not ready and credit == 0

    return instances()


def check_write_completion(directory):
    free = Signals(burst_end=flag(), task_end=flag(), response=flag(), track=flag())
    properties = "early", "spurious", "late"
    return find_counterexample(directory, completion_claim, free, properties)


@block
def completion_claim(clk, rst, free, violations):
    """A task is reported once, after the responses up to it, and at once if the port is idle.

    A task may end without a burst, as one in the third memory does. The model of the port counts a
    burst two cycles after its last beat.
    """
    bursts = Signals(count=unsigned(3), response=flag())
    burst_end, counted_burst, task_end, outstanding, written = (flag() for _ in range(5))
    task_count, tasks_ahead, bursts_ahead = unsigned(3), unsigned(3), unsigned(3)
    tracking, task_counted = flag(), flag()

    tracker = completion_tracker(clk, rst, task_end, bursts, outstanding, written, True)
    burst_counter = reference_counter(clk, rst, counted_burst, bursts.response, bursts.count)
    task_counter = reference_counter(clk, rst, task_counted, written, task_count)

    @always_comb
    def drive_inputs():
        burst_end.next = free.burst_end and bursts.count < MAX_OUTSTANDING
        task_end.next = free.task_end and task_count < MAX_OUTSTANDING
        bursts.response.next = free.response and bursts.count != 0
        outstanding.next = bursts.count != 0

    @always_seq(clk.posedge, rst)
    def check_properties():
        counted_burst.next = burst_end
        task_counted.next = task_end
        if not tracking:
            tracking.next = task_counted and free.track
            tasks_ahead.next = task_count - int(written)
            bursts_ahead.next = bursts.count + int(counted_burst) - int(bursts.response)
        else:
            if written:
                tracking.next = tasks_ahead != 0
                tasks_ahead.next = tasks_ahead - 1
            if bursts.response and bursts_ahead != 0:
                bursts_ahead.next = bursts_ahead - 1
        violations.early.next = tracking and written and tasks_ahead == 0 and bursts_ahead != 0
        violations.spurious.next = written and task_count == 0
        violations.late.next = task_count != 0 and not outstanding and not written

    return instances()
