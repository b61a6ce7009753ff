"""`conv`: a convolution."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli import operation
from myhdl_accel.cli.options import accelerator_options, subcommand
from myhdl_accel.cli.values import INPUT_FILE, NUMBERS, IntegerTuple

if TYPE_CHECKING:
    from myhdl_accel import Accelerator

_PAIR = IntegerTuple("H,W", (1, 2), minimum=1)


@subcommand
@click.argument("images", metavar="INPUT", type=INPUT_FILE, required=False)
@click.argument("weights", metavar="WEIGHTS", type=INPUT_FILE, required=False)
@click.option(
    "--random",
    "shapes",
    type=IntegerTuple("AxBxCxD", (4,), minimum=1),
    nargs=2,
    metavar="NxCxHxW OxIxHxW",
    help="Use random input and weights of these shapes.",
)
@click.option("--stride", type=_PAIR, default="1", help="Down and across. Default: 1.")
@click.option(
    "--padding",
    type=IntegerTuple("T,L,B,R", (1, 2, 4), minimum=0),
    default="0",
    help="Top, left, bottom and right; or H,W; or one for all. Default: 0.",
)
@click.option("--dilation", type=_PAIR, default="1", help="Down and across. Default: 1.")
@click.option(
    "--groups", type=int, default=1, help="As many as the channels is depthwise. Default: 1."
)
@operation.output_options
@operation.number_option(
    "--input-zero-point", type=int, default=0, help="Subtract this from the input."
)
@operation.number_option(
    "--weight-zero-point",
    type=NUMBERS,
    default="0",
    help="Subtract this from the weights of each channel.",
)
@operation.epilogue_options
@accelerator_options
def command(
    accelerator: Accelerator,
    images: Path | None,
    weights: Path | None,
    shapes: tuple[tuple[int, ...], ...] | None,
    epilogue: dict[str, Any],
    output: Path | None,
    export: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Convolve INPUT with WEIGHTS on the simulated accelerator.

    INPUT is images x channels x height x width, and WEIGHTS is output channels x channels per group
    x height x width, as in ONNX and PyTorch. A plain matrix is one channel.
    """
    from myhdl_accel.frontends.arrays.operands import format_shape

    x, w = operation.load_operands(accelerator, [images, weights], shapes)
    result = accelerator.conv2d(x, w, **options, **epilogue)
    job = (
        f"{'random ' * bool(shapes)}input {format_shape(x.shape)}, weights {format_shape(w.shape)}"
    )
    operation.write_result(result, job, output, export, as_json)
