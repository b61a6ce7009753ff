"""Evaluation of a process's expressions.

What is known during elaboration is computed in Python, and stays a Python object. An expression
that reads a signal or a variable becomes a `Value`.
"""

import ast
import builtins
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial, reduce
from numbers import Integral
from types import FunctionType, MethodType
from typing import Any

import myhdl
from myhdl import EnumItemType, SignalType, intbv

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import (
    BIT,
    Assign,
    Branch,
    Expression,
    If,
    Index,
    Net,
    Statement,
    Type,
)
from myhdl_accel.hdl.translation import values
from myhdl_accel.hdl.translation.signals import SignalTable, get_type
from myhdl_accel.hdl.translation.values import Value

type _Operator = tuple[Callable[..., Any], Callable[..., Value] | None]
BINARY_OPERATORS: Mapping[type, _Operator] = {
    ast.Add: (operator.add, values.add),
    ast.Sub: (operator.sub, values.subtract),
    ast.Mult: (operator.mul, values.multiply),
    ast.FloorDiv: (operator.floordiv, values.floor_divide),
    ast.Mod: (operator.mod, values.modulo),
    ast.Pow: (operator.pow, None),
    ast.LShift: (operator.lshift, values.shift_left),
    ast.RShift: (operator.rshift, values.shift_right),
    ast.BitAnd: (operator.and_, partial(values.apply_bitwise, "&")),
    ast.BitOr: (operator.or_, partial(values.apply_bitwise, "|")),
    ast.BitXor: (operator.xor, partial(values.apply_bitwise, "^")),
}
_OPERATORS: Mapping[type, _Operator] = {
    **BINARY_OPERATORS,
    ast.Eq: (operator.eq, partial(values.compare, "==")),
    ast.NotEq: (operator.ne, partial(values.compare, "!=")),
    ast.Lt: (operator.lt, partial(values.compare, "<")),
    ast.LtE: (operator.le, partial(values.compare, "<=")),
    ast.Gt: (operator.gt, partial(values.compare, ">")),
    ast.GtE: (operator.ge, partial(values.compare, ">=")),
    ast.Not: (operator.not_, values.apply_not),
    ast.USub: (operator.neg, values.negate),
    ast.Invert: (operator.invert, values.invert),
}
_SEQUENCE_FUNCTIONS = (enumerate, zip, reversed, tuple, list)
"""These rearrange signals without reading them."""


@dataclass(frozen=True)
class Variable:
    """An `intbv` that a process creates, and may change in place."""

    net: Net


class NamedConstant(int):
    name: str


@dataclass(frozen=True)
class _SignedMethod:
    value: Value


def is_dynamic(operand: Any) -> bool:
    """Whether `operand` is or contains something that changes during simulation."""
    if isinstance(operand, tuple | list):
        return any(map(is_dynamic, operand))
    return isinstance(operand, Value | Variable | SignalType)


def look_up(function: Any, name: str) -> Any:
    """The value of a free or global variable of `function`."""
    code = function.__code__
    try:
        if name in code.co_freevars:
            return function.__closure__[code.co_freevars.index(name)].cell_contents
        return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
    except KeyError, ValueError:
        raise ConversionError(f"{name} is not assigned on every path to this statement") from None


