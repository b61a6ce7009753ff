"""Windows, which the conformance suite leaves at 1x1, and the rates that the engine must keep."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest

from myhdl_accel.spec.design import Design
from tests.support.engines import (
    Source,
    Tile,
    draw_operands,
    make_engine_device,
    make_payloads,
    make_random_pauses,
    make_standalone_device,
    never_pause,
)
from tests.support.replay import record


@dataclass
class Layer:
    """Tiles that share their window settings. Afterwards it holds the time of every event."""

    design: Design
    kernel: tuple[int, int]
    stride: tuple[int, int]
    columns: int
    channels: int
    depthwise: bool
    tile_sizes: list[tuple[int, int]]
    """Each tile's output lines and output channels."""

    def get_span(self, axis, outputs):
        return (outputs - 1) * self.stride[axis] + self.kernel[axis]

    def get_settings(self):
        return {
            "depthwise": self.depthwise,
            "window_lines": self.kernel[0],
            "window_columns": self.kernel[1],
            "window_line_stride": self.stride[0],
            "window_column_stride": self.stride[1],
            "window_channels": self.channels,
            "input_columns": self.get_span(1, self.columns),
            "output_columns": self.columns,
        }

    def make_tiles(self, rng, largest):
        """The tiles, and each output pixel's sums, `last` and tag."""
        lanes = self.design.shape.vector
        tiles, results = [], deque()
        for lines, outputs in self.tile_sizes:
            size = self.get_span(0, lines), self.get_span(1, self.columns)
            patch = draw_operands(rng, (*size, lanes), -largest, largest)
            taps = np.lib.stride_tricks.sliding_window_view(patch, self.kernel, (0, 1))
            taps = taps[:: self.stride[0], :: self.stride[1]]
            if self.depthwise:
                held = draw_operands(rng, (outputs, self.kernel[0], lanes), -largest, largest)
                sums = np.einsum(
                    "yxcij,cij->yxc", taps[:, :, :outputs], held[..., : self.kernel[1]]
                )
            else:
                held = draw_operands(rng, (outputs, *self.kernel, lanes), -largest, largest)
                used = slice(self.channels)
                sums = np.einsum("yxkij,cijk->yxc", taps[:, :, used], held[..., used])
            tiles.append(
                Tile(held.reshape(-1, lanes), patch.reshape(-1, 1, lanes), int(rng.integers(4)))
            )
            pixels = sums.reshape(-1, outputs).tolist()
            results += [
                (pixel, n == len(pixels), tiles[-1].tag) for n, pixel in enumerate(pixels, 1)
            ]
        return tiles, results


def run_layers(layers, pauses=(never_pause, never_pause)):
    design, rng = layers[0].design, np.random.default_rng(0)
    valid_lanes = [0]

    def bench(ports):
        for layer in layers:
            for name, value in layer.get_settings().items():
                getattr(ports.window, name).next = value
            tiles, expected = layer.make_tiles(rng, (1 << design.bits) - 1)
            payloads = make_payloads(tiles, design.formats.streamed.bits)
            held = Source(ports.held, payloads[0], rng, pauses[0])
            streamed = Source(ports.streamed, payloads[1], rng, pauses[1])
            layer.busy, layer.results, layer.pixels, cycle = [], [], streamed.times, 0
            while expected:
                held.step(cycle)
                streamed.step(cycle)
                yield
                cycle += 1
                layer.busy += [cycle] * bool(ports.activity.busy)
                if ports.results.sideband.valid:
                    sums, last, tag = expected.popleft()
                    valid_lanes[0] = len(sums)
                    assert list(map(int, ports.results.sums[: len(sums)])) == sums, layer
                    assert ports.results.sideband.row_end and ports.results.sideband.last == last
                    assert not last or ports.results.sideband.tag == tag
                    layer.results.append(cycle)

    device = make_engine_device(design)
    when = {
        "results.sums.*": lambda ports, name: (
            bool(ports.results.sideband.valid) and int(name.split(".")[-1]) < valid_lanes[0]
        ),
        "results.sideband.tag": "results.sideband.last",
    }
    return record(device, bench, when, max_cycles=20_000)


def make_design(*array, **options):
    return Design(engine="rowconv", array=array, **options)


def make_random_layer(design, rng, depthwise):
    def draw_count(maximum):
        return int(rng.integers(maximum)) + 1

    circuits, adders = design.array
    kernel = draw_count(7), draw_count(min(7, circuits) if depthwise else 7)
    stride = draw_count(min(2, kernel[0])), draw_count(min(2, kernel[1]))
    tiles = [(draw_count(3), draw_count(circuits)) for _ in range(2)]
    return Layer(design, kernel, stride, draw_count(adders), draw_count(circuits), depthwise, tiles)


