"""Finds the groups of equal processes that can run as the lanes of one loop."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from myhdl_accel.hdl.netlist import Body, Expression, Net, Slice
from myhdl_accel.sim.optimizer.netlist import Process, rewrite_body

MIN_LANE_COUNT = 4
_INDEX = re.compile(r"_(\d+)(?=_|$)")
"""The converter appends its index to the name of each member of a list."""

type Lanes = tuple[Any, ...]
"""An expression for each lane."""


class Template(NamedTuple):
    """A process with a numbered slot for each operand. Equal processes have equal bodies."""

    body: Body
    operands: dict[Net, Expression]


@dataclass(frozen=True, eq=False)
class Group:
    processes: tuple[Process, ...]
    body: Body
    operands: dict[Net, Lanes]
    path: tuple[str, ...] = ()
    """Ends at the list of instances over which the lanes run."""


def create_template(process: Process) -> Template:
    """An operand is a net, or a slice of a signal: lanes may read different parts of one word."""
    slots: dict[Expression, Net] = {}

    def get_slot(node: Any) -> Net | None:
        if isinstance(node, Net):
            slot = Net(str(len(slots)), node.type, node.depth, node.variable)
        elif isinstance(node, Slice) and isinstance(node.operand, Net):
            if node.operand.variable:
                return None
            slot = Net(str(len(slots)), node.type)
        else:
            return None
        return slots.setdefault(node, slot)

    body = rewrite_body(process.body, get_slot, get_slot)
    return Template(body, {slot: operand for operand, slot in slots.items()})


def create_group(
    processes: Sequence[Process], templates: Sequence[Template], path: tuple[str, ...] = ()
) -> Group:
    slots = templates[0].operands
    operands = {slot: tuple(template.operands[slot] for template in templates) for slot in slots}
    return Group(tuple(processes), templates[0].body, operands, path)


def is_uniform(lanes: Lanes) -> bool:
    return all(operand == lanes[0] for operand in lanes)


class _Member(NamedTuple):
    indices: tuple[int, ...]
    process: Process
    template: Template


def find_groups(processes: Iterable[Process]) -> Iterator[Group]:
    """Equal processes in lists of instances have an axis for each list. The lanes run along the
    axes on which most operands are common, such as the cells that share a RAM address."""
    families: dict[tuple[tuple[str, ...], Body], list[_Member]] = defaultdict(list)
    repeats: Counter[object] = Counter()
    for process in processes:
        template, names = create_template(process), (*process.path, process.name)
        indices = [int(index) for name in names for index in _INDEX.findall(name)]
        # The stages of an inlined delay line have one name, so their order is one more axis.
        stems = *(_INDEX.sub("#", name) for name in names), "#"
        family = families[stems, template.body]
        family.append(_Member((*indices, repeats[id(family), names]), process, template))
        repeats[id(family), names] += 1
    large = [(stems, f) for (stems, _), f in families.items() if len(f) >= MIN_LANE_COUNT]
    scores: Counter[object] = Counter()
    for stems, family in large:
        for position, axis in enumerate(_list_axes(stems)):
            line = max(_split_along(family, [position]), key=len)
            if len(line) > 1:
                scores[axis] += sum(map(is_uniform, _gather_members(line).operands.values()))
    for stems, family in large:
        yield from _select_groups(family, _list_axes(stems), scores)


def _list_axes(stems: tuple[str, ...]) -> list[tuple[tuple[str, ...], int]]:
    """For each index, the path of its list and its position in that name."""
    return [
        (stems[: depth + 1], position)
        for depth, stem in enumerate(stems)
        for position in range(stem.count("#"))
    ]


def _select_groups(
    family: list[_Member], axes: list[tuple[tuple[str, ...], int]], scores: Counter[object]
) -> list[Group]:
    positions = sorted(range(len(axes)), key=lambda position: -scores[axes[position]])
    for count in range(1, len(axes) + 1):
        lines = _split_along(family, positions[:count])
        if lines := [line for line in lines if len(line) >= MIN_LANE_COUNT]:
            list_path, _ = axes[min(positions[:count])]
            return [_gather_members(line, list_path) for line in lines]
    return []


def _split_along(family: list[_Member], positions: list[int]) -> list[list[_Member]]:
    lines = defaultdict(list)
    for member in sorted(family, key=lambda member: member.indices):
        others = (n for position, n in enumerate(member.indices) if position not in positions)
        lines[tuple(others)].append(member)
    return list(lines.values())


def _gather_members(members: list[_Member], list_path: tuple[str, ...] = ()) -> Group:
    _, processes, templates = zip(*members, strict=True)
    path, depth = processes[0].path, len(list_path)
    if depth <= len(path):
        path = (*path[: depth - 1], *list_path[-1:])
    return create_group(processes, templates, path)
