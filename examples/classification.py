"""What the image classifiers share: photographs, weights, and the comparison with onnxruntime."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from skimage import data, transform

from examples.builder import INPUT, OUTPUT, save_quantized_model
from examples.layer_by_layer import compare_layers
from myhdl_accel import Accelerator, Design
from myhdl_accel.frontends.onnx.host import open_session

type Normalization = tuple[Sequence[float], Sequence[float]]
"""The mean and the standard deviation of each colour."""

IMAGENET_NORMALIZATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CLIPPING_PERCENTILE = 99.8
"""For models whose few outlying activations would otherwise take most of the int8 range."""
_CALIBRATION_PHOTOGRAPHS = (
    "astronaut",
    "rocket",
    "immunohistochemistry",
    "hubble_deep_field",
    "coffee",
)


def add_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--check-layers", is_flag=True, help="Run again, and compare each layer with onnxruntime's."
    )(command)
    return click.option(
        "--output-directory", type=Path, default="build", help="Where the model and its input go."
    )(command)


def load_photograph(
    name: str = "chelsea", normalization: Normalization = IMAGENET_NORMALIZATION
) -> Any:
    """Returns the centre of one of scikit-image's photographs, as a 1x3x224x224 array."""
    pixels, (mean, deviation) = getattr(data, name)(), normalization
    side = min(pixels.shape[:2])
    top, left = ((size - side) // 2 for size in pixels.shape[:2])
    square = transform.resize(pixels[top : top + side, left : left + side], (224, 224), order=3)
    return ((square - mean) / deviation).astype(np.float32).transpose(2, 0, 1)[None]


def download_weights(repository: str) -> dict[str, Any]:
    return load_file(hf_hub_download(repository, "model.safetensors"))


def calibrate_model(
    model: onnx.ModelProto,
    path: Path,
    normalization: Normalization = IMAGENET_NORMALIZATION,
    percentile: float | None = None,
) -> None:
    """Saves `model`, quantised for photographs other than the one that the examples classify."""
    path.parent.mkdir(parents=True, exist_ok=True)
    images = (load_photograph(name, normalization) for name in _CALIBRATION_PHOTOGRAPHS)
    save_quantized_model(model, images, path, percentile)


def classify_on_host(path: Path, image: Any) -> int:
    return int(open_session(str(path)).run(None, {INPUT: image})[0].argmax())


def classify_photograph(
    path: Path,
    image_name: str,
    check_layers: bool,
    normalization: Normalization = IMAGENET_NORMALIZATION,
    float_format: str | None = None,
) -> None:
    """Exits with status 1 unless the class is onnxruntime's, and the accelerator ran every product.

    A quantised model must also be one program.
    """
    image, image_path = load_photograph("chelsea", normalization), path.with_name(image_name)
    np.save(image_path, image)
    accelerator = Accelerator(Design(array=(16, 16), float_format=float_format))

    result = accelerator.run(path, {INPUT: image})

    actual, expected = result.outputs[OUTPUT].argmax(), classify_on_host(path, image)
    print(f"ImageNet class {actual}; onnxruntime gives {expected} (281 to 285 are cats)")
    print(f"{result.stats.cycles:,} cycles, utilisation {result.stats.utilization:.1%}")
    print(f"Programs: {result.programs}; elements computed on the host: {result.host_elements:,}")
    design_flags = "--array 16x16" + (f" --float-format {float_format}" if float_format else "")
    print(f"By layer: myhdl-accel run {path} --input {image_path} {design_flags}")
    is_one_program = result.programs == 1 and not result.host_elements
    is_correct = (
        actual == expected and not result.host_macs and (is_one_program or bool(float_format))
    )
    if check_layers:
        differences = compare_layers(accelerator, onnx.load(path), {INPUT: image})
        steps = max(difference.steps for difference in differences)
        print(f"{len(differences)} tensors are within {steps} step(s) of onnxruntime's")
        is_correct &= all(difference.is_allowed for difference in differences)
    raise SystemExit(int(not is_correct))
