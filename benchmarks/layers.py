"""Random layers at 16x16: their cycles, as multiples of the limit that multipliers and bus set."""

import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import click
import numpy as np

from benchmarks.models.builder import ModelBuilder, Value
from myhdl_accel import Accelerator, Design
from myhdl_accel.api.workload import load_workload

_DESIGN = Design(array=(16, 16))
_LAYERS_PER_KIND = 12
_WORST_COUNT = 20
_LIMIT_RANGE = (1_500, 20_000)
"""In cycles: start-up would dominate a smaller layer, and a larger one only takes longer."""


@dataclass(frozen=True)
class Layer:
    description: str
    model: bytes
    limit_cycles: float


class _LayerDrawer:
    """Each `draw_` method returns a description, the output, and the weights per output."""

    def __init__(self, random: np.random.Generator) -> None:
        self.builder = ModelBuilder(int(random.integers(1 << 32)))
        self.bytes_read = 0

    def choose(self, *options: int) -> int:
        return int(self.builder.random.choice(options))

    def choose_channels(self) -> int:
        """Mostly multiples of 8, as networks have them."""
        channels = round(math.exp(self.builder.random.uniform(0, math.log(1280))))
        return channels if self.choose(0, 0, 0, 1) else -(-channels // 8) * 8

    def add_input(self, *shape: int) -> Value:
        self.bytes_read += math.prod(shape)
        return self.builder.add_input(*shape)

    def add_image(self) -> Value:
        size = round(math.exp(self.builder.random.uniform(math.log(4), math.log(160))))
        return self.add_input(1, size, size, self.choose_channels())

    def draw_pointwise(self) -> tuple[str, Value, int]:
        x = self.add_image()
        return "", self.builder.add_convolution(x, self.choose_channels()), x.shape[-1]

    def draw_convolution(self) -> tuple[str, Value, int]:
        x, kernel, stride = self.add_image(), self.choose(3, 3, 3, 5, 7), self.choose(1, 1, 2)
        output = self.builder.add_convolution(x, self.choose_channels(), kernel, stride)
        return f"{kernel}x{kernel}, stride {stride}", output, kernel**2 * x.shape[-1]

    def draw_depthwise(self) -> tuple[str, Value, int]:
        kernel, stride = self.choose(3, 3, 5, 7), self.choose(1, 1, 2)
        dilation, multiplier = self.choose(1, 1, 1, 3 - stride), self.choose(1, 1, 1, 2)
        output = self.builder.add_depthwise(
            self.add_image(), kernel, stride, dilation=dilation, multiplier=multiplier
        )
        return f"{kernel}x{kernel}, stride {stride}, dilation {dilation}", output, kernel**2

    def draw_dense(self) -> tuple[str, Value, int]:
        x = self.add_input(self.choose(1, 1, 4, 49, 197), self.choose_channels())
        return "", self.builder.add_dense(x, self.choose_channels()), x.shape[-1]

    def draw_pool(self) -> tuple[str, Value, int]:
        name, kernel = ("MAX_POOL_2D", "AVERAGE_POOL_2D")[self.choose(0, 1)], self.choose(2, 3)
        output = self.builder.add_pool(name, self.add_image(), kernel, 2, "SAME")
        return f"{name} {kernel}x{kernel}, stride 2", output, 0

    def draw_mean(self) -> tuple[str, Value, int]:
        return "", self.builder.add_reduction("MEAN", self.add_image(), (1, 2), True), 0

    def draw_elementwise(self) -> tuple[str, Value, int]:
        x, name = self.add_image(), ("ADD", "MUL")[self.choose(0, 1)]
        other = self.add_input(*(x.shape, (1, 1, 1, x.shape[-1]))[self.choose(0, 1)])
        return f"{name} {_format_shape(other.shape)}", self.builder.add_binary(name, x, other), 0


_KINDS: dict[str, Callable[[_LayerDrawer], tuple[str, Value, int]]] = {
    name.removeprefix("draw_"): method
    for name, method in vars(_LayerDrawer).items()
    if name.startswith("draw_")
}


def draw_layer(kind: str, random: np.random.Generator) -> Layer:
    """The limit reads each input and weight once. Reads and writes have their own channels."""
    while True:
        drawer = _LayerDrawer(random)
        details, output, terms = _KINDS[kind](drawer)
        output_size = math.prod(output.shape)
        bus_bytes = max(drawer.bytes_read + terms * output.shape[-1], output_size)
        limit = max(
            output_size * terms / _DESIGN.peak_macs_per_cycle, bus_bytes / _DESIGN.sizes.bus_bytes
        )
        if _LIMIT_RANGE[0] <= limit <= _LIMIT_RANGE[1]:
            shapes = map(_format_shape, (drawer.builder.graph.tensors[0].shape, output.shape))
            description = f"{kind} {' to '.join(shapes)} {details}".strip()
            return Layer(description, drawer.builder.serialize(output), limit)


def measure_figures(seed: int = 0) -> Iterator[tuple[str, str]]:
    accelerator, random = Accelerator(_DESIGN, "verilator"), np.random.default_rng(seed)
    measurements = []
    for kind in _KINDS:
        ratios = []
        for _ in range(_LAYERS_PER_KIND):
            layer = draw_layer(kind, random)
            result = load_workload(layer.model).run(accelerator)
            ratios.append(result.stats.cycles / layer.limit_cycles)
            measurements.append((ratios[-1], layer.description, result.stats))
        yield kind, f"median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}"
    measurements.sort(key=lambda entry: -entry[0])
    for ratio, description, stats in measurements[:_WORST_COUNT]:
        yield description, f"{ratio:.2f}: {stats.cycles:,} cycles, limited by {stats.limited_by}"


def _format_shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


@click.command()
@click.argument("seed", type=click.IntRange(min=0), default=0)
def main(seed: int) -> None:
    """Measure the layers of this seed."""
    for figure, value in measure_figures(seed):
        click.echo(f"{figure}: {value}")


if __name__ == "__main__":
    main()
