"""An image as a workload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from myhdl_accel.api.samples import run_executor
from myhdl_accel.api.settings import AcceleratorSettings
from myhdl_accel.compiler.image import Image
from myhdl_accel.frontends.inputs import (
    Inputs,
    InputSpec,
    Samples,
    draw_random_inputs,
    read_samples,
)
from myhdl_accel.ir.tensor import Array
from myhdl_accel.runtime.inference import run_image
from myhdl_accel.runtime.report import LayerReport, NetworkResult
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.sim.progress import Progress
from myhdl_accel.spec.design import Design


@dataclass(frozen=True)
class ImageWorkload:
    """An image, with the inputs that replace its stored ones."""

    image: Image
    samples: Samples

    @classmethod
    def create(cls, image: Image, inputs: Inputs | None, seed: int) -> Self:
        """Without `inputs`, all are random. One that a mapping omits keeps its stored value."""
        specs = [
            InputSpec(
                name,
                np.dtype(tensor.model_dtype),
                tensor.model_shape,
                (tensor.scale, tensor.zero_point) if tensor.scale else None,
            )
            for name, tensor in image.inputs.items()
        ]
        if inputs is None:
            inputs = draw_random_inputs(specs, seed)
        if isinstance(inputs, Mapping) and inputs.keys() <= image.inputs.keys():
            specs = [spec for spec in specs if spec.name in inputs]
        return cls(image, read_samples(specs, inputs))

    @property
    def output_names(self) -> Sequence[str]:
        return list(self.image.outputs)

    def run(self, accelerator: AcceleratorSettings) -> NetworkResult:
        self.image.check_design(accelerator.design)
        return run_executor(_ImageExecutor(self.image), self.samples, accelerator)

    def compile_image(self, design: Design, preserve_inputs: bool = True) -> Image:
        """The image with the first sample stored. Its program and its design cannot change."""
        return self.image.with_inputs(self.samples.inputs[0])


@dataclass(frozen=True)
class _ImageExecutor:
    image: Image

    def run(
        self,
        pool: DevicePool,
        inputs: Mapping[str, Array],
        progress: Progress | None = None,
        report_layers: bool = True,
    ) -> NetworkResult:
        memory = self.image.create_memory(inputs)
        result = run_image(pool, self.image, memory, step=report_layers, progress=progress)
        layers = [
            LayerReport(layer.name, layer.op, stats)
            for layer, stats in zip(self.image.layers, result.stats.parts, strict=False)
        ]
        return NetworkResult(result.outputs, result.stats, layers, programs=1)
