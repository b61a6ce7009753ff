"""Names for a block's signals and sub-blocks, taken from its Python variables.

`rows.valid` is `rows_valid`, and `sums[3]` is `sums_3`.
"""

import ast
import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields, is_dataclass
from types import ModuleType
from typing import Any

from myhdl import SignalType, intbv

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.keywords import RESERVED

_OPAQUE_TYPES = (int, str, float, intbv, type, ModuleType)


class Namespace:
    """Hands out names that are legal and distinct in both languages. VHDL ignores case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = {name.lower() for name in taken}

    def claim(self, preferred: str, suffix: str = "") -> str:
        """`preferred` if it is free, else with `suffix`, else with a number as well."""
        plain = "_".join(re.findall("[A-Za-z0-9]+", preferred))
        if not plain[:1].isalpha():
            plain = f"n{plain}"
        suffixed = f"{plain}_{suffix}" if suffix else plain
        numbered = (f"{suffixed}_{count}" for count in itertools.count(2))
        for name in itertools.chain([plain, suffixed], numbered):
            if name.lower() not in self.taken and name.lower() not in RESERVED:
                break
        self.taken.add(name.lower())
        return name


class MemberIndex:
    """Finds the signals, lists and blocks that an object holds. It visits each object once."""

    def __init__(self) -> None:
        self._cache: dict[int, tuple[Any, list[tuple[str, Any]]]] = {}

    def list_members(self, value: Any) -> list[tuple[str, Any]]:
        """Each with its path below `value`, such as `_rows_valid`."""
        if isinstance(value, SignalType) or internals.is_block(value):
            return [("", value)]
        if isinstance(value, _OPAQUE_TYPES) or callable(value):
            return []
        if id(value) not in self._cache:
            members = [("", value)] if isinstance(value, list) else []
            self._cache[id(value)] = value, []
            for key, item in _get_items(value):
                members += ((f"_{key}{path}", each) for path, each in self.list_members(item))
            self._cache[id(value)] = value, members
        return self._cache[id(value)][1]

    def name_arguments(self, instance: Any) -> dict[int, tuple[str, Any]]:
        """The name and the object of each member of a block's arguments, by its `id`."""
        bound = internals.get_signature(instance.func).bind(*instance.args, **instance.kwargs)
        names: dict[int, tuple[str, Any]] = {}
        for argument, value in bound.arguments.items():
            for path, member in self.list_members(value):
                names.setdefault(id(member), (argument + path, member))
        return names

    def name_variables(self, instance: Any) -> dict[int, str]:
        """The name of each member of a block's variables, by its `id`. The first holder counts."""
        if not instance.subs:
            return {}
        names: dict[int, str] = {}

        def add_names(prefix: str, value: Any) -> None:
            for path, member in self.list_members(value):
                names.setdefault(id(member), (prefix + path).removeprefix("self_"))

        variables = internals.get_block_variables(instance)
        plain, looping = _list_variables(internals.parse_function(instance.func).node)
        for name in (*plain, *instance.func.__code__.co_freevars):
            add_names(name, variables.get(name))
        # A variable that a loop assigns has one value for each iteration.
        seen: set[tuple[str, int]] = set()
        counts: Counter[str] = Counter()
        for snapshot in map(internals.get_creation_variables, instance.subs if looping else ()):
            for name in looping:
                if name in snapshot and (name, id(snapshot[name])) not in seen:
                    seen.add((name, id(snapshot[name])))
                    add_names(f"{name}_{counts[name]}", snapshot[name])
                    counts[name] += 1
        for name, value in internals.get_creation_variables(instance.subs[-1]).items():
            if isinstance(value, SignalType):
                add_names(name, value)
        return names


def _get_items(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, tuple | list):
        return zip(getattr(value, "_fields", itertools.count()), value, strict=False)
    if isinstance(value, dict):
        return ((getattr(key, "name", key), item) for key, item in value.items())
    if internals.is_process(value):
        return ()
    if is_dataclass(value) and not hasattr(value, "__dict__"):
        return ((each.name, getattr(value, each.name)) for each in fields(value))
    return getattr(value, "__dict__", {}).items()


@functools.cache
def _list_variables(function: ast.FunctionDef) -> tuple[Collection[str], Collection[str]]:
    """The variables that are assigned outside loops, and the others, in source order."""

    def walk(node: ast.AST, in_loop: bool) -> Iterator[tuple[str, bool]]:
        if isinstance(node, ast.arg):
            yield node.arg, False
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, in_loop
        elif node is function or not isinstance(node, ast.FunctionDef | ast.Lambda):
            is_loop = isinstance(node, ast.For | ast.While | ast.comprehension)
            for child in ast.iter_child_nodes(node):
                yield from walk(child, in_loop or is_loop)

    stores = list(walk(function, False))
    plain = dict.fromkeys(name for name, in_loop in stores if not in_loop)
    return plain, dict.fromkeys(name for name, in_loop in stores if in_loop)
