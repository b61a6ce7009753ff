"""The points of a sweep, and their Pareto front."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import Any

from myhdl_accel.explore.candidates import MEMORY_SETTINGS, Candidate
from myhdl_accel.explore.spreadsheet import write_csv
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import HardwareError
from myhdl_accel.util.extras import require_extra

_SYNTHESIS_KEYS = ("device", "luts", "ffs", "dsps", "brams", "fmax_mhz")


@dataclass(frozen=True)
class Point:
    """One design of a sweep."""

    number: int
    candidate: Candidate
    design: Design | None
    """None if the combination of options is invalid."""
    simulation: Mapping[str, Any]
    synthesis: Mapping[str, Any] | None = None
    """None without a target."""

    @property
    def label(self) -> str:
        return self.candidate.label

    @property
    def simulated(self) -> bool:
        return "error" not in self.simulation

    @property
    def error(self) -> str | None:
        """A point whose synthesis failed has an error, and still has its cycles."""
        return self.simulation.get("error") or (self.synthesis or {}).get("error")

    @property
    def hardware_failed(self) -> bool:
        return self.simulation.get("kind") == HardwareError.__name__

    @property
    def layers(self) -> list[dict[str, Any]]:
        return list(self.simulation.get("layers", ()))

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The measurements, under the keys of `run --json` and `synth --json`."""
        figures: dict[str, Any] = {}
        if self.simulated:
            figures |= {key: value for key, value in self.simulation.items() if key != "layers"}
            figures["host_layers"] = sum(layer["on"] == "host" for layer in self.layers)
            if "toggles" in figures and figures["macs"]:
                figures["toggles_per_mac"] = figures["toggles"] / figures["macs"]
        if self.synthesis and "error" not in self.synthesis:
            figures |= {key: self.synthesis[key] for key in _SYNTHESIS_KEYS}
            if self.simulated and figures["fmax_mhz"]:
                figures["time_ms"] = figures["cycles"] / figures["fmax_mhz"] / 1000
        return figures

    def dominates(self, other: Point, cost: str, duration: str) -> bool:
        """Whether this point is better in one figure, and worse in none, host work included.

        The area of two FPGA families is not comparable, so neither dominates.
        """
        assert self.design and other.design
        if cost in _SYNTHESIS_KEYS and self.design.target != other.design.target:
            return False
        keys = (cost, duration, "host_macs", "host_elements")
        return all(self.figures[key] <= other.figures[key] for key in keys) and any(
            self.figures[key] < other.figures[key] for key in keys
        )


@dataclass(frozen=True)
class Sweep:
    workload: str
    settings: Mapping[str, Any]
    points: Sequence[Point]
    executed_count: int
    """Simulations and syntheses that ran now."""
    cached_count: int
    """Those that an earlier sweep had finished."""

    @property
    def simulated(self) -> list[Point]:
        return [point for point in self.points if point.simulated]

    @cached_property
    def trade_offs(self) -> list[tuple[str, str]]:
        """Pairs of a cost and a duration, by the best measures that the points have in common."""
        synthesized = [point.figures for point in self.simulated if "luts" in point.figures]
        if not synthesized or any(point.synthesis is None for point in self.simulated):
            return [("peak_macs_per_cycle", "cycles")]
        duration = "time_ms" if all("time_ms" in figures for figures in synthesized) else "cycles"
        return [
            (cost, duration)
            for cost in ("luts", "dsps")
            if any(figures[cost] for figures in synthesized)
        ]

    def find_front(self, cost: str, duration: str) -> list[Point]:
        """Return the points that no other dominates, in order of the figure `cost`."""
        points = [point for point in self.simulated if cost in point.figures]
        points.sort(key=lambda point: point.figures[cost])
        return [
            point
            for point in points
            if not any(other.dominates(point, cost, duration) for other in points)
        ]

    @cached_property
    def pareto_numbers(self) -> set[int]:
        return {point.number for pair in self.trade_offs for point in self.find_front(*pair)}

    @property
    def pareto(self) -> list[Point]:
        """The points on the front of any trade-off."""
        return [point for point in self.points if point.number in self.pareto_numbers]

    def get_memory_settings(self, point: Point) -> dict[str, Any]:
        defaults = {key: self.settings[key] for key in MEMORY_SETTINGS}
        return defaults | dict(point.candidate.memory_settings)

    def to_json(self) -> dict[str, Any]:
        points = [
            {
                "point": point.number,
                "label": point.label,
                "error": point.error,
                "pareto": point.number in self.pareto_numbers,
                "design": point.design.get_options()
                if point.design
                else dict(point.candidate.options),
                **self.get_memory_settings(point),
                **point.figures,
                "layers": point.layers,
            }
            for point in self.points
        ]
        counts = {"ran": self.executed_count, "reused": self.cached_count}
        return {
            "workload": self.workload,
            "seed": self.settings["seed"],
            **counts,
            "points": points,
        }

    def write_csv(self, path: str | PathLike[str]) -> None:
        """A row for each point, and under it one for each of its layers."""
        write_csv(path, self.to_json()["points"])

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        with require_extra("explore"):
            report = import_module("myhdl_accel.explore.report")
        report.write_report(path, self)
