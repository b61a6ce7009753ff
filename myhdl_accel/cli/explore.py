"""`explore`: one workload on many designs."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli import printing
from myhdl_accel.cli.inputs import input_option, read_inputs
from myhdl_accel.cli.options import (
    design_flags,
    design_option,
    json_option,
    run_options,
    subcommand,
)
from myhdl_accel.cli.paths import get_command_paths
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.cli.values import INPUT_FILE, OUTPUT_FILE
from myhdl_accel.util.errors import HardwareError, InputError
from myhdl_accel.util.extras import require_extra

if TYPE_CHECKING:
    from myhdl_accel import Sweep


class _Workload(click.ParamType):
    """A product's shape, or the path of a file that the command reads."""

    name = "WORKLOAD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        get_command_paths().add_input(value)
        return value


def _parse_vary(
    _: click.Context, __: click.Parameter, arguments: Sequence[str]
) -> dict[str, list[str]]:
    """A key that is given twice has the values of both."""
    vary: dict[str, list[str]] = {}
    for text in arguments:
        key, _equals, value_list = text.partition("=")
        if not (values := [value for value in value_list.split(",") if value.strip()]):
            raise click.BadParameter(f"write it as KEY=V1,V2, such as array=4x4,8x8, not {text!r}")
        vary.setdefault(key, []).extend(values)
    return vary


@subcommand
@click.argument("workload", metavar="MxKxN|LAYERS.csv|MODEL.onnx|MODEL.tflite", type=_Workload())
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=V1,V2",
    callback=_parse_vary,
    help="Values of a design option, memory-latency or stall. Every combination is a point.",
)
@input_option
@click.option("--report", type=OUTPUT_FILE, metavar="FILE.html", help="Write a page with charts.")
@click.option("--csv", type=OUTPUT_FILE, metavar="FILE.csv", help="Write every point and layer.")
@json_option
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), help="Runs at once. Default: one for each core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--fresh", is_flag=True, help="Run again what earlier sweeps have finished.")
@click.option("--device", metavar="NAME", help="With a target: the FPGA, as for synth.")
@click.option(
    "--route/--no-route", default=True, help="With a target: place and route. Default: on."
)
@design_option(
    "--design",
    "designs",
    type=INPUT_FILE,
    multiple=True,
    metavar="FILE.toml",
    help="A design to start from. Give several to compare them. Flags override each.",
)
@design_flags
@run_options
def command(
    inputs: Sequence[str],
    report: Path | None,
    csv: Path | None,
    as_json: bool,
    flags: dict[str, Any],
    settings: dict[str, Any],
    **options: Any,
) -> None:
    """Run a workload on several designs, and compare them.

    The workload is the shape of a matrix product, a SCALE-Sim topology or an ONNX or TFLite model.
    A design with a --target is synthesised too. Results are cached, so a sweep resumes.
    """
    from myhdl_accel.explore.sweep import sweep

    if report:
        with require_extra("explore"):
            import_module("myhdl_accel.explore.report")
    arrays = read_inputs(inputs) if inputs else None
    result = sweep(inputs=arrays, progress=get_progress_line(), **options, **settings, **flags)
    if not result.simulated and not any(point.hardware_failed for point in result.points):
        first = result.points[0]
        raise InputError(f"no point ran; {printing.sanitize_text(first.label)}: {first.error}")
    if as_json:
        printing.print_json(result.to_json())
    else:
        _print_sweep(result)
    if csv:
        result.write_csv(csv)
    if report:
        result.write_report(report)
    if failed_numbers := [str(point.number) for point in result.points if point.hardware_failed]:
        raise HardwareError(
            f"the hardware was wrong, or hung, at point {', '.join(failed_numbers)}"
        )


def _print_sweep(result: Sweep) -> None:
    from myhdl_accel.explore.table import build_table

    lines = []
    if result.simulated:
        table = build_table(result)
        printing.print_table(table.headings, table.rows, table.text_columns, key_columns=2)
        lines += ["", *table.notes]
    if result.cached_count:
        run_count = result.cached_count + result.executed_count
        lines.append(f"{result.cached_count} of {run_count} runs came from the cache.")
    if failed := [point for point in result.points if point.error]:
        lines += ["", *(f"point {p.number} ({p.label}) failed: {p.error}" for p in failed)]
    printing.print_line("\n".join(map(printing.sanitize_text, lines)))
