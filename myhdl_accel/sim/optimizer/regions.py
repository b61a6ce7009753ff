"""Which processes are skipped together, and which signals wake them."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from myhdl_accel.hdl.netlist import BIT, Assign, Body, Branch, Constant, Expression, If, Net
from myhdl_accel.sim.optimizer.activity import DATA_BITS, split_by_instance
from myhdl_accel.sim.optimizer.netlist import (
    Netlist,
    Process,
    Signal,
    list_condition_signals,
    list_read_signals,
    sort_dependencies_first,
)

MAX_REGISTER_COUNT = 64
"""An instance with more is split into the instances inside it."""
MIN_REGISTER_COUNT = 4
"""Instances with fewer share a region with their siblings."""
MIN_CONTROL_FANOUT = 12
"""A register that is the condition of this many processes is a clock enable or a reset."""


class Region(NamedTuple):
    process: Process
    skippable: bool


@dataclass(frozen=True, slots=True)
class ActiveBranch(If):
    """Statements that keep their region awake whenever they run, so they need no change detection
    and nothing that they read is watched. The one condition is always true."""


def find_regions(netlist: Netlist, busy: Collection[Process]) -> list[Region]:
    """In the order in which they run. The busy region is the last."""
    busy_processes = [process for process in netlist.processes if process in busy]
    others = [process for process in netlist.processes if process not in busy]
    sources = (*netlist.inputs, *(s for process in busy_processes for s in process.writes))
    data = {s for s in sources if s.total_bits >= DATA_BITS and not s.depth}
    marker = _BranchMarker(netlist, data, _find_controls(netlist, others))
    blocks = (marker.mark(_join(block, netlist)) for block in _partition(others, 1))
    return [
        *(Region(Process(body), True) for body in blocks),
        Region(Process(_join(busy_processes, netlist)), False),
    ]


def list_watched_signals(body: Body) -> Iterator[Signal]:
    """What `body` reads outside its active branches."""
    for statement in body:
        if isinstance(statement, Assign):
            yield from list_read_signals((statement,))
        elif not isinstance(statement, ActiveBranch):
            yield from list_condition_signals(statement)
            for branch in statement.branches:
                yield from list_watched_signals(branch.body)
            yield from list_watched_signals(statement.otherwise)


def _partition(processes: list[Process], depth: int) -> Iterator[list[Process]]:
    small = []
    for block in split_by_instance(processes, depth):
        register_count = sum(len(process.writes) for process in block)
        if register_count < MIN_REGISTER_COUNT:
            small += block
        elif register_count <= MAX_REGISTER_COUNT or len(block[0].path) < depth:
            yield block
        else:
            yield from _partition(block, depth + 1)
    if small:
        yield small


def _join(processes: list[Process], netlist: Netlist) -> Body:
    """Each process comes before those whose registers it reads, except in a cycle."""
    writers = {signal: process for process in processes for signal in process.writes}

    def list_writers(process: Process) -> list[Process]:
        return [writers[s] for s in netlist.find_cone(process.reads).sources if s in writers]

    order = reversed(sort_dependencies_first(processes, list_writers))
    return tuple(statement for process in order for statement in process.body)


def _is_reset(branch: Branch) -> bool:
    return all(isinstance(s, Assign) and isinstance(s.value, Constant) for s in branch.body)


def _find_controls(netlist: Netlist, processes: list[Process]) -> set[Expression]:
    """The conditions that test a reset, or the clock enable of a unit that stops while idle."""
    fanouts: Counter[Expression] = Counter()
    for process in processes:
        branches = (s.branches[0] for s in process.body if isinstance(s, If))
        fanouts.update(
            {
                branch.condition
                for branch in branches
                if _is_reset(branch)
                or (isinstance(branch.condition, Net) and branch.condition not in netlist.wires)
            }
        )
    return {condition for condition, fanout in fanouts.items() if fanout >= MIN_CONTROL_FANOUT}


@dataclass(frozen=True)
class _BranchMarker:
    """A branch is active if it tests a control, or is conditional and reads `data`, which changes
    in nearly every cycle."""

    netlist: Netlist
    data: set[Signal]
    controls: set[Expression]

    def mark(self, body: Body, is_conditional: bool = False) -> Body:
        if is_conditional and any(map(self._reads_data, body)):
            return _activate(body)
        return tuple(self._mark_branches(statement, is_conditional) for statement in body)

    def _mark_branches(self, statement: Assign | If, is_conditional: bool) -> Assign | If:
        if isinstance(statement, Assign):
            return statement
        branches = []
        for branch in statement.branches:
            if branch.condition in self.controls:
                branches.append(Branch(branch.condition, _activate(branch.body)))
                is_conditional |= not _is_reset(branch)
            else:
                branches.append(Branch(branch.condition, self.mark(branch.body, True)))
                is_conditional = True
        return If(tuple(branches), self.mark(statement.otherwise, is_conditional))

    def _reads_data(self, statement: Any) -> bool:
        is_if = isinstance(statement, If)
        reads = list_condition_signals(statement) if is_if else list_read_signals((statement,))
        return not self.data.isdisjoint(self.netlist.find_cone(reads).sources)


def _activate(body: Body) -> Body:
    return (ActiveBranch((Branch(Constant(BIT, 1), body),)),)
