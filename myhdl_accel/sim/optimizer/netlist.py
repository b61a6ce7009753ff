"""The flat netlist on which the passes work. Bodies are those of `hdl.netlist`."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from myhdl_accel.hdl.netlist import (
    Assign,
    Body,
    Branch,
    Concat,
    Constant,
    Expression,
    If,
    Index,
    Net,
    Slice,
    Type,
    list_read_nets,
    list_written_nets,
    walk_expression,
)

WORD_BITS = 64
"""Verilator holds a wider value in an array of words."""


@dataclass(frozen=True, slots=True, eq=False)
class Signal(Net):
    """A net of the flat design, compared by identity."""

    lane_count: int = 0
    """Nonzero for an array with an element, or a memory, for each lane of a loop."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def add_prefix(self, prefix: str) -> Signal:
        """A new signal of the same type."""
        return replace(self, name=f"{prefix}_{self.name}")

    @property
    def total_bits(self) -> int:
        """Of all lanes, and of one word if it is a memory."""
        return self.type.width * max(1, self.lane_count)


LANE = Signal("Lane", Type(32), variable=True)
"""The loop index. A statement that depends on it runs for each lane of the array that it writes."""


@dataclass(frozen=True, eq=False)
class Process:
    """A clocked process, or the logic of one wire."""

    body: Body
    path: tuple[str, ...] = ()
    """The instance names above it."""
    name: str = ""

    @cached_property
    def reads(self) -> list[Signal]:
        return list_read_signals(self.body)

    @cached_property
    def writes(self) -> list[Signal]:
        return list_written_signals(self.body)


class Cone(NamedTuple):
    wires: list[Signal]
    """Each after those that it reads."""
    sources: list[Signal]
    """The registers, memories and inputs that the wires depend on."""


@dataclass(frozen=True)
class Netlist:
    inputs: list[Signal]
    outputs: Process
    """Assigns each output port."""
    processes: list[Process]
    wires: Mapping[Signal, Process]
    """Until they are folded, in topological order."""

    def find_cone(self, signals: Iterable[Signal], known: Container[Signal] = ()) -> Cone:
        """All that `signals` depend on within a cycle, themselves included, up to those `known`."""

        def is_wire(signal: Signal) -> bool:
            return signal in self.wires and signal not in known

        cone = Cone([], [])
        for signal in sort_dependencies_first(
            signals, lambda signal: self.wires[signal].reads if is_wire(signal) else ()
        ):
            (cone.wires if is_wire(signal) else cone.sources).append(signal)
        return cone


def sort_dependencies_first[Item: Hashable](
    items: Iterable[Item], get_dependencies: Callable[[Item], Iterable[Item]]
) -> list[Item]:
    """A depth-first postorder, which breaks each cycle at an arbitrary edge."""
    order, seen = [], set()
    stack = [(item, False) for item in items]
    while stack:
        item, is_finished = stack.pop()
        if is_finished:
            order.append(item)
        elif item not in seen:
            seen.add(item)
            stack += [(item, True), *((other, False) for other in get_dependencies(item))]
    return order


def list_read_signals(body: Body) -> list[Any]:
    return [net for net in list_read_nets(body) if not net.variable]


def list_written_signals(body: Body) -> list[Any]:
    return [net for net in list_written_nets(body) if not net.variable]


def list_condition_signals(statement: If) -> list[Signal]:
    conditions = tuple(Branch(branch.condition, ()) for branch in statement.branches)
    return list_read_signals((If(conditions),))


def list_bodies(statement: If) -> list[Body]:
    return [*(branch.body for branch in statement.branches), statement.otherwise]


def replace_bodies(statement: If, bodies: Iterable[Body]) -> If:
    *inner, otherwise = bodies
    conditions = (branch.condition for branch in statement.branches)
    return type(statement)(tuple(map(Branch, conditions, inner, strict=True)), otherwise)


def depends_on_lane(statement: Assign | If) -> bool:
    """Whether `statement` needs a loop around it. An `If` on common conditions does not."""
    if isinstance(statement, Assign):
        roots: list[Expression] = [statement.target]
    else:
        roots = [branch.condition for branch in statement.branches]
    return any(node is LANE for root in roots for node in walk_expression(root))


def find_stale_signals(body: Body) -> set[Signal]:
    """Those that `body` may read after it has assigned them, and so cannot update in place."""
    stale = set()

    def visit(statements: Body, written: set[Signal]) -> set[Signal]:
        for statement in statements:
            if isinstance(statement, Assign):
                stale.update(written.intersection(list_read_signals((statement,))))
                written.update(list_written_signals((statement,)))
            else:
                stale.update(written.intersection(list_condition_signals(statement)))
                written.update(*(visit(inner, set(written)) for inner in list_bodies(statement)))
        return written

    visit(body, set())
    return stale


type Rule = Callable[[Any], Any]
"""Gives the replacement of an expression, or None to rewrite its operands instead."""


def rewrite_expression(expression: Any, rule: Rule) -> Any:
    if (replacement := rule(expression)) is not None:
        return replacement
    if isinstance(expression, Net | Constant):
        return expression
    if isinstance(expression, Concat):
        return Concat(expression.type, tuple(rewrite_expression(p, rule) for p in expression.parts))
    fields = (getattr(expression, name) for name in expression.__match_args__)
    return type(expression)(
        *(f if isinstance(f, Type | str | int) else rewrite_expression(f, rule) for f in fields)
    )


def rewrite_target(target: Any, rule: Rule, replace_net: Callable[[Any], Any]) -> Any:
    """`rule` applies to the indices, and `replace_net` to the net that is assigned."""
    if isinstance(target, Net):
        return replace_net(target)
    operand = rewrite_target(target.operand, rule, replace_net)
    if isinstance(target, Slice):
        return Slice(target.type, operand, target.low)
    return Index(target.type, operand, rewrite_expression(target.index, rule))


def rewrite_body(
    body: Body, rule: Rule, replace_target: Callable[[Any], Any] = lambda net: net
) -> Body:
    """Apply `rule` to all that `body` reads, and `replace_target` to each net that it assigns."""

    def visit(statement: Assign | If) -> Assign | If:
        if isinstance(statement, Assign):
            target = rewrite_target(statement.target, rule, replace_target)
            return Assign(target, rewrite_expression(statement.value, rule))
        branches = tuple(
            Branch(rewrite_expression(condition, rule), tuple(map(visit, inner)))
            for condition, inner in statement.branches
        )
        return If(branches, tuple(map(visit, statement.otherwise)))

    return tuple(map(visit, body))
