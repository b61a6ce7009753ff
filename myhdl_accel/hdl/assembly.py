"""Assembly of one module from a block's translated processes and its sub-blocks' modules."""

import functools
import inspect
import string
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.identifiers import Namespace
from myhdl_accel.hdl.inlining import is_wrapper
from myhdl_accel.hdl.netlist import (
    Assign,
    Constant,
    CustomCode,
    Instance,
    Module,
    ModulePort,
    Net,
    PrimitiveInstance,
    Process,
    list_written_nets,
    substitute_process,
)
from myhdl_accel.hdl.translation.dataflow import list_written_signals
from myhdl_accel.hdl.translation.processes import Template
from myhdl_accel.hdl.translation.signals import create_net
from myhdl_accel.rtl.common.primitives import Primitive


class Child(NamedTuple):
    module: Module
    is_inlined: bool
    indices: tuple[int, ...]
    """The parent's signal for each port and, if the child is inlined, then for each other net."""


class CustomTemplate(NamedTuple):
    language: str
    text: str
    indices: tuple[tuple[str, int], ...]
    """The signal for each placeholder that names one."""
    constants: tuple[tuple[str, str], ...]
    """The text of each other placeholder."""


class PrimitiveTemplate(NamedTuple):
    cell: str
    parameters: tuple[tuple[str, str | int], ...]
    pins: tuple[tuple[str, int | tuple[int, int]], ...]
    """Each with a constant level, or with the index of a signal and of its bit."""


@dataclass
class Contents:
    """What a block holds. Everything refers to a signal or memory by its index in `signals`."""

    signals: list[Any] = field(default_factory=list)
    processes: list[tuple[Template, tuple[int, ...]]] = field(default_factory=list)
    children: list[Child] = field(default_factory=list)
    custom_code: list[CustomTemplate] = field(default_factory=list)
    primitives: list[PrimitiveTemplate] = field(default_factory=list)
    ports: dict[int, str] = field(default_factory=dict)
    """Each with its name among the block's arguments, or else an empty one."""
    _indices: dict[int, int] = field(default_factory=dict)

    def add_signal(self, signal: Any) -> int:
        index = self._indices.setdefault(id(signal), len(self.signals))
        if index == len(self.signals):
            self.signals.append(signal)
        return index

    def add_primitive(self, primitive: Primitive) -> None:
        pins = tuple(
            (pin, source if isinstance(source, int) else (self.add_signal(source[0]), source[1]))
            for pin, source in primitive.pins.items()
        )
        parameters = tuple(primitive.parameters.items())
        self.primitives.append(PrimitiveTemplate(primitive.cell, parameters, pins))

    def get_key(self) -> tuple[Any, ...]:
        """Instances of one block with equal keys have equal modules."""
        parts = self.processes, self.children, self.custom_code, self.primitives
        return *(tuple(part) for part in parts), (*self.ports.items(),)


