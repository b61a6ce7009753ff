"""Compares each layer of a quantised model with onnxruntime's, on the same inputs.

python -m examples.layer_by_layer MODEL.onnx [NAME=FILE.npy]...
"""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import onnx
from onnx import ModelProto, ValueInfoProto, helper

from myhdl_accel import Accelerator, AcceleratorError, Design
from myhdl_accel.api.workload import ModelWorkload, load_workload
from myhdl_accel.cli.inputs import read_inputs
from myhdl_accel.frontends.onnx.element_types import infer_element_types
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.host import open_session
from myhdl_accel.frontends.onnx.nodes import get_dependencies
from myhdl_accel.frontends.onnx.unsigned_weights import make_weights_unsigned

_REFERENCE_SUFFIX = "/onnxruntime"


@dataclass(frozen=True)
class Difference:
    tensor: str
    is_sum: bool
    steps: int
    """The largest over the tensor."""
    element_count: int
    """How many differ."""

    @property
    def is_allowed(self) -> bool:
        """onnxruntime rescales in floats, so it may round a requantised result the other way."""
        return self.steps <= (0 if self.is_sum else 1)


def compare_layers(
    accelerator: Accelerator, model: ModelProto, inputs: Mapping[str, Any]
) -> list[Difference]:
    """Returns one for each integer tensor. As outputs of the model, none of them is fused away."""
    graph = OnnxGraph(model)
    variables = set(graph.inputs)
    for node in graph.nodes:
        if not variables.isdisjoint(get_dependencies(node)):
            variables.update(node.output)
    computed = [name for name in graph.producers if name in variables]
    oracle = _make_all_weights_unsigned(model, infer_element_types(graph))
    names = [
        name
        for name, values in _run_on_host(_set_outputs(oracle, computed), inputs).items()
        if values.dtype.kind in "iu" and values.dtype.itemsize <= 4
    ]
    actual = accelerator.run(_set_outputs(model, names), inputs).outputs
    expected = _run_on_host(_cut_at_tensors(oracle, actual), {**inputs, **actual})
    distances = {
        name: np.abs(actual[name].astype(np.int64) - expected[name + _REFERENCE_SUFFIX])
        for name in names
    }
    return [
        Difference(name, actual[name].itemsize == 4, int(steps.max()), int(np.count_nonzero(steps)))
        for name, steps in distances.items()
    ]


def _make_all_weights_unsigned(model: ModelProto, types: Mapping[str, int]) -> ModelProto:
    """The same results, without the sums of uint8 by int8 that onnxruntime can saturate."""
    nodes = [new for node in model.graph.node for new in make_weights_unsigned(node, types)]
    model = copy.deepcopy(model)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def _run_on_host(model: ModelProto, inputs: Mapping[str, Any]) -> dict[str, Any]:
    results = open_session(model.SerializeToString()).run(None, inputs)
    return dict(zip((output.name for output in model.graph.output), results, strict=True))


def _set_outputs(model: ModelProto, outputs: Iterable[str]) -> ModelProto:
    model = copy.deepcopy(model)
    del model.graph.output[:]
    model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
    return model


def _cut_at_tensors(model: ModelProto, tensors: Mapping[str, Any]) -> ModelProto:
    """Nodes read these tensors as inputs, and write their own results under other names."""
    model = _set_outputs(model, (name + _REFERENCE_SUFFIX for name in tensors))
    for node in model.graph.node:
        node.output[:] = [name + _REFERENCE_SUFFIX * (name in tensors) for name in node.output]
    for name, values in tensors.items():
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, values.shape))
    return model


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False))
@click.argument("inputs", nargs=-1, metavar="[NAME=FILE.npy]...")
def main(model: str, inputs: tuple[str, ...]) -> None:
    """List how far each integer tensor of MODEL is from onnxruntime's."""
    try:
        workload = load_workload(model, read_inputs(inputs))
        if not isinstance(workload, ModelWorkload):
            raise click.UsageError(f"{model} is not an ONNX model")
        accelerator = Accelerator(Design(array=(16, 16)))
        differences = compare_layers(accelerator, onnx.load(model), workload.samples.inputs[0])
    except AcceleratorError as error:
        raise click.UsageError(str(error)) from None
    for difference in differences:
        count, steps = difference.element_count, difference.steps
        print(f"{difference.tensor}: {count} elements differ, by at most {steps}")
    raise SystemExit(int(not all(difference.is_allowed for difference in differences)))


if __name__ == "__main__":
    main()
