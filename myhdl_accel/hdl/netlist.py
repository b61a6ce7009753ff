"""The typed netlist from which Verilog and VHDL are printed.

No width or signedness is implicit. The operands of `Unary`, `Binary` and `Mux` have the type of the
result, those of `Compare` have one type, and both sides of an `Assign` have one type.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Type(NamedTuple):
    width: int
    signed: bool = False
    vector: bool = True
    """False for a `bool`, which is a `std_logic` in VHDL."""

    @property
    def minimum(self) -> int:
        return -(1 << self.width - 1) if self.signed else 0

    @property
    def maximum(self) -> int:
        return (1 << self.width - self.signed) - 1

    def wrap(self, value: int) -> int:
        """The value of this type that equals `value` modulo `2**width`."""
        return (value - self.minimum) % (1 << self.width) + self.minimum


BIT = Type(1, vector=False)


@dataclass(frozen=True, slots=True)
class Net:
    """A signal, a memory or a process's variable."""

    name: str
    type: Type
    depth: int = 0
    """The word count of a memory, and otherwise 0."""
    variable: bool = False
    """Local to one process, and assigned before it is read in every evaluation."""
    initial: tuple[int, ...] = field(default=(), hash=False)
    """The power-up value of a register, or of each word of a memory. Empty if undefined."""
    states: tuple[tuple[str, int], ...] = ()
    """The name and code of each state, for a signal that holds a `myhdl.enum`."""
    keep: bool = False
    """Yosys must not merge this register into a neighbouring cell."""


@dataclass(frozen=True, slots=True)
class Constant:
    type: Type
    value: int
    name: str = ""
    """The state or Python constant that it stands for, if any."""


@dataclass(frozen=True, slots=True)
class Index:
    """A word of a memory, or a bit of a vector, selected by an unsigned expression."""

    type: Type
    operand: Net
    index: Expression


@dataclass(frozen=True, slots=True)
class Slice:
    """`type.width` bits of a vector, from bit `low` up."""

    type: Type
    operand: Net | Index
    low: int


@dataclass(frozen=True, slots=True)
class Convert:
    """Extends `operand` as its own signedness requires, then reinterprets it. Never truncates."""

    type: Type
    operand: Expression


@dataclass(frozen=True, slots=True)
class Unary:
    type: Type
    operator: str
    """`~` or `-`."""
    operand: Expression


@dataclass(frozen=True, slots=True)
class Binary:
    type: Type
    operator: str
    """One of `+ - & | ^`, or for unsigned operands `/` or `%`."""
    left: Expression
    right: Expression


@dataclass(frozen=True, slots=True)
class Multiply:
    """The operands have the signedness of `type` and at most its width."""

    type: Type
    left: Expression
    right: Expression


@dataclass(frozen=True, slots=True)
class Shift:
    """A shift by an unsigned expression. `>>` is arithmetic if `type` is signed."""

    type: Type
    operator: str
    operand: Expression
    amount: Expression


@dataclass(frozen=True, slots=True)
class Compare:
    type: Type
    operator: str
    """One of `== != < <= > >=`."""
    left: Expression
    right: Expression


@dataclass(frozen=True, slots=True)
class Mux:
    type: Type
    condition: Expression
    if_true: Expression
    if_false: Expression


@dataclass(frozen=True, slots=True)
class Concat:
    """Two or more unsigned parts, the most significant first."""

    type: Type
    parts: tuple[Expression, ...]


type Target = Net | Index | Slice
type Expression = (
    Target | Constant | Convert | Unary | Binary | Multiply | Shift | Compare | Mux | Concat
)


@dataclass(frozen=True, slots=True)
class Assign:
    """Takes effect at once for a variable, and otherwise when the process has finished."""

    target: Target
    value: Expression
    comment: str = ""


class Branch(NamedTuple):
    condition: Expression
    body: Body


@dataclass(frozen=True, slots=True)
class If:
    """Executes the first branch whose condition holds, or else `otherwise`."""

    branches: tuple[Branch, ...]
    otherwise: Body = ()
    comment: str = ""


type Statement = Assign | If
type Body = tuple[Statement, ...]


class Edge(NamedTuple):
    net: Net
    rising: bool


@dataclass(frozen=True, slots=True)
class Process:
    """The only driver of the nets that it assigns. Loops are unrolled.

    A combinational process has no `clock`, and reads no signal that it assigns. A reset is an
    ordinary `If`. With `async_reset`, `body` is one `If` whose only branch is the reset.
    Consecutive processes share a name if they come from one inlined block.
    """

    name: str
    body: Body
    clock: Edge | None = None
    async_reset: Edge | None = None
    comment: str = ""

    @property
    def is_continuous(self) -> bool:
        """Whether it is one combinational assignment to a whole signal."""
        first = self.body[0]
        is_whole = isinstance(first, Assign) and isinstance(first.target, Net)
        return self.clock is None and len(self.body) == 1 and is_whole


class ModulePort(NamedTuple):
    net: Net
    output: bool


class Instance(NamedTuple):
    name: str
    module: Module
    connections: tuple[Net, ...]
    """The parent's net for each of `module.ports`. Both have the same type."""


