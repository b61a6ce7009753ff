"""Classifies a photograph with a ResNet from Hugging Face, on the simulated accelerator.

python -m examples.resnet [18|50] [--float-format bf16]
"""

from pathlib import Path

import click
import onnx

from examples import classification
from examples.convnets import build_resnet


def download_resnet(depth: int) -> onnx.ModelProto:
    return build_resnet(classification.download_weights(f"timm/resnet{depth}.a1_in1k"))


def save_resnet(depth: int, path: Path) -> None:
    classification.calibrate_model(download_resnet(depth), path)


@click.command()
@click.argument("depth", type=click.Choice([18, 50]), default=18)
@click.option(
    "--float-format",
    type=click.Choice(["fp16", "bf16", "fp32"]),
    help="Run the unquantised model on a floating-point design.",
)
@classification.add_options
def main(depth: int, float_format: str | None, output_directory: Path, check_layers: bool) -> None:
    """Classify a photograph of a cat with a ResNet, by default quantised."""
    if float_format and check_layers:
        raise click.UsageError(
            "--check-layers compares integer tensors, so it takes no --float-format"
        )
    path = output_directory / f"resnet{depth}{'_float' if float_format else ''}.onnx"
    if float_format:
        output_directory.mkdir(parents=True, exist_ok=True)
        onnx.save(download_resnet(depth), path)
    else:
        save_resnet(depth, path)
    classification.classify_photograph(path, "cat.npy", check_layers, float_format=float_format)


if __name__ == "__main__":
    main()
