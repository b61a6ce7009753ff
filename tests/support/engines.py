"""Random tiles, and a bench that feeds them to any engine and checks every result."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from myhdl_accel.rtl.common.interfaces import Interface
from myhdl_accel.rtl.engines.ports import (
    TAG_BITS,
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.registry import engine
from myhdl_accel.rtl.engines.standalone import standalone_engine, standalone_ports
from tests.support.replay import Device, record

STREAM_INPUTS = ("held.[!r]*", "streamed.[!r]*")
"""Every member of the two streams but `ready`."""


@dataclass
class EnginePorts:
    held: HeldRows
    streamed: StreamedRows
    window: WindowSettings
    results: EngineResults
    activity: EngineActivity


def make_engine_device(design):
    return Device(
        lambda: EnginePorts(
            HeldRows(design),
            StreamedRows(design),
            WindowSettings(),
            EngineResults(design),
            EngineActivity(),
        ),
        lambda clk, reset, ports: engine(clk, reset, *vars(ports).values(), design),
        (*STREAM_INPUTS, "window.*"),
    )


def make_standalone_device(design):
    """Its ports are a dict of the streams, and of `window` if the engine has one."""

    def create_ports():
        ports = standalone_ports(design)
        return {name: port for name, port in ports.items() if isinstance(port, Interface)}

    return Device(
        create_ports,
        lambda clk, reset, ports: standalone_engine(
            clk, reset, **{"window": None} | ports, design=design
        ),
        (*STREAM_INPUTS, "results.ready", *(["window.*"] if design.shape.window else [])),
    )


@dataclass(frozen=True)
class Tile:
    held: np.ndarray
    """Rows by operands."""
    streamed: np.ndarray
    """Transfers by rows by operands."""
    tag: int = 0


def draw_operands(rng, shape, low, high):
    """Full-range values, or only the two extremes, or one extreme throughout."""
    kind = rng.integers(4)
    if kind < 2:
        return rng.integers(low, high, shape, endpoint=True)
    return np.broadcast_to(rng.choice([low, high], shape if kind == 2 else ()), shape)


def make_random_tile(rng, design, rows=None, transfers=None, ranges=None):
    """By default, operands span all that a value less its zero point can be."""
    shape, largest = design.shape, (1 << design.bits) - 1
    held_range, streamed_range = ranges or 2 * [(-largest, largest)]
    rows = rows or rng.choice([shape.tile_rows, rng.integers(shape.tile_rows) + 1])
    transfers = transfers or rng.choice([1, 2, rng.integers(2 * shape.tile_rows) + 1])
    return Tile(
        draw_operands(rng, (rows, shape.vector), *held_range),
        draw_operands(rng, (transfers, shape.streamed_rows, shape.vector), *streamed_range),
        int(rng.integers(1 << TAG_BITS)),
    )


def make_full_tiles(design, count, transfers):
    rng = np.random.default_rng(0)
    return [make_random_tile(rng, design, design.shape.tile_rows, transfers) for _ in range(count)]


def pack_values(values, bits):
    return sum((int(value) & (1 << bits) - 1) << n * bits for n, value in enumerate(values.flat))


def make_payloads(tiles, bits):
    """The payloads of the held stream and of the streamed one."""
    held, streamed = [], []
    for tile in tiles:
        held += [{"data": pack_values(row, bits), "last": False} for row in tile.held]
        # The tag counts only with `last`, so the other transfers carry a wrong one.
        other_tag = ~tile.tag % (1 << TAG_BITS)
        streamed += [
            {"data": pack_values(rows, bits), "last": False, "tag": other_tag}
            for rows in tile.streamed
        ]
        held[-1] |= {"last": True}
        streamed[-1] |= {"last": True, "tag": tile.tag}
    return held, streamed


class Source:
    """Offers payloads in turn, and noise while it pauses. `times` are the cycles of transfers."""

    def __init__(self, stream, payloads, rng, pauses):
        self.stream, self.pending, self.rng, self.pauses = stream, deque(payloads), rng, pauses
        self.fields, self.offering, self.times = list(payloads[0]), False, []

    def step(self, cycle):
        stream = self.stream
        if self.offering and stream.ready:
            self.times.append(cycle)
            self.pending.popleft()
            self.offering = False
        if not self.offering:
            self.offering = bool(self.pending) and not self.pauses(cycle)
            stream.valid.next = self.offering
            for name in self.fields:
                wire = getattr(stream, name)
                noise = int.from_bytes(self.rng.bytes(len(wire) // 8 + 1)) % (1 << len(wire))
                wire.next = self.pending[0][name] if self.offering else noise


class Checker:
    """Checks results against the contract of the engine interface."""

    def __init__(self, design, tiles, multiply=np.inner):
        self.lanes = design.shape.lanes
        self.expected = deque(
            (tile, multiply(rows, tile.held), index == len(tile.streamed) - 1)
            for tile in tiles
            for index, rows in enumerate(tile.streamed)
        )
        self.parts_seen = set()
        self.valid_lanes = 0
        """How many lanes of the latest result are defined."""
        self.times, self.first_times = [], []

    def check_result(self, cycle, sideband, sums):
        assert self.expected, "an unexpected result"
        tile, products, last = self.expected[0]
        part = int(sideband.part)
        expected = products[:, part * self.lanes : (part + 1) * self.lanes]
        self.valid_lanes = expected.shape[1]
        assert self.valid_lanes and part not in self.parts_seen, f"part {part} is not due"
        actual = np.reshape(sums, (-1, self.lanes))[:, : self.valid_lanes]
        assert actual.tolist() == expected.tolist(), f"cycle {cycle}"
        self.times.append(cycle)
        if not self.parts_seen:
            self.first_times.append(cycle)
        self.parts_seen.add(part)
        row_end = len(self.parts_seen) * self.lanes >= len(tile.held)
        assert (bool(sideband.row_end), bool(sideband.last)) == (row_end, row_end and last)
        assert not sideband.last or sideband.tag == tile.tag
        if row_end:
            self.expected.popleft()
            self.parts_seen = set()


def make_random_pauses(rng, probability):
    return lambda cycle: rng.random() < probability


def never_pause(cycle):
    return False


def set_unit_window(window, design):
    """A 1x1 window, with which an engine that slides windows multiplies matrices."""
    for name in ("lines", "columns", "line_stride", "column_stride"):
        getattr(window, f"window_{name}").next = 1
    window.window_channels.next = design.shape.vector
    window.input_columns.next = window.output_columns.next = 1


class EngineBench:
    """Runs tiles through the design's engine. Afterwards it holds the time of every event."""

    def __init__(self, design, tiles, held_pauses=never_pause, streamed_pauses=never_pause):
        self.design, self.tiles, self.pauses = design, tiles, (held_pauses, streamed_pauses)
        self.results, self.busy_cycles = Checker(design, tiles), 0
        self.device = make_engine_device(design)

    def __call__(self, ports):
        rng = np.random.default_rng(0)
        held, streamed = make_payloads(self.tiles, self.design.formats.streamed.bits)
        self.held = Source(ports.held, held, rng, self.pauses[0])
        self.streamed = Source(ports.streamed, streamed, rng, self.pauses[1])
        set_unit_window(ports.window, self.design)
        cycle, quiet_cycles = 0, self.design.shape.latency + 2
        while quiet_cycles:
            self.held.step(cycle)
            self.streamed.step(cycle)
            yield
            cycle += 1
            self.busy_cycles += bool(ports.activity.busy)
            if ports.results.sideband.valid:
                self.results.check_result(
                    cycle, ports.results.sideband, list(map(int, ports.results.sums))
                )
            quiet_cycles -= not self.results.expected

    def is_output_valid(self, ports, name):
        if not ports.results.sideband.valid:
            return False
        if name.startswith("results.sums"):
            return int(name.split(".")[-1]) % self.results.lanes < self.results.valid_lanes
        return name != "results.sideband.tag" or bool(ports.results.sideband.last)

    def record(self, bench=None):
        when = {
            "results.sums.*": self.is_output_valid,
            "results.sideband.[!v]*": self.is_output_valid,
        }
        return record(self.device, bench or self, when, max_cycles=20_000)
