"""What `simulate` and `conv` share: their operands, the vector unit's options and the output."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli import printing
from myhdl_accel.cli.exporting import export_option, save_image
from myhdl_accel.cli.options import (
    Command,
    apply_options,
    group_options,
    json_option,
    make_option_decorator,
)
from myhdl_accel.cli.values import NUMBERS, OUTPUT_FILE

if TYPE_CHECKING:
    from myhdl_accel import Accelerator, Result

_FLOAT_TYPES = ("float16", "bfloat16", "float32")
_MAX_PRINTED_ELEMENTS = 256
_MAX_PRINTED_COLUMNS = 16

number_option = make_option_decorator(
    "Quantisation (VALUES: a number, a list such as 1,2,3, or a file)"
)

_EPILOGUE_OPTIONS = {
    "bias": number_option("--bias", type=NUMBERS, help="Add this to the sums of each channel."),
    "scale": number_option(
        "--scale",
        type=NUMBERS,
        help="Then multiply by this, round half to even, and saturate to the operand width.",
    ),
    "output_zero_point": number_option(
        "--output-zero-point", type=int, default=0, help="Add this to each scaled result."
    ),
    "output_dtype": number_option(
        "--output-type",
        "output_dtype",
        type=click.Choice(["int8", "uint8", "int16", "uint16", "int32", "int64", *_FLOAT_TYPES]),
        metavar="TYPE",
        help="Such as uint8. Default: as wide as a sum, or with a scale as wide as an operand.",
    ),
    "relu": number_option("--relu", is_flag=True, help="Raise results to the output zero point."),
}


def epilogue_options(function: Command) -> Command:
    """Injects `epilogue`: keyword arguments of `matmul` and `conv2d`."""
    return group_options("epilogue", function, _EPILOGUE_OPTIONS)


def _check_output_format(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from myhdl_accel.files.arrays import check_writable

        check_writable(path)
    return path


def output_options(function: Command) -> Command:
    """Injects `output`, `export` and `as_json`."""
    output = click.option(
        "-o",
        "--output",
        type=OUTPUT_FILE,
        callback=_check_output_format,
        help="Write the result to a .npy, .npz, .csv, .tsv or .txt file.",
    )
    return apply_options(function, [output, export_option, json_option])


def load_operands(
    accelerator: Accelerator,
    files: Sequence[Path | None],
    random_shapes: Sequence[Sequence[int]] | None,
) -> list[Any]:
    """Return two arrays, read from `files` or drawn at random with `random_shapes`."""
    paths = [path for path in files if path]
    if len(paths) != (0 if random_shapes else 2):
        raise click.UsageError("give either two files or --random")
    if random_shapes:
        from myhdl_accel.frontends.arrays.random_data import draw_operands

        return draw_operands(random_shapes, accelerator.design, accelerator.options.seed)
    from myhdl_accel.files.arrays import read_array

    return [read_array(path) for path in paths]


def write_result(
    result: Result, job: str, output: Path | None, export: Path | None, as_json: bool
) -> None:
    """Print the summary, and write the result if it matches. `job` describes the operation."""
    from myhdl_accel.frontends.arrays.operands import format_shape

    array, stats = result.output, result.stats
    if output and stats.match:
        from myhdl_accel.files.arrays import write_arrays

        write_arrays(output, {"output": array})
    keys, fields = save_image(result.image(), export) if export and stats.match else ({}, {})
    is_small = (
        array.size <= _MAX_PRINTED_ELEMENTS
        and max(array.shape[-1:], default=1) <= _MAX_PRINTED_COLUMNS
    )
    if as_json:
        report = stats.to_json() | {"shape": array.shape, "dtype": array.dtype.name} | keys
        report |= {"held": result.held} if result.held else {}
        printing.print_json(report | ({"output": array.tolist()} if is_small else {}))
    else:
        description = f"{format_shape(array.shape)} {array.dtype}"
        if output:
            description += f", in {output}" if stats.match else ", not written"
        elif is_small:
            import numpy as np

            printing.print_line(np.array2string(array, max_line_width=400) + "\n")
        else:
            description += "; -o FILE saves it"
        printing.print_fields(
            {"job": job, "result": description, **fields, **printing.summarize_stats(stats)}
        )
    printing.check_match(stats)
