"""How each reader and each command grows in time and memory, for a job ten times as large."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks._command import measure_command
from benchmarks.models.builder import ModelBuilder

FACTOR = 10
DESIGN = ("--array", "16x16")
SIMULATOR = (*DESIGN, "--backend", "verilator")
LAYER_COUNT, CHANNEL_COUNT = 50, 64

type Arguments = tuple[object, ...]
type Job = Callable[[Path, int], Arguments]
"""Writes its files to a directory, and gives the command line for a scale of 1 or FACTOR."""


def _prepare_product(suffix: str) -> Job:
    def prepare_job(directory: Path, scale: int) -> Arguments:
        generator, paths = np.random.default_rng(0), [directory / f"{n}{suffix}" for n in "abc"]
        for path, shape in zip(paths, [(2000 * scale, 256), (256, 64)], strict=False):
            values = generator.integers(-128, 128, shape, np.int8)
            if suffix == ".npy":
                np.save(path, values)
            else:
                np.savetxt(path, values, "%d", ",")
        return "simulate", *paths[:2], "-o", paths[2], *SIMULATOR

    return prepare_job


def _prepare_convolution(directory: Path, scale: int) -> Arguments:
    generator, paths = np.random.default_rng(0), [directory / f"{name}.npy" for name in "xw"]
    for path, shape in zip(paths, [(1, 32, 56 * scale, 56), (32, 32, 3, 3)], strict=True):
        np.save(path, generator.integers(-128, 128, shape, np.int8))
    return "conv", *paths, *SIMULATOR


def _save_topology(directory: Path, scale: int) -> Path:
    path = directory / "layers.csv"
    rows = (f"layer{index},{32 + index % 16},64,64" for index in range(LAYER_COUNT * scale))
    path.write_text("\n".join(["name,M,N,K", *rows]))
    return path


def _save_tflite(directory: Path, scale: int) -> Path:
    builder, path = ModelBuilder(), directory / "model.tflite"
    x = builder.add_input(1, 8, 8, CHANNEL_COUNT)
    for _ in range(LAYER_COUNT * scale):
        x = builder.add_convolution(x, CHANNEL_COUNT)
    path.write_bytes(builder.serialize(x))
    return path


def _save_onnx(directory: Path, scale: int) -> Path:
    from tests.support.models import OnnxBuilder, quantize_model

    builder = OnnxBuilder()
    x = builder.add_input(builder.draw_floats(64, CHANNEL_COUNT))
    for _ in range(LAYER_COUNT * scale):
        weights = builder.draw_floats(CHANNEL_COUNT, CHANNEL_COUNT, scale=CHANNEL_COUNT**-0.5)
        x = builder.MatMul(x, weights)
    return quantize_model(builder.build_model(x), builder.inputs, directory)


def _prepare_compilation(directory: Path, scale: int) -> Arguments:
    return "compile", _save_tflite(directory, scale), "-o", directory / "model.img", *DESIGN


def _prepare_image(directory: Path, scale: int) -> Arguments:
    measure_command(*_prepare_compilation(directory, scale))
    return "run", directory / "model.img", "--random", *SIMULATOR


def _prepare_sweep(_: Path, scale: int) -> Arguments:
    latencies = ",".join(map(str, range(1, 1 + 10 * scale)))
    return "explore", "128x128x128", "--vary", f"memory-latency={latencies}", *SIMULATOR


def _prepare_soak(directory: Path, scale: int) -> Arguments:
    (path := directory / "design.toml").write_text('array = "16x16"\n')
    return "soak", "--design", path, "--jobs", 30 * scale


def _prepare_conversion(directory: Path, scale: int) -> Arguments:
    return "convert", "--array", f"16x{4 * scale}", "-o", directory / "hdl"


def _prepare_synthesis(_: Path, scale: int) -> Arguments:
    return "synth", "--target", "ecp5", "--top", "engine", "--no-route", "--array", f"4x{3 * scale}"


JOBS: dict[str, Job] = {
    "simulate, .npy": _prepare_product(".npy"),
    "simulate, .csv": _prepare_product(".csv"),
    "conv": _prepare_convolution,
    "run, a topology": lambda *job: ("run", _save_topology(*job), *SIMULATOR),
    "run, TFLite": lambda *job: ("run", _save_tflite(*job), "--random", *SIMULATOR),
    "run, ONNX": lambda *job: ("run", _save_onnx(*job), "--random", *SIMULATOR),
    "compile": _prepare_compilation,
    "run, an image": _prepare_image,
    "explore": _prepare_sweep,
    "soak": _prepare_soak,
    "convert": _prepare_conversion,
    "synth": _prepare_synthesis,
}


def measure_figures() -> Iterator[tuple[str, str]]:
    # These build the simulators. That of `explore` counts toggles.
    measure_command("simulate", *SIMULATOR)
    measure_command("explore", "1x1x1", *SIMULATOR)
    for name, prepare_job in JOBS.items():
        costs = []
        for scale in 1, FACTOR:
            with TemporaryDirectory() as directory:
                measurement = measure_command(*prepare_job(Path(directory), scale))
            costs.append(f"{measurement.cpu_seconds:.1f} s, {measurement.peak_mib:.0f} MiB")
        yield name, "; ten times as large: ".join(costs)
