"""The results of synthesis for an FPGA."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from myhdl_accel.spec.design import Design

RESOURCES = ("luts", "ffs", "dsps", "brams")

type BlockPath = tuple[str, ...]
"""A block's name and those of the blocks around it, outermost first. The top block's is empty."""


@dataclass(frozen=True)
class Endpoint:
    """A register, memory or DSP block at which paths start or end."""

    block: str
    signal: str


@dataclass(frozen=True)
class CriticalPath:
    source: Endpoint
    sink: Endpoint
    logic_ns: float
    routing_ns: float


@dataclass(frozen=True)
class Timing:
    fmax_mhz: float
    critical_path: CriticalPath
    slowest: tuple[tuple[Endpoint, float], ...]
    """The endpoints at which signals arrive latest, with the time in nanoseconds."""


@dataclass(frozen=True)
class Synthesis:
    design: Design
    top: str
    device: str
    areas: Mapping[BlockPath, Counter[str]]
    """Each block's own resources, without those of the blocks inside it."""
    timing: Timing | None
    """None where nothing was routed."""

    @property
    def luts(self) -> int:
        return self._sum_resource("luts")

    @property
    def ffs(self) -> int:
        return self._sum_resource("ffs")

    @property
    def dsps(self) -> int:
        return self._sum_resource("dsps")

    @property
    def brams(self) -> int:
        return self._sum_resource("brams")

    @property
    def fmax_mhz(self) -> float | None:
        return self.timing.fmax_mhz if self.timing else None

    @property
    def million_macs_per_second_per_dsp(self) -> float | None:
        if not (self.timing and self.dsps):
            return None
        return round(self.design.peak_macs_per_cycle * self.timing.fmax_mhz / self.dsps, 1)

    def area_by_block(self, levels: int = 1) -> dict[str, dict[str, int]]:
        """Resources of the blocks `levels` deep, those with the most LUTs first."""
        areas: dict[str, Counter[str]] = defaultdict(Counter)
        for path, area in self.areas.items():
            areas[format_block_path(path[:levels])].update(area)
        ranked = sorted(areas, key=lambda name: (-areas[name]["luts"], name))
        return {name: {kind: areas[name][kind] for kind in RESOURCES} for name in ranked}

    def to_json(self, levels: int = 1) -> dict[str, Any]:
        slowest = self.timing.slowest if self.timing else ()
        return {
            **{kind: self._sum_resource(kind) for kind in RESOURCES},
            "fmax_mhz": self.fmax_mhz,
            "peak_macs_per_cycle": self.design.peak_macs_per_cycle,
            "million_macs_per_second_per_dsp": self.million_macs_per_second_per_dsp,
            "top": self.top,
            "device": self.device,
            "critical_path": asdict(self.timing.critical_path) if self.timing else None,
            "slowest": [asdict(endpoint) | {"arrival_ns": time} for endpoint, time in slowest],
            "blocks": self.area_by_block(levels),
        }

    def _sum_resource(self, kind: str) -> int:
        return sum(area[kind] for area in self.areas.values())


def get_block_path(instance_path: tuple[str, ...]) -> BlockPath:
    """Numbered instances, such as `rows_0` and `rows_1`, count as one block."""
    return tuple(re.sub(r"(_\d+)*(_inst)?$", "", name, count=1) for name in instance_path)


def format_block_path(path: BlockPath) -> str:
    return "/".join(path) or "(top)"