class CustomCode(NamedTuple):
    """A block's `verilog_code` or `vhdl_code`, which is printed in place of its contents."""

    language: str
    text: str
    nets: tuple[Net, ...]
    """The nets that `text` names."""
    registers: tuple[Net, ...]
    """Those that it assigns procedurally."""


class PrimitiveInstance(NamedTuple):
    """A vendor's cell. Each pin has a constant level, or a port of the module and a bit of it."""

    name: str
    cell: str
    parameters: tuple[tuple[str, str | int], ...]
    pins: tuple[tuple[str, int | tuple[Net, int]], ...]


@dataclass(eq=False)
class Module:
    """One definition, shared by all equal blocks. Its names are legal in both languages."""

    name: str
    block_name: str
    """The name of the block's Python function."""
    docstring: str
    ports: tuple[ModulePort, ...]
    nets: tuple[Net, ...]
    """The signals and memories that are not ports."""
    processes: tuple[Process, ...]
    instances: tuple[Instance, ...]
    custom_code: tuple[CustomCode, ...] = ()
    primitives: tuple[PrimitiveInstance, ...] = ()
    """Synthesis uses these in place of `instances`."""

    @property
    def all_nets(self) -> tuple[Net, ...]:
        return *(port.net for port in self.ports), *self.nets


def list_modules(top: Module) -> list[Module]:
    """Each definition once, after those that it instantiates."""
    modules: dict[Module, None] = {}

    def visit(module: Module) -> None:
        if module not in modules:
            for instance in module.instances:
                visit(instance.module)
            modules[module] = None

    visit(top)
    return list(modules)


def walk_instances(
    top: Module, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Module]]:
    """The path of instance names and the module of `top` and of every instance below it."""
    yield path, top
    for instance in top.instances:
        yield from walk_instances(instance.module, (*path, instance.name))


_OPERAND_FIELDS: Mapping[type, tuple[str, ...]] = {
    Index: ("operand", "index"),
    Slice: ("operand",),
    Convert: ("operand",),
    Unary: ("operand",),
    Binary: ("left", "right"),
    Multiply: ("left", "right"),
    Shift: ("operand", "amount"),
    Compare: ("left", "right"),
    Mux: ("condition", "if_true", "if_false"),
}


def get_operands(expression: Expression) -> Iterable[Expression]:
    if isinstance(expression, Concat):
        return expression.parts
    return [getattr(expression, name) for name in _OPERAND_FIELDS.get(type(expression), ())]


def walk_expression(expression: Expression) -> Iterator[Expression]:
    yield expression
    for operand in get_operands(expression):
        yield from walk_expression(operand)


def walk_statements(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, If):
            for branch in statement.branches:
                yield from walk_statements(branch.body)
            yield from walk_statements(statement.otherwise)


def get_target_net(target: Target) -> Net:
    return target if isinstance(target, Net) else get_target_net(target.operand)


def walk_read_expressions(body: Body) -> Iterator[Expression]:
    """Each condition, assigned value and index of a target."""
    for statement in walk_statements(body):
        if isinstance(statement, If):
            yield from (branch.condition for branch in statement.branches)
            continue
        yield statement.value
        target = statement.target
        while not isinstance(target, Net):
            if isinstance(target, Index):
                yield target.index
            target = target.operand


def list_read_nets(body: Body) -> list[Net]:
    nodes = (node for root in walk_read_expressions(body) for node in walk_expression(root))
    return list(dict.fromkeys(node for node in nodes if isinstance(node, Net)))


def list_written_nets(body: Body) -> list[Net]:
    assignments = (each for each in walk_statements(body) if isinstance(each, Assign))
    return list(dict.fromkeys(get_target_net(each.target) for each in assignments))


def substitute_expression(expression: Any, substitute: Callable[[Net], Any]) -> Any:
    """`expression` with `substitute(net)` in place of each net."""
    match expression:
        case Net():
            return substitute(expression)
        case Constant():
            return expression
        case Concat(result_type, parts):
            return Concat(result_type, tuple(substitute_expression(p, substitute) for p in parts))
    operands = {
        name: substitute_expression(getattr(expression, name), substitute)
        for name in _OPERAND_FIELDS[type(expression)]
    }
    return replace(expression, **operands)


def substitute_body(body: Body, substitute: Callable[[Net], Any]) -> Body:
    def visit(statement: Statement) -> Statement:
        if isinstance(statement, Assign):
            target = substitute_expression(statement.target, substitute)
            value = substitute_expression(statement.value, substitute)
            return Assign(target, value, statement.comment)
        branches = tuple(
            Branch(substitute_expression(condition, substitute), tuple(map(visit, inner)))
            for condition, inner in statement.branches
        )
        return If(branches, tuple(map(visit, statement.otherwise)), statement.comment)

    return tuple(map(visit, body))


def substitute_process(process: Process, substitute: Callable[[Net], Net]) -> Process:
    clock, async_reset = (
        edge and Edge(substitute(edge.net), edge.rising)
        for edge in (process.clock, process.async_reset)
    )
    body = substitute_body(process.body, substitute)
    return Process(process.name, body, clock, async_reset, process.comment)
