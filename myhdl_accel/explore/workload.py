"""What a sweep runs, serialised for a worker on any machine."""

from __future__ import annotations

import hashlib
import pickle
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from myhdl_accel.api.images import ImageWorkload
from myhdl_accel.api.topology import Topology
from myhdl_accel.api.workload import is_tflite_source, load_workload
from myhdl_accel.frontends.arrays.random_data import draw_operands
from myhdl_accel.runtime.report import LayerReport, NetworkResult
from myhdl_accel.util.errors import InputError

if TYPE_CHECKING:
    from myhdl_accel.api.accelerator import Accelerator
    from myhdl_accel.frontends.inputs import Inputs
    from myhdl_accel.frontends.onnx.model import OnnxSource

    Source = OnnxSource | bytes | tuple[int, int, int]

_SHAPE = re.compile(r"\d+([xX\u00d7]\d+)*")


@dataclass(frozen=True)
class Workload:
    name: str
    content: bytes
    """For `run_workload`. It holds the files' contents, since a worker may not see the files."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class _MatMul:
    shape: tuple[int, ...]
    seed: int

    def run(self, accelerator: Accelerator) -> NetworkResult:
        shapes = [self.shape[:2], self.shape[1:]]
        a, b = draw_operands(shapes, accelerator.design, self.seed)
        stats = accelerator.matmul(a, b).stats
        return NetworkResult({}, stats, [LayerReport("A @ B", "MatMul", stats)], 1)


@dataclass(frozen=True)
class _Model:
    model: OnnxSource | bytes
    inputs: Inputs | None
    seed: int

    def run(self, accelerator: Accelerator) -> NetworkResult:
        return load_workload(self.model, self.inputs, self.seed).run(accelerator)


def pack_workload(source: Source, inputs: Inputs | None, seed: int) -> Workload:
    """A bad file or input is refused here, once, and not by every point."""
    if isinstance(source, tuple | list):
        return _pack_matmul("x".join(map(str, source)), inputs, seed)
    if isinstance(source, str) and _SHAPE.fullmatch(source):
        return _pack_matmul(re.sub(r"\D", "x", source), inputs, seed)
    loaded = load_workload(source, inputs, seed)
    if isinstance(loaded, ImageWorkload):
        raise InputError("an image is compiled for one design; give explore its model instead")
    if isinstance(source, bytes):
        return Workload("TFLite model", pickle.dumps(_Model(source, inputs, seed)))
    if not isinstance(source, str | PathLike):
        return Workload(source.graph.name, pickle.dumps(_Model(source, inputs, seed)))
    path = Path(source)
    if isinstance(loaded, Topology):
        return Workload(path.name, pickle.dumps(loaded))
    if is_tflite_source(path):
        return Workload(path.name, pickle.dumps(_Model(path.read_bytes(), inputs, seed)))
    from myhdl_accel.frontends.onnx.graph import read_model

    return Workload(path.name, pickle.dumps(_Model(read_model(source)[0], inputs, seed)))


def _pack_matmul(shape: str, inputs: Inputs | None, seed: int) -> Workload:
    if not re.fullmatch(r"[1-9]\d{0,9}(x[1-9]\d{0,9}){2}", shape):
        raise InputError(f"a product's shape is MxKxN, each at least 1, not {shape}")
    if inputs is not None:
        raise InputError(f"{shape} runs on random data and takes no input")
    return Workload(shape, pickle.dumps(_MatMul(tuple(map(int, shape.split("x"))), seed)))


def run_workload(content: bytes, accelerator: Accelerator) -> NetworkResult:
    result: NetworkResult = pickle.loads(content).run(accelerator)
    return result
