"""Loads a model or a topology once, to run it on any number of accelerators."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from myhdl_accel.api.images import ImageWorkload
from myhdl_accel.api.samples import run_executor
from myhdl_accel.api.settings import AcceleratorSettings
from myhdl_accel.api.topology import Topology
from myhdl_accel.compiler.image import Image
from myhdl_accel.frontends.inputs import Inputs, Samples, draw_random_inputs, read_samples
from myhdl_accel.frontends.model import Model
from myhdl_accel.frontends.scalesim.topology_file import read_topology
from myhdl_accel.runtime.executor import Executor
from myhdl_accel.runtime.report import NetworkResult
from myhdl_accel.runtime.standalone import compile_standalone_image
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.image_format import MAGIC
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.extras import require_extra

if TYPE_CHECKING:
    from myhdl_accel.frontends.onnx.model import OnnxSource

_TOPOLOGY_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class ModelWorkload:
    """A model with its inputs."""

    model: Model
    samples: Samples

    @property
    def output_names(self) -> Sequence[str]:
        return self.model.network.output_names

    def run(self, accelerator: AcceleratorSettings) -> NetworkResult:
        executor = Executor(
            self.model.select_network(accelerator.design), accelerator.design, accelerator.strict
        )
        return run_executor(executor, self.samples, accelerator)

    def compile_image(self, design: Design, preserve_inputs: bool = True) -> Image:
        """The image stores the first sample. A model that needs the host raises InputError."""
        inputs = self.samples.inputs[0]
        return compile_standalone_image(
            self.model.select_network(design), design, inputs, preserve_inputs
        )


type Workload = ModelWorkload | ImageWorkload | Topology


def is_image_file(source: str | os.PathLike[str]) -> bool:
    """By the suffix `.img`, or else by the contents, as `--export` accepts any file name."""
    if Path(source).suffix.lower() == ".img":
        return True
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return False
    with open(source, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load_workload(
    source: OnnxSource | bytes | Image, inputs: Inputs | None = None, seed: int = 0
) -> Workload:
    """Loads an image, a topology or a model. Without `inputs`, it gets random ones."""
    if isinstance(source, Image):
        return ImageWorkload.create(source, inputs, seed)
    if isinstance(source, str | os.PathLike) and is_image_file(source):
        return ImageWorkload.create(Image.load(source), inputs, seed)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in _TOPOLOGY_SUFFIXES:
        if inputs is not None and not (isinstance(inputs, Mapping) and not inputs):
            raise InputError(
                f"{source} is a topology, which runs on random data and takes no input"
            )
        return Topology(read_topology(source), seed)
    model = _load_model(source, inputs.keys() if isinstance(inputs, Mapping) else ())
    if inputs is None:
        inputs = draw_random_inputs(model.inputs, seed)
    return ModelWorkload(model, read_samples(model.inputs, inputs))


def is_tflite_source(source: object) -> TypeGuard[str | os.PathLike[str] | bytes]:
    """A TFLite model is a path that ends in .tflite, or such a file's content."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".tflite"
    return isinstance(source, bytes)


def _load_model(source: OnnxSource | bytes, input_names: Collection[str]) -> Model:
    if is_tflite_source(source):
        with require_extra("tflite"):
            from myhdl_accel.frontends.tflite.network import load_tflite_model
        return load_tflite_model(source)
    with require_extra("onnx"):
        from myhdl_accel.frontends.onnx.model import load_onnx_model
    assert not isinstance(source, bytes)
    return load_onnx_model(source, input_names)
