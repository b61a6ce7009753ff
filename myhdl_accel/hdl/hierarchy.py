"""From an elaborated MyHDL block to a hierarchy of modules, in which equal blocks share one."""

import string
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from myhdl import SignalType

from myhdl_accel.hdl import inlining, internals
from myhdl_accel.hdl.assembly import Assembler, Child, Contents, CustomTemplate
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.identifiers import MemberIndex, Namespace
from myhdl_accel.hdl.netlist import Module, list_modules
from myhdl_accel.hdl.translation.processes import Binding, ProcessTranslator

_RESERVED_SUFFIXES = ("tb", "harness", "vivado")
"""`convert` gives these names to the test bench, its harness and the VHDL wrapper."""


@dataclass(frozen=True)
class Scope:
    """An instance of a module, with the MyHDL objects behind its names."""

    name: str
    module: Module
    signals: Mapping[str, Any]
    """The signal for each net of `module` that is not a memory."""
    children: Mapping[str, Scope]

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Scope]]:
        """This scope and all below it, each with its path of instance names."""
        yield path, self
        for name, child in self.children.items():
            yield from child.walk((*path, name))


def build_hierarchy(instance: Any, name: str, initial_values: bool = False) -> Scope:
    """Translate a block. The top module is called `name`, and every other `name_block`.

    Each signal among the block's arguments is a port: an output if the block drives it.
    With `initial_values`, registers and memories power up as they do in MyHDL's simulator.
    """
    top = _Builder(initial_values).build_top(instance)
    _name_modules(top.module, name)
    return _create_scope(name, top.module, top)


class _Node(NamedTuple):
    """A block whose processes are translated."""

    block: Any
    bindings: list[Binding]
    children: list[_Node]


class _Definition(NamedTuple):
    module: Module
    is_inlined: bool
    signal_indices: list[int]
    """The index in `Contents.signals` of each of `module.all_nets`."""


class _Built(NamedTuple):
    module: Module
    is_inlined: bool
    signals: list[Any]
    """For each of `module.all_nets`."""
    children: list[_Built]
    """For each of `module.instances`."""
    use_counts: dict[int, int]
    """How often each port is used inside, by the signal's `id`."""


