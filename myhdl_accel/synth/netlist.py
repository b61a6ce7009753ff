"""Attributes each cell of Yosys's flattened netlist to an instance of the design's hierarchy.

Synthesis flattens, because it packs DSP blocks and propagates constants across modules. A cell
that drives one of the design's nets belongs to the instance whose process assigns that net. Logic
between such nets belongs to the nearest cell that it feeds.
"""

import functools
import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from myhdl_accel.hdl.inlining import is_move
from myhdl_accel.hdl.netlist import Module, list_written_nets, walk_instances, walk_read_expressions
from myhdl_accel.synth.devices import CELL_COSTS, MEMORY_CELLS, STATEFUL_CELLS
from myhdl_accel.synth.report import BlockPath, Endpoint, format_block_path, get_block_path

_SIGNAL_NAME = re.compile("[a-z0-9_]*")
"""The tools name a cell after a signal, and continue with capitals or punctuation."""


class _Driver(NamedTuple):
    priority: int
    """Of several nets with the same bit, the highest names the source and the others copy it."""
    path: tuple[str, ...]
    signal: str


class Netlist:
    def __init__(self, path: Path, top: Module) -> None:
        synthesized = json.loads(path.read_bytes())["modules"][top.name]
        self._cells: dict[str, Any] = synthesized["cells"]
        self._instance_paths = {instance_path for instance_path, _ in walk_instances(top)}
        net_drivers = _find_net_drivers(top)
        self._bit_drivers: dict[int, _Driver] = {}
        for name, net in synthesized["netnames"].items():
            if driver := net_drivers.get(name):
                for bit in net["bits"]:
                    self._bit_drivers[bit] = max(driver, self._bit_drivers.get(bit, driver))
        owners = {name: self._find_owner(name) for name in self._cells}
        self._owners = {name: owner for name, owner in owners.items() if owner}
        self._attribute_logic()

    def sum_areas(self) -> dict[BlockPath, Counter[str]]:
        areas: dict[BlockPath, Counter[str]] = defaultdict(Counter)
        for name, cell in self._cells.items():
            if cost := _get_cost(cell["type"]):
                owner = self._owners.get(name)
                areas[get_block_path(owner.path) if owner else ()].update(cost)
        return dict(areas)

    def get_endpoint(self, placed_name: str) -> Endpoint:
        """The endpoint of a cell in nextpnr's report. Packing appends to a cell's name."""
        stems = (placed_name[:end] for end in range(len(placed_name), 0, -1))
        name = next((stem for stem in stems if stem in self._cells), placed_name)
        owner = self._owners.get(name) or self._parse_cell_name(name)
        return Endpoint(format_block_path(get_block_path(owner.path)), owner.signal)

    def _find_owner(self, name: str) -> _Driver | None:
        cell_type = self._cells[name]["type"]
        bits = (bit for bit in self._list_bits(name, "output") if bit in self._bit_drivers)
        driver = max(map(self._bit_drivers.__getitem__, bits), default=None)
        if re.fullmatch(STATEFUL_CELLS if driver is None else MEMORY_CELLS, cell_type):
            return self._parse_cell_name(name)
        return driver

    def _parse_cell_name(self, name: str) -> _Driver:
        *path, signal = name.split(".")
        while tuple(path) not in self._instance_paths:
            signal = path.pop()
        return _Driver(0, tuple(path), _SIGNAL_NAME.findall(signal)[0].rstrip("_"))

    def _attribute_logic(self) -> None:
        drivers = {bit: name for name in self._cells for bit in self._list_bits(name, "output")}
        pending = deque(self._owners)
        while pending:
            name = pending.popleft()
            for bit in self._list_bits(name, "input"):
                if (driver := drivers.get(bit)) and driver not in self._owners:
                    self._owners[driver] = self._owners[name]
                    pending.append(driver)

    def _list_bits(self, name: str, direction: str) -> Iterator[int]:
        cell = self._cells[name]
        for port, bits in cell["connections"].items():
            if cell.get("port_directions", {}).get(port) == direction:
                yield from bits


def _find_net_drivers(top: Module) -> dict[str, _Driver]:
    """The driver of each net, by the dotted name that it has after flattening."""
    declarations: dict[str, str] = {}
    drivers: dict[str, _Driver] = {}
    for path, module in walk_instances(top):
        prefix = "".join(f"{name}." for name in path)
        for net in module.all_nets:
            declarations.setdefault(prefix + net.name, prefix + net.name)
        for name, child, connections in module.instances:
            for port, net in zip(child.ports, connections, strict=True):
                declarations[f"{prefix}{name}.{port.net.name}"] = declarations[prefix + net.name]
        for signal, priority in _list_assigned_signals(module):
            drivers[declarations[prefix + signal]] = _Driver(priority, path, signal)
    return {
        name: drivers[declared] for name, declared in declarations.items() if declared in drivers
    }


@functools.lru_cache(maxsize=1024)
def _list_assigned_signals(module: Module) -> list[tuple[str, int]]:
    signals: list[tuple[str, int]] = []
    for process in module.processes:
        is_copy = all(map(is_move, walk_read_expressions(process.body)))
        priority = 2 if process.clock else 0 if is_copy else 1
        nets = list_written_nets(process.body)
        signals += ((net.name, priority) for net in nets if not net.variable)
    return signals


@functools.cache
def _get_cost(cell_type: str) -> Mapping[str, int]:
    return {kind: count for types, kind, count in CELL_COSTS if re.fullmatch(types, cell_type)}
