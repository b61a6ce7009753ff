"""Reads SCALE-Sim's topology files, as their users save them."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from myhdl_accel.frontends.scalesim.columns import (
    CONVOLUTION_FIELDS,
    MATMUL_FIELDS,
    NEUTRAL_VALUES,
    Columns,
    count_known_headings,
    get_positional_columns,
    parse_header,
)
from myhdl_accel.ir.window import Window
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import read_bounded

MAX_FILE_BYTES = 1 << 22

_NUMBER = re.compile(r"[-+]?[\d.][\d.,_' ]*([eE][-+]?\d+)?")
_UNAMBIGUOUS_NUMBER = re.compile(r"\+?\d{1,12}([.,](?!\d{3}$)\d*)?([eE][-+]?\d\d?)?")
"""A point or comma before exactly three digits might be a thousands mark."""
_TOTAL_LABEL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_MIN_HEADER_CELLS = 3
"""A row of text with fewer cells is a title."""


@dataclass(frozen=True)
class LayerShape:
    """A convolution without padding. A MatMul has a 1x1 kernel, M pixels and weights per batch."""

    name: str
    op: str
    input_size: tuple[int, int]
    kernel: tuple[int, int]
    input_channels: int
    output_channels: int
    stride: tuple[int, int] = (1, 1)
    groups: int = 1
    batch: int = 1

    @property
    def output_size(self) -> tuple[int, int]:
        return Window(self.kernel, self.stride).get_output_size(*self.input_size)


def read_topology(path: str | os.PathLike[str]) -> list[LayerShape]:
    shapes: list[LayerShape] = []
    columns: Columns | None = None
    unknown_header: str | None = None
    for line_number, cells in _read_rows(path):
        location = f"{path}, line {line_number}"
        number_count = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells[1:])
        is_comment = cells[0].startswith("#")
        if not number_count:
            if is_comment and count_known_headings(cells) < 2:
                continue
            if header := parse_header(cells):
                columns, unknown_header = header, None
                continue
            if sum(map(bool, cells)) < _MIN_HEADER_CELLS:
                continue
            if not shapes:
                unknown_header = _describe_unknown_header(location, cells)
                continue
        if is_comment or (shapes and _TOTAL_LABEL.fullmatch(next(filter(None, cells)))):
            continue
        if unknown_header and not columns:
            raise InputError(unknown_header)
        columns = columns or get_positional_columns(number_count)
        try:
            shapes.append(_parse_layer(cells, columns, f"line {line_number}"))
        except InputError as error:
            hint = "" if shapes else " (the file is read as a topology, with a layer on each line)"
            raise InputError(f"{location}: {error}{hint}") from None
    if not shapes:
        raise InputError(f"{path} lists no layers; {_describe_formats()}")
    return shapes


def _describe_formats() -> str:
    return f"the columns are name, {', '.join(CONVOLUTION_FIELDS)}; or name, M, N, K"


def _describe_unknown_header(location: str, cells: Sequence[str]) -> str:
    headings = ", ".join(filter(None, cells))[:160]
    return (
        f"{location}: the header {headings!r} does not name each column once; {_describe_formats()}"
    )


def _read_rows(path: str | os.PathLike[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each non-empty line."""
    try:
        lines = read_bounded(path, MAX_FILE_BYTES).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    for line_number, line in enumerate(lines, 1):
        # Commas may be inside the cells of a line that has another separator.
        separator = next(
            (mark for mark in ";\t" if len(re.findall(rf"[\w\"] *{mark}", line)) > 2), ","
        )
        try:
            (row,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
        except csv.Error as error:
            raise InputError(f"{path}, line {line_number}: {error}") from None
        if row:
            yield line_number, [row[0].strip(), *map(_strip_comment, row[1:])]


def _strip_comment(cell: str) -> str:
    """`#dw` after a row is a comment, but `#Filters` is a heading."""
    has_comment = "#" in cell and not count_known_headings([cell])
    return (cell.partition("#")[0] if has_comment else cell).strip()


def _parse_layer(cells: Sequence[str], columns: Columns, default_name: str) -> LayerShape:
    def get_cell(index: int) -> str:
        return cells[index] if index < len(cells) else ""

    for index, field in columns.unsupported_fields.items():
        _check_neutral_value(field, get_cell(index))
    texts = {field: get_cell(index) for field, index in columns.indices.items()}
    _check_sparsity(texts.get("sparsity", ""))
    name = texts.get("name") or default_name
    unnamed_numbers = list(filter(_NUMBER.fullmatch, map(get_cell, columns.unnamed_indices)))
    if "M" in texts and not texts.get("batch") and len(unnamed_numbers) == 1:
        texts["batch"] = unnamed_numbers.pop()
    if unnamed_numbers:
        raise InputError(
            f"the value {unnamed_numbers[0]!r} has no heading; name its column, such as Batch"
        )
    batch = _parse_size("batch", texts.get("batch") or "1")
    if "M" in texts:
        m, n, k = (_parse_size(field, texts[field]) for field in MATMUL_FIELDS)
        return LayerShape(name, "MatMul", (m, 1), (1, 1), k, n, batch=batch)
    height, width, kernel_height, kernel_width, channels, filters, stride = (
        _parse_size(field, texts[field]) for field in CONVOLUTION_FIELDS
    )
    strides = stride, _parse_size("stride width", texts.get("stride width") or str(stride))
    if kernel_height > height or kernel_width > width:
        raise InputError(
            f"the kernel, {kernel_height}x{kernel_width}, is larger than the input, "
            f"{height}x{width}"
        )
    # In a depthwise layer, SCALE-Sim gives each channel `filters` filters of its own.
    groups = channels if "DP" in name else 1
    size, kernel = (height, width), (kernel_height, kernel_width)
    return LayerShape(
        name, "Conv", size, kernel, channels, filters * groups, strides, groups, batch
    )


def _check_neutral_value(field: str, text: str) -> None:
    """Ignoring any other value of `field` would report the cycles of another layer."""
    if text.lower() not in ("", "valid", NEUTRAL_VALUES[field]):
        raise InputError(
            f"{field} must be {NEUTRAL_VALUES[field]}, not {text!r}: a topology has none; "
            "sizes include padding, and DP in a name makes a layer depthwise"
        )


def _check_sparsity(text: str) -> None:
    if re.fullmatch(r"[2-9]|[1-9]\d+", text):
        raise InputError(
            f"sparsity is {text}, which SCALE-Sim reads as a batch size; "
            "write a ratio such as 2:4, or name the column Batch"
        )


def _parse_size(field: str, text: str) -> int:
    if not text:
        raise InputError(f"there is no value for {field}")
    value = float(text.replace(",", ".")) if _UNAMBIGUOUS_NUMBER.fullmatch(text) else 0.0
    if value < 1 or not value.is_integer():
        raise InputError(f"{field} must be an integer of at least 1, in plain digits, not {text!r}")
    return int(value)
