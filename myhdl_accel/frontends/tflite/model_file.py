"""Reads and validates a .tflite file."""

import math
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.ir.tensor import Array, Quantization, Shape
from myhdl_accel.util.errors import InputError

_OPERATOR_TYPES = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}
_DTYPES = {
    code: np.dtype(name.lower())
    for name, code in vars(schema.TensorType).items()
    if name.isupper() and name.lower() in np.sctypeDict
}
_RESOURCE_OPERATORS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "HASHTABLE")


@dataclass(frozen=True, eq=False)
class ModelTensor:
    name: str
    """Unique in the model."""
    shape: Shape
    dtype: np.dtype | None
    """None for a type that NumPy lacks, such as int4."""
    quantization: Quantization | None
    data: Array | None = field(repr=False)
    """The values of a constant that is stored densely, with a type that NumPy has."""
    is_stored: bool
    """The file gives its values: it is a constant, or a variable with its initial state."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_computed(self) -> bool:
        """Whether it has elements that the model's input or an operator must supply."""
        return self.size > 0 and not self.is_stored


@dataclass(frozen=True, eq=False)
class ModelOperator:
    type: str
    """As the schema names it, such as CONV_2D."""
    inputs: Sequence[ModelTensor | None]
    """None for an optional input that is left out."""
    outputs: Sequence[ModelTensor]
    table: schema.OperatorT = field(repr=False)

    @property
    def name(self) -> str:
        """The converter joins the names of all the operators that it fused with semicolons."""
        return self.outputs[0].name.partition(";")[0]


@dataclass(frozen=True)
class ModelFile:
    """The main subgraph, and the schema's table of the whole model."""

    inputs: Sequence[ModelTensor]
    operators: Sequence[ModelOperator]
    outputs: Sequence[ModelTensor]
    table: schema.ModelT = field(repr=False)


def parse_model(content: bytes, shapes: Mapping[int, Shape] | None = None) -> ModelFile:
    """Raise InputError unless `content` is an int8 model of built-in operators.

    `shapes` replaces the stored shapes of tensors, by index.
    """
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise InputError("it is not a TFLite model: bytes 4 to 7 must be TFL3")
    try:
        table = schema.ModelT.InitFromPackedBuf(content)
        for index, shape in (shapes or {}).items():
            table.subgraphs[0].tensors[index].shape = shape
        model = _convert_model(table, content)
    except InputError:
        raise
    except struct.error, ValueError, TypeError, LookupError, OverflowError:
        raise InputError(
            f"it is truncated or damaged: its {len(content):,} bytes are not a whole TFLite model"
        ) from None
    _check_dataflow(model)
    _check_activation_types(model)
    return model


def _convert_model(table: schema.ModelT, content: bytes) -> ModelFile:
    for buffer in table.buffers:
        # Large models keep their weights after the flatbuffer.
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    graph = table.subgraphs[0]
    names = [(tensor.name or b"").decode(errors="replace") for tensor in graph.tensors]
    counts = Counter(names)
    tensors = [
        _convert_tensor(tensor, name if name and counts[name] == 1 else f"{name}#{index}", table)
        for index, (tensor, name) in enumerate(zip(graph.tensors, names, strict=True))
    ]
    operators = [
        ModelOperator(
            _get_operator_type(table.operatorCodes[operator.opcodeIndex]),
            [tensors[index] if index >= 0 else None for index in to_list(operator.inputs)],
            [tensors[index] for index in to_list(operator.outputs)],
            operator,
        )
        for operator in graph.operators or ()
    ]
    inputs, outputs = ([tensors[n] for n in indices] for indices in (graph.inputs, graph.outputs))
    return ModelFile(inputs, operators, outputs, table)


def to_list(vector: Any) -> list[int]:
    """The schema gives None for an absent vector, and otherwise an array."""
    return [] if vector is None else list(map(int, vector))


def _convert_tensor(tensor: schema.TensorT, name: str, model: schema.ModelT) -> ModelTensor:
    shape, dtype = tuple(to_list(tensor.shape)), _DTYPES.get(tensor.type)
    if min(shape, default=0) < 0:
        raise InputError(
            f"the tensor {name} has the shape {shape}; export the model with fixed sizes"
        )
    check_elements(f"the tensor {name}", shape)
    stored = model.buffers[tensor.buffer].data
    has_data = stored is not None and len(stored) > 0
    data = None
    if has_data and dtype is not None and not tensor.sparsity and not tensor.isVariable:
        data = stored.view(dtype).reshape(shape)
    quantization = _convert_quantization(tensor.quantization, name, shape)
    return ModelTensor(name, shape, dtype, quantization, data, has_data or tensor.isVariable)


def _convert_quantization(parameters: Any, name: str, shape: Shape) -> Quantization | None:
    if parameters is None or parameters.scale is None or not len(parameters.scale):
        return None
    scale = np.asarray(parameters.scale)
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise InputError(f"the scale of the tensor {name} is negative or not finite")
    zero_point = np.broadcast_to(to_list(parameters.zeroPoint) or 0, scale.shape)
    axis_shape = [1] * len(shape)
    if len(scale) > 1:
        # Old converters gave a depthwise layer's bias the axis of its weights.
        axis_shape[parameters.quantizedDimension if len(shape) > 1 else 0] = len(scale)
        np.broadcast_to(scale.reshape(axis_shape), shape)
    return Quantization(scale.reshape(axis_shape), zero_point.reshape(axis_shape))


def _get_operator_type(code: schema.OperatorCodeT) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    name = _OPERATOR_TYPES.get(number)
    if name is None:
        raise InputError(f"it has the operator {number}, which this version of LiteRT lacks")
    if name == "CUSTOM":
        custom_name = (code.customCode or b"").decode(errors="replace")
        hint = "the model before Vela" if custom_name == "ethos-u" else "a model without it"
        raise InputError(
            f"it has the custom operator {custom_name!r}, which cannot run; give {hint}"
        )
    if name in _RESOURCE_OPERATORS:
        raise InputError(
            f"its operator {name} keeps state between runs; "
            "export the model with that state as inputs and outputs"
        )
    return name


def _check_dataflow(model: ModelFile) -> None:
    defined = set(model.inputs)
    for operator in model.operators:
        if not operator.outputs or not defined.isdisjoint(operator.outputs):
            raise InputError(f"it is damaged: an operator {operator.type} has no output of its own")
        _check_defined(operator.inputs, defined)
        defined.update(operator.outputs)
    _check_defined(model.outputs, defined)


def _check_defined(tensors: Sequence[ModelTensor | None], defined: set[ModelTensor]) -> None:
    for tensor in tensors:
        if tensor and tensor.is_computed and tensor not in defined:
            raise InputError(
                f"it is damaged: the tensor {tensor.name} is read before it is written"
            )


def _check_activation_types(model: ModelFile) -> None:
    activations = [*model.inputs, *(output for op in model.operators for output in op.outputs)]
    counts = Counter(str(tensor.dtype) for tensor in activations)
    if "int8" not in counts and counts:
        raise InputError(
            f"its activations are {counts.most_common(1)[0][0]}, not int8; convert it with "
            "full-integer quantisation (a representative dataset and TFLITE_BUILTINS_INT8)"
        )
    for tensor in activations:
        if tensor.dtype is None:
            raise InputError(f"the tensor {tensor.name} has a type that is not numeric")
        quantization = tensor.quantization
        if quantization and tensor.dtype == np.int8 and not quantization.scale.all():
            raise InputError(f"the scale of the tensor {tensor.name} is 0")
