"""What commands print on standard output."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import HardwareError

if TYPE_CHECKING:
    from myhdl_accel.runtime.results import Stats

_DEFAULT_TERMINAL_COLUMNS = 160
_MIN_TEXT_WIDTH = 20
_COLUMN_GAP = 2
_CHECK_TEXTS = {
    True: "exact: equals the {} reference",
    False: "WRONG",
    None: "none: an image holds no reference",
}


def print_line(text: str = "") -> None:
    get_progress_line().hide()
    click.echo(text)


def print_json(report: Mapping[str, Any]) -> None:
    """JSON has no infinity and no NaN, so they become strings."""
    print_line(json.dumps(json.loads(json.dumps(report), parse_constant=str), indent=2))


def print_fields(fields: Mapping[str, str]) -> None:
    """Labels and values, in two columns."""
    width = max(map(len, fields))
    print_line("\n".join(f"{label:<{width}}  {value}" for label, value in fields.items()))


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    text_columns: Collection[int] = (0,),
    key_columns: int = 1,
) -> None:
    """Print a table that fits the terminal. Columns other than `text_columns` are aligned right.

    Text wraps at spaces, and a word that is too long loses its middle. Numbers are never cut:
    columns that still do not fit continue in another table, after the first `key_columns`.
    """
    cells = [[*map(sanitize_text, row), *[""] * (len(headings) - len(row))] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    max_width = shutil.get_terminal_size((_DEFAULT_TERMINAL_COLUMNS, 0)).columns
    while _sum_widths(widths) > max_width:
        widest = max(text_columns, key=widths.__getitem__)
        if widths[widest] <= _MIN_TEXT_WIDTH:
            break
        widths[widest] = min(widths[widest] - 1, max_width)
    groups = [list(range(key_columns))]
    for index in range(key_columns, len(headings)):
        if _sum_widths([widths[column] for column in (*groups[-1], index)]) > max_width:
            groups.append(list(range(key_columns)))
        groups[-1].append(index)
    tables = (_render_table(headings, cells, widths, text_columns, group) for group in groups)
    print_line("\n\n".join(tables))


def _sum_widths(widths: Sequence[int]) -> int:
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _render_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    widths: Sequence[int],
    text_columns: Collection[int],
    columns: Sequence[int],
) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in columns:
        if index in text_columns:
            table.add_column(Text(headings[index]), max_width=widths[index], overflow="fold")
        else:
            table.add_column(Text(headings[index]), justify="right")
    for row in rows:
        table.add_row(*(Text(_elide_words(row[index], widths[index])) for index in columns))
    console = Console(width=10_000)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _elide_words(text: str, width: int) -> str:
    """Shorten each word to `width`. Most of its end is kept, since layer names differ there."""
    head = width // 4
    return " ".join(
        word if len(word) <= width else f"{word[:head]}...{word[head + 3 - width :]}"
        for word in text.split(" ")
    )


def sanitize_text(text: str) -> str:
    """Replace the control characters in a name from a user's file by spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_design(design: Design) -> str:
    return (
        f"{design.engine} {design.array_text}, {design.operand_text} operands, "
        f"{design.bus_bits}-bit bus"
    )


def summarize_stats(stats: Stats) -> dict[str, str]:
    """The summary of a run, for `print_fields`."""
    from myhdl_accel.runtime.results import REMEDIES

    idle = sorted(stats.idle_cycles.items(), key=lambda cause: -cause[1])
    causes = ", ".join(f"{cause} {cycles:,}" for cause, cycles in idle if cycles)
    fields = {
        "design": format_design(stats.design),
        "cycles": f"{stats.cycles:,}",
        "utilisation": f"{stats.utilization:.1%}: {stats.macs:,} multiply-adds, at a peak of "
        f"{stats.peak_macs_per_cycle:,} per cycle",
        "idle cycles": f"{stats.cycles - stats.busy_cycles:,}"
        + (f", waiting for: {causes}" if causes else ""),
        "limited by": f"{stats.limited_by}; try {REMEDIES[stats.limited_by]}",
        "bus": f"{stats.bytes_read:,} bytes read, {stats.bytes_written:,} written",
    }
    if stats.design.engine == "preload":
        fields["reads"] = f"cell RAM {stats.ram_reads:,}, second memory {stats.second_reads:,}"
    if stats.toggles is not None:
        per_mac = f", {stats.toggles / stats.macs:.2f} per multiply-add" if stats.macs else ""
        fields["activity"] = f"{stats.toggles:,} bit toggles at the multipliers{per_mac}"
    if stats.max_error is not None:
        fields["largest error"] = f"{stats.max_error:.3g}, against float64"
    fields["simulator"] = f"{stats.backend}, {stats.sim_seconds:.2f} s"
    if stats.saturated:
        fields["saturated"] = f"{stats.saturated:,} results were limited to their output type"
    fields["check"] = _CHECK_TEXTS[stats.match].format(
        "float32" if stats.design.float_format else "integer"
    )
    return fields


def check_match(stats: Stats) -> None:
    """End the command with exit status 1 if the hardware's result is wrong."""
    if stats.match is False:
        raise HardwareError("the hardware's result differs from the reference")
