"""Builds ONNX graphs of image classifiers with `onnx.helper`, and quantises them."""

import io
import logging
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization  # type: ignore[import-untyped]

INPUT, OUTPUT = "image", "logits"
_LOGIT_RANGE = {"rmin": np.float32(-8), "rmax": np.float32(16)}
"""A percentile would clip the largest logits, which decide the class."""


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add_node(self, op: str, name: str, inputs: Sequence[Any], **attributes: Any) -> str:
        """Returns the output's name. A tuple becomes an int64 constant, and a number or an array
        a float32 one."""
        names = []
        for index, item in enumerate(inputs):
            names.append(item if isinstance(item, str) else f"{name}.{index}")
            if not isinstance(item, str):
                values = np.asarray(item, np.int64 if isinstance(item, tuple) else np.float32)
                self._constants.append(numpy_helper.from_array(values, names[-1]))
        self._nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def add_convolution(
        self, name: str, x: str, weights: Any, bias: Any, stride: int = 1, group: int = 1
    ) -> str:
        pads = [weights.shape[-1] // 2] * 4
        inputs = [x, weights, bias]
        return self.add_node("Conv", name, inputs, strides=[stride] * 2, pads=pads, group=group)

    def build_classifier(
        self, features: str, weights: Any, bias: Any, batch: int | str = "batch"
    ) -> onnx.ModelProto:
        """Ends the graph with a linear layer on the flattened `features`."""
        x = self.add_node("Flatten", "flatten", [features])
        self.add_node("Gemm", OUTPUT, [x, weights, bias], transB=1)
        graph = helper.make_graph(
            self._nodes,
            "classifier",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [batch, 3, 224, 224])],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [batch, len(bias)])],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[Any]) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, Any] | None:
        return next(({INPUT: image} for image in self._images), None)


def save_quantized_model(
    model: onnx.ModelProto, images: Iterable[Any], path: Path, percentile: float | None = None
) -> None:
    """Quantises to int8, in QDQ form, with a scale per channel of the weights.

    An activation's range covers `percentile` per cent of its values on `images`, or else all.
    """
    method = quantization.CalibrationMethod["Percentile" if percentile else "MinMax"]
    options = {
        "CalibPercentile": percentile,
        "CalibTensorRangeSymmetric": False,
        "TensorQuantOverrides": {OUTPUT: [_LOGIT_RANGE]},
    }
    # The quantiser recommends an optimisation pass that these graphs do not need, and its
    # percentile calibrator prints its progress.
    logging.getLogger().setLevel(logging.ERROR)
    with TemporaryDirectory() as directory, redirect_stdout(io.StringIO()):
        onnx.save(model, source := Path(directory, "float.onnx"))
        quantization.quantize_static(
            source,
            path,
            _CalibrationReader(images),
            per_channel=True,
            calibrate_method=method,
            extra_options=options if percentile else {},
        )
