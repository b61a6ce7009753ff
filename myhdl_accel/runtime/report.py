"""The result of a network's run: its outputs, and a row for each layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from myhdl_accel.runtime.results import Stats

_LAYER_KEYS = ("cycles", "macs", "utilization", "bytes_read", "bytes_written")
_OPTIONAL_KEYS = ("ram_reads", "second_reads", "toggles")


@dataclass(frozen=True)
class LayerReport:
    name: str
    op: str
    stats: Stats | None = None
    """None on the host."""
    fused: Sequence[tuple[str, str]] = ()
    """The name and operator of each further node that this layer stands for."""
    note: str = ""
    """Why the layer ran on the host. Empty if it only converts a model's input or output."""
    host_macs: int = 0
    """Multiply-adds that the host did."""
    host_elements: int = 0
    """Elements that the host produced, other than by converting a model's input or output."""

    @property
    def on(self) -> str:
        return "accelerator" if self.stats else "host"

    @property
    def cycles(self) -> int:
        return self.stats.cycles if self.stats else 0

    @property
    def macs(self) -> int:
        """Multiply-adds that the accelerator did."""
        return self.stats.macs if self.stats else 0

    def to_json(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"name": self.name, "op": self.op, "on": self.on}
        keys |= {key: getattr(self.stats, key, 0) for key in _LAYER_KEYS}
        keys |= {key: getattr(self.stats, key, None) for key in ("limited_by", "idle_cycles")}
        summary = self.stats.to_json() if self.stats else {}
        keys |= {key: summary[key] for key in _OPTIONAL_KEYS if key in summary}
        keys |= {"host_macs": self.host_macs, "host_elements": self.host_elements}
        keys["fused"] = [{"name": name, "op": op} for name, op in self.fused]
        return keys | {"note": self.note}


@dataclass(frozen=True)
class NetworkResult:
    outputs: Mapping[str, Any]
    """A model's output arrays by name. A topology has none."""
    stats: Stats
    """The total of all the accelerator's programs."""
    layers: Sequence[LayerReport]
    """In execution order."""
    programs: int
    samples: int = 1
    """With several, `stats`, `layers` and `programs` describe the first."""
    total_cycles: int | None = None
    """Of all samples. None unless the inputs have an axis of samples."""

    @property
    def host_macs(self) -> int:
        return sum(layer.host_macs for layer in self.layers)

    @property
    def host_elements(self) -> int:
        return sum(layer.host_elements for layer in self.layers)

    def to_json(self) -> dict[str, Any]:
        totals = {key: getattr(self, key) for key in ("programs", "host_macs", "host_elements")}
        if self.total_cycles is not None:
            totals |= {"samples": self.samples, "total_cycles": self.total_cycles}
        layers = [layer.to_json() for layer in self.layers]
        return self.stats.to_json() | totals | {"layers": layers}
