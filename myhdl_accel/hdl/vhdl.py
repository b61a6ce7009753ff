"""Prints the netlist as VHDL-2008 that needs only the `ieee` library."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from myhdl_accel.hdl import layout
from myhdl_accel.hdl.identifiers import Namespace
from myhdl_accel.hdl.layout import PortAttributes, indent
from myhdl_accel.hdl.netlist import (
    BIT,
    Assign,
    Binary,
    Body,
    Compare,
    Concat,
    Constant,
    Convert,
    Edge,
    Expression,
    If,
    Index,
    Instance,
    Module,
    Multiply,
    Mux,
    Net,
    PrimitiveInstance,
    Process,
    Shift,
    Slice,
    Type,
    Unary,
    get_target_net,
    substitute_process,
    walk_expression,
)

COMMENT = "--"
_CONTEXT = ("library ieee;", "use ieee.std_logic_1164.all;", "use ieee.numeric_std.all;")
_OPERATORS = {"&": "and", "|": "or", "^": "xor", "%": "mod", "==": "=", "!=": "/="}
_SIMULATING = [
    "constant simulating : boolean := false",
    "-- synthesis translate_off",
    "  or true",
    "-- synthesis translate_on",
    ";",
]
_MAX_INTEGER = 2**31 - 1
_MAX_BINARY_WIDTH = 8


def _get_type_name(size: Type) -> str:
    return "std_logic" if size == BIT else "signed" if size.signed else "unsigned"


def _format_type(size: Type, name: str = "") -> str:
    bounds = f"({size.width - 1} downto 0)"
    return (name or _get_type_name(size)) + bounds if size.vector else "std_logic"


def _format_bit_string(size: Type, value: int) -> str:
    bits = value % (1 << size.width)
    if size == BIT:
        return f"'{bits}'"
    if size.width <= _MAX_BINARY_WIDTH:
        return f'"{bits:0{size.width}b}"'
    return f'{size.width}x"{bits:x}"'


def _cast(text: str, source: Type, target: Type) -> str:
    return text if source.signed == target.signed else f"{_get_type_name(target)}({text})"


def _get_operator(expression: Expression) -> str:
    """Empty for an expression that never needs parentheses."""
    match expression:
        case Binary():
            return expression.operator
        case Unary():
            return "not" if expression.operator == "~" else "negate"
        case Multiply(size, left, right) if size.width == left.type.width + right.type.width:
            return "*"
    return ""


class _Printer:
    def __init__(self, names: Mapping[Constant, str]) -> None:
        self.names = names
        self.functions: dict[str, tuple[str, str]] = {}
        """The functions to declare: each signature, with the results for true and for false."""

    def format(self, expression: Expression) -> str:
        size = expression.type
        match expression:
            case Net():
                return expression.name
            case Constant():
                return self.names.get(expression) or self._format_constant(expression)
            case Index(_, net, index):
                return f"{net.name}({self._format_integer(index)})"
            case Slice(Type(vector=False), operand, low):
                return f"{self.format(operand)}({low})"
            case Slice(_, operand, low):
                bits = f"{self.format(operand)}({low + size.width - 1} downto {low})"
                return _cast(bits, operand.type, size)
            case Convert(_, operand):
                text = self.format(operand)
                if operand.type == BIT:
                    text = f"unsigned'(0 => {text})"
                if size.width > operand.type.width:
                    text = f"resize({text}, {size.width})"
                return _cast(text, operand.type, size)
            case Concat():
                return f"unsigned'({self._format_parts(expression)})"
            case Unary(_, symbol, operand):
                prefix = "not " if symbol == "~" else "-" if size.signed else "0 - "
                return prefix + self._format_operand(operand)
            case Binary():
                return self._format_binary(expression)
            case Multiply():
                return self._format_product(expression)
            case Shift(_, symbol, operand, amount):
                function = "shift_left" if symbol == "<<" else "shift_right"
                return f"{function}({self.format(operand)}, {self._format_integer(amount)})"
            case Compare():
                return self._format_flag(expression)
            case Mux(_, condition, if_true, if_false):
                return self._format_choice(condition, if_true, if_false)

    def format_condition(self, expression: Expression, parent: str = "") -> str:
        """A `boolean` in place of a `std_logic`. `parent` is the operator that it belongs to."""
        match expression:
            case Compare(_, symbol, left, right):
                operands = self._format_operand(left), self._format_number(right)
                return f" {_OPERATORS.get(symbol, symbol)} ".join(operands)
            case Binary(_, symbol, left, right):
                operands = self.format_condition(left, symbol), self.format_condition(right, symbol)
                text = f" {_OPERATORS[symbol]} ".join(operands)
                return text if parent in ("", symbol) else f"({text})"
            case Unary(_, _, Binary() | Compare() as operand):
                return f"not ({self.format_condition(operand)})"
            case Unary(_, _, operand):
                return f"{self._format_operand(operand)} = '0'"
            case Constant():
                return "true" if expression.value else "false"
        return f"{self.format(expression)} = '1'"

    def _format_constant(self, constant: Constant) -> str:
        size, value = constant.type, constant.value
        if size == BIT:
            return _format_bit_string(size, value)
        if abs(value) > _MAX_INTEGER:
            return f"{_get_type_name(size)}'({_format_bit_string(size, value)})"
        return f"to_{_get_type_name(size)}({value}, {size.width})"

    def _format_integer(self, index: Expression) -> str:
        return (
            str(index.value) if isinstance(index, Constant) else f"to_integer({self.format(index)})"
        )

    def _format_number(self, operand: Expression, *tighter: str) -> str:
        """The right operand of an operator that `numeric_std` also defines for integers."""
        match operand:
            case Constant(Type(vector=True), value) if abs(value) <= _MAX_INTEGER:
                return self.names.get(operand) or (str(value) if value >= 0 else f"({value})")
        return self._format_operand(operand, *tighter)

    def _format_operand(self, operand: Expression, *tighter: str) -> str:
        text = self.format(operand)
        return text if _get_operator(operand) in ("", *tighter) else f"({text})"

    def _format_binary(self, expression: Binary) -> str:
        symbol = expression.operator
        if symbol in "&|^":
            left = self._format_operand(expression.left, symbol, "not")
            right = self._format_operand(expression.right, symbol, "not")
        else:
            left = self._format_operand(expression.left, *("+-*" if symbol in "+-" else ""))
            right = self._format_number(expression.right, *("*" if symbol in "+-" else ""))
        return f"{left} {_OPERATORS.get(symbol, symbol)} {right}"

    def _format_product(self, product: Multiply) -> str:
        text = f"{self.format(product.left)} * {self.format(product.right)}"
        size, width = product.type, product.left.type.width + product.right.type.width
        if size.width < width and size.signed:
            # `resize` would keep the sign bit.
            return f"signed(resize(unsigned({text}), {size.width}))"
        return text if size.width == width else f"resize({text}, {size.width})"

    def _format_parts(self, concat: Concat) -> str:
        return " & ".join(
            _format_bit_string(part.type, part.value)
            if isinstance(part, Constant)
            else self._format_operand(part)
            for part in concat.parts
        )

    def _format_flag(self, condition: Expression) -> str:
        self.functions["to_std_logic(condition : boolean) return std_logic"] = "'1'", "'0'"
        return f"to_std_logic({self.format_condition(condition)})"

    def _format_choice(self, condition: Expression, *choices: Expression) -> str:
        name = _get_type_name(choices[0].type)
        signature = f"choose(condition : boolean; if_true, if_false : {name}) return {name}"
        self.functions[signature] = "if_true", "if_false"
        return f"choose({self.format_condition(condition)}, {', '.join(map(self.format, choices))})"

    def _format_value(self, value: Expression, is_signal: bool = True) -> str:
        """The right side of an assignment, where the target gives the type.

        GHDL 2.0 fails on a conditional assignment to a variable.
        """
        match value:
            case Constant(Type(vector=True), 0) if value not in self.names:
                return "(others => '0')"
            case Concat():
                return self._format_parts(value)
            case Mux(_, condition, if_true, if_false) if is_signal:
                first, second = self.format(if_true), self._format_value(if_false)
                return f"{first} when {self.format_condition(condition)} else {second}"
        if value.type == BIT and any(isinstance(node, Compare) for node in walk_expression(value)):
            if is_signal:
                return f"'1' when {self.format_condition(value)} else '0'"
            return self._format_flag(value)
        return self.format(value)

    def format_body(self, body: Body) -> Iterator[str]:
        for statement in body:
            yield from layout.format_comment(statement.comment, COMMENT)
            if isinstance(statement, Assign):
                is_signal = not get_target_net(statement.target).variable
                symbol, value = (
                    "<=" if is_signal else ":=",
                    self._format_value(statement.value, is_signal),
                )
                yield f"{self.format(statement.target)} {symbol} {value};"
            elif case := layout.find_case(statement):
                yield f"case {case.selector.name} is"
                choices = [
                    (self.names.get(each) or _format_bit_string(each.type, each.value), inner)
                    for each, inner in case.choices
                ]
                for label, inner in (*choices, ("others", statement.otherwise)):
                    yield from indent([f"when {label} =>", *self._format_block(inner)])
                yield "end case;"
            else:
                yield from self._format_if(layout.flatten_else_if(statement))

    def _format_block(self, body: Body) -> list[str]:
        return indent([*self.format_body(body)] or ["null;"])

    def _format_if(self, statement: If) -> Iterator[str]:
        for index, (condition, body) in enumerate(statement.branches):
            yield f"{'elsif' if index else 'if'} {self.format_condition(condition)} then"
            yield from self._format_block(body)
        if statement.otherwise:
            yield "else"
            yield from self._format_block(statement.otherwise)
        yield "end if;"


def format_module(module: Module, is_top: bool = False) -> str:
    """The vectors of a top entity's ports are `std_logic_vector`, as integration tools require."""
    code = layout.get_custom_code(module, "vhdl")
    module = layout.apply_custom_code(module, code)
    entity = list(_format_entity(module, {}, is_top))
    module, conversions = _convert_ports(module) if is_top else (module, [])
    names = layout.name_constants(module)
    printer = _Printer(names)
    repeated = layout.find_repeated_modules(module)
    statements = [conversions]
    statements += (_format_instance(each, each.module in repeated) for each in module.instances)
    processes = layout.merge_processes(module.processes)
    for is_continuous, group in groupby(processes, lambda process: process.is_continuous):
        texts = [list(_format_process(process, printer)) for process in group]
        statements += [[line for text in texts for line in text]] if is_continuous else texts
    declarations = [
        [
            f"constant {name} : {_format_type(c.type)} := {_format_bit_string(c.type, c.value)};"
            for c, name in names.items()
        ],
        *(_format_function(each, *results) for each, results in printer.functions.items()),
        list(_format_nets(module, Namespace(layout.list_names(module)))),
    ]
    if module.primitives:
        declarations += [_format_component(module), _SIMULATING]
        statements = _format_alternatives(module.primitives, layout.join_sections(statements))
    lines = [
        *_CONTEXT,
        "",
        *layout.format_comment(module.docstring, COMMENT),
        *entity,
        "",
        f"architecture rtl of {module.name} is",
        *layout.wrap_lines(indent(layout.join_sections(declarations)), COMMENT),
        "begin",
        *layout.wrap_lines(indent(layout.join_sections(statements)), COMMENT),
        *(indent(code.text.strip("\n").split("\n")) if code else ()),
        "end architecture;\n",
    ]
    return "\n".join(lines)


