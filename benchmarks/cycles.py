"""Cycles at 256 multiply-adds per cycle, on a 128-bit bus with 32 cycles of memory latency."""

from collections.abc import Iterator

import numpy as np

from myhdl_accel import Accelerator, Design
from myhdl_accel.runtime.results import Stats

PRODUCT_TARGETS = {
    (64, 64, 64): 1_500,
    (100, 100, 100): 5_600,
    (128, 128, 128): 8_900,
    (256, 256, 256): 66_200,
    (512, 512, 512): 525_800,
    (49, 1152, 256): 57_600,
    (128, 384, 384): 74_800,
    (1, 512, 1000): 33_000,
}
"""M x K x N, and the maximum cycles."""
LAYER_TARGETS = {
    (64, 64, 56, 3, 1): 0.97,
    (512, 512, 7, 3, 1): 0.95,
    (3, 64, 224, 7, 2): 0.60,
}
"""Channels in and out, image size, kernel size and stride, and the minimum utilisation."""
DEPTHWISE_TARGET = 42_000
OTHER_PRODUCTS = ((96, 80, 112), (197, 768, 192), (333, 257, 129), (1000, 64, 40), (17, 2048, 500))


def _draw_operand(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(-128, 128, shape, np.int8)


def run_matmul(accelerator: Accelerator, m: int, k: int, n: int) -> Stats:
    return accelerator.matmul(_draw_operand(m, k), _draw_operand(k, n)).stats


def run_convolution(accelerator: Accelerator, shape: tuple[int, ...]) -> Stats:
    inputs, outputs, size, kernel, stride = shape
    image, weights = (
        _draw_operand(inputs, size, size),
        _draw_operand(outputs, inputs, kernel, kernel),
    )
    return accelerator.conv2d(image, weights, stride=stride, padding=kernel // 2).stats


def run_depthwise(accelerator: Accelerator) -> Stats:
    """3x3 on 96 channels of 56x56, requantised to int8."""
    image, weights = _draw_operand(96, 56, 56), _draw_operand(96, 1, 3, 3)
    return accelerator.conv2d(image, weights, padding=1, groups=96, scale=1 / 400).stats


def measure_figures() -> Iterator[tuple[str, str]]:
    def format_stats(stats: Stats) -> str:
        return f"{stats.cycles:,} cycles, {stats.utilization:.1%}"

    preload = Accelerator(Design(array=(16, 16)), "verilator")
    for shape in (*PRODUCT_TARGETS, *OTHER_PRODUCTS):
        yield "x".join(map(str, shape)), format_stats(run_matmul(preload, *shape))
    for shape in LAYER_TARGETS:
        name = "{3}x{3} from {0} to {1} channels on {2}x{2}, stride {4}".format(*shape)
        yield name, format_stats(run_convolution(preload, shape))
    rowconv = Accelerator(Design(engine="rowconv", array=(16, 16)), "verilator")
    for accelerator in (preload, rowconv):
        yield f"depthwise on {accelerator.design.engine}", format_stats(run_depthwise(accelerator))
