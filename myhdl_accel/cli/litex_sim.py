"""`myhdl-accel litex-sim`"""

import click

from myhdl_accel.cli.options import design_options, subcommand
from myhdl_accel.cli.printing import format_design, print_fields
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.litex.boards import DEFAULT_SIMULATED_DRAM_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.litex_system import DEFAULT_PORT
from myhdl_accel.util.extras import require_extra


@subcommand
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    help=f"The server's port on the loopback interface; 0 takes any. Default: {DEFAULT_PORT}.",
)
@click.option(
    "--dram-bits",
    type=click.Choice((16, 32, 64, 128)),
    default=DEFAULT_SIMULATED_DRAM_BITS,
    help=f"The SDRAM's width; the boards have 16. Default: {DEFAULT_SIMULATED_DRAM_BITS}.",
)
@design_options
def command(design: Design, port: int, dram_bits: int) -> None:
    """Simulate a LiteX system with the accelerator, behind litex_server, until interrupted.

    Other commands reach it with --backend litex, as they would a board.
    """
    with require_extra("litex"):
        from myhdl_accel.litex.server import find_free_port, serve_simulation
        from myhdl_accel.litex.simulation import ensure_simulation

        find_free_port(port)
        directory = ensure_simulation(design, dram_bits, get_progress_line())
    with serve_simulation(directory, port) as server:
        print_fields(
            {
                "design": format_design(design),
                "system": f"LiteX with VexRiscv and {dram_bits}-bit SDRAM; Ctrl-C stops it",
                "connect": f"--backend litex --connect {server.address}",
            }
        )
        server.wait_for_failure()
