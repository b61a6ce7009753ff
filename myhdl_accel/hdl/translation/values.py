"""Python's unbounded integer arithmetic, lowered to expressions of fixed width.

A `Value` has the exact range of a Python expression. Its consumer asks for a type, and gets the
value modulo `2**width`. Sums and products pass that type on to their operands, so no bit is
computed only to be discarded. Comparisons and right shifts ask for the whole range.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import (
    BIT,
    Binary,
    Compare,
    Concat,
    Constant,
    Convert,
    Expression,
    Index,
    Multiply,
    Mux,
    Net,
    Shift,
    Slice,
    Type,
    Unary,
)

MAX_SHIFT = 1 << 20
TRUE, FALSE = Constant(BIT, 1), Constant(BIT, 0)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

type Store = Callable[[Expression], Net]
"""Assigns an expression to a new variable. Verilog can select bits only from a name."""


@dataclass(frozen=True, eq=False)
class Value:
    minimum: int
    maximum: int
    build: Callable[[Type, Store], Expression]
    type: Type | None = None
    """The size of a `bool` or an `intbv`, which `~`, `concat` and `signed` depend on."""
    build_condition: Callable[[Store], Expression] | None = None
    """Gives `bool(value)` directly, in place of a comparison with 0."""

    @property
    def is_boolean(self) -> bool:
        return self.minimum >= 0 and self.maximum <= 1

    @property
    def is_constant(self) -> bool:
        return self.minimum == self.maximum

    def lower(self, target: Type, store: Store) -> Expression:
        """The value modulo `2**target.width`. For `BIT`, whether it is nonzero."""
        if target == BIT:
            return self._lower_condition(store)
        return self.build(target, store)

    def _lower_condition(self, store: Store) -> Expression:
        if self.minimum > 0 or self.maximum < 0 or self.is_constant:
            return TRUE if self.minimum else FALSE
        if self.build_condition:
            return self.build_condition(store)
        exact = self.lower(find_common_type(self), store)
        if exact.type.width == 1:
            return select_bits(exact, 0, BIT, store)
        return Compare(BIT, "!=", exact, Constant(exact.type, 0))


def find_common_type(*values: Value) -> Type:
    """The narrowest vector that holds all `values`."""
    minimum, maximum = min(v.minimum for v in values), max(v.maximum for v in values)
    if minimum >= 0:
        return Type(max(1, maximum.bit_length()))
    return Type(1 + max((~minimum).bit_length(), max(maximum, 0).bit_length()), signed=True)


def make_constant(number: int, size: Type | None = None, name: str = "") -> Value:
    number = int(number)

    def build(target: Type, _: Store) -> Expression:
        wrapped = target.wrap(number)
        return Constant(target, wrapped, name if wrapped == number else "")

    return Value(number, number, build, size)


def make_value(expression: Expression) -> Value:
    """The value of an expression that is already lowered."""
    size = expression.type
    return Value(
        size.minimum,
        size.maximum,
        lambda target, store: _resize(expression, target, store),
        size,
        (lambda _: expression) if size == BIT else None,
    )


def _make_result(minimum: int, maximum: int, build: Callable[[Type, Store], Expression]) -> Value:
    return make_constant(minimum) if minimum == maximum else Value(minimum, maximum, build)


def _make_boolean(build_condition: Callable[[Store], Expression]) -> Value:
    def build(target: Type, store: Store) -> Expression:
        return _resize(build_condition(store), target, store)

    return Value(0, 1, build, BIT, build_condition)


def _is_primary(expression: Expression) -> bool:
    """Whether Verilog can name its sign bit."""
    if isinstance(expression, Convert):
        return _is_primary(expression.operand)
    return isinstance(expression, Net | Index | Slice | Constant)


def _resize(expression: Expression, target: Type, store: Store) -> Expression:
    source = expression.type
    if source == target:
        return expression
    if isinstance(expression, Constant):
        return Constant(target, target.wrap(expression.value))
    is_reinterpreted_slice = isinstance(expression, Slice) and target.width == source.width
    if target.width < source.width or (is_reinterpreted_slice and source.vector):
        return select_bits(expression, 0, target, store)
    if isinstance(expression, Convert):
        inner = expression.operand.type
        is_exact = source.minimum <= inner.minimum and inner.maximum <= source.maximum
        if is_exact or target.width == source.width:
            return _resize(expression.operand, target, store)
    if source.signed and target.width > source.width and not _is_primary(expression):
        expression = store(expression)
    return Convert(target, expression)


def select_bits(expression: Expression, low: int, target: Type, store: Store) -> Expression:
    """`target.width` bits of `expression`, from bit `low` up."""
    source = expression.type
    match expression:
        case _ if source == target:
            return expression
        case Constant():
            return Constant(target, target.wrap(expression.value >> low))
        case _ if source == BIT:
            return Convert(target, expression)
        case Slice(_, Net() as net, 0) if target == net.type:
            return net
        case Slice():
            return Slice(target, expression.operand, expression.low + low)
        case Convert(_, operand) if low + target.width <= operand.type.width:
            return select_bits(operand, low, target, store)
        case _ if target.vector and target.width == source.width:
            return Convert(target, expression)
        case Net() | Index():
            return Slice(target, expression, low)
    return Slice(target, store(expression), low)


def _build_binary(symbol: str, left: Value, right: Value) -> Callable[[Type, Store], Expression]:
    return lambda target, store: Binary(
        target, symbol, left.lower(target, store), right.lower(target, store)
    )


def _equals(value: Value, number: int) -> bool:
    return value.minimum == value.maximum == number


def _get_exponent(value: Value) -> int | None:
    """`n` if `value` is the constant `2**n`."""
    is_power = value.minimum == value.maximum > 0 and value.minimum.bit_count() == 1
    return value.minimum.bit_length() - 1 if is_power else None


def _drop_size(value: Value) -> Value:
    return replace(value, type=None)


def add(left: Value, right: Value) -> Value:
    if _equals(left, 0) or _equals(right, 0):
        return _drop_size(right if _equals(left, 0) else left)
    bounds = left.minimum + right.minimum, left.maximum + right.maximum
    return _make_result(*bounds, _build_binary("+", left, right))


def subtract(left: Value, right: Value) -> Value:
    if _equals(right, 0):
        return _drop_size(left)
    bounds = left.minimum - right.maximum, left.maximum - right.minimum
    return _make_result(*bounds, _build_binary("-", left, right))


def multiply(left: Value, right: Value) -> Value:
    for factor, other in (left, right), (right, left):
        if (exponent := _get_exponent(factor)) is not None:
            return shift_left(other, make_constant(exponent))
    signed = left.minimum < 0 or right.minimum < 0

    def build(target: Type, store: Store) -> Expression:
        operands = []
        for factor in left, right:
            exact = find_common_type(factor)
            width = min(target.width, exact.width + (signed and not exact.signed))
            operand = factor.lower(Type(width, signed), store)
            operands.append(operand if _is_primary(operand) else store(operand))
        return _resize(Multiply(Type(target.width, signed), *operands), target, store)

    corners = [a * b for a in (left.minimum, left.maximum) for b in (right.minimum, right.maximum)]
    return _make_result(min(corners), max(corners), build)


def _divide_unsigned(symbol: str, left: Value, right: Value, maximum: int) -> Value:
    if left.minimum < 0 or right.minimum < 0:
        raise ConversionError(
            "// and % need operands that cannot be negative, or a constant power of 2 as divisor"
        )
    build = _build_binary(symbol, left, right)
    common = find_common_type(left, right)
    return _make_result(0, maximum, lambda target, s: _resize(build(common, s), target, s))


def floor_divide(left: Value, right: Value) -> Value:
    if (exponent := _get_exponent(right)) is not None:
        return shift_right(left, make_constant(exponent))
    return _divide_unsigned("/", left, right, left.maximum)


def modulo(left: Value, right: Value) -> Value:
    if (exponent := _get_exponent(right)) is not None:
        return _drop_size(wrap(left, Type(exponent))) if exponent else make_constant(0)
    return _divide_unsigned("%", left, right, max(0, right.maximum - 1))


def apply_bitwise(symbol: str, left: Value, right: Value) -> Value:
    if left.type == right.type == BIT:
        build = _build_binary(symbol, left, right)
        return _make_boolean(lambda store: build(BIT, store))
    common = find_common_type(left, right)
    masks = [each.maximum for each in (left, right) if each.minimum >= 0 and symbol == "&"]
    bounds = (0, min(masks)) if masks else (common.minimum, common.maximum)
    return _make_result(*bounds, _build_binary(symbol, left, right))


def negate(value: Value) -> Value:
    return _make_result(
        -value.maximum, -value.minimum, lambda target, s: Unary(target, "-", value.lower(target, s))
    )


def invert(value: Value) -> Value:
    """`~` keeps an unsigned `intbv` within its size, and is `-value - 1` for all else."""
    inverse = _make_result(
        ~value.maximum, ~value.minimum, lambda target, s: Unary(target, "~", value.lower(target, s))
    )
    if value.type and value.type.vector and not value.type.signed:
        return _drop_size(wrap(inverse, value.type))
    return inverse


def wrap(value: Value, size: Type) -> Value:
    """The low `size.width` bits of `value`, read as `size`."""
    if value.is_constant:
        return make_constant(size.wrap(value.minimum), size)
    if size.minimum <= value.minimum and value.maximum <= size.maximum:
        return replace(value, type=size)

    def build(target: Type, store: Store) -> Expression:
        if target.width <= size.width:
            return value.lower(target, store)
        return _resize(value.lower(size, store), target, store)

    return Value(size.minimum, size.maximum, build, size)


def _lower_amount(amount: Value, store: Store) -> Expression:
    if amount.maximum < 0 or amount.maximum >= MAX_SHIFT:
        raise ConversionError(
            f"a shift amount must be from 0 to {MAX_SHIFT - 1}, but can be {amount.maximum}"
        )
    return amount.lower(Type(max(1, amount.maximum.bit_length())), store)


def shift_left(value: Value, amount: Value) -> Value:
    if _equals(amount, 0):
        return _drop_size(value)

    def build(target: Type, store: Store) -> Expression:
        if not amount.is_constant:
            return Shift(target, "<<", value.lower(target, store), _lower_amount(amount, store))
        if amount.minimum >= target.width:
            return Constant(target, 0)
        upper = value.lower(Type(target.width - amount.minimum), store)
        return _resize(join_parts([upper, Constant(Type(amount.minimum), 0)]), target, store)

    shifts = max(0, amount.minimum), max(0, min(amount.maximum, MAX_SHIFT))
    corners = [bound << shift for bound in (value.minimum, value.maximum) for shift in shifts]
    return _make_result(min(corners), max(corners), build)


def shift_right(value: Value, amount: Value) -> Value:
    if _equals(amount, 0):
        return _drop_size(value)
    exact = find_common_type(value)

    def build(target: Type, store: Store) -> Expression:
        if not amount.is_constant:
            size = Type(max(exact.width, target.width), exact.signed)
            shifted = Shift(size, ">>", value.lower(size, store), _lower_amount(amount, store))
            return _resize(shifted, target, store)
        low = min(amount.minimum, exact.width - 1)
        width = min(exact.width - low, target.width)
        operand = value.lower(Type(low + width, exact.signed), store)
        return _resize(select_bits(operand, low, Type(width, exact.signed), store), target, store)

    shifts = max(0, amount.minimum), max(0, amount.maximum)
    corners = [bound >> shift for bound in (value.minimum, value.maximum) for shift in shifts]
    return _make_result(min(corners), max(corners), build)


def select_bit(value: Value, index: Value) -> Value:
    bit = wrap(shift_right(value, index), Type(1))
    if bit.is_constant:
        return make_constant(bit.minimum, BIT)
    exact = find_common_type(value)

    def build_condition(store: Store) -> Expression:
        if not index.is_constant and index.maximum < exact.width:
            operand = value.lower(exact, store)
            net = operand if isinstance(operand, Net) else store(operand)
            return Index(BIT, net, lower_index(index, exact.width, store))
        return select_bits(bit.lower(Type(1), store), 0, BIT, store)

    return _make_boolean(build_condition)


def lower_index(index: Value, count: int, store: Store) -> Expression:
    return index.lower(Type(max(1, (count - 1).bit_length())), store)


def join_parts(parts: Sequence[Expression]) -> Expression:
    flat: list[Expression] = []
    for part in parts:
        if isinstance(part, Convert) and not part.operand.type.signed:
            padding = part.type.width - part.operand.type.width
            flat += [Constant(Type(padding), 0), part.operand] if padding else [part.operand]
        else:
            flat += part.parts if isinstance(part, Concat) else [part]
    return parts[0] if len(flat) == 1 else Concat(Type(sum(p.type.width for p in flat)), (*flat,))


def concatenate(first: Value, *others: Value) -> Value:
    """As `myhdl.concat`: only `first` may lack a size."""
    if any(each.type is None for each in others):
        raise ConversionError("each argument of concat after the first must have a bit width")
    widths = [each.type.width for each in others if each.type]
    head = wrap(first, Type(first.type.width)) if first.type else first

    def build(target: Type, store: Store) -> Expression:
        parts, remaining = [], target.width
        for part, width in zip([*others[::-1], head], [*widths[::-1], remaining], strict=True):
            if remaining:
                parts.append(part.lower(Type(min(width, remaining)), store))
                remaining -= parts[-1].type.width
        return _resize(join_parts(parts[::-1]), target, store)

    low_bits = sum(widths)
    size = first.type and Type(first.type.width + low_bits)
    return Value(head.minimum << low_bits, (head.maximum + 1 << low_bits) - 1, build, size)


def compare(symbol: str, left: Value, right: Value) -> Value:
    """A comparison whose result follows from the ranges is a constant, as linters require."""
    if symbol in _COMPARISONS:
        extremes = (left.minimum, right.maximum), (left.maximum, right.minimum)
        results = {_COMPARISONS[symbol](*pair) for pair in extremes}
        if len(results) == 1:
            return make_constant(results.pop(), BIT)
    elif left.maximum < right.minimum or right.maximum < left.minimum:
        return make_constant(symbol == "!=", BIT)
    elif left.is_constant and _equals(right, left.minimum):
        return make_constant(symbol == "==", BIT)
    elif left.type == BIT and right.is_constant:
        return left if (symbol == "==") == bool(right.minimum) else apply_not(left)
    is_logical = left.type == right.type == BIT and symbol not in _COMPARISONS
    common = BIT if is_logical else find_common_type(left, right)
    return _make_boolean(
        lambda store: Compare(BIT, symbol, left.lower(common, store), right.lower(common, store))
    )


def get_constant_truth(value: Value) -> bool | None:
    """`bool(value)` if the range decides it."""
    is_decided = value.minimum > 0 or value.maximum < 0 or value.is_constant
    return bool(value.minimum) if is_decided else None


def convert_to_bool(value: Value) -> Value:
    if (truth := get_constant_truth(value)) is not None:
        return make_constant(truth, BIT)
    return _make_boolean(lambda store: value.lower(BIT, store))


def apply_not(value: Value) -> Value:
    if (truth := get_constant_truth(value)) is not None:
        return make_constant(not truth, BIT)

    def build_condition(store: Store) -> Expression:
        match condition := value.lower(BIT, store):
            case Unary(_, "~", operand):
                return operand
            case Compare(_, "==" | "!=" as symbol, left, right):
                return Compare(BIT, "==" if symbol == "!=" else "!=", left, right)
        return Unary(BIT, "~", condition)

    return _make_boolean(build_condition)


def apply_logical(symbol: str, left: Value, right: Value) -> Value:
    """`and` (`&`) or `or` (`|`), which give one of their operands. `left` is not constant."""
    truth = get_constant_truth(right)
    if truth is None:
        condition = apply_bitwise(symbol, convert_to_bool(left), convert_to_bool(right))
    else:
        condition = convert_to_bool(left if truth == (symbol == "&") else right)
    if left.is_boolean and right.is_boolean:
        return condition
    result = select(left, right, left) if symbol == "&" else select(left, left, right)
    return replace(result, build_condition=lambda store: condition.lower(BIT, store))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    if (truth := get_constant_truth(condition)) is not None:
        return if_true if truth else if_false

    def build(target: Type, store: Store) -> Expression:
        choices = if_true.lower(target, store), if_false.lower(target, store)
        return Mux(target, condition.lower(BIT, store), *choices)

    if if_true.type == if_false.type == BIT:
        return _make_boolean(lambda store: build(BIT, store))
    bounds = min(if_true.minimum, if_false.minimum), max(if_true.maximum, if_false.maximum)
    return Value(*bounds, build, if_true.type if if_true.type == if_false.type else None)
