"""Which blocks are too trivial for a module of their own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from myhdl_accel.hdl.netlist import (
    Concat,
    Constant,
    Convert,
    Expression,
    Module,
    Net,
    Slice,
    Unary,
    walk_expression,
    walk_read_expressions,
)
from myhdl_accel.hdl.translation.values import join_parts

MIN_INDEX_VARIANTS = 4


def is_wrapper(module: Module) -> bool:
    """Whether the block only passes its ports on to one other block, or to itself with wiring."""
    if len(module.instances) != 1 or module.custom_code or module.primitives:
        return False
    is_recursive = module.instances[0].module.block_name == module.block_name
    return not module.processes or (is_recursive and _is_wiring(module))


def _is_wiring(module: Module) -> bool:
    return _has_only_moves(module) and all(process.is_continuous for process in module.processes)


def _has_only_moves(module: Module) -> bool:
    roots = (root for each in module.processes for root in walk_read_expressions(each.body))
    return all(map(is_move, roots))


def find_index_variants(siblings: Sequence[Module]) -> set[Module]:
    """Combinational leaves of one block that all differ, such as a decoder for each bank."""
    by_block: dict[str, list[Module]] = {}
    for module in siblings:
        by_block.setdefault(module.block_name, []).append(module)
    return {
        module
        for variants in by_block.values()
        if len({*variants}) == len(variants) >= MIN_INDEX_VARIANTS
        for module in variants
        if not (module.instances or module.custom_code or any(p.clock for p in module.processes))
    }


def is_trivial(module: Module) -> bool:
    """Whether the block is wiring, or one register or delay line: it computes nothing."""
    if module.instances or module.custom_code or any(net.depth for net in module.nets):
        return False
    output_count = sum(port.output for port in module.ports)
    return _is_wiring(module) or (_has_only_moves(module) and output_count == 1)


def is_move(expression: Expression) -> bool:
    if isinstance(expression, Unary) and not expression.type.vector:
        # An active-low reset or enable.
        expression = expression.operand
    return all(
        isinstance(node, Slice | Convert | Concat | Constant)
        or (isinstance(node, Net) and not node.variable)
        for node in walk_expression(expression)
    )


def remove_intermediate_wires(module: Module) -> Module:
    """Replace each internal wire that only feeds one copy or concatenation by its value."""
    if not all(process.is_continuous for process in module.processes):
        return module
    drivers: dict[Net, Any] = {}
    for process in module.processes:
        assignment: Any = process.body[0]
        drivers[assignment.target] = assignment
    read_counts = Counter(node for each in drivers.values() for node in walk_expression(each.value))
    removable = {net for net in module.nets if read_counts[net] == 1}
    removed: set[Net] = set()

    def expand(expression: Expression) -> Expression:
        if isinstance(expression, Concat):
            return join_parts([*map(expand, expression.parts)])
        if isinstance(expression, Net) and expression in removable:
            removed.add(expression)
            return expand(drivers[expression].value)
        return expression

    expanded = [replace(each, value=expand(each.value)) for each in drivers.values()]
    processes = tuple(
        replace(process, body=(assignment,))
        for process, assignment in zip(module.processes, expanded, strict=True)
        if assignment.target not in removed
    )
    nets = tuple(net for net in module.nets if net not in removed)
    return replace(module, nets=nets, processes=processes)
