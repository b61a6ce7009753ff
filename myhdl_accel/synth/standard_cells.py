"""Area in the cells of a Liberty library, by module. Memories are black boxes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from myhdl_accel.hdl.memories import Memory, list_memories
from myhdl_accel.hdl.netlist import Module, walk_instances
from myhdl_accel.spec.design import Design
from myhdl_accel.synth.report import BlockPath, format_block_path, get_block_path
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import read_bounded

MAX_LIBERTY_BYTES = 1 << 30
_AREA_DIGITS = 3
_COMMENT = re.compile(rb"/\*.*?\*/", re.DOTALL)
_CELL_OR_AREA = re.compile(
    rb'\bcell\s*\(\s*"?([^")\s]+)|\barea\s*:\s*"?(\d*\.?\d+(?:[eE][-+]?\d+)?)'
)


@dataclass(frozen=True)
class Library:
    name: str
    content: bytes
    cell_areas: Mapping[str, float]


@dataclass(frozen=True)
class ModuleArea:
    instances: int
    cells: int
    area: float
    """`cells` and `area` are those of one instance, without the modules inside it."""


@dataclass(frozen=True)
class CellSynthesis:
    """Areas are in the library's unit, which is usually square micrometres."""

    design: Design
    top: str
    liberty: str
    modules: Mapping[str, ModuleArea]
    """Those with the most area in all their instances come first."""
    areas: Mapping[BlockPath, float]
    """Each block's own area, without that of the blocks inside it."""
    memories: Sequence[Memory]

    @property
    def area(self) -> float:
        return round(sum(self.areas.values()), _AREA_DIGITS)

    @property
    def cells(self) -> int:
        return sum(module.instances * module.cells for module in self.modules.values())

    def area_by_block(self, levels: int = 1) -> dict[str, dict[str, float]]:
        """The area of the blocks `levels` deep, the largest first."""
        areas: dict[str, float] = defaultdict(float)
        for path, area in self.areas.items():
            areas[format_block_path(path[:levels])] += area
        ranked = sorted(areas, key=lambda name: (-areas[name], name))
        return {name: {"area": round(areas[name], _AREA_DIGITS)} for name in ranked}

    def to_json(self, levels: int = 1) -> dict[str, Any]:
        return {
            "area": self.area,
            "cells": self.cells,
            "peak_macs_per_cycle": self.design.peak_macs_per_cycle,
            "top": self.top,
            "liberty": self.liberty,
            "blocks": self.area_by_block(levels),
            "modules": {name: asdict(module) for name, module in self.modules.items()},
            "memories": [*map(asdict, self.memories)],
        }


def read_library(path: Path | str) -> Library:
    content = read_bounded(path, MAX_LIBERTY_BYTES).removeprefix(b"\xef\xbb\xbf")
    areas: dict[str, float] = {}
    cell = b""
    for name, area in _CELL_OR_AREA.findall(_COMMENT.sub(b"", content)):
        cell = name or cell
        if cell and area:
            areas.setdefault(cell.decode(errors="replace"), float(area))
    if not areas:
        raise InputError(
            f"{path} has no cell with an area: it must be an uncompressed Liberty file"
        )
    return Library(Path(path).name, content, areas)


def list_commands(top: Module, liberty_file: str) -> list[str]:
    """The hierarchy stays, so each module is mapped once and has an area of its own."""
    return [
        *(f"blackbox {memory.module}" for memory in list_memories(top)),
        f"synth -top {top.name}",
        f"dfflibmap -liberty {liberty_file}",
        f"abc -liberty {liberty_file}",
        "opt_clean",
    ]


def read_cell_areas(netlist: Path, library: Library, design: Design, top: Module) -> CellSynthesis:
    synthesized = json.loads(netlist.read_bytes())["modules"]
    instances = [*walk_instances(top)]
    counts = Counter(module.name for _, module in instances)
    memories = list_memories(top)
    modules = {}
    for name in counts.keys() & synthesized.keys() - {memory.module for memory in memories}:
        types = [cell["type"] for cell in synthesized[name]["cells"].values()]
        cells = [cell_type for cell_type in types if cell_type not in counts]
        if unmapped := sorted({*cells} - library.cell_areas.keys()):
            raise InputError(f"{library.name} has no cell with an area for {', '.join(unmapped)}")
        area = round(sum(library.cell_areas[cell] for cell in cells), _AREA_DIGITS)
        modules[name] = ModuleArea(counts[name], len(cells), area)
    areas: dict[BlockPath, float] = defaultdict(float)
    for path, module in instances:
        if module.name in modules:
            areas[get_block_path(path)] += modules[module.name].area
    ranked = sorted(modules.items(), key=lambda item: (-item[1].instances * item[1].area, item[0]))
    return CellSynthesis(design, top.name, library.name, dict(ranked), dict(areas), memories)