class _Builder:
    """A signal is a port of a block that uses it, if it is an argument or also used outside."""

    def __init__(self, initial_values: bool) -> None:
        self.initial_values = initial_values
        self.translator, self.members = ProcessTranslator(), MemberIndex()
        self.use_counts: Counter[int] = Counter()
        self.shadows: dict[int, Binding] = {}
        self.tied_off: set[int] = set()
        """Signals that only dead code of some process assigns."""
        self.definitions: dict[Hashable, _Definition] = {}
        self.modules: dict[Hashable, Module] = {}

    def build_top(self, block: Any) -> _Built:
        node = self._translate(block)
        if self.translator.found_memory:
            node = self._translate(block)
        self.use_counts.update(self.members.name_arguments(block).keys())
        self._count_uses(node)
        for words in self.translator.memories.values():
            if any(id(word) in self.use_counts for word in words):
                raise ConversionError(
                    "a list of signals that is written at a variable index is a memory, "
                    "and its words cannot also be used as separate signals"
                )
        return self._build(node, is_top=True)

    def _translate(self, block: Any) -> _Node:
        node = _Node(block, [], [])
        for sub in block.subs:
            if internals.is_block(sub):
                node.children.append(self._translate(sub))
            elif internals.is_always_process(sub):
                template, signals = binding = self.translator.bind(sub)
                node.bindings.append(binding)
                written = {id(signals[index]) for index in template.written_indices}
                self.tied_off |= {*map(id, internals.list_assigned_signals(sub))} - written
            elif not internals.get_custom_code(block):
                raise ConversionError(
                    f"{block.func.__name__} has a process that is not always, always_comb or "
                    "always_seq, and so is not convertible"
                )
        return node

    def _count_uses(self, node: _Node) -> None:
        signals = [signal for binding in node.bindings for signal in binding.signals]
        signals += (each for each in _get_placeholders(node.block).values() if _is_signal(each))
        for signal in signals:
            self.use_counts[id(signal)] += 1
            if id(signal) not in self.shadows and (
                shadow := internals.get_shadow_definition(signal)
            ):
                self.shadows[id(signal)] = binding = self.translator.bind_shadow(signal, *shadow)
                signals += binding.signals[1:]
        for child in node.children:
            self._count_uses(child)

    def _build(self, node: _Node, is_top: bool = False) -> _Built:
        block, contents = node.block, Contents()
        children = [self._build(child) for child in node.children]
        variants = inlining.find_index_variants([child.module for child in children])
        children = [c._replace(is_inlined=True) if c.module in variants else c for c in children]
        use_counts = self._add_contents(contents, node, children)
        arguments = self.members.name_arguments(block)

        def is_port(identity: int) -> bool:
            return identity in arguments or 0 < use_counts[identity] < self.use_counts[identity]

        # A shadow signal is driven where it is declared, and may itself follow other shadows.
        pending = [identity for identity in use_counts if identity in self.shadows]
        driven: set[int] = set()
        for identity in pending:
            if identity not in driven and not is_port(identity):
                driven.add(identity)
                template, signals = self.shadows[identity]
                contents.processes.append((template, (*map(contents.add_signal, signals),)))
                use_counts.update(map(id, signals[1:]))
                pending += (id(source) for source in signals[1:] if id(source) in self.shadows)
        for identity, (name, member) in arguments.items():
            if use_counts[identity] or (is_top and _is_signal(member)):
                contents.ports[contents.add_signal(member)] = name
        for index, signal in enumerate(contents.signals):
            if is_port(id(signal)):
                contents.ports.setdefault(index, "")
        tied_off = tuple(
            index
            for index, signal in enumerate(contents.signals)
            if id(signal) in self.tied_off and (is_top or index not in contents.ports)
        )
        key = internals.parse_function(block.func).node, is_top, tied_off, *contents.get_key()
        if key not in self.definitions:
            self.definitions[key] = self._define(node, contents, tied_off, is_top)
        module, is_inlined, indices = self.definitions[key]
        signals = [contents.signals[index] for index in indices]
        instances = [each for c in children for each in (c.children if c.is_inlined else [c])]
        ports = signals[: len(module.ports)]
        return _Built(
            module, is_inlined, signals, instances, {id(s): use_counts[id(s)] for s in ports}
        )

    def _add_contents(
        self, contents: Contents, node: _Node, children: list[_Built]
    ) -> Counter[int]:
        """Returns how often each signal is used in the block and below it."""
        use_counts = Counter[int]()
        for template, signals in node.bindings:
            contents.processes.append((template, (*map(contents.add_signal, signals),)))
            use_counts.update(map(id, signals))
        for child in children:
            visible = (
                child.signals if child.is_inlined else child.signals[: len(child.module.ports)]
            )
            indices = tuple(map(contents.add_signal, visible))
            contents.children.append(Child(child.module, child.is_inlined, indices))
            use_counts.update(child.use_counts)
        for primitive in getattr(node.block, "primitives", ()):
            contents.add_primitive(primitive)
        placeholders = _get_placeholders(node.block)
        use_counts.update(id(each) for each in placeholders.values() if _is_signal(each))
        for language, text in internals.get_custom_code(node.block).items():
            used = [(key, placeholders[key]) for key in string.Template(text).get_identifiers()]
            bound = tuple(
                (key, contents.add_signal(each)) for key, each in used if _is_signal(each)
            )
            constants = tuple((key, str(each)) for key, each in used if not _is_signal(each))
            contents.custom_code.append(CustomTemplate(language, text, bound, constants))
        return use_counts

    def _define(
        self, node: _Node, contents: Contents, tied_off: tuple[int, ...], is_top: bool
    ) -> _Definition:
        names = self.members.name_variables(node.block)
        indices = {id(signal): index for index, signal in enumerate(contents.signals)}
        signal_names = {indices[key]: name for key, name in names.items() if key in indices}
        signal_names |= {index: name for index, name in contents.ports.items() if name}
        child_names = _name_children([child.block for child in node.children], names)
        assembler = Assembler(
            node.block.func, contents, signal_names, child_names, self.initial_values
        )
        module = assembler.assemble(tied_off)
        is_inlined = not is_top
        if is_inlined and inlining.is_trivial(module):
            module = inlining.remove_intermediate_wires(module)
        elif is_inlined and inlining.is_wrapper(module):
            (instance,) = module.instances
            paragraphs = filter(None, dict.fromkeys([module.docstring, instance.module.docstring]))
            documented = self._intern(replace(instance.module, docstring="\n\n".join(paragraphs)))
            module.instances = (instance._replace(module=documented),)
        else:
            # A memory cannot cross a port.
            is_inlined = is_inlined and any(port.net.depth for port in module.ports)
        order = [assembler.indices[net.name] for net in module.all_nets]
        return _Definition(self._intern(module), is_inlined, order)

    def _intern(self, module: Module) -> Module:
        """Blocks whose arguments differ may still give equal modules."""
        return self.modules.setdefault(tuple(vars(module).values()), module)


def _is_signal(value: Any) -> bool:
    return isinstance(value, SignalType)


def _get_placeholders(block: Any) -> dict[str, Any]:
    """What each `$name` in the block's custom code stands for."""
    texts = internals.get_custom_code(block).values()
    keys = [key for text in texts for key in string.Template(text).get_identifiers()]
    if missing := [key for key in keys if key not in block.symdict]:
        raise ConversionError(
            f"the custom code of {block.func.__name__} uses ${missing[0]}, which is not defined"
        )
    return {key: block.symdict[key] for key in keys}


def _name_children(blocks: list[Any], names: Mapping[int, str]) -> list[str]:
    """A sub-block in no variable is named after its function, with a number if that is shared."""
    totals = Counter(block.func.__name__ for block in blocks if id(block) not in names)
    counts, result = Counter[str](), []
    for block in blocks:
        function = block.func.__name__
        if id(block) in names:
            result.append(names[id(block)])
        else:
            result.append(f"{function}_{counts[function]}" if totals[function] > 1 else function)
            counts[function] += 1
    return result


def _name_modules(top: Module, name: str) -> None:
    """Variants of one block are told apart by the shape of their memory, or by a number."""
    variants = defaultdict(list)
    for module in list_modules(top)[:-1]:
        variants[module.block_name].append(module)
    top.name = name
    namespace = Namespace([name, *(f"{name}_{suffix}" for suffix in _RESERVED_SUFFIXES)])
    for block_name, modules in variants.items():
        for number, module in enumerate(modules, 1):
            shapes = [f"{net.depth}x{net.type.width}" for net in module.nets if net.depth]
            suffix = "" if len(modules) == 1 else shapes[0] if len(shapes) == 1 else number
            module.name = namespace.claim(f"{name}_{block_name}_{suffix}")


def _create_scope(name: str, module: Module, built: _Built) -> Scope:
    nets = zip(module.all_nets, built.signals, strict=True)
    children = {
        instance.name: _create_scope(instance.name, instance.module, child)
        for instance, child in zip(module.instances, built.children, strict=True)
    }
    return Scope(
        name, module, {net.name: signal for net, signal in nets if not net.depth}, children
    )
