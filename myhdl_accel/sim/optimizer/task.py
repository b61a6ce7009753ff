"""Prints one region as a Verilog task, which updates its registers in place.

Verilator keeps a task's variables in the processor's registers. So the task computes its own copy
of each wire that it reads, and saves the old value of any register that it reads after writing.
"""

from collections import Counter
from collections.abc import Container, Iterator
from typing import Any

from myhdl_accel.hdl.netlist import (
    BIT,
    Assign,
    Body,
    Branch,
    Expression,
    If,
    Mux,
    Net,
    Type,
    get_target_net,
    list_written_nets,
)
from myhdl_accel.hdl.verilog import format_body, format_expression
from myhdl_accel.sim.optimizer.netlist import (
    WORD_BITS,
    Netlist,
    Signal,
    depends_on_lane,
    find_stale_signals,
    list_bodies,
    list_condition_signals,
    list_read_signals,
    list_written_signals,
    replace_bodies,
)
from myhdl_accel.sim.optimizer.printing import (
    format_copy,
    format_loop,
    format_signal,
    lower_expression,
)
from myhdl_accel.sim.optimizer.regions import ActiveBranch, Region

MAX_LOCAL_BITS = 256
"""Verilator would clear a wider variable of a task in every cycle, even if it is not called."""


class Task:
    def __init__(self, region: Region, netlist: Netlist, shared: Container[Signal]) -> None:
        """The `shared` registers must not change before all regions have run."""
        self.skippable, self.registers = region.skippable, dict.fromkeys(region.process.writes)
        self._body = _insert_wires(region.process.body, netlist, set())
        stale = find_stale_signals(self._body)
        memories = [signal for signal in self.registers if signal.depth]
        self.deferred = {signal for signal in memories if signal in stale or signal in shared}
        """Memories, too large to copy, whose writes stay non-blocking."""
        plain = [signal for signal in self.registers if not signal.depth]
        # The busy region runs last, so the others can read its registers where they are.
        self.copies = {s: s.add_prefix("Own") for s in plain if s in shared and self.skippable}
        self._olds = {signal: signal.add_prefix("Old") for signal in plain if signal in stale}
        self._read_names: dict[Net, Signal] = dict(self.copies.items())
        self._temporaries: dict[object, Signal] = {}

    def format(self, name: str, moved_flag: str) -> tuple[list[str], list[Signal]]:
        """The task, and the variables to declare outside it.

        It sets `moved_flag` if its next run could differ from this one.
        """
        lines = []
        for statement in self._body:
            for signal in list_written_signals((statement,)):
                if signal in self._olds and self._read_names.get(signal) is not self._olds[signal]:
                    lines += format_copy(self._olds[signal], self.copies.get(signal, signal))
                    self._read_names[signal] = self._olds[signal]
            lines += self._format_statement(statement, self.skippable)
        nets: list[Any] = [
            net for net in list_written_nets(self._body) if net not in self.registers
        ]
        nets += [*self._olds.values(), *self._temporaries.values()]
        is_local = {net: not net.lane_count and net.type.width <= MAX_LOCAL_BITS for net in nets}
        return [
            f"task {name};",
            "reg Changed;",
            *(format_signal(net) for net in nets if is_local[net]),
            f"begin Changed = {int(not self.skippable)};",
            *lines,
            f"if (Changed) {moved_flag} = 1;" if moved_flag else "",
            "end endtask",
        ], [net for net in nets if not is_local[net]]

    def _format_statement(
        self, statement: Assign | If, detect: bool, in_loop: bool = False
    ) -> list[str]:
        if not in_loop and depends_on_lane(statement):
            arrays: list[Any] = list_written_nets((statement,))
            if all(array.type.width <= WORD_BITS for array in arrays):
                return format_loop(
                    arrays[0], [*self._format_predicated((statement,), detect, None)]
                )
            return format_loop(arrays[0], self._format_statement(statement, detect, True))
        if isinstance(statement, Assign):
            return self._format_assignment(statement, detect, None)
        is_active = isinstance(statement, ActiveBranch)
        *bodies, otherwise = (
            [
                line
                for inner in body
                for line in self._format_statement(inner, detect and not is_active, in_loop)
            ]
            for body in list_bodies(statement)
        )
        if is_active:
            return ["Changed = 1;", *bodies[0]]
        lines = []
        for index, (branch, body) in enumerate(zip(statement.branches, bodies, strict=True)):
            condition = format_expression(self._lower_read(branch.condition))
            if otherwise or index < len(bodies) - 1:
                # Resets and other exceptions come first. The hint moves them out of the hot code.
                condition = f"`UNLIKELY({condition})"
            lines += [f"{'end else ' * bool(index)}if ({condition}) begin", *body]
        return [*lines, "end else begin", *otherwise, "end"] if otherwise else [*lines, "end"]

    def _format_predicated(self, body: Body, detect: bool, predicate: Net | None) -> Iterator[str]:
        """A loop's body without branches, which would keep the compiler from vectorising it."""
        for statement in body:
            match statement:
                case Assign():
                    yield from self._format_assignment(statement, detect, predicate)
                case ActiveBranch([Branch(_, inner)]):
                    assert predicate
                    yield f"Changed |= {predicate.name};"
                    yield from self._format_predicated(inner, False, predicate)
                case If([Branch(condition, [Assign() as only])], []) if not predicate:
                    yield from self._format_assignment(only, detect, self._lower_read(condition))
                case If():
                    yield from self._format_predicated_branches(statement, detect, predicate)

    def _format_predicated_branches(
        self, statement: If, detect: bool, predicate: Net | None
    ) -> Iterator[str]:
        remaining = predicate.name if predicate else "1'b1"
        for condition, inner in statement.branches:
            taken, others = (self._get_temporary(len(self._temporaries), BIT) for _ in range(2))
            test = format_expression(self._lower_read(condition))
            yield f"{taken.name} = {remaining} & ({test});"
            yield f"{others.name} = {remaining} ^ {taken.name};"
            yield from self._format_predicated(inner, detect, taken)
            remaining = others.name
        yield from self._format_predicated(statement.otherwise, detect, others)

    def _format_assignment(
        self, statement: Assign, detect: bool, predicate: Expression | None
    ) -> list[str]:
        net, size = get_target_net(statement.target), statement.target.type
        value = self._lower_read(statement.value)
        target = lower_expression(statement.target, self.copies, self._read_names)
        if predicate:
            value = Mux(size, predicate, value, target)
        if net in self.deferred:
            return [*format_body((Assign(target, value),), lambda _: "<="), "Changed = 1;"]
        if not detect or net not in self.registers:
            return _format_assignments(Assign(target, value))
        new = self._get_temporary(size, size)
        compute, update = _format_assignments(Assign(new, value), Assign(target, new))
        return [compute, f"Changed |= {format_expression(target)} !== {new.name};", update]

    def _get_temporary(self, key: object, size: Type) -> Signal:
        # Tasks share the wide ones that have equal names.
        name = f"T{len(self._temporaries)}_{size.width}{'s' * size.signed}"
        return self._temporaries.setdefault(key, Signal(name, size))

    def _lower_read(self, expression: Expression) -> Expression:
        return lower_expression(expression, self._read_names, self._read_names)


