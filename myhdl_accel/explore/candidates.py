"""The designs of a sweep: each base design, with every combination of the varied options."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from myhdl_accel.files.designs import parse_option, read_options
from myhdl_accel.spec.design import Design, normalize_option_name
from myhdl_accel.util.errors import InputError

MAX_POINTS = 1024
MEMORY_SETTINGS = {"memory_latency": int, "stall": float}
"""The run options that may vary, beside the design's own."""

type BaseDesign = Design | Mapping[str, Any] | str | PathLike[str]
"""A design, some of its options, or a design file."""


@dataclass(frozen=True)
class Candidate:
    """Its options are not validated yet, so that an invalid combination is still reported."""

    label: str
    options: Mapping[str, Any]
    memory_settings: Mapping[str, Any]
    varied_names: Sequence[str] = ()
    """The options whose values are in the label."""


def enumerate_candidates(
    bases: Sequence[BaseDesign], overrides: Mapping[str, Any], vary: Mapping[str, Iterable[Any]]
) -> list[Candidate]:
    """`overrides` replace the base designs' options, and `vary` replaces both."""
    axes = _parse_axes(vary)
    if conflicts := sorted(axes.keys() & overrides.keys()):
        raise InputError(f"{conflicts[0]} is both given and varied")
    if (count := max(1, len(bases)) * math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(f"the sweep has {count:,} points; the limit is {MAX_POINTS:,}")
    candidates = []
    for base, name in zip(bases or [{}], _name_designs(bases) or [""], strict=True):
        common = _get_options(base) | dict(overrides)
        _check_option_names(common)
        for values in itertools.product(*axes.values()):
            varied = dict(zip(axes, values, strict=True))
            label = " ".join([name, *itertools.starmap(_format_option, varied.items())]).strip()
            memory_settings = {key: varied.pop(key) for key in MEMORY_SETTINGS if key in varied}
            options = common | varied
            label = label or options.get("engine", "preload")
            candidates.append(Candidate(label, options, memory_settings, list(axes)))
    return candidates


def _parse_axes(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    for key, values in vary.items():
        name = normalize_option_name(key)
        if name in axes:
            raise InputError(f"{name} is varied twice")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"{name} needs a list of values, not {values!r}")
        axes[name] = [_parse_value(name, value) for value in values]
        if not axes[name]:
            raise InputError(f"{name} has no values to vary over")
    _check_option_names(axes.keys() - MEMORY_SETTINGS.keys())
    return axes


def _parse_value(name: str, value: Any) -> Any:
    if name == "array" and isinstance(value, tuple | list):
        return "x".join(map(str, value))
    if not isinstance(value, str):
        return value.item() if hasattr(value, "item") else value
    if name not in MEMORY_SETTINGS:
        return parse_option(name, value)
    try:
        return MEMORY_SETTINGS[name](value)
    except ValueError:
        return value


def _check_option_names(names: Iterable[str]) -> None:
    """An unknown key would make every point fail, so it stops the sweep."""
    if unknown := set(names) - {option.name for option in fields(Design)}:
        Design.from_options(dict.fromkeys(sorted(unknown)))


def _get_options(base: BaseDesign) -> dict[str, Any]:
    if isinstance(base, Design):
        return base.get_options()
    if isinstance(base, Mapping):
        return {
            normalize_option_name(key): _parse_value(normalize_option_name(key), value)
            for key, value in base.items()
        }
    return read_options(base)


def _name_designs(bases: Sequence[BaseDesign]) -> list[str]:
    stems = [Path(base).stem for base in bases if isinstance(base, str | PathLike)]

    def name_design(base: BaseDesign) -> str:
        if isinstance(base, Design):
            return f"{base.engine} {base.array_text}"
        if isinstance(base, Mapping):
            return " ".join(itertools.starmap(_format_option, _get_options(base).items()))
        return Path(base).stem if stems.count(Path(base).stem) == 1 else str(base)

    return list(map(name_design, bases))


def _format_option(name: str, value: Any) -> str:
    return str(value) if name in ("engine", "array") else f"{name}={format_value(value)}"


def format_value(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)