def format_wrapper(top: Module, name: str, comment: str, attributes: PortAttributes) -> str:
    """An entity in VHDL-93 with the ports of `top`, which it instantiates, and their attributes."""
    wrapper = replace(top, name=name)
    instance = Instance(
        Namespace(layout.list_names(top)).claim("core"), top, top.all_nets[: len(top.ports)]
    )
    lines = [
        *layout.format_comment(comment, COMMENT),
        *_CONTEXT[:2],
        "",
        *_format_entity(wrapper, attributes, is_top=True),
        "",
        f"architecture rtl of {name} is",
        "begin",
        *indent(_format_instance(instance, is_compact=False)),
        "end architecture;\n",
    ]
    return "\n".join(lines)


def _format_entity(module: Module, attributes: PortAttributes, is_top: bool) -> Iterator[str]:
    ports = [
        f"{net.name} : {'out' if is_output else 'in'} "
        f"{_format_type(net.type, 'std_logic_vector' * is_top)}{_format_initial_value(net)}"
        for net, is_output in module.ports
    ]
    yield f"entity {module.name} is"
    if ports:
        yield from indent(["port (", *indent(layout.separate(ports, ";")), ");"])
    keys = dict.fromkeys(key for each in attributes.values() for key in each)
    yield from indent(f"attribute {key} : string;" for key in keys)
    for port, each in attributes.items():
        yield from indent(f'attribute {key} of {port} : signal is "{each[key]}";' for key in each)
    yield "end entity;"


