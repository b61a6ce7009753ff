"""Translation of processes, once for all that have the same code, constants and signal types."""

import ast
import functools
import inspect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from myhdl import SignalType, intbv

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import (
    BIT,
    Assign,
    Body,
    Branch,
    Constant,
    Edge,
    Expression,
    If,
    Index,
    Net,
    Process,
    Type,
    Unary,
    list_read_nets,
    list_written_nets,
    substitute_process,
)
from myhdl_accel.hdl.translation import dataflow, values
from myhdl_accel.hdl.translation.expressions import Evaluator, look_up
from myhdl_accel.hdl.translation.signals import SignalTable
from myhdl_accel.hdl.translation.statements import LocatedError, MemoryFoundError, translate_body


@dataclass(frozen=True, eq=False)
class Template:
    """Translated processes. The name of each of `nets` is its index."""

    processes: tuple[Process, ...]
    nets: tuple[Net, ...]
    written_indices: frozenset[int]


class Binding(NamedTuple):
    template: Template
    signals: Sequence[Any]
    """The signal or memory for each of `template.nets`."""


class ProcessTranslator:
    def __init__(self) -> None:
        self.memories: dict[int, list[Any]] = {}
        """The lists of signals that become memories, by `id`."""
        self.found_memory = False
        """Set when a list turns out to be a memory, which invalidates earlier bindings."""
        self._cache: dict[Hashable, tuple[Template, list[Any]]] = {}
        self._identified: list[Any] = []

    def bind(self, process: Any) -> Binding:
        """`process` is the result of `always`, `always_comb` or `always_seq`."""
        triggers = internals.get_triggers(process)
        function = process.func
        signals: list[Any] = []
        indices: dict[int, int] = {}
        node = internals.parse_function(function).node
        operands = [_resolve(function, path) for path in _list_references(node)]
        key = node, self._describe((triggers, *operands), signals, indices)
        if key not in self._cache:
            try:
                template, used = self._translate(function, triggers)
            except MemoryFoundError as found:
                self.memories[id(found.words)], self.found_memory = found.words, True
                return self.bind(process)
            # A signal that is reached through an object has the same identity whenever keys match.
            self._cache[key] = template, [indices.get(id(signal), signal) for signal in used]
        template, sources = self._cache[key]
        return Binding(template, [signals[each] if type(each) is int else each for each in sources])

    def bind_shadow(self, signal: Any, parts: Sequence[Any], low: int) -> Binding:
        """The assignment that drives a `ConcatSignal`, or a slice such as `word(8, 0)`."""
        table = SignalTable(self.memories)
        evaluator = Evaluator(None, table)
        target = table.get_net(signal)
        whole = values.concatenate(*map(evaluator.get_value, parts))
        shifted = values.shift_right(whole, values.make_constant(low))
        value = values.wrap(shifted, Type(target.type.width))
        process = Process("shadow", (Assign(target, evaluator.lower(value, target.type)),))
        if process not in self._cache:
            self._cache[process] = Template((process,), (*table.nets.values(),), frozenset([0])), []
        return Binding(self._cache[process][0], table.signals)

    def _describe(self, value: Any, signals: list[Any], indices: dict[int, int]) -> Any:
        """All that translation can depend on. It collects the signals in order of appearance."""
        if isinstance(value, SignalType | list):
            if id(value) in indices:
                return indices[id(value)]
            indices[id(value)] = len(signals)
            signals.append(value)
        if isinstance(value, SignalType):
            return type(value), self._describe(internals.get_initial_value(value), [], {})
        if isinstance(value, intbv):
            return type(value), int(value), value.min, value.max, len(value)
        if isinstance(value, int | str | None):
            return type(value), value
        if isinstance(value, tuple | list):
            items = tuple(self._describe(item, signals, indices) for item in value)
            if isinstance(value, list) and len(value) != len(items):
                # A list that creates its words on demand can only be a memory.
                self.memories[id(value)] = value
            return type(value), len(value), id(value) in self.memories, items
        self._identified.append(value)
        return object, id(value)

    def _translate(self, function: Any, triggers: internals.Triggers) -> tuple[Template, list[Any]]:
        table = SignalTable(self.memories)
        try:
            processes = _build_processes(function, triggers, table)
        except ConversionError as error:
            if isinstance(error, LocatedError):
                raise
            code = function.__code__
            location = f"{code.co_filename}:{code.co_firstlineno}: in {function.__name__}"
            raise LocatedError(f"{location}: {error}") from None
        # Dead code leaves nets in the table that no statement uses.
        nets: dict[Net, Net] = {}

        def renumber(net: Net) -> Net:
            if net.variable:
                return net
            return nets.setdefault(net, replace(net, name=str(len(nets))))

        renumbered = tuple(substitute_process(process, renumber) for process in processes)
        written = (net for each in renumbered for net in dataflow.list_written_signals(each.body))
        template = Template(renumbered, (*nets.values(),), frozenset(int(n.name) for n in written))
        return template, [table.signals[int(net.name)] for net in nets]


