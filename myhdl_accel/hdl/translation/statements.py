"""Translation of a process's statements. Loops are unrolled, and functions are inlined."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from myhdl import SignalType, intbv

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import BIT, Assign, Body, Branch, If, Index, Net, Slice, Target, Type
from myhdl_accel.hdl.translation import values
from myhdl_accel.hdl.translation.expressions import Evaluator, Variable, is_dynamic
from myhdl_accel.hdl.translation.signals import SignalTable, get_type, is_signal_list
from myhdl_accel.hdl.translation.values import Value

MAX_STATEMENTS = 200_000
"""In one process, after unrolling."""
_RESULT = "return"
"""The local that holds a function's result. It is a keyword, so no variable has this name."""

type _Action = Callable[[], None]


class _Flow(NamedTuple):
    """How to translate what follows each way of leaving a list of statements.

    HDL has no jumps, so what follows a conditional jump moves into the other branch.
    """

    on_end: _Action = lambda: None
    on_break: _Action = lambda: None
    on_continue: _Action = lambda: None


class MemoryFoundError(Exception):
    """A list of signals is written at a variable index, so it has to become a memory."""

    def __init__(self, words: list[Any]) -> None:
        self.words = words


class LocatedError(ConversionError):
    """Its message starts with the source file and line."""


def translate_body(function: Any, signals: SignalTable) -> Body:
    translator = _Translator(function, signals)
    translator.execute(internals.parse_function(function).node.body, _Flow())
    return tuple(translator.body)


@functools.cache
def _find_jumps(node: ast.AST) -> frozenset[type]:
    """The kinds of jump that leave `node`."""
    if isinstance(node, ast.Return | ast.Break | ast.Continue):
        return frozenset([type(node)])
    jumps = frozenset[type]().union(*map(_find_jumps, ast.iter_child_nodes(node)))
    return jumps & {ast.Return} if isinstance(node, ast.For) else jumps


def _get_target_name(node: ast.expr) -> str:
    match node:
        case ast.Attribute(owner, "next") | ast.Subscript(owner):
            return _get_target_name(owner)
        case ast.Attribute(_, name) | ast.Name(name):
            return name
    return "value"


