"""`myhdl-accel convert`"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from myhdl_accel.cli.options import design_options, json_option, subcommand
from myhdl_accel.cli.printing import (
    format_design,
    print_fields,
    print_json,
    print_line,
    print_table,
    sanitize_text,
)
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.spec.design import Design


@subcommand
@click.option(
    "--lang",
    type=click.Choice(("verilog", "vhdl"), case_sensitive=False),
    help="Write only this language. Default: both.",
)
@click.option(
    "--top",
    type=click.Choice(("accelerator", "engine"), case_sensitive=False),
    default="accelerator",
    help="The whole accelerator (default), or its engine alone.",
)
@click.option("--name", metavar="NAME", help="Of the module and its files. Default: the top's.")
@click.option("--split", is_flag=True, help="Write a file per module, and a list of the files.")
@click.option(
    "--clock-mhz",
    type=float,
    default=100,
    metavar="MHZ",
    help="The frequency in the clock constraint file. Default: 100.",
)
@click.option(
    "-o",
    "--output",
    "directory",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="convert/generated",
    help="The directory to write to. Default: convert/generated.",
)
@json_option
@design_options
def command(design: Design, as_json: bool, **settings: Any) -> None:
    """Write a design as Verilog and VHDL-2008, with a test bench, a C driver and a FuseSoC core."""
    from myhdl_accel.api.convert import convert
    from myhdl_accel.api.packages import MODULE_PURPOSE

    result = convert(design, progress=get_progress_line(), **settings)
    if as_json:
        print_json({**asdict(result), "directory": str(result.directory)})
        return
    print_line(f"{format_design(design)}\n\nWrote to {sanitize_text(str(result.directory))}:")
    files = {name: purpose for name, purpose in result.files.items() if purpose != MODULE_PURPOSE}
    if module_count := len(result.files) - len(files):
        files[f"and {module_count} more"] = "a file for each module"
    print_fields({f"  {name}": purpose for name, purpose in files.items()})
    if result.memories:
        print_line()
        rows = (
            [each.module, f"{each.words:,}", f"{each.bits:,}", f"{len(each.instances):,}"]
            for each in result.memories
        )
        print_table(("memory", "words", "bits", "instances"), rows)
    print_line("\nTo run the test bench, in that directory:")
    for check in result.checks.values():
        print_line(f"  {check}")
