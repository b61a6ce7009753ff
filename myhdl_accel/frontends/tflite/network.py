"""A TFLite model as a network of nodes for the executor."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from myhdl_accel.frontends.inputs import InputSpec
from myhdl_accel.frontends.model import Model
from myhdl_accel.frontends.tflite import elementwise, layers, movement, tables
from myhdl_accel.frontends.tflite.context import TranslationContext
from myhdl_accel.frontends.tflite.host import HostKernel, count_macs, find_shape_corrections
from myhdl_accel.frontends.tflite.model_file import (
    ModelFile,
    ModelOperator,
    ModelTensor,
    parse_model,
)
from myhdl_accel.ir.operators import Lookup
from myhdl_accel.ir.tensor import Array, Integers, Tensor
from myhdl_accel.runtime.network import Conversion, Network
from myhdl_accel.runtime.partition import PartitionBuilder
from myhdl_accel.util.errors import InputError, UnsupportedOnDeviceError
from myhdl_accel.util.files import read_bounded

MAX_FILE_BYTES = 1 << 31

_TRANSLATIONS = layers.TRANSLATIONS | elementwise.TRANSLATIONS | movement.TRANSLATIONS


class OperatorNode:
    """Implements `runtime.network.Node` for one of the model's operators."""

    def __init__(self, model: ModelFile, operator: ModelOperator) -> None:
        self._model, self._operator = model, operator
        self._kernel = HostKernel(model.table, operator)
        computed = (tensor for tensor in operator.inputs if tensor and tensor.is_computed)
        self.labels = [(operator.name, operator.type)]
        self.inputs = list(dict.fromkeys(tensor.name for tensor in computed))
        self.outputs = [tensor.name for tensor in operator.outputs]
        self.conversion = _describe_conversion(operator)

    def translate(self, builder: PartitionBuilder) -> Sequence[Tensor | Array]:
        operator, context = self._operator, TranslationContext(builder, self._operator)
        if all(map(builder.is_static, self.inputs)):
            return self.run_on_host({name: builder.get_array(name) for name in self.inputs})[0]
        if operator.type == "SHAPE":
            return [np.array(builder.get_shape(self.inputs[0]), operator.outputs[0].dtype)]
        if self._table is not None:
            table: dict[str, Any] = {"table": self._table, "first_input": tables.FIRST_INPUT}
            return [context.add_operator(Lookup, input=context.get_operand(), **table)]
        if operator.type not in _TRANSLATIONS:
            raise UnsupportedOnDeviceError(f"the accelerator has no {operator.type}")
        outputs = _TRANSLATIONS[operator.type](context)
        return outputs if isinstance(outputs, list) else [outputs]

    def run_on_host(self, values: Mapping[str, Any]) -> tuple[Sequence[Array], int]:
        arrays = [values[name] for name in self.inputs]
        if arrays and self._table is not None:
            return [np.asarray(self._table[arrays[0].astype(np.intp) - tables.FIRST_INPUT])], 0
        return self._kernel.run(arrays), count_macs(self._operator)

    @cached_property
    def _table(self) -> Integers | None:
        return tables.compute_table(self._model.table, self._operator)


def _describe_conversion(operator: ModelOperator) -> Conversion | None:
    if operator.type not in ("QUANTIZE", "DEQUANTIZE"):
        return None
    is_quantizer = operator.type == "QUANTIZE"
    real, integer = (operator.inputs[0], operator.outputs[0])[:: 1 if is_quantizer else -1]
    parameters = _read_scalar_parameters(integer) if integer else None
    if not (real and real.dtype == np.float32 and parameters):
        return None
    return Conversion(
        "quantize" if is_quantizer else "dequantize", *parameters, "float32", "half_away"
    )


def _read_scalar_parameters(tensor: ModelTensor) -> tuple[float, int] | None:
    """The scale and the zero point, if `tensor` is quantised per tensor."""
    if not (tensor.quantization and tensor.quantization.is_per_tensor):
        return None
    return float(tensor.quantization.scale), int(tensor.quantization.zero_point)


def load_tflite_model(source: str | os.PathLike[str] | bytes) -> Model:
    """`source` is the path of a .tflite file, or its content."""
    is_content = isinstance(source, bytes)
    content = source if isinstance(source, bytes) else read_bounded(source, MAX_FILE_BYTES)
    try:
        model = parse_model(content)
        if shapes := find_shape_corrections(model.table, content):
            model = parse_model(content, shapes)
    except InputError as error:
        raise InputError(f"{'the model' if is_content else os.fsdecode(source)}: {error}") from None
    quantizations = {
        tensor.name: parameters
        for tensor in (*model.inputs, *model.outputs)
        if (parameters := _read_scalar_parameters(tensor))
    }
    network = Network(
        [OperatorNode(model, operator) for operator in _select_live_operators(model)],
        [tensor.name for tensor in model.outputs],
        {tensor.name: tensor.data for tensor in model.outputs if tensor.is_stored},
        quantizations,
    )
    specs = [
        InputSpec(tensor.name, np.dtype(tensor.dtype), tensor.shape, quantizations.get(tensor.name))
        for tensor in model.inputs
    ]
    return Model(network, specs)


def _select_live_operators(model: ModelFile) -> list[ModelOperator]:
    """Return the operators that the outputs depend on."""
    live_tensors, live_operators = set(model.outputs), []
    for operator in reversed(model.operators):
        if not live_tensors.isdisjoint(operator.outputs):
            live_operators.append(operator)
            live_tensors.update(filter(None, operator.inputs))
    return live_operators[::-1]