class Assembler:
    def __init__(
        self,
        function: Any,
        contents: Contents,
        signal_names: Mapping[int, str],
        child_names: Sequence[str],
        initial_values: bool,
    ) -> None:
        """`signal_names` may lack signals that no variable holds."""
        self.function, self.contents, self.initial_values = function, contents, initial_values
        self.namespace = Namespace()
        self.driver_counts = self._count_drivers()
        self.indices: dict[str, int] = {}
        """The index in `contents.signals` of each net, by its name."""
        self.nets: dict[int, Net] = {}
        registers = self._find_registers()
        names = self._add_fallback_names(signal_names, child_names)
        for index in dict.fromkeys([*contents.ports, *names]):
            net = create_net(self.namespace.claim(names[index], "wire"), contents.signals[index])
            self.nets[index] = net if index in registers else replace(net, initial=())
            self.indices[net.name] = index
        self.child_names = child_names

    def assemble(self, tied_off: Collection[int]) -> Module:
        """The signals in `tied_off` keep their initial values if nothing drives them."""
        contents, nets = self.contents, self.nets
        instances, processes = [], []
        for name, child in zip(self.child_names, contents.children, strict=True):
            connections = tuple(nets[index] for index in child.indices)
            if child.is_inlined:
                inner_instances, inner_processes = self._inline(name, child.module, connections)
                instances += inner_instances
                processes += inner_processes
            else:
                instances.append(self._instantiate(name, child.module, connections))
        for template, indices in contents.processes:
            outer = dict(zip(template.nets, map(nets.__getitem__, indices), strict=True))
            processes += (self._adopt(each, each.name, outer) for each in template.processes)
        for index in tied_off:
            if not self.driver_counts[index]:
                self.driver_counts[index] = 1
                net, (value,) = nets[index], create_net("", contents.signals[index]).initial
                processes.append(Process(net.name, (Assign(net, Constant(net.type, value)),)))
        self._check_drivers()
        name = self.function.__name__
        return Module(
            name,
            name,
            inspect.getdoc(self.function) or "",
            tuple(
                ModulePort(nets[each], bool(self.driver_counts[each])) for each in contents.ports
            ),
            tuple(net for index, net in nets.items() if index not in contents.ports),
            tuple(processes),
            tuple(instances),
            tuple(map(self._fill_custom_code, contents.custom_code)),
            tuple(self._instantiate_primitive(*each) for each in enumerate(contents.primitives)),
        )

    def _count_drivers(self) -> Counter[int]:
        contents, counts = self.contents, Counter[int]()
        for template, indices in contents.processes:
            counts.update(indices[each] for each in template.written_indices)
        for module, is_inlined, indices in contents.children:
            is_driven = [*(port.output for port in module.ports), *[True] * len(module.nets)]
            counts.update(
                index for index, driven in zip(indices, is_driven, strict=is_inlined) if driven
            )
        for code in contents.custom_code:
            for _, index in code.indices:
                counts[index] = counts[index] or bool(contents.signals[index].driven)
        return counts

    def _check_drivers(self) -> None:
        for index, net in self.nets.items():
            count = self.driver_counts[index]
            if count > 1 or (count == 0 and index not in self.contents.ports):
                problem = f"has {count} drivers" if count else "is read, but has no driver"
                raise ConversionError(f"in {self.function.__name__}, {net.name} {problem}")

    def _find_registers(self) -> set[int]:
        """The signals that get a power-up value."""
        if not self.initial_values:
            return set()
        registers = {
            indices[int(net.name)]
            for template, indices in self.contents.processes
            for process in template.processes
            if process.clock
            for net in list_written_signals(process.body)
        }
        for module, is_inlined, indices in self.contents.children:
            if is_inlined:
                nets = zip(indices, module.all_nets, strict=True)
                registers.update(index for index, net in nets if net.initial)
        return registers

    def _add_fallback_names(
        self, known: Mapping[int, str], child_names: Sequence[str]
    ) -> dict[int, str]:
        """A signal in no variable is named after the sub-block that drives it, or that reads it."""
        names = dict(known)
        children = list(zip(child_names, self.contents.children, strict=True))
        for is_reader in False, True:
            for name, (module, _, indices) in children:
                inputs = {port.net for port in module.ports if not port.output}
                for index, net in zip(indices, module.all_nets, strict=False):
                    if (net in inputs) == is_reader:
                        names.setdefault(index, f"{name}_{net.name}")
        for index in range(len(self.contents.signals)):
            names.setdefault(index, "unnamed")
        return names

    def _instantiate(self, name: str, module: Module, connections: tuple[Net, ...]) -> Instance:
        # Verilator reports a net that has the name of its own instance as hiding that.
        is_hidden = name in _list_declared_names(module)
        name = self.namespace.claim(f"{name}_inst" if is_hidden else name, "inst")
        return Instance(name, module, connections)

    def _instantiate_primitive(self, index: int, template: PrimitiveTemplate) -> PrimitiveInstance:
        pins = tuple(
            (pin, source if isinstance(source, int) else (self.nets[source[0]], source[1]))
            for pin, source in template.pins
        )
        name = self.namespace.claim(f"{template.cell.lower()}_{index}")
        return PrimitiveInstance(name, template.cell, template.parameters, pins)

    def _inline(
        self, name: str, module: Module, connections: Sequence[Net]
    ) -> tuple[list[Instance], list[Process]]:
        outer = dict(zip(module.all_nets, connections, strict=True))
        instances = [
            self._instantiate(
                name if is_wrapper(module) else f"{name}_{each.name}",
                each.module,
                tuple(outer[net] for net in each.connections),
            )
            for each in module.instances
        ]
        # Processes that can be printed as one share a label.
        triggers = {
            (each.clock, each.async_reset) for each in module.processes if not each.is_continuous
        }
        is_mergeable = len(triggers) == 1 and all(
            (each.clock and not each.async_reset) or each.is_continuous for each in module.processes
        )
        label = self.namespace.claim(name, "logic") if is_mergeable else None
        processes = [self._adopt(each, name, outer, label) for each in module.processes]
        return instances, sorted(processes, key=lambda process: not process.is_continuous)

    def _adopt(
        self, process: Process, name: str, outer: Mapping[Net, Net], label: str | None = None
    ) -> Process:
        """`process` on this module's nets, with names of its own for its label and variables."""
        variables: dict[Net, Net] = {}

        def substitute(net: Net) -> Net:
            if not net.variable:
                return outer[net]
            if net not in variables:
                variable_name = self.namespace.claim(net.name.partition("#")[0])
                variables[net] = replace(net, name=variable_name)
            return variables[net]

        if not process.is_continuous:
            name = label or self.namespace.claim(name, "logic")
        return replace(substitute_process(process, substitute), name=name)

    def _fill_custom_code(self, template: CustomTemplate) -> CustomCode:
        nets = {key: self.nets[index] for key, index in template.indices}
        names = {key: net.name for key, net in nets.items()}
        text = string.Template(template.text).substitute(dict(template.constants), **names)
        signals = self.contents.signals
        registers = (nets[key] for key, index in template.indices if signals[index].driven == "reg")
        return CustomCode(template.language, text, (*nets.values(),), (*registers,))


@functools.lru_cache(maxsize=256)
def _list_declared_names(module: Module) -> frozenset[str]:
    written = (net for process in module.processes for net in list_written_nets(process.body))
    return frozenset(net.name for net in (*module.all_nets, *written))
