"""A bench that drives the vector unit as the shell does, and checks it against the reference."""

import random
from collections import deque
from dataclasses import dataclass, field
from itertools import product
from types import SimpleNamespace

import numpy as np

from myhdl_accel.compiler.epilogue import RECORD, lower_epilogue
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.reference.epilogue import apply_epilogue
from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination, ResultGroups
from myhdl_accel.rtl.common.signals import flag
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.unit import vector_unit
from myhdl_accel.spec.sizes import VECTOR_TASKS
from tests.support.replay import Device, record

FIELD_SETUP_CYCLES = 6


@dataclass
class Job:
    """An instruction. Each task has the same sums and records, with its channels rotated."""

    sums: np.ndarray
    epilogue: Epilogue | None
    task_count: int = 1
    is_narrow: bool = False
    first_group_cycle: int = 0
    results: list = field(default_factory=list)
    result_cycles: list = field(default_factory=list)
    overflow_count: int = 0

    def get_output_type(self, design):
        number_format = design.formats.output if self.is_narrow else design.formats.sum
        return np.dtype(f"i{number_format.storage_bytes}")

    def lower(self, design):
        return lower_epilogue(
            design, "job", self.epilogue, self.get_output_type(design), self.sums.shape[1]
        )

    def get_fields(self, design):
        return self.lower(design).fields

    def compute_expected(self, design):
        values, epilogue = self.sums, self.epilogue
        if epilogue:
            narrow = self.get_output_type(design) if self.is_narrow else None
            operands = epilogue.side and epilogue.side.tensor.data
            values = apply_epilogue(epilogue, values, operands, narrow, design.formats.sum.bits)
        return np.concatenate([np.roll(values, n, axis=1) for n in range(self.task_count)]).ravel()

    def iterate_tasks(self, design):
        """Each task's loads, as destinations and rows, and its sums."""
        lowered = self.lower(design)
        for task in range(self.task_count):
            loads = []
            if task == 0 and lowered.table is not None:
                loads.append((LoadDestination.TABLE, [lowered.table]))
            if self.epilogue:
                records = np.roll(lowered.records.reshape(-1, RECORD.itemsize), task, axis=0)
                loads.append((LoadDestination.RECORDS, [records]))
            if lowered.side:
                loads.append((LoadDestination.SIDE, np.roll(lowered.side.data, task, axis=1)))
            yield Task(loads, np.roll(self.sums, task, axis=1))


@dataclass
class RowJob(Job):
    """A row operation: `task_count` blocks of rows, each in tasks of `task_channels` channels."""

    task_channels: int = 3
    is_narrow: bool = True
    row_per_task: bool = False
    """Each block of rows is one row of the operation."""

    def get_channel_blocks(self):
        starts = range(0, self.sums.shape[1], self.task_channels)
        return [slice(start, start + self.task_channels) for start in starts]

    def get_fields(self, design):
        return self.lower(design).fields | {
            "output_blocks": len(self.get_channel_blocks()),
            "line_blocks": self.epilogue.row.sweep_count,
            "row_per_task": self.row_per_task,
        }

    def compute_expected(self, design):
        dtype, bits = self.get_output_type(design), design.formats.sum.bits
        rows = self.sums.reshape(self.task_count, -1) if self.row_per_task else self.sums
        values = apply_epilogue(self.epilogue, rows, None, dtype, bits).reshape(self.sums.shape)
        blocks = product(np.split(values, self.task_count), self.get_channel_blocks())
        return np.concatenate([rows[:, channels].ravel() for rows, channels in blocks])

    def iterate_tasks(self, design):
        lowered, sweep_count = self.lower(design), self.epilogue.row.sweep_count
        records = lowered.records.reshape(-1, RECORD.itemsize)
        loads = [] if lowered.table is None else [(LoadDestination.TABLE, [lowered.table])]
        row_blocks = np.split(self.sums, self.task_count)
        for rows, sweep, channels in product(
            row_blocks, range(sweep_count), self.get_channel_blocks()
        ):
            task_records = records if lowered.fields.get("shared_record") else records[channels]
            loads.append((LoadDestination.RECORDS, [task_records]))
            yield Task(loads, rows[:, channels], has_results=sweep == sweep_count - 1)
            loads = []


