"""Runs each group of equal processes as loops, which are small and which the compiler vectorises.

The group's registers move into arrays. An operand that differs between the lanes is such an array,
a loop over equal wires, one bit of a word for each lane, or else is gathered into a new array.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from myhdl_accel.hdl.netlist import (
    BIT,
    Assign,
    Binary,
    Body,
    Branch,
    Compare,
    Constant,
    Expression,
    If,
    Index,
    Net,
    Slice,
    list_read_nets,
    list_written_nets,
    walk_expression,
    walk_read_expressions,
    walk_statements,
)
from myhdl_accel.hdl.translation.dataflow import slice_body
from myhdl_accel.sim.optimizer.lanes import (
    Group,
    Lanes,
    create_group,
    create_template,
    find_groups,
    is_uniform,
)
from myhdl_accel.sim.optimizer.netlist import (
    LANE,
    WORD_BITS,
    Netlist,
    Process,
    Signal,
    find_stale_signals,
    list_written_signals,
    rewrite_body,
)
from myhdl_accel.spec.integers import ceil_div

GATHER_COST = 4
"""Of copying one word of an operand to an array, in units of one node of an expression."""


def fold(netlist: Netlist, busy: Collection[Process]) -> FoldedDesign:
    """Fold the groups whose bodies outweigh the gathering of their operands."""
    processes = (*netlist.processes, *netlist.wires.values())
    reader_counts = Counter(signal for process in processes for signal in process.reads)
    groups = [g for g in find_groups(netlist.processes) if _owns_memories(g, reader_counts)]
    while True:
        design = FoldedDesign(netlist, groups)
        profitable = [g for g in groups if design.gather_costs[g] < _count_nodes(g.body)]
        if len(profitable) == len(groups):
            design.finish(busy)
            return design
        groups = profitable


def _owns_memories(group: Group, reader_counts: Counter[Signal]) -> bool:
    """Whether each lane's memories are private, and so can be written in place."""
    written, stale = list_written_nets(group.body), find_stale_signals(group.body)
    read = list_read_nets(group.body)
    return all(
        is_uniform(lanes)
        or (
            slot in written
            and slot not in stale
            and all(reader_counts[memory] == (slot in read) for memory in lanes)
        )
        for slot, lanes in group.operands.items()
        if slot.depth
    )


def _count_nodes(body: Body) -> int:
    nodes = (node for root in walk_read_expressions(body) for node in walk_expression(root))
    return sum(1 for _ in itertools.chain(nodes, walk_statements(body)))