def _convert_ports(module: Module) -> tuple[Module, list[str]]:
    """Puts a numeric signal behind each vector port. Returns the assignments between them too."""
    namespace = Namespace(layout.list_names(module))
    numeric, assignments = {}, []
    for net, is_output in module.ports:
        if net.type.vector:
            numeric[net] = inner = replace(net, name=namespace.claim(f"{net.name}_num"))
            if is_output:
                assignments.append(f"{net.name} <= std_logic_vector({inner.name});")
            else:
                assignments.append(f"{inner.name} <= {_get_type_name(net.type)}({net.name});")

    def substitute(net: Net) -> Net:
        return numeric.get(net, net)

    converted = replace(
        module,
        nets=(*numeric.values(), *module.nets),
        processes=tuple(substitute_process(each, substitute) for each in module.processes),
        instances=tuple(
            each._replace(connections=tuple(map(substitute, each.connections)))
            for each in module.instances
        ),
    )
    return converted, assignments


def _format_function(signature: str, if_true: str, if_false: str) -> list[str]:
    body = ["if condition then", *indent([f"return {if_true};"]), "end if;", f"return {if_false};"]
    return [f"function {signature} is", "begin", *indent(body), "end function;"]


def _format_initial_value(net: Net) -> str:
    literals = [_format_bit_string(net.type, value) for value in net.initial]
    if net.depth and literals:
        words = f"others => {literals[0]}" if len(set(literals)) == 1 else ", ".join(literals)
        return f" := ({words})"
    return "".join(f" := {literal}" for literal in literals)


