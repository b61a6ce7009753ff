"""Clean-up of a translated body: dead assignments, and the order of combinational logic."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import filterfalse

from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import (
    Assign,
    Body,
    Branch,
    Constant,
    If,
    Net,
    Process,
    Statement,
    get_target_net,
    list_read_nets,
    list_written_nets,
    walk_statements,
)


def slice_body(body: Body, signals: Collection[Net]) -> Body:
    """The statements that can affect `signals`."""

    def visit(statements: Body, live: set[Net]) -> Body:
        """`live` holds the variables that are read later, and is updated in place."""
        live_statements: list[Statement] = []
        for statement in reversed(statements):
            if isinstance(statement, Assign):
                net = get_target_net(statement.target)
                if net in (live if net.variable else signals):
                    if statement.target == net:
                        live.discard(net)
                    live.update(list_read_nets((statement,)))
                    live_statements.append(statement)
                continue
            bodies = [*(branch.body for branch in statement.branches), statement.otherwise]
            live_sets = [set(live) for _ in bodies]
            *bodies, otherwise = map(visit, bodies, live_sets, strict=False)
            while bodies and not bodies[-1] and not otherwise:
                bodies.pop()
            if bodies:
                conditions = [branch.condition for branch in statement.branches]
                live.clear()
                live.update(
                    *live_sets, list_read_nets((If((*(Branch(c, ()) for c in conditions),)),))
                )
                live_statements.append(
                    If(
                        tuple(map(Branch, conditions, bodies, strict=False)),
                        otherwise,
                        statement.comment,
                    )
                )
        return tuple(reversed(live_statements))

    return visit(body, set())


def list_written_signals(body: Body) -> list[Net]:
    return [net for net in list_written_nets(body) if not net.variable]


def separate_constants(body: Body) -> tuple[Body, Body]:
    """Splits off each register that is only ever assigned its initial value, and so is constant."""
    assignments = (each for each in walk_statements(body) if isinstance(each, Assign))
    counts = Counter(get_target_net(each.target) for each in assignments)

    def is_constant(statement: Statement) -> bool:
        match statement:
            case Assign(Net() as net, Constant(_, value)):
                return net.initial == (value,) and counts[net] == 1
        return False

    return tuple(filter(is_constant, body)), tuple(filterfalse(is_constant, body))


def split_combinational(process: Process) -> Iterator[Process]:
    """A continuous assignment for each signal that needs no more, and then the rest.

    MyHDL evaluates a process again when one of its own outputs changes, and `always @*` does not.
    So a process that reads its own outputs becomes one process for each.
    """
    others, comment = [], process.comment
    for signal in list_written_signals(process.body):
        part = replace(process, body=slice_body(process.body, {signal}), comment=comment)
        if signal in list_read_nets(part.body):
            raise ConversionError("a combinational process computes a signal from itself")
        if part.is_continuous:
            comment = ""
            yield part
        else:
            others.append(signal)
    has_feedback = not {*others}.isdisjoint(list_read_nets(slice_body(process.body, others)))
    for group in [[signal] for signal in others] if has_feedback else [others] * bool(others):
        body = slice_body(process.body, group)
        yield replace(process, body=(*_assign_defaults(body), *body), comment=comment)
        comment = ""


def _assign_defaults(body: Body) -> Iterator[Assign]:
    """Without a default, tools report a latch for a variable that only some branches assign."""
    assigned = _find_always_assigned(body)
    for net in list_written_nets(body):
        if net.variable and net not in assigned:
            yield Assign(net, Constant(net.type, 0))


def _find_always_assigned(body: Body) -> set[object]:
    assigned: set[object] = set()
    for statement in body:
        if isinstance(statement, Assign):
            assigned.add(statement.target)
        else:
            branches = (_find_always_assigned(branch.body) for branch in statement.branches)
            assigned |= _find_always_assigned(statement.otherwise).intersection(*branches)
    return assigned
