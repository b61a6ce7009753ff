"""Decisions about the text that Verilog and VHDL have in common."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from myhdl_accel.hdl.identifiers import Namespace
from myhdl_accel.hdl.netlist import (
    Body,
    Compare,
    Constant,
    CustomCode,
    If,
    Module,
    Net,
    PrimitiveInstance,
    Process,
    list_written_nets,
    walk_expression,
    walk_read_expressions,
)

LINE_WIDTH = 100
INDENT = "  "
MIN_CASE_BRANCHES = 3
_DIRECTIVE = re.compile(r"(?i)\s*(verilator|synopsys|synthesis|pragma|cadence|slang|psl|xilinx)")
_SPACE = re.compile(" ")
_SEPARATORS = (",", " ||", " &&", " or", " and", " else", " :", " &")

type PortAttributes = Mapping[str, Mapping[str, str]]
"""Synthesis attributes, by the name of the port and then by their own."""


class Case(NamedTuple):
    selector: Net
    choices: list[tuple[Constant, Body]]


def find_case(statement: If) -> Case | None:
    """`statement` as a `case`, if each branch compares one unsigned net with a new constant."""
    selectors, choices = set(), []
    for condition, body in statement.branches:
        match condition:
            case Compare(_, "==", Net() as selector, Constant() as constant):
                selectors.add(selector)
                choices.append((constant, body))
            case _:
                return None
    if len(selectors) > 1 or len({constant.value for constant, _ in choices}) < len(choices):
        return None
    is_case = len(choices) >= (2 if selector.states else MIN_CASE_BRANCHES)
    return Case(selector, choices) if is_case and not selector.type.signed else None


def flatten_else_if(statement: If) -> If:
    """An `else` that holds only another `if` continues the chain."""
    match statement.otherwise:
        case (If() as inner,) if not inner.comment and not find_case(inner):
            inner = flatten_else_if(inner)
            return If(statement.branches + inner.branches, inner.otherwise, statement.comment)
    return statement


def get_custom_code(module: Module, language: str) -> CustomCode | None:
    return next((each for each in module.custom_code if each.language == language), None)


def apply_custom_code(module: Module, code: CustomCode | None) -> Module:
    """`module` without the contents that `code` replaces."""
    if code is None:
        return module
    nets = tuple(net for net in module.nets if net in code.nets)
    return replace(module, nets=nets, processes=(), instances=())


def format_pin_sources(
    primitive: PrimitiveInstance, level_format: str, bit_format: str
) -> Iterator[tuple[str, str]]:
    """Each pin with its connection, given a language's formats for a level and a vector's bit."""
    for pin, source in primitive.pins:
        if isinstance(source, int):
            yield pin, level_format.format(source)
        else:
            net, bit = source
            yield pin, bit_format.format(net.name, bit) if net.type.vector else net.name


def merge_processes(processes: Iterable[Process]) -> Iterator[Process]:
    """The stages of an inlined delay line are printed as one process, with one reset branch."""
    for is_continuous, group in groupby(processes, lambda process: process.is_continuous):
        if is_continuous:
            yield from group
            continue
        for _, named in groupby(group, lambda process: process.name):
            first, *others = named
            body = first.body
            for process in others:
                body = _merge_bodies(body, process.body)
            yield replace(first, body=body)


def _merge_bodies(first: Body, second: Body) -> Body:
    match first, second:
        case (If((one,), one_else),), (If((other,), other_else),) if one[0] == other[0]:
            branch = one._replace(body=_merge_bodies(one.body, other.body))
            return (If((branch,), _merge_bodies(one_else, other_else)),)
    return first + second


def list_variables(process: Process) -> list[Net]:
    return [net for net in list_written_nets(process.body) if net.variable]


def list_names(module: Module) -> list[str]:
    variables = (net for process in module.processes for net in list_variables(process))
    named: list[Any] = [*module.all_nets, *module.processes, *module.instances, *variables]
    return [each.name for each in named]


def name_constants(module: Module) -> dict[Constant, str]:
    """An identifier for each state and named constant that the module uses."""
    roots = (root for each in module.processes for root in walk_read_expressions(each.body))
    nodes = (node for root in roots for node in walk_expression(root))
    constants = dict.fromkeys(node for node in nodes if isinstance(node, Constant) and node.name)
    namespace = Namespace(list_names(module))
    ordered = sorted(constants, key=lambda each: (each.type, each.value))
    return {each: namespace.claim(each.name.upper(), "CODE") for each in ordered}


def group_arrays(nets: Iterable[Net], get_kind: Callable[[Net], Any]) -> Iterable[list[Net]]:
    """Nets of one kind and type whose names differ only in their indices share a declaration."""
    groups: dict[Any, list[Net]] = {}
    for net in nets:
        is_separate = net.depth or net.initial or net.keep
        stem = net.name if is_separate else re.sub(r"_\d+", "_#", net.name)
        groups.setdefault((stem, net.type, get_kind(net)), []).append(net)
    return groups.values()


def find_repeated_modules(module: Module) -> set[Module]:
    """The connections of their instances are printed several to a line."""
    counts = Counter(instance.module for instance in module.instances)
    return {each for each, count in counts.items() if count > 2}


def format_comment(text: str, marker: str) -> list[str]:
    """Comment lines in ASCII, none of which a tool could take for a directive."""
    lines = text.encode("ascii", "backslashreplace").decode().splitlines()
    return [f"{marker} {'- ' * bool(_DIRECTIVE.match(line))}{line}".rstrip() for line in lines]


def indent(lines: Iterable[str]) -> list[str]:
    return [line and INDENT + line for line in lines]


def separate(items: Sequence[str], separator: str) -> list[str]:
    return [item + separator for item in items[:-1]] + [*items[-1:]]


def fill_lines(items: Iterable[str], margin: int) -> list[str]:
    """As many items on each line as fit after `margin` columns."""
    lines = [""]
    for item in items:
        if lines[-1] and margin + len(lines[-1]) + len(item) >= LINE_WIDTH:
            lines.append("")
        lines[-1] += f" {item}" if lines[-1] else item
    return lines


def fill_list(items: Iterable[str]) -> list[str]:
    """Indented lines of `items`, with commas between them."""
    return indent(fill_lines(separate([*items], ","), 3 * len(INDENT)))


def join_sections(sections: Iterable[Sequence[str]]) -> list[str]:
    """A blank line goes between sections that are not empty."""
    return [line for section in sections if section for line in ("", *section)][1:]


def wrap_lines(lines: Iterable[str], marker: str) -> Iterator[str]:
    """Breaks long statements, but no comment."""
    for line in lines:
        code = line.lstrip()
        margin = line[: len(line) - len(code)] + 2 * INDENT
        while len(line) > LINE_WIDTH and not code.startswith(marker):
            end = _find_line_break(line, len(margin))
            if end is None:
                break
            yield line[:end]
            line = margin + line[end + 1 :]
        yield line


def _find_line_break(line: str, start: int) -> int | None:
    """The last space that fits, of those in the fewest brackets and after the weakest operator."""
    candidates = []
    for space in _SPACE.finditer(line, start + 1, LINE_WIDTH + 1):
        before = line[: space.start()]
        depth = sum(map(before.count, "({[")) - sum(map(before.count, ")}]"))
        is_early = space.start() < start + (LINE_WIDTH - start) // 3
        candidates.append((not is_early, before.endswith(_SEPARATORS), -depth, space.start()))
    return max(candidates)[-1] if candidates else None
