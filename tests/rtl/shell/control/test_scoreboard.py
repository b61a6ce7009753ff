from types import SimpleNamespace

from myhdl_accel.rtl.common.fields import InstructionFields
from myhdl_accel.rtl.common.signals import flag
from myhdl_accel.rtl.shell.control.scoreboard import LoadPermits, scoreboard
from myhdl_accel.rtl.shell.interfaces import Retirement, RunState
from tests.support.designs import PRELOAD
from tests.support.replay import Device, record

FLAGS = "accepted", "last_chunk", "task_issued", "handover", "task_written"
EARLIER_TASK_COUNT = 5


def make_ports():
    return SimpleNamespace(
        instruction=InstructionFields(PRELOAD),
        run=RunState(),
        **{name: flag() for name in FLAGS},
        permits=LoadPermits(),
        retirement=Retirement(),
    )


def pulse_signal(signal, count=1):
    """Returns once the permits have followed."""
    for _ in range(count):
        signal.next = True
        yield
        signal.next = False
    yield from (None, None, None)


def test_streamed_rows_wait_until_few_enough_earlier_tasks_are_pending(tmp_path):
    def bench(ports):
        instruction = ports.instruction
        instruction.overlap.next, instruction.pending_tasks.next = True, 0b00_11_00_01
        limits = 1, 0, 3, 0, 0
        yield from pulse_signal(ports.task_issued, EARLIER_TASK_COUNT)
        yield from pulse_signal(ports.handover)
        for pending in range(EARLIER_TASK_COUNT, 0, -1):
            for early_chunks in (False, True):
                instruction.early_chunks.next = early_chunks
                yield from pulse_signal(ports.accepted)
                for task, limit in enumerate(limits):
                    for last_chunk in (False, True):
                        ports.last_chunk.next = last_chunk
                        yield from (None, None)
                        is_early = early_chunks and task == 0 and not last_chunk
                        assert ports.permits.streamed == (pending <= limit + is_early)
                        assert ports.permits.parameters and not ports.permits.exclusive
                    yield from pulse_signal(ports.task_issued)
            yield from pulse_signal(ports.task_written)
        assert ports.permits.streamed and ports.permits.exclusive

    device = Device(
        make_ports,
        lambda clk, reset, ports: scoreboard(clk, reset, *vars(ports).values(), True),
        inputs=("instruction.*", "run.*", *FLAGS),
    )
    record(device, bench).replay(tmp_path)
