"""When a task's results can be read back."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import up_down_counter
from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.interfaces import MAX_UNWRITTEN_TASKS
from myhdl_accel.rtl.shell.write.port import OutstandingBursts


@block
def completion_tracker(
    clk: Input,
    reset: Input,
    task_end: Input,
    bursts: OutstandingBursts[Input],
    outstanding: Input,
    task_written: Output,
    overlap: bool,
) -> Instances:
    """`task_written` pulses for each `task_end`, once all bursts up to it have their response.

    `task_end` comes with a task's last beat. With `overlap`, later bursts may be outstanding: the
    tracker samples the burst count for a batch of tasks, and counts that many responses.
    """
    task_count = unsigned(MAX_UNWRITTEN_TASKS.bit_length() if overlap else 1)
    batch_tasks, batch_bursts = like(task_count), like(bursts.count)
    task_counted, any_task, batch_written, response = flag(), flag(), flag(), flag()

    # The burst count includes the task's last burst by the time that `any_task` rises.
    task_delay = register(clk, task_end, task_counted, reset)
    task_counter = up_down_counter(clk, reset, task_counted, task_written, task_count, any_task)
    # A sample of the burst count still includes a response of the same cycle.
    response_delay = register(clk, bursts.response, response, reset)

    @always_comb
    def drive_written() -> None:
        task_written.next = any_task and (not outstanding or (overlap and batch_written))

    @always_seq(clk.posedge, reset)
    def update_batch() -> None:
        batch_written.next = False
        if batch_tasks == 0:
            if not task_written:
                batch_tasks.next = task_count
        else:
            batch_written.next = batch_bursts == 0 and not (task_written and batch_tasks == 1)
            if task_written:
                batch_tasks.next = batch_tasks - 1

    @always(clk.posedge)
    def count_responses() -> None:
        if batch_tasks == 0:
            batch_bursts.next = bursts.count
        elif response and batch_bursts != 0:
            batch_bursts.next = batch_bursts - 1

    return instances()