class _Translator(Evaluator):
    def __init__(self, function: Any, signals: SignalTable) -> None:
        super().__init__(function, signals)
        self._statement_count = 0
        self._commented: set[ast.stmt] = set()

    def execute(self, statements: Sequence[ast.stmt], flow: _Flow) -> None:
        for index, statement in enumerate(statements, 1):
            if _find_jumps(statement):
                resume = functools.partial(self.execute, statements[index:], flow)
                self._execute_located(statement, flow._replace(on_end=resume))
                return
            self._execute_located(statement, _Flow())
        flow.on_end()

    def call_function(self, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        if inspect.ismethod(function):
            function, arguments = function.__func__, [function.__self__, *arguments]
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        caller = self.function, self.locals, self.temporary_name
        self.function, self.locals = function, {}
        for name, argument in bound.arguments.items():
            self._bind(name, argument, is_new=False)
        self.execute(internals.parse_function(function).node.body, _Flow())
        result = self.locals.get(_RESULT)
        self.function, self.locals, self.temporary_name = caller
        return result

    def _execute_located(self, statement: ast.stmt, flow: _Flow) -> None:
        function = self.function
        try:
            self._statement_count += 1
            if self._statement_count > MAX_STATEMENTS:
                raise ConversionError(f"the process unrolls to over {MAX_STATEMENTS} statements")
            self._execute_statement(statement, flow)
        except LocatedError, MemoryFoundError:
            raise
        except Exception as error:
            # Constant expressions run in Python, and can raise anything.
            line = internals.parse_function(function).line_offset + statement.lineno
            location = f"{function.__code__.co_filename}:{line}: in {function.__name__}"
            raise LocatedError(f"{location}: {error}") from error

    def _take_comment(self, statement: ast.stmt) -> str:
        """The comment above `statement`, but only for the first iteration of a loop."""
        if statement in self._commented:
            return ""
        self._commented.add(statement)
        return internals.parse_function(self.function).get_comment(statement)

    def _execute_statement(self, statement: ast.stmt, flow: _Flow) -> None:
        self.temporary_name = "condition"
        match statement:
            case ast.Assign(targets, value):
                self.temporary_name = f"{_get_target_name(targets[0])}_full"
                result = self.evaluate(value)
                if len(targets) > 1 or isinstance(targets[0], ast.Tuple):
                    result = self._snapshot(result)
                for target in targets:
                    self._assign(target, result, self._take_comment(statement))
            case ast.AugAssign(target, symbol, value):
                self.temporary_name = f"{_get_target_name(target)}_full"
                before = self.evaluate(target)
                result = self.apply_operator(symbol, before, self.evaluate(value))
                if isinstance(before, Variable):
                    self._emit(before.net, result, self._take_comment(statement))
                elif isinstance(before, intbv):
                    raise ConversionError(
                        "an intbv outside the process cannot change; use a Signal"
                    )
                else:
                    self._assign(target, result, self._take_comment(statement))
            case ast.If():
                self._execute_if(statement, flow)
            case ast.Match(subject, cases):
                operand = self.evaluate(subject)
                arms = [(functools.partial(self._match, operand, c), c.body) for c in cases]
                self._execute_branches(arms, [], flow, self._take_comment(statement))
            case ast.For():
                self._execute_for(statement, flow)
            case ast.Return(value):
                self.locals[_RESULT] = self._snapshot(value and self.evaluate(value))
            case ast.Break():
                flow.on_break()
            case ast.Continue():
                flow.on_continue()
            case ast.Expr(ast.Call(ast.Name("print")) | ast.Constant()):
                pass
            case ast.Expr(ast.Call() as call):
                self.evaluate(call)
            case ast.Pass() | ast.Assert() | ast.Raise():
                pass
            case _:
                raise ConversionError(
                    f"{ast.unparse(statement).splitlines()[0]} is not convertible"
                )

    def _match(self, operand: Any, case: ast.match_case) -> Any:
        def match_pattern(pattern: ast.pattern) -> Any:
            match pattern:
                case ast.MatchValue(value):
                    return self.apply_operator(ast.Eq(), operand, self.evaluate(value))
                case ast.MatchOr(patterns):
                    return self.combine("|", [*map(match_pattern, patterns)])
                case ast.MatchAs(None, None):
                    return True
            raise ConversionError(f"the pattern {ast.unparse(pattern)} is not convertible")

        guard = self.evaluate(case.guard) if case.guard else True
        return self.combine("&", [match_pattern(case.pattern), guard])

    def _execute_if(self, statement: ast.If, flow: _Flow) -> None:
        arms, rest = [], list[ast.stmt]([statement])
        while len(rest) == 1 and isinstance(node := rest[0], ast.If):
            arms.append((functools.partial(self.evaluate, node.test), node.body))
            rest = node.orelse
        self._execute_branches(arms, rest, flow, self._take_comment(statement))

    def _execute_branches(
        self,
        arms: Sequence[tuple[Callable[[], Any], list[ast.stmt]]],
        otherwise: list[ast.stmt],
        flow: _Flow,
        comment: str,
    ) -> None:
        conditions, blocks = [], []
        for evaluate_condition, block in arms:
            condition = evaluate_condition()
            truth = self.get_truth(condition)
            if truth:
                otherwise = block
                break
            if truth is None:
                conditions.append(self.lower(condition, BIT))
                blocks.append(block)
        if not conditions:
            self.execute(otherwise, flow)
            return
        outer_body, outer_locals = self.body, self.locals
        results = []
        for block in (*blocks, otherwise):
            self.body, self.locals = [], dict(outer_locals)
            self.execute(block, flow)
            results.append((self.body, self.locals))
        self.locals = self._merge_locals(results)
        *bodies, last = (tuple(body) for body, _ in results)
        self.body = outer_body
        self.body.append(If(tuple(map(Branch, conditions, bodies, strict=False)), last, comment))

    def _merge_locals(self, results: list[tuple[list[Any], dict[str, Any]]]) -> dict[str, Any]:
        """A local that differs between the branches gets a variable that each of them assigns."""
        merged = {}
        for name, first in results[0][1].items():
            versions = [each.get(name) for _, each in results]
            if all(version is first for version in versions):
                merged[name] = first
                continue
            try:
                choices = [*map(self.get_value, versions)]
            except ConversionError:
                continue
            sizes = {choice.type for choice in choices}
            size = sizes.pop() if len(sizes) == 1 else None
            label = self.function.__name__ if name == _RESULT else name
            net = self.create_variable(label, size or values.find_common_type(*choices))
            for (self.body, _), choice in zip(results, choices, strict=True):
                self._emit(net, choice, "")
            merged[name] = replace(values.make_value(net), type=size)
        return merged

    def _execute_for(self, loop: ast.For, flow: _Flow) -> None:
        iterable = self.evaluate(loop.iter)
        if isinstance(iterable, Value | Variable | SignalType) or self.signals.is_memory(iterable):
            raise ConversionError("a for loop must iterate over a range or a tuple")
        items = list(islice(iterable, MAX_STATEMENTS + 1))
        can_exit = any(_find_jumps(each) - {ast.Continue} for each in loop.body)

        def execute_from(index: int) -> None:
            if index == len(items):
                self.execute(loop.orelse, flow)
                return
            self._assign(loop.target, items[index], "")
            execute_next = functools.partial(execute_from, index + 1)
            self.execute(loop.body, _Flow(execute_next, flow.on_end, execute_next))

        for item in () if can_exit else items:
            self._assign(loop.target, item, "")
            self.execute(loop.body, _Flow())
        execute_from(0 if can_exit else len(items))

    def _snapshot(self, operand: Any, name: str = "value") -> Any:
        """A `Value` reads its variables when it is lowered, so it cannot outlive its statement."""
        if isinstance(operand, tuple):
            return tuple(self._snapshot(item, name) for item in operand)
        if not isinstance(operand, Value) or operand.is_constant:
            return operand
        net = self.create_variable(name, operand.type or values.find_common_type(operand))
        self._emit(net, operand, "")
        bounds: Any = {"minimum": operand.minimum, "maximum": operand.maximum}
        return replace(values.make_value(net), type=operand.type, **bounds)

    def _bind(self, name: str, operand: Any, is_new: bool = True) -> None:
        if isinstance(operand, intbv) and is_new:
            size = get_type(operand)
        elif isinstance(operand, Value) and operand.type and operand.type.vector:
            size = operand.type
        else:
            self.locals[name] = self._snapshot(operand, name)
            return
        self.locals[name] = variable = Variable(self.create_variable(name, size))
        self._emit(variable.net, operand, "")

    def _assign(self, target: ast.expr, operand: Any, comment: str) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, operand)
        elif isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, operand, strict=True):
                self._assign(each, item, comment)
        else:
            self._emit(self._resolve_target(target), operand, comment)

    def _emit(self, target: Target, operand: Any, comment: str) -> None:
        self.body.append(Assign(target, self.lower(operand, target.type), comment))

    def _resolve_target(self, node: ast.expr) -> Target:
        match node:
            case ast.Attribute(ast.Subscript(owner_node, key_node), "next"):
                owner, key = self.evaluate(owner_node), self.evaluate(key_node)
                if self.signals.is_memory(owner):
                    return self.index_memory(owner, key)
                if not is_dynamic(key):
                    return self.signals.get_net(owner[key])
                if is_signal_list(owner):
                    raise MemoryFoundError(owner)
            case ast.Attribute(owner_node, "next"):
                if isinstance(owner := self.evaluate(owner_node), SignalType):
                    return self.signals.get_net(owner)
            case ast.Subscript(owner_node, key_node):
                return self._select_target_bits(self._resolve_target(owner_node), key_node)
            case ast.Name() if isinstance(variable := self.evaluate(node), Variable):
                return variable.net
        raise ConversionError(
            f"cannot assign to {ast.unparse(node)}: the target must be the .next of a signal, "
            "or an intbv that the process creates"
        )

    def _select_target_bits(self, whole: Target, key_node: ast.expr) -> Target:
        key, width = self.evaluate(key_node), whole.type.width
        if isinstance(whole, Slice) or not whole.type.vector:
            raise ConversionError("only a whole vector can have its bits assigned")
        if is_dynamic(key):
            if not isinstance(whole, Net):
                raise ConversionError("a bit of a memory word must have a constant index")
            return Index(BIT, whole, values.lower_index(self.get_value(key), width, self.store))
        if isinstance(key, slice):
            low, high = int(key.stop or 0), width if key.start is None else int(key.start)
        else:
            low, high = int(key), int(key) + 1
        if not 0 <= low < high <= width:
            raise ConversionError(f"bits [{high}:{low}] are outside a vector of {width} bits")
        if isinstance(key, slice):
            return (
                whole
                if high - low == width
                else Slice(Type(high - low, whole.type.signed), whole, low)
            )
        return Slice(BIT, whole, low)
