"""The result of a run: arrays from the simulated memory, statistics from the counters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from myhdl_accel.compiler.image import Image
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.registers import Counter

if TYPE_CHECKING:
    from myhdl_accel.ir.tensor import Integers

IDLE_CAUSES = {
    "instructions": Counter.IDLE_INSTRUCTION,
    "held operand": Counter.IDLE_HELD,
    "streamed operand": Counter.IDLE_STREAMED,
    "draining results": Counter.IDLE_RING,
    "last results": Counter.IDLE_FINISH,
}
"""What the engine waits for in an idle cycle."""

REMEDIES = {
    "multipliers": "a larger array",
    "read bandwidth": "a wider bus, or more reuse: a larger batch or larger memories",
    "write bandwidth": "a wider bus, or narrower results",
    "partly filled tiles": "an array whose shape divides the job's",
    "pooling": "more vector lanes",
    "instructions": "less memory latency",
    "held operand": "a wider bus, less memory latency or a larger first memory",
    "streamed operand": "a wider bus, a larger second memory or more depth",
    "draining results": "more vector lanes, more rings or a wider bus",
    "last results": "a wider bus or less memory latency",
}
"""What would help, for each value of `Stats.limited_by`."""

_MULTIPLIER_BOUND_UTILIZATION = 0.9
_BUS_BOUND_OCCUPANCY = 0.8
"""A bus channel this busy is the limit: removing every stall would gain at most a fifth."""


@dataclass(frozen=True)
class Stats:
    """The cost of a layer, a program or several programs."""

    design: Design = field(repr=False)
    counters: Mapping[Counter, int]
    macs: int
    """Useful multiply-adds: those on the zeros that fill ragged tiles are not counted."""
    backend: str
    sim_seconds: float
    """Without the build. A layer has its share of the program's time, by cycles."""
    match: bool | None
    """Every result equals the reference exactly. None for an image, which has none."""
    toggles: int | None = None
    """Bits that changed at the multipliers' inputs. None unless they were counted."""
    saturated: int = 0
    """Results that lay outside their output type and were limited to it, by the reference."""
    max_error: float | None = None
    """Of a floating-point job on arrays: the largest absolute error against float64."""
    parts: Sequence[Stats] = field(default=(), repr=False, compare=False)
    """The layers that this is the total of, if they were measured."""

    @classmethod
    def total(cls, design: Design, parts: Sequence[Stats]) -> Stats:
        """Return the sum of sequential runs."""
        toggles = [part.toggles for part in parts if part.toggles is not None]
        return cls(
            design,
            {counter: sum(part.counters[counter] for part in parts) for counter in Counter},
            macs=sum(part.macs for part in parts),
            backend=", ".join(dict.fromkeys(part.backend for part in parts)) or "none",
            sim_seconds=sum(part.sim_seconds for part in parts),
            match=next((part.match for part in parts if not part.match), True),
            toggles=sum(toggles) if toggles else None,
            saturated=sum(part.saturated for part in parts),
            parts=[layer for part in parts for layer in part.parts or [part]],
        )

    @property
    def cycles(self) -> int:
        """From the write that starts the program to the interrupt."""
        return self.counters[Counter.CYCLES]

    @property
    def busy_cycles(self) -> int:
        return self.counters[Counter.BUSY]

    @property
    def idle_cycles(self) -> dict[str, int]:
        """By cause. With `busy_cycles` they add up to `cycles`."""
        return {cause: self.counters[counter] for cause, counter in IDLE_CAUSES.items()}

    @property
    def peak_macs_per_cycle(self) -> int:
        return self.design.peak_macs_per_cycle

    @property
    def utilization(self) -> float:
        return self.macs / (self.cycles * self.peak_macs_per_cycle) if self.cycles else 0.0

    @property
    def bytes_read(self) -> int:
        return self.counters[Counter.BYTES_READ]

    @property
    def bytes_written(self) -> int:
        return self.counters[Counter.BYTES_WRITTEN]

    @property
    def ram_reads(self) -> int:
        return self.counters[Counter.RAM_READS]

    @property
    def second_reads(self) -> int:
        return self.counters[Counter.SECOND_READS]

    @property
    def limited_by(self) -> str:
        """A saturated resource if there is one, or else the cause of the most lost cycles."""
        if self.utilization >= _MULTIPLIER_BOUND_UTILIZATION:
            return "multipliers"
        if self.parts:
            lost_cycles: dict[str, int] = defaultdict(int)
            for part in self.parts:
                lost_cycles[part.limited_by] += part.cycles - part.macs // self.peak_macs_per_cycle
            return max(lost_cycles, key=lost_cycles.__getitem__)
        bus_cycles = max(self.bytes_read, self.bytes_written) / self.design.sizes.bus_bytes
        if bus_cycles > _BUS_BOUND_OCCUPANCY * self.cycles:
            return "read bandwidth" if self.bytes_read >= self.bytes_written else "write bandwidth"
        unfilled_cycles = self.busy_cycles - self.macs // self.peak_macs_per_cycle
        losses = {
            "partly filled tiles" if self.macs else "pooling": unfilled_cycles,
            **self.idle_cycles,
        }
        return max(losses, key=losses.__getitem__)

    def to_json(self) -> dict[str, Any]:
        """The keys that `--json` prints."""
        keys = ["cycles", "macs", "peak_macs_per_cycle", "utilization", "busy_cycles"]
        keys += ["idle_cycles", "limited_by", "bytes_read", "bytes_written", "saturated"]
        if self.design.engine == "preload":
            keys += ["ram_reads", "second_reads"]
        keys += [key for key in ("toggles", "max_error") if getattr(self, key) is not None]
        return {key: getattr(self, key) for key in (*keys, "backend", "sim_seconds", "match")}


@dataclass(frozen=True)
class Result:
    """The output and the statistics of one operation."""

    output: Integers
    stats: Stats
    _image: Image = field(repr=False)
    held: str | None = None
    """Of a matrix product: the operand that the engine held, "a" or "b"."""

    def image(self) -> Image:
        """The job for the C driver: `result.image().save(path)`."""
        return self._image