@dataclass
class Task:
    loads: list
    sums: np.ndarray
    has_results: bool = True

    def iterate_words(self, word_bytes):
        for destination, rows in self.loads:
            for row_index, row in enumerate(rows):
                data = row.tobytes()
                for start in range(0, len(data), word_bytes):
                    row_end = start + word_bytes >= len(data)
                    word = data[start : start + word_bytes].ljust(word_bytes, b"\x7f")
                    yield {
                        "valid": True,
                        "destination": int(destination),
                        "data": int.from_bytes(word, "little"),
                        "byte_valid": (1 << min(word_bytes, len(data) - start)) - 1,
                        "row_end": row_end,
                        "load_end": row_end and row_index == len(rows) - 1,
                    }

    def iterate_groups(self, design):
        lane_count, bits = design.sizes.drain_lanes, design.formats.sum.bits
        for row_index, row in enumerate(self.sums.tolist()):
            for start in range(0, len(row), lane_count):
                values, row_end = row[start : start + lane_count], start + lane_count >= len(row)
                yield {
                    "data": sum(value % (1 << bits) << n * bits for n, value in enumerate(values)),
                    "count": len(values),
                    "row_end": row_end,
                    "task_end": row_end and row_index == len(self.sums) - 1,
                }


def drive_members(interface, values):
    for name, value in values.items():
        getattr(interface, name).next = value


def play_job(ports, job, design, stall_rate, rng):
    drive_members(ports.fields, dict.fromkeys(vars(ports.fields), 0) | job.get_fields(design))
    ports.words.valid.next = ports.source.valid.next = False
    yield from (None for _ in range(FIELD_SETUP_CYCLES))

    tasks = list(job.iterate_tasks(design))
    groups = deque(group for task in tasks for group in task.iterate_groups(design))
    delivering = [task for task in tasks if task.has_results]
    expected_groups = deque(group for task in delivering for group in task.iterate_groups(design))
    words = deque()
    unloaded = deque(task for task in tasks if task.loads)
    outstanding, offered, cycle = 0, False, 0
    bits = design.formats.sum.bits
    while expected_groups:
        if unloaded and outstanding < VECTOR_TASKS:
            outstanding += 1
            words.extend(unloaded.popleft().iterate_words(design.sizes.word_bytes))
        if words and rng.random() >= stall_rate:
            drive_members(ports.words, words.popleft())
        else:
            other_word = {"valid": rng.random() < 0.5, "destination": int(LoadDestination.HELD)}
            drive_members(ports.words, other_word)
        if groups and not offered and cycle >= job.first_group_cycle and rng.random() >= stall_rate:
            drive_members(ports.source, groups.popleft())
            offered = True
        ports.source.valid.next = offered
        # Long stalls fill the queue.
        ports.sink.ready.next = rng.random() >= stall_rate and not (
            stall_rate and cycle % 256 > 150
        )
        yield
        cycle += 1
        offered = offered and not ports.source.ready
        outstanding -= int(ports.task_done)
        job.overflow_count += int(ports.overflow)
        if ports.sink.valid and ports.sink.ready:
            group = expected_groups.popleft()
            assert all(getattr(ports.sink, n) == group[n] for n in ("count", "row_end", "task_end"))
            data = int(ports.sink.data)
            job.results += [(data >> n * bits) % (1 << bits) for n in range(group["count"])]
            job.result_cycles.append(cycle)
    assert outstanding == 0


def run_jobs(design, jobs, stall_rate=0.0):
    """Checks every result that fits a sum, and that an overflow is reported for just the others."""

    def drive_jobs(ports):
        rng = random.Random(0)
        for job in jobs:
            yield from play_job(ports, job, design, stall_rate, rng)

    device = Device(
        ports=lambda: SimpleNamespace(
            fields=VectorFields(design),
            words=DmaReadData(design),
            source=ResultGroups(design),
            sink=ResultGroups(design),
            task_done=flag(),
            overflow=flag(),
        ),
        build=lambda clk, reset, p: vector_unit(
            clk, reset, p.fields, p.words, p.source, p.sink, p.task_done, p.overflow, design
        ),
        inputs=("fields.*", "words.*", "source.[!r]*", "source.row_end", "sink.ready"),
    )
    recording = record(device, drive_jobs, when={"sink.[!v]*": "sink.valid"}, max_cycles=20_000)
    limit = 1 << design.formats.sum.bits - 1
    for job in jobs:
        expected = job.compute_expected(design)
        fits = (expected >= -limit) & (expected < limit)
        modulus = 1 << design.formats.output.bits if job.is_narrow else 2 * limit
        results = np.array(job.results) % modulus
        assert np.array_equal(results[fits], expected[fits] % modulus), job.get_fields(design)
        assert (job.overflow_count == 0) == fits.all(), job.get_fields(design)
    return recording
