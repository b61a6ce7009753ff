"""python -m examples.litex_firmware MODEL [design options]"""

from pathlib import Path

import click

from examples.litex_firmware.runner import run_firmware
from myhdl_accel import Accelerator, AcceleratorError, Design
from myhdl_accel.api.workload import load_workload
from myhdl_accel.cli.options import design_options, subcommand
from myhdl_accel.cli.printing import print_fields
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.cli.values import INPUT_FILE
from myhdl_accel.litex.boards import DEFAULT_SIMULATED_DRAM_BITS
from myhdl_accel.litex.server import serve_simulation
from myhdl_accel.litex.simulation import ensure_simulation


@subcommand
@click.argument("model", type=INPUT_FILE)
@design_options
def main(design: Design, model: Path) -> None:
    """Run a model on random inputs, from firmware on LiteX's VexRiscv."""
    progress = get_progress_line()
    try:
        workload = load_workload(model)
        image = workload.compile_image(design)
        system = ensure_simulation(design, DEFAULT_SIMULATED_DRAM_BITS, progress)
        with serve_simulation(system) as server:
            progress("Running the firmware")
            result = run_firmware(design, image, system, server.address)
        expected = workload.run(Accelerator(design, progress=progress)).outputs
    except AcceleratorError as error:
        raise click.UsageError(str(error)) from None
    if not result.has_outputs(expected):
        raise click.ClickException("the firmware's outputs differ from those of myhdl-accel run")
    print_fields(
        {
            "cycles": f"{result.cycles:,}",
            "interrupts": str(result.interrupt_count),
            "check": "exact: the outputs equal those of myhdl-accel run",
        }
    )


if __name__ == "__main__":
    main()
