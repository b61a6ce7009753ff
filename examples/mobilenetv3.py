"""Classifies a photograph with MobileNetV3-Small from Hugging Face, on the simulated accelerator.

python -m examples.mobilenetv3
"""

from pathlib import Path

import click

from examples import classification
from examples.convnets import build_mobilenet_v3_small


def save_mobilenet_v3(path: Path) -> None:
    weights = classification.download_weights("timm/mobilenetv3_small_100.lamb_in1k")
    model = build_mobilenet_v3_small(weights)
    classification.calibrate_model(model, path, percentile=classification.CLIPPING_PERCENTILE)


@click.command()
@classification.add_options
def main(output_directory: Path, check_layers: bool) -> None:
    """Quantise MobileNetV3-Small, and classify a photograph of a cat with it."""
    path = output_directory / "mobilenetv3.onnx"
    save_mobilenet_v3(path)
    classification.classify_photograph(path, "cat.npy", check_layers)


if __name__ == "__main__":
    main()
