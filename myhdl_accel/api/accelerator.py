"""The Python API: a design and a simulator, on which every operation runs as a program."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from numpy.typing import ArrayLike

from myhdl_accel.compiler.pipeline import compile_graph
from myhdl_accel.frontends.arrays.conv import Sizes, build_conv_job
from myhdl_accel.frontends.arrays.epilogue_options import EpilogueKeywords, EpilogueOptions
from myhdl_accel.frontends.arrays.floats import compute_max_error
from myhdl_accel.frontends.arrays.job import Job
from myhdl_accel.frontends.arrays.matmul import build_matmul_job
from myhdl_accel.frontends.arrays.response_norm import build_response_norm_job
from myhdl_accel.frontends.arrays.row_functions import (
    RowKeywords,
    RowOptions,
    build_normalization_job,
    build_softmax_job,
)
from myhdl_accel.frontends.arrays.vector import build_pool_job, build_vector_job
from myhdl_accel.runtime.device import Device
from myhdl_accel.runtime.inference import run_compilation
from myhdl_accel.runtime.litex.device import LitexDevice
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.results import Result
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Callable

    from myhdl_accel.compiler.image import Image
    from myhdl_accel.frontends.inputs import Inputs
    from myhdl_accel.frontends.onnx.model import OnnxSource
    from myhdl_accel.runtime.report import NetworkResult


class Accelerator:
    """A simulated accelerator. Every result is checked against a bit-exact reference.

    A result that differs raises HardwareError; with `strict=False` it only clears `stats.match`.
    """

    def __init__(
        self,
        design: Design | None = None,
        backend: str | Device = "auto",
        *,
        connect: str | None = None,
        seed: int = 0,
        memory_latency: int = 32,
        stall: float = 0.0,
        vcd: str | PathLike[str] | None = None,
        vcd_cycles: tuple[int, int] | None = None,
        count_toggles: bool = False,
        progress: Callable[..., None] | None = None,
        strict: bool = True,
    ) -> None:
        if not isinstance(design, Design | None):
            raise InputError(f"design must be a Design, not {design!r}")
        self.design = design or Design()
        if backend == "litex":
            backend = LitexDevice() if connect is None else LitexDevice(connect)
        elif connect is not None:
            raise InputError(f"connect needs the backend litex, not {backend}")
        self.options = RunOptions(
            backend=backend,
            seed=seed,
            memory_latency=memory_latency,
            stall=stall,
            vcd=None if vcd is None else Path(vcd),
            vcd_cycles=vcd_cycles,
            count_toggles=count_toggles,
        )
        self.progress = progress
        self.strict = strict

    def matmul(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        hold: str = "auto",
        a_zero_point: ArrayLike = 0,
        b_zero_point: ArrayLike = 0,
        **epilogue: Unpack[EpilogueKeywords],
    ) -> Result:
        """(a - a_zero_point) @ (b - b_zero_point), then `epilogue` as in `vector`.

        The engine holds A unless holding B saves cycles; `hold` ("a" or "b") decides it.
        `b_zero_point`, `bias` and `scale` may have a value per column, which holds B. Or else
        `a_zero_point`, and `bias` and `scale` of shape (M, 1), may have one per row, which holds A.
        """
        zero_points = (a_zero_point, b_zero_point)
        return self._run_job(
            build_matmul_job(self.design, a, b, hold, zero_points, EpilogueOptions(**epilogue))
        )

    def conv2d(
        self,
        x: ArrayLike,
        w: ArrayLike,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        input_zero_point: int = 0,
        weight_zero_point: ArrayLike = 0,
        **epilogue: Unpack[EpilogueKeywords],
    ) -> Result:
        """Convolve NCHW input with OIHW weights, as ONNX does, then `epilogue` as in `vector`.

        Pairs are (down, across), and padding is (top, left, bottom, right).
        `weight_zero_point`, `bias` and `scale` may have a value per output channel.
        """
        job = build_conv_job(
            self.design,
            x,
            w,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            zero_points=(input_zero_point, weight_zero_point),
            options=EpilogueOptions(**epilogue),
        )
        return self._run_job(job)

    def vector(
        self, x: ArrayLike, *, input_zero_point: int = 0, **epilogue: Unpack[EpilogueKeywords]
    ) -> Result:
        """Pass x - input_zero_point through the vector unit. Its steps are, in this order:

        round((x + `bias`) * `scale`), `elementwise`, + `output_zero_point`, `relu`, `clamp`,
        `table`, and saturation to `output_dtype`. The channels are along the last axis.
        """
        self._require_integer_design("vector")
        return self._run_job(
            build_vector_job(self.design, x, input_zero_point, EpilogueOptions(**epilogue))
        )

    def pool2d(
        self,
        x: ArrayLike,
        reduction: str = "max",
        kernel: Sizes | None = None,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        input_zero_point: int = 0,
        **epilogue: Unpack[EpilogueKeywords],
    ) -> Result:
        """The "max", "average" or "sum" of each window of NCHW input, then `epilogue`.

        By default the kernel is the whole image, and the stride is the kernel. Without a
        `scale`, a maximum or an average keeps the input's type and zero point.
        """
        self._require_integer_design("pool2d")
        job = build_pool_job(
            self.design,
            x,
            reduction,
            kernel=kernel,
            stride=stride,
            padding=padding,
            dilation=dilation,
            zero_point=input_zero_point,
            keywords=epilogue,
        )
        return self._run_job(job)

    def softmax(
        self, x: ArrayLike, *, output_scale: float = 1 / 255, **options: Unpack[RowKeywords]
    ) -> Result:
        """The softmax of (x - `input_zero_point`) * `input_scale` along `axis`, within one step.

        x has 8 bits. The result is uint8 in steps of `output_scale`, or int8 with a negative
        `output_zero_point`.
        """
        self._require_integer_design("softmax")
        return self._run_job(build_softmax_job(x, RowOptions(output_scale, **options)))

    def layer_norm(
        self,
        x: ArrayLike,
        weight: ArrayLike = 1.0,
        bias: ArrayLike = 0.0,
        *,
        output_scale: float,
        epsilon: float = 1e-5,
        **options: Unpack[RowKeywords],
    ) -> Result:
        """(v - mean(v)) / sqrt(var(v) + epsilon) * weight + bias along `axis`, within one step.

        v is (x - `input_zero_point`) * `input_scale`, and x has 8 bits. `weight` and `bias` are
        real numbers. The result is int8 in steps of `output_scale`.
        """
        self._require_integer_design("layer_norm")
        row_options = RowOptions(output_scale, **options)
        return self._run_job(build_normalization_job(x, weight, bias, epsilon, True, row_options))

    def rms_norm(
        self,
        x: ArrayLike,
        weight: ArrayLike = 1.0,
        *,
        output_scale: float,
        epsilon: float = 1e-5,
        **options: Unpack[RowKeywords],
    ) -> Result:
        """v / sqrt(mean(v ** 2) + epsilon) * weight, with the arguments of `layer_norm`."""
        self._require_integer_design("rms_norm")
        row_options = RowOptions(output_scale, **options)
        return self._run_job(build_normalization_job(x, weight, 0.0, epsilon, False, row_options))

    def local_response_norm(
        self,
        x: ArrayLike,
        size: int,
        *,
        alpha: float = 1e-4,
        beta: float = 0.75,
        bias: float = 1.0,
        input_scale: float = 1.0,
        input_zero_point: int = 0,
        output_scale: float | None = None,
    ) -> Result:
        """ONNX's LRN of (x - input_zero_point) * input_scale, within one step.

        The result has the type and the zero point of x, and by default its scale.
        """
        self._require_integer_design("local_response_norm")
        job = build_response_norm_job(
            self.design,
            x,
            size,
            alpha=alpha,
            beta=beta,
            bias=bias,
            input_scale=input_scale,
            input_zero_point=input_zero_point,
            output_scale=output_scale,
        )
        return self._run_job(job)

    def run(
        self,
        network: OnnxSource | bytes | Image,
        inputs: Inputs | None = None,
    ) -> NetworkResult:
        """Run an ONNX or TFLite model on arrays by name, or a SCALE-Sim topology on random data.

        `network` may also be an image or an image file, whose stored inputs are the default.
        """
        from myhdl_accel.api.workload import load_workload

        return load_workload(network, {} if inputs is None else inputs, self.options.seed).run(self)

    def image(self, network: OnnxSource | bytes, inputs: Inputs | None = None) -> Image:
        """A network for the C driver, without a simulation. One that needs the host is refused.

        `inputs` fix the shapes and are the image's first values. By default they are random.
        """
        from myhdl_accel.api.workload import load_workload

        return load_workload(network, inputs, self.options.seed).compile_image(self.design)

    def _require_integer_design(self, method_name: str) -> None:
        if name := self.design.float_format:
            raise InputError(f"{method_name} needs an integer design, not float_format {name}")

    def _run_job(self, job: Job) -> Result:
        compilation = compile_graph(self.design, job.graph)
        with DevicePool(self.design, self.options) as pool:
            result = run_compilation(
                pool, compilation, job.inputs, strict=self.strict, progress=self.progress
            )
        (output,) = result.outputs.values()
        stats = result.stats
        if job.compute_exact:
            stats = replace(stats, max_error=compute_max_error(output, job.compute_exact()))
        return Result(output, stats, result.image, compilation.groups[0].held_operand)