def _format_nets(module: Module, namespace: Namespace) -> Iterator[str]:
    for group in layout.group_arrays(module.nets, lambda _: None):
        first = group[0]
        type_name = _format_type(first.type)
        if first.depth:
            element, type_name = type_name, namespace.claim(f"{first.name}_type")
            yield f"type {type_name} is array (0 to {first.depth - 1}) of {element};"
        names = ", ".join(net.name for net in group)
        yield f"signal {names} : {type_name}{_format_initial_value(first)};"


def _format_instance(instance: Instance, is_compact: bool) -> list[str]:
    pairs = zip(instance.module.ports, instance.connections, strict=True)
    lines = layout.separate([f"{port.net.name} => {net.name}" for port, net in pairs], ",")
    opening = f"{instance.name} : entity work.{instance.module.name}"
    if not lines:
        return [f"{opening};"]
    if is_compact:
        lines = layout.fill_lines(lines, 2 * len(layout.INDENT))
    return [f"{opening} port map (", *indent(lines), ");"]


def _format_component(module: Module) -> list[str]:
    """A module's primitives are all one cell, and the first has the pins of all."""
    first, outputs = module.primitives[0], {net for net, is_output in module.ports if is_output}
    generics = [
        f"{name} : {'string' if isinstance(value, str) else 'integer'}"
        for name, value in first.parameters
    ]
    driven = [pin for pin, each in first.pins if isinstance(each, tuple) and each[0] in outputs]
    inputs = [pin for pin, _ in first.pins if pin not in driven]
    ports = f"{', '.join(inputs)} : in std_logic; {', '.join(driven)} : out std_logic"
    clauses = [f"generic ({'; '.join(generics)});", f"port ({ports});"]
    return [f"component {first.cell}", *indent(clauses), "end component;"]


def _format_alternatives(
    primitives: Iterable[PrimitiveInstance], model: list[str]
) -> list[list[str]]:
    instances = layout.join_sections(map(_format_primitive, primitives))
    return [
        ["in_synthesis : if not simulating generate", *indent(instances), "end generate;"],
        ["in_simulation : if simulating generate", *indent(model), "end generate;"],
    ]


def _format_primitive(primitive: PrimitiveInstance) -> list[str]:
    generics = (f"{name} => {json.dumps(value)}" for name, value in primitive.parameters)
    sources = layout.format_pin_sources(primitive, "'{}'", "{}({})")
    pins = (f"{pin} => {source}" for pin, source in sources)
    opening = f"{primitive.name} : {primitive.cell} generic map ("
    return [opening, *layout.fill_list(generics), ") port map (", *layout.fill_list(pins), ");"]


def _format_edge(edge: Edge) -> str:
    return f"{'rising' if edge.rising else 'falling'}_edge({edge.net.name})"


def _format_process(process: Process, printer: _Printer) -> Iterator[str]:
    yield from layout.format_comment(process.comment, COMMENT)
    if process.is_continuous:
        yield from printer.format_body(process.body)
        return
    edges = [edge for edge in (process.clock, process.async_reset) if edge]
    yield f"{process.name} : process ({', '.join(edge.net.name for edge in edges) or 'all'})"
    for net in layout.list_variables(process):
        yield from indent([f"variable {net.name} : {_format_type(net.type)};"])
    yield "begin"
    body, opening, lines = process.body, "if", []
    if process.async_reset:
        statement: Any = body[0]
        (condition, reset_body), body, opening = statement.branches[0], statement.otherwise, "elsif"
        lines = [f"if {printer.format_condition(condition)} then"]
        lines += indent(printer.format_body(reset_body))
    if process.clock:
        lines.append(f"{opening} {_format_edge(process.clock)} then")
        lines += [*indent(printer.format_body(body)), "end if;"]
    yield from indent(lines or printer.format_body(body))
    yield "end process;"