def _format_assignments(*assignments: Assign) -> list[str]:
    return format_body(assignments, lambda _: "=")


def _insert_wires(body: Body, netlist: Netlist, computed: set[Signal]) -> Body:
    """Compute each wire in the innermost branch that contains all of its uses."""
    computed = set(computed)

    def list_wires(signals: list[Signal]) -> list[Signal]:
        return netlist.find_cone(signals, computed).wires

    reads = [list_read_signals((statement,)) for statement in body]
    cones = list(map(list_wires, reads))
    use_counts = Counter(wire for cone in cones for wire in cone)
    reader_counts = Counter(signal for wire in use_counts for signal in netlist.wires[wire].reads)
    # A wire that only one other wire reads is inserted into the logic of that one.
    private = {wire for wire, count in reader_counts.items() if count == 1}.difference(*reads)
    statements: list[Assign | If] = []
    for statement, cone in zip(body, cones, strict=True):
        branching = statement if isinstance(statement, If) else None
        if cone and branching and not depends_on_lane(branching):
            inner = (list_wires(list_read_signals(branch)) for branch in list_bodies(branching))
            counts = Counter(wire for wires in inner for wire in wires)
            tested = set(list_wires(list_condition_signals(branching)))
            cone = [w for w in cone if use_counts[w] > 1 or counts[w] > 1 or w in tested]
        else:
            branching = None
        for wire in cone:
            if wire not in computed and wire not in private:
                computed.add(wire)
                statements += _insert_wires(netlist.wires[wire].body, netlist, computed)
        if branching:
            bodies = (_insert_wires(branch, netlist, computed) for branch in list_bodies(branching))
            statement = replace_bodies(branching, bodies)
        statements.append(statement)
    return tuple(statements)
