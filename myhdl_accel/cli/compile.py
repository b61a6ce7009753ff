"""`compile`: a model as an image file."""

from pathlib import Path

import click

from myhdl_accel.cli import printing
from myhdl_accel.cli.exporting import save_image
from myhdl_accel.cli.inputs import input_option, load_network, read_inputs
from myhdl_accel.cli.options import design_options, json_option, subcommand
from myhdl_accel.cli.values import INPUT_FILE, OUTPUT_FILE
from myhdl_accel.spec.design import Design


@subcommand
@click.argument("network", metavar="MODEL|OLD.img", type=INPUT_FILE)
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The image to write.")
@input_option
@click.option(
    "--preserve-inputs",
    is_flag=True,
    help="Do not reuse the inputs' memory, so that they outlast a run.",
)
@json_option
@design_options
def command(
    design: Design,
    network: Path,
    output: Path,
    inputs: tuple[str, ...],
    preserve_inputs: bool,
    as_json: bool,
) -> None:
    """Compile a model to an image for `run` and the C driver, with no simulation.

    The inputs fix the model's open dimensions, and are stored in the image; by default they are
    random. Given an image, it writes that in the current format, for the same design.
    """
    from myhdl_accel.api.workload import is_image_file

    arrays = read_inputs(inputs) if inputs or is_image_file(network) else None
    image = load_network(network, arrays, seed=0).compile_image(design, preserve_inputs)
    if is_image_file(network) and design != Design():
        image.check_design(design)
    keys, fields = save_image(image, output)
    if as_json:
        printing.print_json(keys["image"])
    else:
        printing.print_fields(fields)
