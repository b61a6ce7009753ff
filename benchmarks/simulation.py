"""How fast the back ends simulate, and how long a first build takes.

Seconds vary between machines and runs, so Verilator's speed is also given as a share of the speed
of a plain array, `yardstick/array.v`, that runs in turn with ours.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

from benchmarks._command import Measurement, measure_command
from benchmarks.cycles import run_depthwise, run_matmul
from benchmarks.models.mlperf_tiny import build_keyword_spotting
from benchmarks.models.mobile import build_mobilenet_v2
from myhdl_accel import Accelerator, Design
from myhdl_accel.api.workload import load_workload
from myhdl_accel.util.processes import run_tool

ROUND_COUNT = 5
SAMPLE_COUNT = 1000
LARGE = ("--array", "16x16", "--backend", "verilator")
_YARDSTICK = Path(__file__).with_name("yardstick")
_YARDSTICK_FLAGS = (
    "--cc --exe --build -O3 -Wno-fatal -Wno-lint -Wno-UNOPTFLAT --x-assign fast --x-initial fast "
    "-MAKEFLAGS OPT_FAST=-O2 --top-module yardstick --Mdir yardstick -o simulator"
).split()


def measure_figures() -> Iterator[tuple[str, str]]:
    with (
        TemporaryDirectory() as directory,
        mock.patch.dict(os.environ, MYHDL_ACCEL_CACHE=directory),
    ):
        yield "a first 16x16 build", measure_command("simulate", *LARGE).cost
        yield from measure_products(Path(directory))
        yield from measure_networks(Path(directory))
    for backend in ("myhdl", "icarus", "ghdl"):
        stats = run_matmul(Accelerator(backend=backend), 24, 32, 24)
        yield f"{backend}, 8x8", f"{stats.cycles / stats.sim_seconds:,.0f} cycles/s"


def measure_products(directory: Path) -> Iterator[tuple[str, str]]:
    sources = _YARDSTICK / "array.v", _YARDSTICK / "main.cpp"
    run_tool(["verilator", *_YARDSTICK_FLAGS, *sources], directory)
    accelerator = Accelerator(Design(array=(16, 16)), "verilator")
    rates, shares, depthwise_rates, commands, calls = [], [], [], [], []
    for _ in range(ROUND_COUNT):
        stats = run_matmul(accelerator, 512, 512, 512)
        rates.append(stats.macs / stats.sim_seconds)
        shares.append(rates[-1] / float(subprocess.check_output(directory / "yardstick/simulator")))
        stats = run_depthwise(accelerator)
        depthwise_rates.append(stats.cycles / stats.sim_seconds)
        commands.append(measure_command("simulate", "--random", "256x256x256", *LARGE).seconds)
        start = time.perf_counter()
        run_matmul(accelerator, 256, 256, 256)
        calls.append(time.perf_counter() - start)
    yield "verilator, 16x16", f"{median(rates) / 1e6:.0f} million multiply-adds/s"
    yield "share of the yardstick", f"{median(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})"
    yield "a requantised depthwise layer", f"{median(depthwise_rates):,.0f} cycles/s"
    yield "256x256x256, the whole command", f"{median(commands):.2f} s"
    yield "256x256x256, from Python", f"{median(calls):.2f} s"


def _run_model(content: bytes, sample_count: int, directory: Path) -> Measurement:
    model, samples = directory / "model.tflite", directory / "samples.npy"
    model.write_bytes(content)
    (spec,) = load_workload(model).model.inputs
    np.save(
        samples, np.random.default_rng(0).integers(-128, 128, (sample_count, *spec.shape), np.int8)
    )
    return measure_command("run", model, "--input", samples, *LARGE)


def measure_networks(directory: Path) -> Iterator[tuple[str, str]]:
    yield (
        "MobileNetV2's shape, the whole command",
        _run_model(build_mobilenet_v2(), 1, directory).cost,
    )
    measurement = _run_model(build_keyword_spotting(), SAMPLE_COUNT, directory)
    ratio = measurement.seconds / (
        measurement.report["sim_seconds"] / (os.process_cpu_count() or 1)
    )
    yield (
        f"{SAMPLE_COUNT:,} keyword-spotting samples",
        f"{measurement.cost}; {ratio:.2f} times their simulation time over the cores",
    )
