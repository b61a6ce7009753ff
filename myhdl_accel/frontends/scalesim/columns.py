"""Which column of a topology file holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

CONVOLUTION_FIELDS = (
    "height",
    "width",
    "kernel height",
    "kernel width",
    "channels",
    "filters",
    "stride",
)
MATMUL_FIELDS = ("M", "N", "K")
NEUTRAL_VALUES = {"padding": "0", "dilation": "1", "groups": "1", "repeats": "1"}
"""Fields that SCALE-Sim lacks and that would change a layer, with the value that does not."""

_HEADING_PATTERNS = {
    "name": "layers?|(layer)?name",
    "height": "(ifmap|input|in)?(h|height)",
    "width": "(ifmap|input|in)?(w|width)",
    "kernel height": "(filter|kernel|k)(h|height)|r",
    "kernel width": "(filter|kernel|k)(w|width)|s",
    "channels": "(num|input|in)?channels?|c(in)?",
    "filters": "(num)?filters?|(output|out)channels?|cout",
    "stride": "strides?(h|height)?|u",
    "stride width": "strides?(w|width)",
    "M": "m(dim)?",
    "N": "n(dim)?",
    "K": "k(dim)?",
    "batch": "b|bs|(num)?(batch(es|size|count)?|heads)",
    "sparsity": "sparsity(ratio)?",
    "padding": "pad(s|ding)?(h|w|height|width|top|left|bottom|right)?",
    "dilation": "dilations?(h|w|height|width)?",
    "groups": "(num)?groups?",
    "repeats": "repeats?|repetitions|count",
}
_CONVOLUTION_LETTERS: dict[str, str | None] = {"N": "batch", "K": "filters", "M": "filters"}
"""What a MatMul's headings mean in the notation N, H, W, R, S, C and K or M."""


@dataclass(frozen=True)
class Columns:
    indices: Mapping[str, int]
    """By field."""
    unnamed_indices: Sequence[int]
    """Columns without a heading in which SCALE-Sim looks for a sparsity or a batch size."""
    unsupported_fields: Mapping[int, str]
    """The fields of NEUTRAL_VALUES, by index: one may have a column for each axis."""


def count_known_headings(cells: Sequence[str]) -> int:
    return sum(_match_field(cell) is not None for cell in cells)


def parse_header(cells: Sequence[str]) -> Columns | None:
    """Return None unless the headings name each field of a convolution or a MatMul once."""
    fields = [_match_field(cell) for cell in cells]
    # Some of SCALE-Sim's own files have the heading "IFMAP Width" twice.
    if fields[1:3] == ["width", "width"] and "height" not in fields:
        fields[1] = "height"
    if {"height", "channels"} <= {*fields}:
        # Beside named filters, M, N and K are derived columns.
        letters = dict.fromkeys(MATMUL_FIELDS) if "filters" in fields else _CONVOLUTION_LETTERS
        fields = [field and letters.get(field, field) for field in fields]
    for required in (CONVOLUTION_FIELDS, MATMUL_FIELDS):
        if all(fields.count(field) == 1 for field in required) and fields.count("batch") <= 1:
            indices = {field: index for index, field in enumerate(fields) if field}
            if fields[0] is None:
                indices.setdefault("name", 0)
            optional = _get_optional_indices(required, max(map(indices.__getitem__, required)))
            unnamed = [index for index in optional if not any(cells[index : index + 1])]
            unsupported = {
                index: field for index, field in enumerate(fields) if field in NEUTRAL_VALUES
            }
            return Columns(indices, unnamed, unsupported)
    return None


def get_positional_columns(number_count: int) -> Columns:
    """Return SCALE-Sim's order, for a file without a header whose first row has these numbers."""
    required = MATMUL_FIELDS if number_count <= len(MATMUL_FIELDS) + 1 else CONVOLUTION_FIELDS
    indices = {field: index for index, field in enumerate(("name", *required))}
    return Columns(indices, _get_optional_indices(required, len(required)), {})


def _get_optional_indices(required: Sequence[str], last_index: int) -> range:
    return range(last_index + 1, last_index + (3 if required is MATMUL_FIELDS else 2))


def _match_field(heading: str) -> str | None:
    letters = re.sub(r"\(.*|[^a-z]", "", heading.lower())
    patterns = _HEADING_PATTERNS.items()
    return next((field for field, pattern in patterns if re.fullmatch(pattern, letters)), None)
