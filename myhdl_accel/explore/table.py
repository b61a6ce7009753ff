"""The table of a sweep, shared by the terminal and the HTML report."""

from dataclasses import dataclass
from typing import Any

from myhdl_accel.explore.candidates import format_value
from myhdl_accel.explore.points import Point, Sweep

FIGURE_COLUMNS = {
    "peak_macs_per_cycle": ("multiply-adders", ","),
    "cycles": ("cycles", ","),
    "utilization": ("utilisation", ".1%"),
    "bytes_read": ("bytes read", ","),
    "bytes_written": ("written", ","),
    "toggles_per_mac": ("toggles", ".2f"),
    "ram_reads": ("RAM reads", ","),
    "luts": ("LUTs", ","),
    "dsps": ("DSPs", ","),
    "brams": ("RAMs", ","),
    "fmax_mhz": ("MHz", ".1f"),
    "time_ms": ("ms", ".4g"),
    "programs": ("programs", ","),
    "host_layers": ("host layers", ","),
    "host_macs": ("host MACs", ","),
    "host_elements": ("host elements", ","),
    "limited_by": ("limited by", ""),
}
"""The heading and the format specification of each figure."""

_NOTES = {
    "toggles_per_mac": "toggles: bits that change at the multipliers' inputs, per multiply-add. "
    "This is activity, not watts.",
    "ram_reads": "RAM reads: cycles in which a cell of the preload engine reads its RAM.",
    "host_elements": "host: work that the accelerator did not do. Its time is not counted, so a "
    "point with more of it dominates no point with less.",
}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]

    @property
    def text_columns(self) -> tuple[int, ...]:
        return 0, 1, len(self.headings) - 1


def build_table(sweep: Sweep) -> Table:
    """A row for each simulated point, without the figures that are zero for all of them."""
    points = sweep.simulated
    options = [_get_options(sweep, point) for point in points]
    option_names = _find_unlabelled_differences(points, options)
    keys = [key for key in FIGURE_COLUMNS if any(point.figures.get(key) for point in points)]
    rows = []
    for point, values in zip(points, options, strict=True):
        cells = [f"{point.number}{' *' * (point.number in sweep.pareto_numbers)}", point.label]
        cells += [format_value(values.get(name, "")) for name in option_names]
        for key in keys:
            figure = point.figures.get(key)
            cells.append("" if figure is None else format(figure, FIGURE_COLUMNS[key][1]))
        rows.append(cells)

    fronts = " or ".join(
        f"{FIGURE_COLUMNS[cost][0]} against {FIGURE_COLUMNS[duration][0]}"
        for cost, duration in sweep.trade_offs
    )
    notes = [f"*: on the Pareto front of {fronts}."]
    notes += [note for key, note in _NOTES.items() if key in keys]
    headings = ["point", "design", *option_names, *(FIGURE_COLUMNS[key][0] for key in keys)]
    return Table(headings, rows, notes)


def _get_options(sweep: Sweep, point: Point) -> dict[str, Any]:
    assert point.design
    return point.design.get_options() | sweep.get_memory_settings(point)


def _find_unlabelled_differences(points: list[Point], options: list[dict[str, Any]]) -> list[str]:
    """Return the options that differ between points and that their labels do not all show.

    Defaults follow the array, so varying it also changes the bus and the memories.
    """
    names = dict.fromkeys(name for values in options for name in values)
    return [
        name
        for name in names
        if len({values[name] for values in options if name in values}) > 1
        and not all(name in point.candidate.varied_names for point in points)
    ]
