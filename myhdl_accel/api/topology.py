"""Runs the layers of a SCALE-Sim topology on random data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from myhdl_accel.api.settings import AcceleratorSettings
from myhdl_accel.compiler.image import Image
from myhdl_accel.compiler.pipeline import compile_graph
from myhdl_accel.frontends.scalesim.graph import build_random_job
from myhdl_accel.frontends.scalesim.splitting import check_layer_size, count_bytes, split_layer
from myhdl_accel.frontends.scalesim.topology_file import LayerShape
from myhdl_accel.runtime.executor import name_layers
from myhdl_accel.runtime.inference import run_compilation
from myhdl_accel.runtime.report import LayerReport, NetworkResult
from myhdl_accel.runtime.results import Stats
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import ImageSizeError


@dataclass(frozen=True)
class Topology:
    shapes: Sequence[LayerShape]
    seed: int = 0
    output_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        for shape in self.shapes:
            check_layer_size(shape)

    def run(self, accelerator: AcceleratorSettings) -> NetworkResult:
        """The file does not say how its layers connect, so each is a program of its own.

        A layer that is too large for one program runs in parts, and its row is their total.
        """
        random, reports, program_count = np.random.default_rng(self.seed), [], 0
        design, progress = accelerator.design, accelerator.progress

        def run_part(pool: DevicePool, part: LayerShape, layer_index: int) -> Stats:
            job = build_random_job([part], design, random)
            compilation = compile_graph(design, job.graph)
            named_progress = progress and name_layers(progress, compilation, layer_index)
            return run_compilation(
                pool, compilation, job.inputs, strict=accelerator.strict, progress=named_progress
            ).stats

        with DevicePool(design, accelerator.options) as pool:
            for index, shape in enumerate(self.shapes):
                parts = split_layer(shape, design)
                stats = Stats.total(design, [run_part(pool, part, index) for part in parts])
                reports.append(LayerReport(shape.name, shape.op, stats))
                program_count += len(parts)
        total = Stats.total(design, [report.stats for report in reports if report.stats])
        return NetworkResult({}, total, reports, program_count)

    def compile_image(self, design: Design, preserve_inputs: bool = True) -> Image:
        """One program, in which the unconnected layers run one after another."""
        size, limit = (
            sum(count_bytes(one, design) for one in self.shapes),
            design.sizes.max_image_bytes,
        )
        if size > limit:
            raise ImageSizeError(f"the layers have {size:,} bytes; an image's limit is {limit:,}")
        job = build_random_job(self.shapes, design, np.random.default_rng(self.seed))
        return compile_graph(design, job.graph, preserve_inputs).image.with_inputs(job.inputs)
