"""The report's charts. A point is labelled with its number, and has its engine's marker."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from myhdl_accel.explore.points import Point, Sweep
from myhdl_accel.explore.table import FIGURE_COLUMNS
from myhdl_accel.runtime.results import IDLE_CAUSES
from myhdl_accel.spec.engines import ENGINES

MAX_CHART_POINTS = 24
MAX_CHART_LAYERS = 100
_WIDTH_INCHES = 10
_MAX_NAME_LENGTH = 44
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which stay apart for colour-blind readers."""
_MARKERS = "osD^v<"


def select_points(sweep: Sweep) -> list[Point]:
    """For the charts with a row or a column per point: the front, and then the fastest."""
    ranked = sorted(
        sweep.simulated, key=lambda p: (p.number not in sweep.pareto_numbers, p.figures["cycles"])
    )
    return sorted(ranked[:MAX_CHART_POINTS], key=lambda point: point.number)


def draw_pareto_chart(sweep: Sweep) -> Figure:
    figure = Figure((_WIDTH_INCHES, 4.6), layout="constrained")
    for index, (cost, duration) in enumerate(sweep.trade_offs, 1):
        axes = figure.add_subplot(1, len(sweep.trade_offs), index)
        points = [point for point in sweep.simulated if cost in point.figures]
        for front in _split_front(sweep, cost, duration):
            axes.plot(*zip(*front, strict=True), drawstyle="steps-post", color="#888", linewidth=1)
        axes.set(xlabel=FIGURE_COLUMNS[cost][0], ylabel=FIGURE_COLUMNS[duration][0])
        positions = [(point.figures[cost], point.figures[duration]) for point in points]
        _set_scales(axes, positions)
        _plot_points(axes, points, positions)
    _add_engine_legend(figure, sweep.simulated)
    return figure


def draw_layer_chart(points: Sequence[Point]) -> Figure:
    """The layers that multiply; of a large network, those that do so most."""
    columns = [_index_layers(point) for point in points]
    macs = {key: layer["macs"] for column in columns for key, layer in column.items()}
    largest = set(sorted(macs, key=macs.__getitem__, reverse=True)[:MAX_CHART_LAYERS])
    keys = [key for key in macs if key in largest]
    fractions = np.array(
        [[column.get(key, {}).get("utilization", np.nan) for column in columns] for key in keys]
    ).reshape(len(keys), len(points))
    names = list(map(_format_point, points))
    size = (
        min(_WIDTH_INCHES, 4 + 0.7 * len(points)),
        0.6 + 0.04 * max(map(len, names)) + 0.22 * len(keys),
    )
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(frame_on=False)
    if keys:
        axes.pcolormesh(fractions, vmin=0, vmax=1, cmap="Blues", edgecolors="white", linewidth=0.5)
    for (row, column), fraction in np.ndenumerate(fractions):
        text = "host" if np.isnan(fraction) else f"{fraction:.0%}"
        colour = "white" if fraction > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center", size=7.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    rotation: dict[str, Any] = {"rotation": 35, "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(points)) + 0.5, names, size=8, **rotation)
    axes.set_yticks(np.arange(len(keys)) + 0.5, [_shorten_name(name) for name, _ in keys], size=8)
    axes.invert_yaxis()
    return figure


