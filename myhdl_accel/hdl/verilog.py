"""Prints the netlist as Verilog-2001, with every extension and truncation written out."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any

from myhdl_accel.hdl import layout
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
    list_read_nets,
    list_written_nets,
)

COMMENT = "//"
_LOGICAL_OPERATORS = {"&": "&&", "|": "||"}
_MAX_DECIMAL = 9999

type ConstantNames = Mapping[Constant, str]


def format_type(size: Type) -> str:
    """With a leading space, unless it is empty."""
    return " signed" * size.signed + f" [{size.width - 1}:0]" * size.vector


def format_declaration(kind: str, net: Net) -> str:
    """Such as `reg signed [7:0] total`, without a semicolon."""
    return f"{kind}{format_type(net.type)} {net.name}" + f" [0:{net.depth - 1}]" * bool(net.depth)


def format_literal(size: Type, value: int) -> str:
    if size == BIT:
        return f"1'b{value}"
    if abs(value) > _MAX_DECIMAL or (size.signed and (value == size.minimum or size.width == 1)):
        return _format_hexadecimal(size, value)
    return f"{'-' * (value < 0)}{size.width}'{'s' * size.signed}d{abs(value)}"


def _format_hexadecimal(size: Type, value: int) -> str:
    return f"{size.width}'{'s' * size.signed}h{value % (1 << size.width):x}"


def format_expression(expression: Expression, names: ConstantNames | None = None) -> str:
    """The text has the width and the signedness of `expression.type` in any context."""
    return _Printer(names or {}).format(expression)


def format_body(
    body: Body, assign: Callable[[Net], str], names: ConstantNames | None = None
) -> list[str]:
    """`assign` gives `=` or `<=` for each assigned net."""
    return list(_Printer(names or {}).format_body(body, assign))


def _get_operator(expression: Expression) -> str:
    """Empty for an expression that never needs parentheses."""
    match expression:
        case Binary() if expression.type == BIT:
            return _LOGICAL_OPERATORS.get(expression.operator, expression.operator)
        case Binary() | Shift() | Compare():
            return expression.operator
        case Multiply():
            return "*"
        case Mux():
            return "?"
        case Unary():
            return "unary"
        case Constant() if expression.value < 0:
            return "unary"
        case Convert(Type(1, False), operand) if operand.type == BIT:
            return _get_operator(operand)
    return ""


class _Printer:
    def __init__(self, names: ConstantNames) -> None:
        self.names = names

    def format(self, expression: Expression) -> str:
        size = expression.type
        match expression:
            case Net():
                return expression.name
            case Constant():
                return self.names.get(expression) or format_literal(size, expression.value)
            case Index(_, net, index):
                position = index.value if isinstance(index, Constant) else self.format(index)
                return f"{net.name}[{position}]"
            case Convert(Type(signed=False), operand) if operand.type == size._replace(signed=True):
                return f"$unsigned({self.format(operand)})"
            case Slice() | Convert() | Concat():
                bits = self._format_bits(expression)
                return f"$signed({bits})" if size.signed else bits
            case Unary(_, symbol, operand):
                return ("!" if size == BIT else symbol) + self._format_operand(operand)
            case Multiply():
                return self._format_product(expression, size)
            case Shift(_, symbol, operand, amount):
                symbol += ">" * (symbol == ">>" and size.signed)
                shifted = self._format_operand(operand)
                return f"{shifted} {symbol} {self._format_operand(amount)}"
            case Mux(_, condition, if_true, if_false):
                choices = (self._format_operand(each) for each in (if_true, if_false))
                return f"{self._format_operand(condition)} ? {' : '.join(choices)}"
        return self._format_binary(expression)

    def _format_product(self, product: Multiply, factor_type: Type) -> str:
        factors = (_extend(each, factor_type) for each in (product.left, product.right))
        return " * ".join(map(self._format_factor, factors))

    def _format_factor(self, factor: Expression) -> str:
        if isinstance(factor, Constant) and factor.value < 0:
            # A minus sign would be an operator that the product's context widens.
            return self.names.get(factor) or _format_hexadecimal(factor.type, factor.value)
        return self._format_operand(factor)

    def _format_binary(self, expression: Binary | Compare) -> str:
        symbol = _get_operator(expression)
        tighter = {"unary"}
        if symbol in ("&&", "||"):
            tighter |= {symbol, "==", "!=", "<", "<=", ">", ">="}
        elif symbol in ("+", "-"):
            tighter.add("*")
        elif isinstance(expression, Compare) and expression.left.type == BIT:
            tighter.clear()
        chained = {"+", "-"} if symbol in ("+", "-") else {symbol} & {"&", "|", "^"}
        left = self._format_operand(expression.left, *tighter, *chained)
        return f"{left} {symbol} {self._format_operand(expression.right, *tighter)}"

    def _format_operand(self, operand: Expression, *tighter: str) -> str:
        text = self.format(operand)
        return text if _get_operator(operand) in ("", *tighter) else f"({text})"

    def _format_bits(self, expression: Expression) -> str:
        """The right bits, for a context that ignores signedness."""
        width = expression.type.width
        match expression:
            case Slice(_, operand, low):
                bits = f"{low + width - 1}:{low}" if width > 1 else low
                return f"{self.format(operand)}[{bits}]"
            case Concat(_, parts):
                return f"{{{', '.join(map(self._format_bits, parts))}}}"
            case Convert(_, operand) if operand.type.width == width:
                return self._format_bits(operand)
            case Convert(_, operand):
                count = width - operand.type.width
                padding = f"{count}'d0"
                if operand.type.signed:
                    sign = self._format_top_bit(operand)
                    padding = f"{{{count}{{{sign}}}}}" if count > 1 else sign
                return f"{{{padding}, {self._format_bits(operand)}}}"
        return self.format(expression)

    def _format_top_bit(self, expression: Any) -> str:
        top = expression.type.width - 1
        match expression:
            case Slice(_, operand, low):
                return f"{self.format(operand)}[{low + top}]"
            case Convert(_, operand) if operand.type.signed or operand.type.width > top:
                return self._format_top_bit(operand)
            case Convert():
                return "1'b0"
        return self.format(expression) + f"[{top}]" * expression.type.vector

    def format_assignment(self, statement: Assign, symbol: str) -> str:
        value = statement.value
        if isinstance(statement.target, Slice) and value.type.signed:
            # A part-select is unsigned, even of a signed vector.
            is_selection = isinstance(value, Slice | Convert)
            text = self._format_bits(value) if is_selection else f"$unsigned({self.format(value)})"
        elif isinstance(value, Multiply):
            # The target gives the product its width. Tools infer DSP blocks best from this form.
            text = self._format_product(value, max(value.left.type, value.right.type))
        else:
            text = self.format(value)
        return f"{self._format_bits(statement.target)} {symbol} {text};"

    def format_body(self, body: Body, assign: Callable[[Net], str]) -> Iterator[str]:
        for statement in body:
            yield from layout.format_comment(statement.comment, COMMENT)
            if isinstance(statement, Assign):
                yield self.format_assignment(statement, assign(get_target_net(statement.target)))
            elif case := layout.find_case(statement):
                yield f"case ({case.selector.name})"
                choices = [(self.format(constant), inner) for constant, inner in case.choices]
                for label, inner in (*choices, ("default", statement.otherwise)):
                    lines = list(self.format_body(inner, assign))
                    if len(lines) > 1:
                        yield from indent([f"{label}: begin", *indent(lines), "end"])
                    else:
                        yield from indent([f"{label}: {''.join(lines) or ';'}"])
                yield "endcase"
            else:
                yield from self._format_if(layout.flatten_else_if(statement), assign)

    def _format_if(self, statement: If, assign: Callable[[Net], str]) -> Iterator[str]:
        for index, (condition, body) in enumerate(statement.branches):
            yield f"{'end else ' * bool(index)}if ({self.format(condition)}) begin"
            yield from indent(self.format_body(body, assign))
        if statement.otherwise:
            yield "end else begin"
            yield from indent(self.format_body(statement.otherwise, assign))
        yield "end"


def _extend(expression: Expression, size: Type) -> Expression:
    if expression.type == size:
        return expression
    if isinstance(expression, Constant):
        return Constant(size, expression.value)
    return Convert(size, expression)


def format_module(module: Module, attributes: PortAttributes | None = None) -> str:
    code = layout.get_custom_code(module, "verilog")
    module = layout.apply_custom_code(module, code)
    processes = list(layout.merge_processes(module.processes))
    registers = {net for p in processes if not p.is_continuous for net in list_written_nets(p.body)}
    registers.update(code.registers if code else ())
    names = layout.name_constants(module)
    printer = _Printer(names)
    repeated = layout.find_repeated_modules(module)
    sections = [
        [
            f"localparam{format_type(each.type)} {name} = {format_literal(each.type, each.value)};"
            for each, name in names.items()
        ],
        list(_format_nets(module.nets, registers)),
        [line for net in module.all_nets if net in registers for line in _format_initial(net)],
        *(_format_instance(each, each.module in repeated) for each in module.instances),
    ]
    for is_continuous, group in groupby(processes, lambda process: process.is_continuous):
        texts = [_format_process(process, printer) for process in group]
        sections += [[line for text in texts for line in text]] if is_continuous else texts
    if module.primitives:
        primitives = layout.join_sections(map(_format_primitive, module.primitives))
        sections = [
            ["`ifdef SYNTHESIS", *primitives, "`else", *layout.join_sections(sections), "`endif"]
        ]
    lines = [
        *layout.format_comment(module.docstring, COMMENT),
        f"module {module.name} (",
        *indent(_format_ports(module, registers, attributes or {})),
        ");",
        *layout.wrap_lines(indent(layout.join_sections(sections)), COMMENT),
        *(indent(code.text.strip("\n").split("\n")) if code else ()),
        "endmodule\n",
    ]
    return "\n".join(lines)


def _format_signal(net: Net, is_register: bool) -> str:
    return format_declaration("reg" if is_register else "wire", net)


def _format_ports(module: Module, registers: set[Net], attributes: PortAttributes) -> Iterator[str]:
    for number, (net, is_output) in enumerate(module.ports, 1):
        yield from (f'(* {key} = "{text}" *)' for key, text in attributes.get(net.name, {}).items())
        comma = "," * (number < len(module.ports))
        direction = "output" if is_output else "input "
        yield f"{direction} {_format_signal(net, net in registers)}{comma}"


def _format_nets(nets: tuple[Net, ...], registers: set[Net]) -> Iterator[str]:
    for group in layout.group_arrays(nets, lambda net: net in registers):
        first, *others = group
        if first.keep:
            yield from ("`ifdef YOSYS", "(* keep *)", "`endif")
        declaration = _format_signal(first, first in registers)
        yield ", ".join([declaration, *(net.name for net in others)]) + ";"


def _format_initial(net: Net) -> list[str]:
    literals = [format_literal(net.type, value) for value in net.initial]
    if not (net.depth and literals):
        return [f"initial {net.name} = {literal};" for literal in literals]
    if len(set(literals)) > 1:
        words = (f"{net.name}[{address}] = {text};" for address, text in enumerate(literals))
        return ["initial begin", *indent(words), "end"]
    index = f"{net.name}__index"
    loop = f"for ({index} = 0; {index} < {net.depth}; {index} = {index} + 1)"
    return [f"integer {index};", f"initial {loop} {net.name}[{index}] = {literals[0]};"]


def _format_instance(instance: Instance, is_compact: bool) -> list[str]:
    pairs = zip(instance.module.ports, instance.connections, strict=True)
    lines = layout.separate([f".{port.net.name}({net.name})" for port, net in pairs], ",")
    if is_compact:
        lines = layout.fill_lines(lines, 2 * len(layout.INDENT))
    return [f"{instance.module.name} {instance.name} (", *indent(lines), ");"]


def _format_primitive(primitive: PrimitiveInstance) -> list[str]:
    parameters = (f".{name}({json.dumps(value)})" for name, value in primitive.parameters)
    sources = layout.format_pin_sources(primitive, "1'b{}", "{}[{}]")
    pins = (f".{pin}({source})" for pin, source in sources)
    opening, closing = f"{primitive.cell} #(", f") {primitive.name} ("
    return [opening, *layout.fill_list(parameters), closing, *layout.fill_list(pins), ");"]


def _format_process(process: Process, printer: _Printer) -> list[str]:
    lines = layout.format_comment(process.comment, COMMENT)
    if process.is_continuous:
        assignment: Any = process.body[0]
        lines += layout.format_comment(assignment.comment, COMMENT)
        return [*lines, f"assign {printer.format_assignment(assignment, '=')}"]
    edges = [edge for edge in (process.clock, process.async_reset) if edge]
    events = " or ".join(f"{'pos' if rising else 'neg'}edge {net.name}" for net, rising in edges)
    opening = f"always @({events or '*'})"
    if not edges and all(net.variable for net in list_read_nets(process.body)):
        # With nothing to wait for, `always` would never run.
        opening = "initial"
    variables = (format_declaration("reg", net) + ";" for net in layout.list_variables(process))
    body = printer.format_body(
        process.body, lambda net: "<=" if edges and not net.variable else "="
    )
    return [*lines, f"{opening} begin : {process.name}", *indent([*variables, *body]), "end"]
