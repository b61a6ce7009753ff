"""Depthwise windows on the preload engine, against NumPy's sliding windows."""

from collections import deque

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
)
from tests.support.replay import record


def make_depthwise_tile(design, rng, kernel, stride, output_size):
    """A tile, and the sums of each of its windows."""
    shape, largest = design.shape, (1 << design.bits) - 1
    grid = next(grid for grid in shape.depthwise_windows if kernel[1] <= grid.columns)
    channels = rng.integers(min(design.array)) + 1
    patch_size = (np.array(output_size) - 1) * stride + kernel
    patch = draw_operands(rng, (*patch_size, shape.vector), -largest, largest)
    weights = draw_operands(rng, (channels, *kernel), -largest, largest)
    held = np.zeros((channels, shape.vector), int)
    for line in range(kernel[0]):
        end = (line + 1) * grid.columns
        held[:, end - kernel[1] : end] = weights[:, -1 - line]
    windows = np.lib.stride_tricks.sliding_window_view(patch[..., :channels], kernel, (0, 1))
    sums = np.einsum("yxcij,cij->yxc", windows[:: stride[0], :: stride[1]], weights)
    return Tile(held, patch.reshape(-1, 1, shape.vector)), sums.reshape(-1, channels)


def make_product_tile(design, rng):
    held, streamed = (draw_operands(rng, (n, design.shape.vector), -255, 255) for n in (1, 3))
    return Tile(held, streamed[:, None]), streamed @ held.T


def run_layers(design, layers, rng):
    """Each layer is (kernel, stride, output columns), or None for a product. Gives result times."""
    valid_lanes, result_times = [0], []

    def bench(ports):
        cycle, sideband = 0, ports.results.sideband
        for layer in layers:
            kernel, stride, columns = layer or ((1, 1), (1, 1), 1)
            window = ports.window
            window.depthwise.next = layer is not None
            window.window_lines.next, window.window_columns.next = kernel
            window.window_line_stride.next, window.window_column_stride.next = stride
            window.input_columns.next = (columns - 1) * stride[1] + kernel[1]
            tiles = [
                make_depthwise_tile(design, rng, kernel, stride, (lines, columns))
                if layer
                else make_product_tile(design, rng)
                for lines in (2, 1)
            ]
            expected = deque(
                (row.tolist(), index == len(sums))
                for _, sums in tiles
                for index, row in enumerate(sums, 1)
            )
            payloads = make_payloads([tile for tile, _ in tiles], design.formats.streamed.bits)
            held = Source(ports.held, payloads[0], rng, make_random_pauses(rng, 0.3))
            # Pixels may pause only between tiles.
            streamed = Source(
                ports.streamed,
                payloads[1],
                rng,
                lambda _: (ports.streamed.last or not ports.streamed.valid) and rng.random() < 0.5,
            )
            while expected:
                held.step(cycle)
                streamed.step(cycle)
                yield
                cycle += 1
                if sideband.valid:
                    sums, last = expected.popleft()
                    valid_lanes[0] = len(sums)
                    assert list(map(int, ports.results.sums[: len(sums)])) == sums, layer
                    assert (sideband.row_end, sideband.last, sideband.part) == (True, last, 0)
                    result_times.append(cycle)

    def is_sum_valid(ports, name):
        return bool(ports.results.sideband.valid) and int(name.split(".")[-1]) < valid_lanes[0]

    when = {"results.sums.*": is_sum_valid, "results.sideband.[!v]*": "results.sideband.valid"}
    return record(make_engine_device(design), bench, when, max_cycles=5_000), result_times


@pytest.mark.parametrize(
    "options",
    [
        {"array": "2x16", "target": "xilinx"},
        {"array": "3x8", "bits": 16, "target": "ecp5", "depth": 3},
        {"array": "5x4", "phase_shift": False, "depth": 1},
        {"array": "1x11"},
    ],
    ids=lambda options: options["array"],
)
def test_random_windows_in_myhdl_verilog_and_vhdl(options, tmp_path):
    design = Design(**options)
    rng = np.random.default_rng(design.array)
    layers = [((2, 1), (1, 1), 1)]
    for grid in design.shape.depthwise_windows:
        layers += [((grid.lines, grid.columns), (1, 1), 3), None]
        for _ in range(3):
            kernel = tuple(int(rng.integers(side)) + 1 for side in (grid.lines, grid.columns))
            layers.append((kernel, tuple(map(int, rng.integers(1, 4, 2))), int(rng.integers(1, 4))))
    run_layers(design, layers, rng)[0].replay(tmp_path)


def test_the_widest_patch_gives_a_result_in_every_cycle_of_a_line():
    design = Design(array="1x4")
    (grid,) = design.shape.depthwise_windows
    columns = grid.max_input_columns - 1
    _, times = run_layers(design, [((2, 2), (1, 1), columns)], np.random.default_rng(0))
    assert set(np.diff(times[:columns])) == {1}
    assert times[columns] - times[0] == grid.max_input_columns
