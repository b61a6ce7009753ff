"""Matrices as text, as NumPy, Octave, a spreadsheet or a person writes them.

Text that could be a label, or that has two readings, is refused with its line number.
"""

import csv
import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.util.errors import InputError

# A spreadsheet's `#N/A` is a cell, and `#,a,b` is a header: only a space makes a comment.
_COMMENT = re.compile(r"(#+|%+|//)( |$)|sep=.$")
_SHAPE_COMMENT = re.compile(r"# shape: (\d{1,9}(?:x\d{1,9}){0,31})$")
_NO_LABELS_COMMENT = re.compile(r"# (data$|shape: |type: )")
_OCTAVE_DENSE_TYPE = re.compile(r"# type: (global )?(float |bool |u?int\d+ )?(matrix|scalar|bool)")
_THOUSANDS_POINT = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.000(?![\deE])")
_THOUSANDS_COMMA = re.compile(r",(?<=\d,)0\d")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(?!\d{3}$)\d+([eE][-+]?\d+)?")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_CHUNK_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class _Document:
    """The text without comments. It is one string, because an object per line costs 50 bytes."""

    body: str
    """A comment leaves an empty line, so that line numbers are those of the file."""
    comments: list[tuple[int, str]]

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each non-empty line with its number."""
        return (entry for entry in enumerate(_split_lines(self.body), 1) if entry[1])

    def get_line_number(self, offset: int) -> int:
        return self.body.count("\n", 0, offset) + 1


def parse_matrix(text: str) -> NDArray[np.float64]:
    """Return an array with two axes, or with the shape of a `# shape:` comment."""
    document = _split_comments(text.replace("\u2212", "-"))
    _check_octave_comments(document.comments)
    if not document.body.strip():
        raise InputError("it contains no numbers")
    separator = _detect_separator(document.body)
    try:
        lines = _split_lines(document.body)
        matrix = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        matrix = _parse_rows(document, separator)
    _check_thousands_marks(document, separator, matrix.size)
    is_unlabelled = any(_NO_LABELS_COMMENT.match(comment) for _, comment in document.comments)
    if not is_unlabelled and (labels := _describe_labels(matrix, separator)):
        raise InputError(
            f"line {next(document.iterate_lines())[0]}: {labels}, as labels do; "
            "delete it or, if it is data, put the line '# data' at the top"
        )
    for line_number, comment in document.comments:
        if match := _SHAPE_COMMENT.match(comment):
            shape = tuple(map(int, match[1].split("x")))
            if math.prod(shape) != matrix.size:
                raise InputError(
                    f"line {line_number} gives the shape {match[1]}, "
                    f"but {matrix.size} values follow"
                )
            return matrix.reshape(shape)
    return matrix


def write_matrix(file: TextIO, values: NDArray[Any], separator: str) -> None:
    """Write the last axis along each line, after a comment if `parse_matrix` needs one."""
    rows = values.reshape(math.prod(values.shape[:-1]), math.prod(values.shape[-1:]))
    comment = ""
    if values.ndim > 2:
        comment = f"shape: {'x'.join(map(str, values.shape))}"
    elif rows.size and _describe_labels(rows, separator.strip(" ") or None):
        comment = "data"
    np.savetxt(file, rows, "%s" if values.dtype.kind == "f" else "%d", separator, header=comment)


def _split_chunks(text: str) -> Iterator[list[str]]:
    """Yield the lines of `text`, a bounded number at a time."""
    start = 0
    while start < len(text):
        line_break = _LINE_BREAK.search(text, start + _CHUNK_CHARACTERS)
        end = line_break.end() if line_break else len(text)
        yield text[start:end].splitlines()
        start = end


def _split_lines(text: str) -> Iterator[str]:
    for lines in _split_chunks(text):
        yield from lines


def _split_comments(text: str) -> _Document:
    """Remove comments, and the separators at the end of each line."""
    chunks, comments, line_count = [], [], 0
    for lines in _split_chunks(text):
        has_comments = any(map("".join(lines).__contains__, "#%/="))
        for index, line in enumerate(lines if has_comments else ()):
            if _COMMENT.match(line.strip()):
                comments.append((line_count + index + 1, line.strip()))
                lines[index] = ""
        chunks.append("\n".join([line.rstrip(",; \t\xa0") for line in lines]))
        line_count += len(lines)
    return _Document("\n".join(chunks).rstrip("\n"), comments)


def _detect_separator(body: str) -> str | None:
    """Use the last two lines, since a title may contain any separator. None means white space."""
    previous, _, last = body.rpartition("\n")
    tail = previous.rstrip("\n").rpartition("\n")[2].strip() + last.strip()
    separator = next((candidate for candidate in ";\t," if candidate in tail), None)
    if separator == "\t" and "," not in body and not re.search(r"\S *\t *\t", body):
        # Tabs may be mixed with spaces, unless a row starts with an empty cell.
        indents = {len(indent) for indent in re.findall(r"(?m)^\t*(?=.)", body)}
        return None if len(indents) == 1 else separator
    return separator


def _parse_rows(document: _Document, separator: str | None) -> NDArray[np.float64]:
    """Unlike `np.loadtxt`, take quotes, margins and decimal commas, and name an invalid line."""
    first_line_number, first_line = next(document.iterate_lines())
    margin = 0
    if separator and first_line.startswith(separator):
        # A matrix that does not start in a sheet's first column has a margin on every line.
        margin = min(
            len(line) - len(line.lstrip(separator)) for _, line in document.iterate_lines()
        )
    values, column_count = array("d"), 0
    for line_number, line in document.iterate_lines():
        if '"' in line:
            cells = _split_quoted(line[margin:], separator, line_number)
        else:
            cells = line[margin:].split(separator)
        try:
            values.fromlist(list(map(float, cells)))
        except ValueError:
            values.extend(
                _parse_cell(cell.strip(), line_number, column)
                for column, cell in enumerate(cells, 1)
            )
        column_count = column_count or len(cells)
        if len(cells) != column_count or not cells:
            raise InputError(
                f"line {line_number} has {len(cells)} values, "
                f"but line {first_line_number} has {column_count}"
            )
    return np.frombuffer(values, np.float64).reshape(-1, column_count)


def _split_quoted(line: str, separator: str | None, line_number: int) -> list[str]:
    if separator is None:
        return line.replace('"', " ").split() or [""]
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {line_number}: {error}") from None


def _parse_cell(cell: str, line_number: int, column: int) -> float:
    try:
        return float(cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell)
    except ValueError:
        problem = f"{cell[:40]!r} is not a plain number" if cell else "the cell is empty"
        raise InputError(
            f"line {line_number}, column {column}: {problem}; "
            "a matrix file contains only numbers, with no title, header or index"
        ) from None


def _check_thousands_marks(document: _Document, separator: str | None, cell_count: int) -> None:
    """1.000 among plain integers may be one thousand, and 1,000 may be one cell or two."""
    body = document.body
    if ".000" in body and body.count(".") != cell_count:
        if match := _THOUSANDS_POINT.search(body):
            raise InputError(
                f"line {document.get_line_number(match.start())}: {match[0]} could have a decimal "
                "point or a thousands mark; write it without the point"
            )
    if separator == "," and (match := _THOUSANDS_COMMA.search(body)):
        raise InputError(
            f"line {document.get_line_number(match.start())}: a comma before a leading zero could "
            "be inside a number; write plain numbers, or put a space after each separating comma"
        )


def _check_octave_comments(comments: list[tuple[int, str]]) -> None:
    """Octave's format may hold several variables, and lists only a dense matrix row by row."""
    has_name = False
    for line_number, comment in comments:
        is_name = comment.startswith("# name:")
        is_other_type = comment.startswith("# type:") and not _OCTAVE_DENSE_TYPE.fullmatch(comment)
        if has_name and (is_name or is_other_type or comment.startswith("# ndims:")):
            raise InputError(
                f"line {line_number}: this Octave file is not one dense matrix "
                f"({comment[2:42]!r}); write it with csvwrite(path, full(A))"
            )
        has_name |= is_name


def _describe_labels(matrix: NDArray[Any], separator: str | None) -> str | None:
    """Describe a first row or column that counts up like a header or an index, if there is one."""
    for lines, axis_name in ((matrix, "row"), (matrix.T, "column")):
        start, length = float(lines[0, 0]), lines.shape[1]
        # Short counts are common in typed matrices, above all from 1 or between spaces.
        minimum_length = {0.0: 2 if separator else 3, 1.0: 5}.get(start, math.inf)
        if length < minimum_length or (lines[0] != start + np.arange(length)).any():
            continue
        if not _is_progression(lines.astype(np.float64, copy=False)):
            return f"the first {axis_name} counts from {start:.0f} to {start + length - 1:.0f}"
    return None


def _is_progression(rows: NDArray[np.float64]) -> bool:
    """Whether the other rows continue the first, as in `arange` or a multiplication table."""
    if min(rows.shape) > 2:
        return not (np.diff(rows, 2, axis=0).any() or np.diff(rows, 2, axis=1).any())
    return bool((np.diff(rows.ravel()) == 1).all())
