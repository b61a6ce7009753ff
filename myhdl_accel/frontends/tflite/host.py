"""Runs single operators on the host, with LiteRT's reference kernels."""

import copy
import math
import threading
from collections.abc import Sequence
from functools import cached_property

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from myhdl_accel.frontends.tflite.model_file import ModelOperator, to_list
from myhdl_accel.ir.tensor import Array, Shape
from myhdl_accel.util.errors import InputError

_RECURRENT_TYPES = ("LSTM", "RNN", "SVDF")
_CALLER_TYPES = ("IF", "WHILE", "STABLEHLO_")
"""Operators that may call other subgraphs."""


class HostKernel:
    """One operator as a model of its own. Its inputs are those that the file does not store."""

    def __init__(
        self, model: schema.ModelT, operator: ModelOperator, shape: Shape | None = None
    ) -> None:
        """`shape` replaces those of an element-wise operator's input and output."""
        self._model, self._operator, self._shape = model, operator, shape
        self._lock = threading.Lock()

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """`arrays` has one entry for each distinct input that is computed."""
        try:
            with self._lock:
                interpreter = self._interpreter
                for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
                    if tuple(details["shape"]) != array.shape:
                        interpreter.resize_tensor_input(details["index"], array.shape)
                interpreter.allocate_tensors()
                interpreter.reset_all_variables()
                for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
                    interpreter.set_tensor(details["index"], array)
                interpreter.invoke()
                outputs = interpreter.get_output_details()
                return [np.asarray(interpreter.get_tensor(details["index"])) for details in outputs]
        except (RuntimeError, ValueError) as error:
            operator = self._operator
            raise InputError(
                f"LiteRT cannot run {operator.name} ({operator.type}): {error}"
            ) from None

    @cached_property
    def _interpreter(self) -> Interpreter:
        builder = flatbuffers.Builder()
        builder.Finish(self._extract_model().Pack(builder), b"TFL3")
        return _create_interpreter(bytes(builder.Output()))

    def _extract_model(self) -> schema.ModelT:
        main, *called = self._model.subgraphs
        table = copy.copy(self._operator.table)
        vectors = {
            key: to_list(getattr(table, key)) for key in ("inputs", "outputs", "intermediates")
        }
        used = sorted({index for vector in vectors.values() for index in vector} - {-1})
        indices = {old: new for new, old in enumerate(used)} | {-1: -1}
        for key, vector in vectors.items():
            setattr(table, key, [indices[index] for index in vector])
        tensors = [copy.copy(main.tensors[index]) for index in used]
        for tensor in tensors if self._shape else ():
            tensor.shape, tensor.shapeSignature = self._shape, None
        pairs = zip(table.inputs, self._operator.inputs, strict=True)
        inputs = dict.fromkeys(i for i, operand in pairs if operand and operand.is_computed)
        graphs = [schema.SubGraphT(tensors, list(inputs), table.outputs, [table])]
        if self._operator.type.startswith(_CALLER_TYPES):
            graphs += map(copy.copy, called)
        buffers = [schema.BufferT()]
        for graph in graphs:
            graph.tensors = list(map(copy.copy, graph.tensors))
            for tensor in graph.tensors:
                buffers.append(self._model.buffers[tensor.buffer])
                tensor.buffer = len(buffers) - 1
        return schema.ModelT(self._model.version, self._model.operatorCodes, graphs, None, buffers)


def find_shape_corrections(model: schema.ModelT, content: bytes) -> dict[int, Shape]:
    """Return the actual shapes, by tensor index, where the file stores others.

    LiteRT infers them, and so checks each operator's types and options, which translation relies
    on. A converter stores 1 for an axis that depends on an open batch size: that takes a run.
    """
    tensors = model.subgraphs[0].tensors
    try:
        interpreter = _create_interpreter(content)
        interpreter.allocate_tensors()
        if any(-1 in to_list(tensor.shapeSignature)[1:] for tensor in tensors):
            for details in interpreter.get_input_details():
                interpreter.set_tensor(
                    details["index"], np.zeros(details["shape"], details["dtype"])
                )
            interpreter.invoke()
        shapes = {
            details["index"]: to_list(details["shape"])
            for details in interpreter.get_tensor_details()
        }
    except (RuntimeError, ValueError) as error:
        raise InputError(f"it is not a valid TFLite model: {error}") from None
    return {
        index: tuple(shapes[index])
        for index, tensor in enumerate(tensors)
        if index in shapes and shapes[index] != to_list(tensor.shape)
    }


def count_macs(operator: ModelOperator) -> int:
    shapes = [tensor.shape if tensor else () for tensor in operator.inputs]
    output_size = operator.outputs[0].size
    match operator.type:
        case "CONV_2D" | "FULLY_CONNECTED":
            return output_size * math.prod(shapes[1][1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return output_size * math.prod(shapes[1][:-1])
        case "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE":
            return math.prod(shapes[2][:-1]) * math.prod(shapes[1])
        case "BATCH_MATMUL":
            is_transposed = getattr(operator.table.builtinOptions, "adjX", False)
            return output_size * shapes[0][-2 if is_transposed else -1]
        case name if name.endswith(_RECURRENT_TYPES):
            matrices = (
                operand for operand in operator.inputs[1:] if operand and len(operand.shape) == 2
            )
            weight_count = sum(operand.size for operand in matrices if operand.data is not None)
            return math.prod(shapes[0][:-1]) * weight_count
    return 0


def _create_interpreter(content: bytes) -> Interpreter:
    return Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
