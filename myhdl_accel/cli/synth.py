"""`myhdl-accel synth`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from myhdl_accel.cli.values import INPUT_FILE
from myhdl_accel.spec.design import Design
from myhdl_accel.synth.devices import DEVICES
from myhdl_accel.synth.programs import TOOL_SETS, TOOLS_VARIABLE

if TYPE_CHECKING:
    from myhdl_accel.synth.report import Synthesis
    from myhdl_accel.synth.standard_cells import CellSynthesis

_DEVICE_NAMES = "; ".join(f"{target}: {', '.join(names)}" for target, names in DEVICES.items())


@subcommand
@click.option(
    "--top",
    type=click.Choice(("accelerator", "engine"), case_sensitive=False),
    default="accelerator",
    help="The whole accelerator (default), or its engine alone.",
)
@click.option("--device", metavar="NAME", help=f"{_DEVICE_NAMES}. Default: the first.")
@click.option(
    "--liberty",
    type=INPUT_FILE,
    metavar="FILE",
    help="Report standard-cell area in this library, with memories as black boxes.",
)
@click.option("--route/--no-route", default=True, help="Place and route as well. Default: on.")
@click.option("--seed", type=int, default=1, help="For the placer. Default: 1.")
@click.option(
    "--tools",
    type=click.Choice(TOOL_SETS, case_sensitive=False),
    help=f"The synth extra's, or those on the PATH. Default: ${TOOLS_VARIABLE}, or yowasp.",
)
@click.option(
    "--levels",
    type=click.IntRange(min=1),
    default=1,
    help="How many blocks deep the table of area goes. Default: 1.",
)
@click.option(
    "-o",
    "--output",
    "directory",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Keep the Verilog, the netlists and the logs in this directory.",
)
@json_option
@design_options
def command(design: Design, levels: int, as_json: bool, **settings: Any) -> None:
    """Synthesise a design for --target ecp5, ice40 or xilinx, and report its area by block.

    ECP5 and iCE40 designs are also routed, with no pins, for their frequency and critical path.
    With --liberty in place of a target, the area is that of standard cells.
    """
    from myhdl_accel.synth.flow import synthesize
    from myhdl_accel.synth.standard_cells import CellSynthesis

    result = synthesize(design, progress=get_progress_line(), **settings)
    if as_json:
        print_json(result.to_json(levels))
        return
    if isinstance(result, CellSynthesis):
        _print_cell_areas(result, levels)
        return
    print_fields(_summarize(result))
    print_line()
    print_table(
        ("block", "LUTs", "flip-flops", "DSPs", "RAMs"),
        (
            [name, *(f"{count:,}" for count in area.values())]
            for name, area in result.area_by_block(levels).items()
        ),
    )
    if result.timing:
        print_line()
        rows = ([end.block, end.signal, f"{time:.2f}"] for end, time in result.timing.slowest)
        print_table(("latest arrivals", "signal", "ns"), rows, text_columns=(0, 1))


def _print_cell_areas(result: CellSynthesis, levels: int) -> None:
    memory_bits = sum(each.words * each.bits * len(each.instances) for each in result.memories)
    memory_count = sum(len(each.instances) for each in result.memories)
    library = sanitize_text(result.liberty)
    print_fields(
        {
            "design": f"{format_design(result.design)}; the {result.top} in {library}",
            "area": f"{result.area:,.1f} in the library's unit, in {result.cells:,} cells",
            "not included": f"{memory_count:,} memories with {memory_bits:,} bits in all",
        }
    )
    print_line()
    blocks = result.area_by_block(levels).items()
    print_table(("block", "area"), ([name, f"{each['area']:,.1f}"] for name, each in blocks))
    print_line()
    rows = (
        [name, f"{each.instances:,}", f"{each.area:,.1f}", f"{each.instances * each.area:,.1f}"]
        for name, each in result.modules.items()
    )
    print_table(("module", "instances", "area of each", "total"), rows)


def _summarize(result: Synthesis) -> dict[str, str]:
    fields = {
        "design": f"{format_design(result.design)}; the {result.top} on the {result.device}",
        "resources": f"{result.luts:,} LUTs, {result.ffs:,} flip-flops, "
        f"{result.dsps:,} DSP blocks, {result.brams:,} block RAMs",
        "frequency": "not routed",
    }
    if result.timing:
        path, rate = result.timing.critical_path, result.million_macs_per_second_per_dsp
        fields["frequency"] = f"{result.fmax_mhz:.1f} MHz"
        if rate:
            fields["frequency"] += f": {rate:.0f} million multiply-adds per second per DSP block"
        fields["critical path"] = f"{path.logic_ns} ns of logic, {path.routing_ns} ns of routing"
        fields["  from"] = f"{path.source.block}: {path.source.signal}"
        fields["  to"] = f"{path.sink.block}: {path.sink.signal}"
    return fields
