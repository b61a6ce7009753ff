"""Verilog text for what `hdl.verilog` does not know: arrays of lanes, and loops over them."""

from collections.abc import Mapping
from typing import Any

from myhdl_accel.hdl.netlist import (
    Binary,
    Constant,
    Convert,
    Expression,
    Index,
    Multiply,
    Net,
    Type,
)
from myhdl_accel.hdl.verilog import format_declaration, format_expression
from myhdl_accel.sim.optimizer.netlist import LANE, WORD_BITS, Signal, rewrite_expression
from myhdl_accel.spec.integers import ceil_power_of_two

LOOP_LABEL = "Loop#"
"""`optimize` numbers the labels."""


def lower_expression(
    expression: Expression, names: Mapping[Any, Net], index_names: Mapping[Any, Net]
) -> Any:
    """`expression` for the printer, with each net renamed and each array element as one net.

    `index_names` apply inside indices, which a target reads rather than writes.
    """

    def lower_index(index: Expression) -> Expression:
        return lower_expression(index, index_names, index_names)

    def format_indices(*indices: Expression) -> str:
        return "".join(f"[{format_expression(lower_index(index))}]" for index in indices)

    def lower_net(node: Any) -> Any:
        match node:
            case Net():
                return names.get(node)
            case Index(size, Index(_, Signal() as array, lane), address) if _is_lane_memory(array):
                # The lanes of one word are adjacent, so that a common address vectorises.
                return Net(array.name + format_indices(address, lane), size)
            case Index(size, Signal() as array, lane) if array.lane_count:
                return Net(names.get(array, array).name + format_indices(lane), size)
            case Index(size, operand, index):
                return Index(size, rewrite_expression(operand, lower_net), lower_index(index))
        return None

    return rewrite_expression(rewrite_expression(expression, lower_net), _lower_signed)


def _is_lane_memory(signal: Signal) -> bool:
    return bool(signal.depth and signal.lane_count)


def _lower_signed(node: Any) -> Any:
    """Sign extensions and products in unsigned arithmetic, for which Verilator's code is faster."""
    if not isinstance(node, Convert | Multiply):
        return None
    size = node.type
    if size.width > WORD_BITS:
        return node  # The printer extends these by their operands' top bits, which must have names.
    if isinstance(node, Multiply) and size.signed:
        factors = (_extend_sign(factor, size.width) for factor in (node.left, node.right))
        return Convert(size, Multiply(Type(size.width), *factors))
    if (
        isinstance(node, Convert)
        and node.operand.type.signed
        and node.operand.type.width < size.width
    ):
        extended = _extend_sign(node.operand, size.width)
        return Convert(size, extended) if size.signed else extended
    return None


def _extend_sign(value: Expression, width: int) -> Expression:
    """The signed `value` as `width` unsigned bits."""
    size = Type(width)
    if isinstance(value, Constant):
        return Constant(size, size.wrap(value.value))
    bits = Convert(Type(value.type.width), rewrite_expression(value, _lower_signed))
    if value.type.width == width:
        return bits
    sign = Constant(size, 1 << value.type.width - 1)
    return Binary(size, "-", Binary(size, "^", Convert(size, bits), sign), sign)


def format_signal(signal: Signal) -> str:
    """A power of two of lanes spares Verilator a range check."""
    lanes = f" [0:{ceil_power_of_two(signal.lane_count) - 1}]" if signal.lane_count else ""
    return f"{format_declaration('reg', signal)}{lanes};"


def format_loop(signal: Signal, lines: list[str]) -> list[str]:
    """`lines` for each lane of `signal`, if it is an array.

    Each loop declares its own index. Verilator would keep a shared one in memory.
    """
    if not signal.lane_count:
        return lines
    lane = LANE.name
    header = f"for ({lane} = 0; {lane} != {signal.lane_count}; {lane} = {lane} + 1) begin"
    return [f"begin: {LOOP_LABEL} reg [31:0] {lane};", header, *lines, "end end"]


def format_lane(signal: Signal) -> str:
    return signal.name + f"[{LANE.name}]" * bool(signal.lane_count)


def format_copy(target: Signal, source: Signal) -> list[str]:
    return format_loop(target, [f"{format_lane(target)} = {format_lane(source)};"])
