"""`--export`, which `simulate`, `conv` and `run` share, and the summary of a saved image."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli.printing import sanitize_text
from myhdl_accel.cli.values import OUTPUT_FILE

if TYPE_CHECKING:
    from myhdl_accel.compiler.image import Image

_MAX_LISTED_TENSORS = 8

export_option = click.option(
    "--export", type=OUTPUT_FILE, help="Write the job as a memory image for the C driver."
)


def save_image(image: Image, path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the keys to add to the JSON report, and the fields to add to the summary."""
    from myhdl_accel.frontends.arrays.operands import format_shape

    image.save(path)
    layout = image.to_json()
    fields = {
        "image": f"{layout['size']:,} bytes, in {sanitize_text(str(path))}",
        "  read-only": f"{layout['read_only_bytes']:,} bytes",
        "  working area": f"{layout['working_bytes']:,} bytes",
    }
    for index, tensor in enumerate(image.tensors[:_MAX_LISTED_TENSORS]):
        fields[f"  tensor {index}"] = (
            f"{tensor.role} {sanitize_text(tensor.name)}: {format_shape(tensor.shape)} "
            f"{tensor.dtype} at offset {layout['tensors'][index]['offset']}, "
            f"strides {', '.join(map(str, tensor.strides))}"
        )
    if (omitted_count := len(image.tensors) - _MAX_LISTED_TENSORS) > 0:
        fields["  and"] = f"{omitted_count} more; --json lists them"
    return {"image": layout}, fields
