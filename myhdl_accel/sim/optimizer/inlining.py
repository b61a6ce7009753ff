"""Replaces each wire that only moves bits by its value, so that it costs nothing until it is read.

A slice of a concatenation becomes a slice of its part, which removes most packing and unpacking.
"""

from dataclasses import replace
from typing import Any

from myhdl_accel.hdl.netlist import (
    Assign,
    Body,
    Concat,
    Constant,
    Convert,
    Expression,
    Index,
    Net,
    Slice,
    Type,
    walk_expression,
)
from myhdl_accel.sim.optimizer.netlist import (
    WORD_BITS,
    Netlist,
    Process,
    rewrite_body,
    rewrite_expression,
)


def inline_moves(netlist: Netlist) -> Netlist:
    values: dict[Net, Expression] = {}

    def inline(node: Any) -> Any:
        match node:
            case Net() if node in values and _is_move(values[node]):
                return values[node]
            case Slice(size, Net() as net, low) if net in values:
                return _select_bits(values[net], low, size) or node
            case Index(size, net, index):
                alias: Any = values.get(net)
                operand = alias if isinstance(alias, Net) else net
                return Index(size, operand, rewrite_expression(index, inline))
        return None

    def rewrite(process: Process) -> Process:
        return replace(process, body=rewrite_body(process.body, inline))

    wires = {}
    for wire, logic in netlist.wires.items():
        wires[wire] = logic = rewrite(logic)
        match logic.body:
            case [Assign(Net(), value)]:
                values[wire] = value
                if isinstance(value, Concat) and wire.type.width > WORD_BITS:
                    wires[wire] = replace(logic, body=_assign_parts(wire, value))
    processes = list(map(rewrite, netlist.processes))
    return Netlist(netlist.inputs, rewrite(netlist.outputs), processes, wires)


def _is_move(value: Expression) -> bool:
    return all(isinstance(node, Net | Slice | Convert) for node in walk_expression(value))


def _select_bits(value: Expression, low: int, size: Type) -> Expression | None:
    """`size.width` bits of `value` from bit `low` up, if they are a range of one net."""
    if low + size.width > value.type.width:
        return None
    match value:
        case Net() if size.width == value.type.width:
            return value if size == value.type else Convert(size, value)
        case Net():
            return Slice(size, value, low)
        case Slice(_, Net() as net, offset):
            return Slice(size, net, offset + low)
        case Convert(_, operand):
            return _select_bits(operand, low, size)
        case Concat(_, parts):
            for part in reversed(parts):
                if low < part.type.width:
                    return _select_bits(part, low, size)
                low -= part.type.width
    return None


def _assign_parts(wire: Net, value: Concat) -> Body:
    """Verilator's code for a wide concatenation is quadratic in the number of parts."""
    statements, low = [Assign(wire, Constant(wire.type, 0))], 0
    for part in reversed(value.parts):
        statements.append(Assign(Slice(part.type, wire, low), part))
        low += part.type.width
    return tuple(statements)