def draw_idle_chart(points: Sequence[Point]) -> Figure:
    figure = Figure((_WIDTH_INCHES, 1.3 + 0.3 * len(points)), layout="constrained")
    axes = figure.add_subplot(xlabel="share of all cycles")
    figures = [point.figures for point in points]
    losses = {
        f"waiting for {cause}": [entry["idle_cycles"][cause] for entry in figures]
        for cause in IDLE_CAUSES
    }
    losses["busy, on partly filled tiles or pooling"] = [
        entry["busy_cycles"] - entry["macs"] / entry["peak_macs_per_cycle"] for entry in figures
    ]
    left = np.zeros(len(points))
    for (cause, cycles), colour in zip(losses.items(), (*_COLOURS[:5], "#bbb"), strict=True):
        fractions = np.divide(cycles, [entry["cycles"] for entry in figures])
        axes.barh(range(len(points)), fractions, left=left, label=cause, color=colour)
        left += fractions
    axes.set_yticks(range(len(points)), list(map(_format_point, points)))
    axes.set_xlim(0, min(1, 1.05 * left.max()))
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def draw_roofline_chart(points: Sequence[Point]) -> Figure:
    """Reads and writes have channels of their own, so the busier of them sets the slope."""

    def get_position(figures: dict[str, Any]) -> tuple[float, float]:
        byte_count = max(figures["bytes_read"], figures["bytes_written"], 1)
        return figures["macs"] / byte_count, figures["macs"] / figures["cycles"]

    figure = Figure((_WIDTH_INCHES, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="multiply-adds per byte", ylabel="multiply-adds per cycle")
    points = [point for point in points if point.figures["macs"]]
    roofs = {(p.design.peak_macs_per_cycle, p.design.sizes.bus_bytes) for p in points if p.design}
    intensities = [peak / width for peak, width in roofs]
    for point in points:
        layers = [get_position(layer) for layer in point.layers if layer["macs"]]
        axes.plot(*zip(*layers, strict=True), **_get_style(point, size=3.5))
        intensities += [intensity for intensity, _ in layers]
    low, high = min(intensities, default=1) / 2, max(intensities, default=1) * 2
    for peak, width in roofs:
        corners = [low, peak / width, high], [low * width, peak, peak]
        axes.plot(*corners, color="#888", linewidth=1, zorder=0)
    axes.set(xscale="log", yscale="log", xlim=(low, high))
    _plot_points(axes, points, [get_position(point.figures) for point in points])
    _add_engine_legend(figure, points)
    return figure


def _split_front(sweep: Sweep, cost: str, duration: str) -> Iterable[list[tuple[float, float]]]:
    """Return a polyline for each set of comparable points: equal host work and FPGA family."""
    lines = defaultdict(list)
    for point in sweep.find_front(cost, duration):
        assert point.design
        figures = point.figures
        key = figures["host_macs"], figures["host_elements"], point.design.target
        lines[key].append((figures[cost], figures[duration]))
    return lines.values()


def _index_layers(point: Point) -> dict[tuple[str, int], dict[str, Any]]:
    """Names may repeat, so each comes with how often it has occurred."""
    counts: Counter[str] = Counter()
    layers = {}
    for layer in point.layers:
        if layer["macs"]:
            counts[layer["name"]] += 1
            layers[layer["name"], counts[layer["name"]]] = layer
    return layers


def _set_scales(axes: Axes, positions: Sequence[tuple[float, float]]) -> None:
    """Logarithmic where the values span more than a factor of ten."""
    setters = axes.set_xscale, axes.set_yscale
    for values, set_scale in zip(zip(*positions, strict=True), setters, strict=True):
        set_scale("log" if 0 < 10 * min(values) < max(values) else "linear")
    axes.margins(0.1)


def _plot_points(
    axes: Axes, points: Sequence[Point], positions: Sequence[tuple[float, float]]
) -> None:
    """Points that lie too close together for labels of their own share one."""
    for point, position in zip(points, positions, strict=True):
        axes.plot(*position, **_get_style(point), zorder=3)
    axes.autoscale_view()
    to_axes_fraction = axes.transScale + axes.transLimits
    clusters: list[tuple[Any, tuple[float, float], list[str]]] = []
    for point, position in zip(points, positions, strict=True):
        fraction = to_axes_fraction.transform(position)
        nearest = next(
            (cluster for cluster in clusters if np.abs(cluster[0] - fraction).max() < 0.04), None
        )
        if nearest is None:
            clusters.append(nearest := (fraction, position, []))
        nearest[2].append(str(point.number))
    for _, position, numbers in clusters:
        text = ", ".join(numbers[:6]) + ", ..." * (len(numbers) > 6)
        axes.annotate(text, position, (8, 6), textcoords="offset points")
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter("{x:,.10g}")
    axes.grid(color="#e8e8e8")


def _get_style(point: Point, size: float = 8) -> dict[str, Any]:
    """Hollow, because designs of two engines often have the same position."""
    assert point.design
    index = list(ENGINES).index(point.design.engine) % len(_COLOURS)
    hollow = {"ls": "", "mfc": "none", "ms": size, "mew": size / 5}
    return {"color": _COLOURS[index], "marker": _MARKERS[index], **hollow}


def _add_engine_legend(figure: Figure, points: Iterable[Point]) -> None:
    styles = {point.design.engine: _get_style(point) for point in points if point.design}
    handles = [Line2D([], [], label=name, **style) for name, style in styles.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(ENGINES), frameon=False)


def _format_point(point: Point) -> str:
    return f"{point.number}: {_shorten_name(point.label)}"


def _shorten_name(name: str) -> str:
    """Keep the end, which is where ONNX names differ."""
    plain = "".join(character if character.isprintable() else " " for character in name)
    return plain if len(plain) <= _MAX_NAME_LENGTH else "\u2026" + plain[1 - _MAX_NAME_LENGTH :]
