"""Queues that pass the controller's tasks to each unit."""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import clone_interface, get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag
from myhdl_accel.rtl.shell.control.dispatcher import StageStarts
from myhdl_accel.rtl.shell.control.loop_nest import LoopState
from myhdl_accel.rtl.shell.interfaces import Tasks, TaskStreams
from myhdl_accel.rtl.shell.wiring import connect_by_name


@block
def task_queues(
    clk: Input,
    reset: Input,
    loop: LoopState[Input],
    push: Input,
    pooling: Input,
    has_results: Input,
    starts: StageStarts[Input],
    tasks: TaskStreams[Output, Input],
    credit_available: Output,
    depth: int,
) -> Instances:
    """`push` queues the task of `loop` for every unit.

    A `pooling` task has no held tiles, and the write DMA gets only a task that `has_results`.
    """
    queued: TaskStreams = clone_interface(tasks)
    flags, always_rewinds = loop.flags, flag()
    held, streamed, drain, write = queued.held, queued.streamed, queued.drain, queued.write
    descriptor = vars(flags) | {"output_offset": loop.offsets.output}
    held_descriptor = descriptor | {"rewinds": flags.rewinds_held, "frees": flags.frees_held}
    streamed_descriptor = descriptor | {"rewinds": always_rewinds, "frees": flags.frees_streamed}

    held_payload = connect_by_name(held_descriptor, get_payload(held))
    streamed_payload = connect_by_name(streamed_descriptor, get_payload(streamed))
    drain_payload = connect_by_name(descriptor, get_payload(drain))
    write_payload = connect_by_name(descriptor, get_payload(write))
    held_queue = task_queue(clk, reset, starts.preload, held, tasks.held, depth)
    streamed_queue = task_queue(clk, reset, starts.compute, streamed, tasks.streamed, depth)
    drain_queue = task_queue(clk, reset, starts.output, drain, tasks.drain, depth)
    write_queue = task_queue(clk, reset, starts.output, write, tasks.write, depth)

    @always_comb
    def drive_handshakes() -> None:
        always_rewinds.next = True
        held.valid.next = push and not pooling
        streamed.valid.next = push
        drain.valid.next = push
        write.valid.next = push and has_results
        credit_available.next = held.ready and streamed.ready and drain.ready and write.ready

    return instances()


@block
def task_queue(
    clk: Input,
    reset: Input,
    start: Input,
    source: Tasks[Input, Output],
    sink: Tasks[Output, Input],
    depth: int,
) -> Instances:
    """Offers an instruction's tasks from a cycle after `start`, at most every other cycle.

    The queue registers a transfer a cycle late, which keeps it out of its unit's paths.
    """
    head: Tasks = clone_interface(sink)
    enabled = flag()

    queue = fifo(clk, reset, source, head, depth)
    payload = connect_by_name(get_payload(head), get_payload(sink))

    @always_comb
    def drive_valid() -> None:
        sink.valid.next = head.valid and enabled and not head.ready

    @always_seq(clk.posedge, reset)
    def register_transfer() -> None:
        head.ready.next = sink.valid and sink.ready
        enabled.next = start or (enabled and not (head.ready and head.last_task))

    return instances()
