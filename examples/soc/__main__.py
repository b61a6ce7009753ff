"""python -m examples.soc [--shape MxKxN | --model FILE] [design options]"""

import math
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

import click

from examples.soc.build import build_job_firmware, build_model_firmware, build_system
from myhdl_accel import AcceleratorError, Design, Image, convert
from myhdl_accel.api.workload import is_image_file, load_workload
from myhdl_accel.cli.options import design_options, subcommand
from myhdl_accel.cli.printing import format_design
from myhdl_accel.cli.values import INPUT_FILE, PRODUCT_SHAPE

MAX_MACS = 1 << 24
"""The firmware counts the cycles of its software reference in 32 bits."""
TIMEOUT_CYCLES = 100_000_000
TIMEOUT_CYCLES_PER_MAC = 400


def load_image(path: Path, design: Design) -> Image:
    if not is_image_file(path):
        return load_workload(path).compile_image(design, preserve_inputs=False)
    image = Image.load(path)
    image.check_design(design)
    return image


@subcommand
@click.option(
    "--shape", type=PRODUCT_SHAPE, default="48x48x48", help="The matrix product. Default: 48x48x48."
)
@click.option(
    "--model",
    type=INPUT_FILE,
    help="Run this from the ROM instead: a model on random inputs, or an image as stored.",
)
@design_options
def main(design: Design, shape: tuple[int, int, int], model: Path | None) -> None:
    """Run firmware on PicoRV32, with the converted accelerator and its C driver, in Verilator."""
    if math.prod(shape) > MAX_MACS:
        raise click.UsageError(f"--shape may have at most {MAX_MACS:,} multiply-adds")
    with tempfile.TemporaryDirectory(prefix="myhdl-accel-soc-") as name:
        directory = Path(name)
        try:
            image = load_image(model, design) if model else None
            click.echo(f"Converting {format_design(design)}", err=True)
            convert(design, directory, lang="verilog")
            click.echo("Building the firmware", err=True)
            if image:
                files = build_model_firmware(design, image, directory)
            else:
                files = build_job_firmware(design, shape, directory)
            click.echo("Building the system", err=True)
            system = build_system(design, directory)
        except AcceleratorError as error:
            raise click.UsageError(str(error)) from None
        timeout_cycles = TIMEOUT_CYCLES + TIMEOUT_CYCLES_PER_MAC * math.prod(shape)
        command = map(str, [system, timeout_cycles, *chain(*files.items())])
        sys.exit(subprocess.run([*command]).returncode)


if __name__ == "__main__":
    main()
