"""`simulate`: a matrix product."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli import operation
from myhdl_accel.cli.options import accelerator_options, subcommand
from myhdl_accel.cli.values import INPUT_FILE, NUMBERS, PRODUCT_SHAPE, InputFile

if TYPE_CHECKING:
    from myhdl_accel import Accelerator

DEMO_SHAPE = (16, 32, 10)


class _MatrixFile(InputFile):
    """`explore` takes a shape where this command takes a file, so a shape gets a hint."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if re.fullmatch(r"\d+x\d+x\d+", value) and not Path(value).exists():
            raise click.UsageError(f"no file {value}; for random matrices write --random {value}")
        return super().convert(value, param, ctx)


@subcommand
@click.argument("a", type=_MatrixFile(), required=False)
@click.argument("b", type=INPUT_FILE, required=False)
@click.option("--random", "shape", type=PRODUCT_SHAPE, help="Use random matrices of these sizes.")
@click.option(
    "--hold",
    type=click.Choice(["auto", "a", "b"], case_sensitive=False),
    default="auto",
    help="The matrix that the engine holds. Default: A, unless holding B saves cycles.",
)
@operation.output_options
@operation.number_option(
    "--a-zero-point", type=NUMBERS, default="0", help="Subtract this from each row of A."
)
@operation.number_option(
    "--b-zero-point", type=NUMBERS, default="0", help="Subtract this from each column of B."
)
@operation.epilogue_options
@accelerator_options
def command(
    accelerator: Accelerator,
    a: Path | None,
    b: Path | None,
    shape: tuple[int, int, int] | None,
    epilogue: dict[str, Any],
    output: Path | None,
    export: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Multiply A (M rows, K columns) by B (K rows, N columns) on the simulated accelerator.

    A and B are .npy or text files. With no arguments, a small demo runs on random matrices.
    Each column of the result is a channel.
    """
    from myhdl_accel.frontends.arrays.operands import format_shape

    shapes = None
    if shape or not a:
        m, k, n = shape or DEMO_SHAPE
        shapes = [(m, k), (k, n)]
    left, right = operation.load_operands(accelerator, [a, b], shapes)
    result = accelerator.matmul(left, right, **options, **epilogue)
    job = (
        f"{'random ' * bool(shapes)}A ({format_shape(left.shape)}) @ "
        f"B ({format_shape(right.shape)}), holding {str(result.held).upper()}"
    )
    operation.write_result(result, job, output, export, as_json)