class Evaluator:
    """Appends to `body` whatever statements an expression needs."""

    def __init__(self, function: Any, signals: SignalTable) -> None:
        self.function, self.signals = function, signals
        self.locals: dict[str, Any] = {}
        self.body: list[Statement] = []
        self.temporary_name = "value"
        self._variable_count = 0

    def call_function(self, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        raise NotImplementedError

    def create_variable(self, name: str, size: Type) -> Net:
        """The number keeps variables of one name apart until the module names them."""
        self._variable_count += 1
        return Net(f"{name}#{self._variable_count}", size, variable=True)

    def store(self, expression: Expression) -> Net:
        net = self.create_variable(self.temporary_name, expression.type)
        self.body.append(Assign(net, expression))
        return net

    def lower(self, operand: Any, target: Type) -> Expression:
        return self.get_value(operand).lower(target, self.store)

    def get_value(self, operand: Any) -> Value:
        match operand:
            case Value():
                return operand
            case Variable():
                return values.make_value(operand.net)
            case myhdl.Constant():
                return self.get_value(operand.val)
            case SignalType():
                return values.make_value(self.signals.get_net(operand))
            case bool():
                return values.make_constant(int(operand), BIT)
            case EnumItemType():
                return values.make_constant(int(operand), get_type(operand), str(operand))
            case IntEnum():
                name = f"{type(operand).__name__}_{operand.name}"
                return values.make_constant(int(operand), name=name)
            case NamedConstant():
                return values.make_constant(int(operand), name=operand.name)
            case intbv():
                return values.make_constant(
                    int(operand), get_type(operand) if len(operand) else None
                )
            case Integral():
                return values.make_constant(int(operand))
            case str() if operand and not operand.strip("01"):
                return values.make_constant(int(operand, 2), Type(len(operand)))
        raise ConversionError(f"a {type(operand).__name__} cannot be an operand in hardware")

    def get_truth(self, operand: Any) -> bool | None:
        """`bool(operand)`, or None if that varies."""
        if isinstance(operand, Value | Variable | SignalType):
            return values.get_constant_truth(self.get_value(operand))
        return bool(operand)

    def apply_operator(self, node: ast.AST, *operands: Any) -> Any:
        static, dynamic = _OPERATORS.get(type(node), (None, None))
        if static and not is_dynamic(operands):
            return static(*operands)
        if dynamic is None:
            raise ConversionError(f"the operator {type(node).__name__} is not convertible here")
        arguments = [*map(self.get_value, operands)]
        if (
            static
            and type(node) in BINARY_OPERATORS
            and all(each.is_constant for each in arguments)
        ):
            return values.make_constant(static(*(each.minimum for each in arguments)))
        return dynamic(*arguments)

    def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._evaluate_name(name)
            case ast.Attribute(owner, name):
                return self._evaluate_attribute(self.evaluate(owner), name)
            case ast.Subscript(owner, key):
                return self._evaluate_subscript(self.evaluate(owner), self.evaluate(key))
            case ast.Slice(lower, upper, step):
                bounds = [bound and self.evaluate(bound) for bound in (lower, upper, step)]
                if is_dynamic(bounds):
                    raise ConversionError("the bounds of a slice must be constant; use a shift")
                return slice(*bounds)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self.evaluate, items))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.evaluate(operand)
            case ast.UnaryOp(symbol, operand):
                return self.apply_operator(symbol, self.evaluate(operand))
            case ast.BinOp(left, symbol, right):
                return self.apply_operator(symbol, self.evaluate(left), self.evaluate(right))
            case ast.BoolOp(symbol, operands):
                return self._evaluate_logical(isinstance(symbol, ast.And), operands)
            case ast.Compare(left, symbols, others):
                operands = [self.evaluate(each) for each in (left, *others)]
                return self.combine(
                    "&", [*map(self._compare, symbols, operands, operands[1:], strict=False)]
                )
            case ast.IfExp(test, if_true, if_false):
                condition = self.evaluate(test)
                if (truth := self.get_truth(condition)) is not None:
                    return self.evaluate(if_true if truth else if_false)
                choices = condition, self.evaluate(if_true), self.evaluate(if_false)
                return values.select(*map(self.get_value, choices))
            case ast.Call(function, arguments, keywords):
                named = {str(each.arg): self.evaluate(each.value) for each in keywords}
                return self._call(self.evaluate(function), [*map(self.evaluate, arguments)], named)
        raise ConversionError(f"{ast.unparse(node)} is not convertible")

    def combine(self, symbol: str, operands: Sequence[Any]) -> Any:
        """`and` (`&`) or `or` (`|`) of operands that are already evaluated."""

        def apply(left: Any, right: Any) -> Any:
            if (truth := self.get_truth(left)) is not None:
                return right if truth == (symbol == "&") else left
            return values.apply_logical(symbol, self.get_value(left), self.get_value(right))

        return reduce(apply, operands)

    def _evaluate_name(self, name: str) -> Any:
        if name in self.locals:
            return self.locals[name]
        value = False if name == "__debug__" else look_up(self.function, name)
        if type(value) is int and name.isupper():
            value = NamedConstant(value)
            value.name = name
        return value

    def _evaluate_attribute(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, Value | Variable | SignalType):
            return getattr(owner, name)
        if name == "signed":
            return _SignedMethod(self.get_value(owner))
        if name == "val":
            return owner
        if name in ("min", "max") and isinstance(owner, SignalType):
            return getattr(owner, name)
        raise ConversionError(f"reading .{name} is not convertible")

    def _evaluate_subscript(self, owner: Any, key: Any) -> Any:
        if self.signals.is_memory(owner):
            return values.make_value(self.index_memory(owner, key))
        if isinstance(owner, tuple | list) and is_dynamic(key):
            return self._select_item(owner, self.get_value(key))
        if isinstance(owner, tuple | list | dict) and not is_dynamic(key):
            return owner[key]
        if not is_dynamic((owner, key)):
            return owner[key]
        value = self.get_value(owner)
        if not isinstance(key, slice):
            return values.select_bit(value, self.get_value(key))
        low = int(key.stop or 0)
        shifted = values.shift_right(value, values.make_constant(low))
        if key.start is None:
            return shifted
        if not 0 <= low < key.start:
            raise ConversionError(f"the slice [{key.start}:{low}] has no bits")
        return values.wrap(shifted, Type(int(key.start) - low))

    def index_memory(self, words: list[Any], key: Any) -> Index:
        net = self.signals.get_net(words)
        address = key if is_dynamic(key) else range(net.depth)[key]
        return Index(
            net.type, net, values.lower_index(self.get_value(address), net.depth, self.store)
        )

    def _select_item(self, items: Sequence[Any], index: Value) -> Value:
        """A ROM or a multiplexer. An index past the end, an error in Python, gives the last."""
        positions = range(max(index.minimum, -len(items)), min(index.maximum + 1, len(items)))
        choices = [self.get_value(items[position]) for position in positions]
        if len(choices) == 1:
            return choices[0]
        sizes = {choice.type for choice in choices}
        size = sizes.pop() if len(sizes) == 1 else None
        result = self.create_variable("selected", size or values.find_common_type(*choices))
        selector = values.make_value(self._name(self.lower(index, values.find_common_type(index))))
        bodies = [(Assign(result, self.lower(choice, result.type)),) for choice in choices]
        matches = (values.compare("==", selector, values.make_constant(n)) for n in positions[:-1])
        conditions = [self.lower(each, BIT) for each in matches]
        self.body.append(If(tuple(map(Branch, conditions, bodies, strict=False)), bodies[-1]))
        return replace(values.make_value(result), type=size)

    def _name(self, expression: Expression) -> Net:
        return expression if isinstance(expression, Net) else self.store(expression)

    def _evaluate_logical(self, is_and: bool, nodes: Sequence[ast.expr]) -> Any:
        operands = []
        for node in nodes:
            operands.append(self.evaluate(node))
            if self.get_truth(operands[-1]) == (not is_and):
                break
        return self.combine("&" if is_and else "|", operands)

    def _compare(self, symbol: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(symbol, ast.Is | ast.IsNot) and (left is None or right is None):
            return (left is right) == isinstance(symbol, ast.Is)
        if isinstance(symbol, ast.In | ast.NotIn):
            matches = [self.apply_operator(ast.Eq(), left, item) for item in right]
            found = self.combine("|", [False, *matches])
            return found if isinstance(symbol, ast.In) else self.apply_operator(ast.Not(), found)
        return self.apply_operator(symbol, left, right)

    def _call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(function, _SignedMethod):
            size = function.value.type
            return values.wrap(function.value, Type(size.width, True)) if size else function.value
        if isinstance(function, FunctionType | MethodType) and not internals.is_myhdl(function):
            return self.call_function(function, arguments, keywords)
        if function is len and isinstance(arguments[0], Value | Variable):
            size = self.get_value(arguments[0]).type
            return size.width if size else 0
        if function in _SEQUENCE_FUNCTIONS and not any(map(self.signals.is_memory, arguments)):
            return tuple(function(*arguments, **keywords))
        if function is len or not is_dynamic([*arguments, *keywords.values()]):
            return function(*arguments, **keywords)
        if keywords or function not in (myhdl.concat, bool, int, abs, min, max):
            raise ConversionError(f"the arguments of {function.__name__} must be constant")
        return self._call_builtin(function, [*map(self.get_value, arguments)])

    def _call_builtin(self, function: Any, operands: list[Value]) -> Value:
        first = operands[0]
        if function is myhdl.concat:
            return values.concatenate(*operands)
        if function is bool:
            return values.convert_to_bool(first)
        if function is int:
            return replace(first, type=None)
        if function is abs:
            is_negative = values.compare("<", first, values.make_constant(0))
            return values.select(is_negative, values.negate(first), first)
        symbol = "<" if function is min else ">"
        return reduce(lambda a, b: values.select(values.compare(symbol, b, a), b, a), operands)
