"""`myhdl-accel bitstream`"""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from myhdl_accel.cli.options import design_options, json_option, subcommand
from myhdl_accel.cli.paths import get_command_paths
from myhdl_accel.cli.printing import format_design, print_fields, print_json, print_line
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.litex.boards import BOARDS, DEFAULT_CLOCK_MHZ
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.litex_system import DEFAULT_PORT, LOOPBACK_HOST
from myhdl_accel.synth.programs import TOOL_SETS, TOOLS_VARIABLE
from myhdl_accel.util.extras import require_extra


@subcommand
@click.option(
    "--board",
    "board_name",
    type=click.Choice(list(BOARDS), case_sensitive=False),
    required=True,
    help="; ".join(f"{name}: {board.title}" for name, board in BOARDS.items()) + ".",
)
@click.option(
    "-o",
    "--output",
    "directory",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="For the bitstream, its design file and the logs. Default: build/BOARD.",
)
@click.option(
    "--clock-mhz",
    type=click.IntRange(20, 100),
    default=DEFAULT_CLOCK_MHZ,
    help=f"The clock of the system and its SDRAM. Default: {DEFAULT_CLOCK_MHZ}.",
)
@click.option(
    "--seed", type=click.IntRange(1, 2**31 - 1), default=1, help="For the placer. Default: 1."
)
@click.option(
    "--tools",
    type=click.Choice(TOOL_SETS, case_sensitive=False),
    help=f"The litex extra's, or those on the PATH. Default: ${TOOLS_VARIABLE}, or yowasp.",
)
@json_option
@design_options
def command(
    design: Design, board_name: str, directory: Path | None, as_json: bool, **settings: Any
) -> None:
    """Build a LiteX system with DRAM, the accelerator and a serial bridge, as a bitstream.

    A design that does not fit, or that misses the clock, gets no bitstream.
    """
    board, directory = BOARDS[board_name], directory or Path("build", board_name)
    with require_extra("litex"):
        from myhdl_accel.litex.bitstream import DESIGN_FILE, build_bitstream

        paths = get_command_paths()
        paths.add_output("-o", directory / DESIGN_FILE)
        paths.check_collisions()
        result = build_bitstream(design, board, directory, progress=get_progress_line(), **settings)
    commands = [
        f"openFPGALoader {board.loader_flags} {_quote_path(result.path)}",
        f"litex_server --uart --uart-port {board.serial_port} --uart-baudrate {board.baud_rate} "
        f"--bind-ip {LOOPBACK_HOST} &",
        f"myhdl-accel simulate --design {_quote_path(result.design_path)} "
        f"--backend litex --connect {LOOPBACK_HOST}:{DEFAULT_PORT}",
    ]
    if as_json:
        print_json(
            {
                "board": board_name,
                "bitstream": str(result.path),
                "design_file": str(result.design_path),
                "clock_mhz": round(result.clock_mhz, 2),
                "fmax_mhz": round(result.fmax_mhz, 2),
                "resources": {name: used for name, (used, _) in result.resources.items()},
                "commands": commands,
            }
        )
        return
    resources = result.resources.items()
    print_fields(
        {
            "design": f"{format_design(design)}; on the {board.title}",
            "resources": ", ".join(f"{n:,} of {total:,} {name}" for name, (n, total) in resources),
            "clock": f"{result.clock_mhz:.1f} MHz; it meets timing up to {result.fmax_mhz:.1f} MHz",
            "bitstream": str(result.path),
        }
    )
    print_line("\nTo load it, connect to it and run a product:")
    print_line("\n".join(f"  {line}" for line in commands))


def _quote_path(path: Path) -> str:
    """As one argument of a shell command, which is not taken for an option."""
    return shlex.quote(os.path.join(".", path) if str(path).startswith("-") else str(path))