@functools.cache
def _list_references(function: ast.FunctionDef) -> list[tuple[str, ...]]:
    """The dotted names in a function's body, such as `("rows", "valid", "next")`."""
    paths: dict[tuple[str, ...], None] = {}

    def visit(node: ast.AST) -> None:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            for child in ast.iter_child_nodes(node):
                visit(child)
        else:
            paths[node.id, *attributes] = None

    for statement in function.body:
        visit(statement)
    return list(paths)


def _resolve(function: Any, path: tuple[str, ...]) -> Any:
    """None for a name that does not exist, which dead code may use."""
    try:
        value = look_up(function, path[0])
    except ConversionError:
        return None
    for name in path[1:]:
        if isinstance(value, SignalType):
            break
        value = getattr(value, name, None)
    return value


def _build_processes(
    function: Any, triggers: internals.Triggers, table: SignalTable
) -> list[Process]:
    edges = [Edge(table.get_net(signal), rising) for signal, rising in triggers.edges]
    if triggers.has_delay or (edges and triggers.levels) or len(edges) > 2:
        raise ConversionError("a process must wait for one clock edge and at most one reset edge")
    if any(edge.net.type != BIT for edge in edges):
        raise ConversionError("a clock or an asynchronous reset must be a Signal of a bool")
    body = translate_body(function, table)
    body = dataflow.slice_body(body, set(dataflow.list_written_signals(body)))
    if not body:
        return []
    process = Process(function.__name__, body, comment=inspect.getdoc(function) or "")
    if not edges:
        sensitivity = {table.get_net(signal) for signal in triggers.levels}
        reads = {net for net in list_read_nets(body) if not net.variable and not net.depth}
        if sensitivity and not reads <= sensitivity:
            raise ConversionError("the sensitivity list lacks a signal; use always_comb")
        return list(dataflow.split_combinational(process))
    constants, body = dataflow.separate_constants(body)
    processes = [replace(process, body=(each,), comment="") for each in constants]
    if body:
        processes.append(_add_triggers(replace(process, body=body), edges, triggers, table))
    return processes


def _add_triggers(
    process: Process, edges: list[Edge], triggers: internals.Triggers, table: SignalTable
) -> Process:
    body = process.body
    if triggers.reset is not None:
        active = _build_level(Edge(table.get_net(triggers.reset), triggers.reset_level))
        body = (If((Branch(active, _build_reset(body)),), body),)
    if len(edges) == 1:
        return replace(process, body=body, clock=edges[0])
    match body:
        case (If((first, *others), otherwise, comment),):
            rest = (If(tuple(others), otherwise),) if others else otherwise
            for clock, reset in edges, edges[::-1]:
                if first.condition == _build_level(reset):
                    body = (If((first,), rest, comment),)
                    return replace(process, body=body, clock=clock, async_reset=reset)
    raise ConversionError("a process with two edges must be one if statement that tests the reset")


def _build_level(edge: Edge) -> Expression:
    return edge.net if edge.rising else Unary(BIT, "~", edge.net)


def _build_reset(body: Body) -> Body:
    assignments = []
    for net in list_written_nets(body):
        states = {code: name for name, code in net.states}
        address_type = Type(max(1, (net.depth - 1).bit_length()))
        for address, value in enumerate(net.initial):
            target = Index(net.type, net, Constant(address_type, address)) if net.depth else net
            assignments.append(Assign(target, Constant(net.type, value, states.get(value, ""))))
    return tuple(assignments)
