"""A sweep as CSV."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from myhdl_accel.util.files import replace_file

_LEADING_COLUMNS = (
    "point",
    "label",
    "layer",
    "op",
    "on",
    "error",
    "pareto",
    "cycles",
    "utilization",
)
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def write_csv(path: str | PathLike[str], points: Sequence[Mapping[str, Any]]) -> None:
    rows = [dict(_flatten_row(row)) for point in points for row in _iterate_rows(point)]
    columns = dict.fromkeys([*_LEADING_COLUMNS, *(key for row in rows for key in row)])
    with (
        replace_file(Path(path)) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows(rows)


def _iterate_rows(point: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield point
    for layer in point["layers"]:
        figures = {key: value for key, value in layer.items() if key != "name"}
        yield {"point": point["point"], "label": point["label"], "layer": layer["name"], **figures}


def _flatten_row(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        column = prefix + key.replace(" ", "_")
        if isinstance(value, Mapping):
            yield from _flatten_row(value, "idle_" if key == "idle_cycles" else "")
        elif isinstance(value, str):
            # Quotes alone do not stop a spreadsheet from running a cell as a formula.
            yield column, "'" * value.lstrip().startswith(_FORMULA_PREFIXES) + value
        elif value is not None and not isinstance(value, list):
            yield column, value
