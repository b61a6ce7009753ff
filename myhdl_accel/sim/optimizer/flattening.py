"""Flattens a module hierarchy, and refuses each construct that the optimiser cannot preserve."""

import functools
import itertools
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NoReturn

from myhdl_accel.hdl import netlist as hdl
from myhdl_accel.hdl.translation.dataflow import slice_body
from myhdl_accel.sim.optimizer.netlist import (
    Netlist,
    Process,
    Signal,
    list_bodies,
    list_written_signals,
    rewrite_body,
)
from myhdl_accel.util.errors import ToolError

CLOCK = "clk"


class UnsupportedDesignError(ToolError):
    """The optimiser cannot guarantee that its output would be equivalent."""


def refuse_design(location: str, construct: str) -> NoReturn:
    raise UnsupportedDesignError(
        f"the simulator's optimiser does not support {construct} ({location}); "
        "set MYHDL_ACCEL_BUILD=plain to simulate the Verilog unchanged"
    )


def flatten(top: hdl.Module) -> tuple[Netlist, dict[str, Signal]]:
    """The netlist, and the signal of each net by its dotted path below `top`."""
    flattener = _Flattener(top)
    inputs = [flattener.signals[port.net.name] for port in top.ports if not port.output]
    assignments = (
        hdl.Assign(Signal(net.name, net.type), flattener.signals[net.name])
        for net, output in top.ports
        if output
    )
    outputs, wires = Process(tuple(assignments)), flattener.wires
    graph = {wire: [s for s in logic.reads if s in wires] for wire, logic in wires.items()}
    try:
        ordered = {wire: wires[wire] for wire in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        refuse_design(_locate(wires[error.args[1][0]]), "a combinational loop")
    for process in (*flattener.processes, *wires.values(), outputs):
        if flattener.clock in process.reads:
            refuse_design(_locate(process), "a clock that is read as data")
    return Netlist(inputs, outputs, flattener.processes, ordered), flattener.signals


def _locate(process: Process) -> str:
    return ".".join([*process.path, process.name]) or "an output port"


class _Flattener:
    def __init__(self, top: hdl.Module) -> None:
        self.signals: dict[str, Signal] = {}
        self.processes: list[Process] = []
        self.wires: dict[Signal, Process] = {}
        self._driven: set[Signal] = set()
        self._numbers = itertools.count()
        self._split_wires = functools.cache(_split_wires)
        ports = {
            net.name: self._create_signal(net) if output else Signal(net.name, net.type)
            for net, output in top.ports
        }
        self.clock = ports.get(CLOCK)
        self._add_instance(top, (), ports)

    def _create_signal(self, net: hdl.Net) -> Signal:
        if net.initial:
            refuse_design(net.name, "an initial value")
        name = f"N{next(self._numbers)}_{net.name}"
        return Signal(name, net.type, net.depth, net.variable)

    def _add_instance(
        self, module: hdl.Module, path: tuple[str, ...], ports: Mapping[str, Signal]
    ) -> None:
        if module.custom_code and not (module.processes or module.instances):
            refuse_design(".".join(path), "custom Verilog without a model in MyHDL")
        signals = {**ports, **{net.name: self._create_signal(net) for net in module.nets}}
        self.signals |= {".".join([*path, name]): signal for name, signal in signals.items()}
        for name, inner, connections in module.instances:
            pairs = zip(inner.ports, connections, strict=True)
            connected = {port.net.name: signals[net.name] for port, net in pairs}
            self._add_instance(inner, (*path, name), connected)
        if not path:
            signals = self.signals  # The top's processes may read any net by its dotted path.
        for index, process in enumerate(module.processes):
            location = ".".join([*path, process.name])
            if process.async_reset:
                refuse_design(location, "an asynchronous reset")
            if process.clock is None:
                for net, body in self._split_wires(module, index):
                    logic = self._instantiate(body, path, process.name, signals)
                    self.wires[signals[net.name]] = logic
            elif process.clock.rising and signals[process.clock.net.name] is self.clock:
                self.processes.append(self._instantiate(process.body, path, process.name, signals))
            else:
                refuse_design(location, f"a clock other than the rising edge of {CLOCK}")

    def _instantiate(
        self, body: hdl.Body, path: tuple[str, ...], name: str, signals: Mapping[str, Signal]
    ) -> Process:
        create_variable = functools.cache(self._create_signal)

        def get_signal(node: hdl.Expression) -> Signal | None:
            if not isinstance(node, hdl.Net):
                return None
            return create_variable(node) if node.variable else signals[node.name]

        process = Process(rewrite_body(body, get_signal, get_signal), path, name)
        if not self._driven.isdisjoint(process.writes):
            refuse_design(_locate(process), "a signal with two drivers")
        self._driven.update(process.writes)
        return process


def _split_wires(module: hdl.Module, index: int) -> list[tuple[hdl.Net, hdl.Body]]:
    """The statements of a combinational process that compute each of its signals."""
    process = module.processes[index]
    wires = [(net, slice_body(process.body, {net})) for net in list_written_signals(process.body)]
    for net, body in wires:
        if net.depth or _find_assigned_bits(body, net) != (1 << net.type.width) - 1:
            refuse_design(f"{net.name} in {module.name}", "a latch")
    return wires


def _find_assigned_bits(body: hdl.Body, net: hdl.Net) -> int:
    """A mask of the bits of `net` that every path through `body` assigns."""
    mask = 0
    for statement in body:
        match statement:
            case hdl.If():
                masks = (_find_assigned_bits(inner, net) for inner in list_bodies(statement))
                mask |= functools.reduce(int.__and__, masks)
            case hdl.Assign(hdl.Slice(size, operand, low)) if operand == net:
                mask |= (1 << size.width) - 1 << low
            case hdl.Assign(target) if target == net:
                mask |= (1 << net.type.width) - 1
    return mask
