"""Predicts from a design's structure which processes change state in nearly every cycle of a job.

Those are never skipped, so they need no change detection. A wrong prediction costs only time.
"""

from collections import defaultdict
from collections.abc import Iterable

from myhdl_accel.sim.optimizer.netlist import Netlist, Process

DATA_BITS = 32
"""A signal of at least this width counts as data."""
MIN_COUNTER_COUNT = 4


def find_busy_processes(netlist: Netlist, engine_path: tuple[str, ...] | None) -> set[Process]:
    """The instance that holds the engine, the memories that feed it with their output registers,
    and each bank of counters."""
    processes, busy = netlist.processes, set()
    data_sources = {
        process: {s for s in netlist.find_cone(process.reads).sources if s.type.width >= DATA_BITS}
        for process in processes
    }
    if engine_path:
        unit = [p for p in processes if p.path[: len(engine_path) - 1] == engine_path[:-1]]
        writers = {signal: process for process in processes for signal in process.writes}
        memories = {process for process in processes if any(s.depth for s in process.writes)}

        def find_suppliers(process: Process) -> set[Process]:
            return {writers[signal] for signal in data_sources[process] if signal in writers}

        busy.update(unit)
        for supplier in set().union(*map(find_suppliers, unit)):
            if behind := memories & {supplier, *find_suppliers(supplier)}:
                busy.update([supplier], behind)
    counters = {process for process in processes if data_sources[process] == {*process.writes}}
    for depth in range(max((len(process.path) for process in counters), default=0)):
        for block in split_by_instance(processes, depth):
            if len(counters.intersection(block)) >= max(MIN_COUNTER_COUNT, len(block) / 2):
                busy.update(block)
    return busy


def split_by_instance(processes: Iterable[Process], depth: int) -> list[list[Process]]:
    blocks = defaultdict(list)
    for process in processes:
        blocks[process.path[:depth]].append(process)
    return list(blocks.values())