class FoldedDesign:
    def __init__(self, netlist: Netlist, groups: list[Group]) -> None:
        self.netlist = netlist
        self.busy: set[Process] = set()
        self.locations: dict[Net, Index] = {}
        """The array element of each register or memory that was folded."""
        self.gather_costs = dict.fromkeys(groups, 0.0)
        self._numbers = itertools.count()
        self._bound: dict[Lanes, Any] = {}
        self._new_wires: dict[Signal, Process] = {}
        for group in groups:
            for slot in list_written_signals(group.body):
                lanes = group.operands[slot]
                array = self._create_array(lanes)
                self.locations |= {net: get_element(array, n) for n, net in enumerate(lanes)}
        self._operands = {group: self._bind_operands(group, group) for group in groups}

    def finish(self, busy: Collection[Process]) -> None:
        """Replace `netlist` by the folded one, and find its busy processes."""
        old = self.netlist

        def relocate(process: Process) -> Process:
            return replace(process, body=rewrite_body(process.body, self._get_location))

        folded = {process for group in self._operands for process in group.processes}
        origins = {relocate(process): process for process in old.processes if process not in folded}
        for group, operands in self._operands.items():
            for body in _split_registers(group.body):
                origins[Process(_instantiate(body, operands), group.path)] = group.processes[0]
        wires = {wire: relocate(logic) for wire, logic in {**old.wires, **self._new_wires}.items()}
        self.netlist = Netlist(old.inputs, relocate(old.outputs), list(origins), wires)
        self.busy = {process for process, origin in origins.items() if origin in busy}

    def _get_location(self, node: Expression) -> Index | None:
        return self.locations.get(node) if isinstance(node, Net) else None

    def _create_array(self, lanes: Lanes) -> Signal:
        first = lanes[0]
        is_net = isinstance(first, Net)
        array = Signal(
            f"A{next(self._numbers)}_{first.name if is_net else 'slice'}",
            first.type,
            depth=first.depth if is_net else 0,
            variable=is_net and first.variable,
            lane_count=len(lanes),
        )
        self._bound[lanes] = Index(array.type, array, LANE)
        return array

    def _bind_operands(self, group: Group, reader: Group) -> dict[Net, Any]:
        for lanes in group.operands.values():
            if lanes not in self._bound:
                self._bound[lanes] = self._bind(lanes, reader)
        return {slot: self._bound[lanes] for slot, lanes in group.operands.items()}

    def _bind(self, lanes: Lanes, reader: Group) -> Expression:
        """An expression in LANE for these operands. `reader` is charged for any gathering."""
        first = lanes[0]
        if is_uniform(lanes):
            return self._hoist(first)
        if isinstance(first, Net) and first.variable:
            return Index(first.type, self._create_array(lanes), LANE)
        if all(isinstance(operand, Slice) for operand in lanes):
            words = tuple(operand.operand for operand in lanes)
            lows = [operand.low - first.low for operand in lanes]
            if is_uniform(words) and first.type.width == 1 and lows == list(range(len(lanes))):
                index = Binary(LANE.type, "+", LANE, Constant(LANE.type, first.low))
                return Index(first.type, self._hoist(first.operand), index)
            if not any(lows) and (words in self._bound or self._bind_wires(words, reader)):
                return Slice(first.type, self._bound[words], first.low)
        if not self._bind_wires(lanes, reader):
            self._gather(lanes, reader)
        return self._bound[lanes]

    def _hoist(self, operand: Any) -> Net:
        """A common operand is read before the loop, which may overwrite the array that holds it."""
        if isinstance(operand, Net) and operand not in self.locations:
            return operand
        wire = Signal(f"Common{next(self._numbers)}", operand.type)
        self._new_wires[wire] = Process((Assign(wire, operand),))
        return wire

    def _bind_wires(self, lanes: Lanes, reader: Group) -> bool:
        """Compute `lanes` in a loop, if they are different wires with equal logic."""
        wires = self.netlist.wires
        if len(set(lanes)) < len(lanes) or not all(operand in wires for operand in lanes):
            return False
        processes = [wires[wire] for wire in lanes]
        templates = list(map(create_template, processes))
        if not is_uniform(tuple(template.body for template in templates)):
            return False
        group = create_group(processes, templates)
        if any(slot.depth for slot in group.operands):
            return False
        array = self._create_array(lanes)
        body = _instantiate(group.body, self._bind_operands(group, reader))
        self._new_wires[array] = Process(body)
        return True

    def _gather(self, lanes: Lanes, reader: Group) -> None:
        """Verilator turns each run of copies between two arrays into a loop."""
        array = self._create_array(lanes)
        copies = (Assign(get_element(array, lane), value) for lane, value in enumerate(lanes))
        self._new_wires[array] = Process(tuple(copies))

        def get_run(lane: int) -> object:
            location: Any = self._get_location(lanes[lane])
            if location is None or array.type.width > WORD_BITS:
                return lane
            return location.operand, location.index.value - lane

        run_count = sum(1 for _ in itertools.groupby(range(len(lanes)), get_run))
        word_count = ceil_div(array.type.width, WORD_BITS)
        self.gather_costs[reader] += GATHER_COST * word_count * run_count / len(lanes)


def get_element(array: Signal, lane: int) -> Index:
    return Index(array.type, array, Constant(LANE.type, lane))


def _split_registers(body: Body) -> Iterator[Body]:
    """A body for each set of registers that share variables or memories.

    The scheduler can then update each array after its readers, and needs no copy of it.
    """
    components: list[set[Net]] = []
    for register in list_written_signals(body):
        part = slice_body(body, {register})
        nets = (*list_read_nets(part), *list_written_nets(part))
        component = {register, *(net for net in nets if net.variable or net.depth)}
        overlapping = [other for other in components if other & component]
        components = [other for other in components if not other & component]
        components.append(component.union(*overlapping))
    return (slice_body(body, component) for component in components)


def _instantiate(body: Body, operands: dict[Net, Any]) -> Body:
    def get_operand(node: Expression) -> Any:
        return operands[node] if isinstance(node, Net) else None

    return tuple(map(_skip_if_unselected, rewrite_body(body, get_operand, get_operand)))


def _skip_if_unselected(statement: Assign | If) -> Assign | If:
    """A word with a write enable for each lane is usually zero."""
    match statement:
        case If([Branch(Index(_, Signal(depth=0, lane_count=0) as word), _)], []):
            return If((Branch(Compare(BIT, "!=", word, Constant(word.type, 0)), (statement,)),))
    return statement