@pytest.mark.parametrize(
    "design",
    [make_design(3, 4), make_design(7, 1), make_design(2, 3, bits=16, target="ecp5")],
    ids=lambda d: d.array_text,
)
def test_random_windows_in_myhdl_verilog_and_vhdl(design, tmp_path):
    rng = np.random.default_rng(design.array)
    layers = [make_random_layer(design, rng, depthwise) for depthwise in 3 * [False, True]]
    run_layers(layers, (make_random_pauses(rng, 0.3), make_random_pauses(rng, 0.3))).replay(
        tmp_path
    )


@pytest.mark.parametrize("depthwise", [False, True])
def test_every_window_height_and_stride_while_the_memories_are_full(depthwise):
    design = make_design(2, 2)
    layers = [
        Layer(design, (lines, 2), (down, across), 1, 2, depthwise, [(9, 2), (1, 1), (1, 2)])
        for lines in range(1, 8)
        for down in range(1, min(lines, 2) + 1)
        for across in (1, 2)
    ]
    run_layers(layers, (lambda cycle: cycle < 50, never_pause))


def test_kernels_wait_for_a_free_slot():
    run_layers(
        [Layer(make_design(2, 2), (1, 1), (1, 1), 1, 1, False, [(1, 1)] * 12)],
        (never_pause, lambda cycle: cycle < 20),
    )


def test_the_largest_window_of_the_largest_values(monkeypatch, tmp_path):
    signs = iter([1, 1, 1, -1])
    monkeypatch.setitem(
        globals(), "draw_operands", lambda _, shape, __, high: np.full(shape, high * next(signs))
    )
    run_layers([Layer(make_design(2, 2), (7, 7), (2, 2), 2, 2, False, [(1, 2)] * 2)]).replay(
        tmp_path
    )


@pytest.mark.parametrize(
    ("kernel", "stride", "lines"), [(1, 1, 1), (1, 1, 3), (3, 1, 3), (3, 2, 2), (7, 2, 3)]
)
def test_the_multipliers_never_idle(kernel, stride, lines):
    layer = Layer(
        make_design(4, 4),
        (kernel,) * 2,
        (stride,) * 2,
        4,
        4,
        False,
        [(lines, 4)] * (7 if kernel == 1 else 2),
    )
    run_layers([layer])
    assert len(layer.busy) == len(layer.tile_sizes) * lines * 4 * kernel**2
    assert set(np.diff(layer.busy)) == {1}
    if kernel == 1:
        assert layer.results[0] - layer.pixels[3] == layer.design.shape.latency


def test_depthwise_tiles_take_a_pixel_in_every_cycle():
    layer = Layer(make_design(3, 14), (3, 3), (1, 1), 14, 3, True, [(14, 3)] * 3)
    run_layers([layer])
    assert set(np.diff(layer.pixels)) == {1}
    assert np.diff(layer.results[:: 14 * 14]).tolist() == [256, 256]


@pytest.mark.parametrize("array", [(2, 3), (1, 24)], ids=str)
def test_the_engine_alone_counts_credits_by_windows(array, tmp_path):
    design, rng = make_design(*array), np.random.default_rng(1)
    layers = [
        Layer(design, kernel, stride, array[1], 1, False, [(lines, 1), (1, 1)])
        for kernel, stride, lines in [
            ((1, 1), (1, 1), 30 // array[1] + 2),
            ((3, 2), (2, 1), 24 // array[1]),
            ((2, 3), (1, 2), 24 // array[1]),
            ((2, 1), (2, 1), 72 // array[1]),
        ]
    ]

    def bench(ports):
        results, cycle = ports["results"], 0
        for layer in layers:
            for name, value in layer.get_settings().items():
                getattr(ports["window"], name).next = value
            yield
            tiles, expected = layer.make_tiles(rng, 127)
            sources = [
                Source(ports[name], payloads, rng, never_pause)
                for name, payloads in zip(
                    ("held", "streamed"), make_payloads(tiles, 8), strict=True
                )
            ]
            while expected:
                for source in sources:
                    source.step(cycle)
                results.ready.next = cycle % 200 >= 140
                yield
                cycle += 1
                if results.valid and results.ready:
                    assert [results.data[32:].signed()] == expected.popleft()[0]

    def is_output_valid(ports, name):
        return name == "results.data" and bool(ports["results"].valid) and (1 << 32) - 1

    when = {
        f"results.{name}": is_output_valid for name in ("data", "part", "row_end", "last", "tag")
    }
    record(make_standalone_device(design), bench, when, max_cycles=5_000).replay(tmp_path)
