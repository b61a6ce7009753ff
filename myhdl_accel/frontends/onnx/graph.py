"""An ONNX model, read, validated and indexed."""

import graphlib
import math
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    inliner,
    numpy_helper,
)
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.frontends.onnx.fused_op import ValueRef, describe_conversion
from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    STANDARD_DOMAINS,
    get_attribute,
    get_dependencies,
    get_label,
    get_operator,
    get_subgraphs,
)
from myhdl_accel.ir.tensor import Array
from myhdl_accel.util.errors import InputError

_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def read_model(path: str | os.PathLike[str]) -> tuple[ModelProto, list[Path]]:
    """Returns the model with its external weights loaded, and the files that hold those."""
    directory = Path(path).absolute().parent
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        locations = {
            ExternalDataInfo(tensor).location
            for tensor in _walk_tensors(model.graph)
            if uses_external_data(tensor)
        }
        onnx.load_external_data_for_model(model, str(directory))
    except DecodeError:
        raise InputError(f"{path} is cut short, or is not an ONNX model") from None
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"cannot read the external weights of {path}: {error}") from None
    # A file that is truncated between two fields still parses.
    if not (model.graph.output and model.opset_import):
        raise InputError(f"{path} is cut short, or is not an ONNX model")
    return model, [directory / location for location in sorted(locations)]


def _walk_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (entry.t for entry in node.attribute if entry.HasField("t"))
        for subgraph in get_subgraphs(node):
            yield from _walk_tensors(subgraph)


class OnnxGraph:
    """A model's nodes in topological order, with its local functions inlined.

    The caller's model is never modified.
    """

    def __init__(self, model: ModelProto, overridden_inputs: Collection[str] = ()) -> None:
        """An input that has an initializer is a constant, unless it is in `overridden_inputs`."""
        self.model = model = _inline_functions(model)
        versions = [used.version for used in model.opset_import if used.domain in STANDARD_DOMAINS]
        self.opset = max([1, *versions])
        self.output_names = [value.name for value in model.graph.output]
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.constants |= {
            sparse.values.name: _densify(sparse) for sparse in model.graph.sparse_initializer
        }
        self.inputs = {
            value.name: value
            for value in model.graph.input
            if value.name in overridden_inputs or value.name not in self.constants
        }
        for name in self.inputs:
            self.constants.pop(name, None)
        nodes = []
        for node in model.graph.node:
            # Protobuf gives bytes for a string that is not UTF-8.
            if any(isinstance(text, bytes) for text in (node.name, node.op_type, *node.output)):
                raise InputError("the model is broken: a node has a name that is not UTF-8")
            if not any(node.output):
                continue
            if (value := _get_constant_value(node)) is None:
                nodes.append(node)
            else:
                self.constants[node.output[0]] = value
        self.set_nodes(_sort_nodes(nodes))
        for name in self.reader_counts:
            if not (name in self.producers or name in self.constants or name in self.inputs):
                raise InputError(f"the model is broken: nothing gives the value {name!r}")

    def set_nodes(self, nodes: Iterable[NodeProto]) -> None:
        """Indexes those of `nodes`, which are in topological order, that the outputs depend on."""
        self.reader_counts = Counter(self.output_names)
        self.nodes: list[NodeProto] = []
        for node in reversed(list(nodes)):
            if any(name in self.reader_counts for name in node.output):
                self.nodes.append(node)
                self.reader_counts.update(get_dependencies(node))
        self.nodes.reverse()
        self.producers = {name: node for node in self.nodes for name in node.output if name}

    def read_constant(self, name: str) -> Array:
        return _read_tensor(name, self.constants[name])

    def is_scalar_constant(self, name: str) -> bool:
        return name in self.constants and math.prod(self.constants[name].dims) == 1

    def find_dequantize(self, name: str) -> NodeProto | None:
        node = self.producers.get(name)
        return node if node and get_operator(node) == DEQUANTIZE else None

    def read_scalar_parameters(self, conversion: NodeProto) -> tuple[float, float] | None:
        return self.read_scalar_quantization(describe_conversion("", conversion))

    def read_scalar_quantization(self, reference: ValueRef) -> tuple[float, float] | None:
        """Returns the scale and zero point if they are constant, per tensor, and invertible."""
        names = [name for name in (reference.scale, reference.zero_point) if name]
        if reference.block_size or not all(map(self.is_scalar_constant, names)):
            return None
        arrays = [self.read_constant(name) for name in names]
        if any(array.dtype.kind in "cO" for array in arrays):
            return None
        scale, zero_point, *_ = *(float(array.item()) for array in arrays), 0.0
        return (scale, zero_point) if 0 < scale < np.inf and math.isfinite(zero_point) else None

    def check_node(self, node: NodeProto) -> None:
        """Refuses a standard operator whose inputs or attributes are not those of its schema."""
        if node.domain:
            if not (node.input and node.input[0] and node.output[0]):
                raise InputError(f"the model is broken at {get_label(node)}: it lacks an operand")
            return
        context = onnx.checker.C.CheckerContext()
        context.ir_version = onnx.IR_VERSION
        context.opset_imports = {"": min(self.opset, onnx.defs.onnx_opset_version())}
        if not onnx.defs.has(node.op_type, context.opset_imports[""]):
            # onnxruntime has some operators, such as LayerNormalization, in earlier opsets too.
            context.opset_imports = {"": onnx.defs.onnx_opset_version()}
        try:
            onnx.checker.check_node(node, context)
        except (onnx.checker.ValidationError, UnicodeDecodeError) as error:
            cause = " ".join(str(error).partition("==> Context")[0].split())
            raise InputError(f"the model is broken at {get_label(node)}: {cause}") from None


def _inline_functions(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    try:
        return inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot inline the model's local functions: {cause}") from None


def _read_tensor(name: str, tensor: TensorProto) -> Array:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"the model's constant {name!r} is broken: {error}") from None


def _get_constant_value(node: NodeProto) -> TensorProto | None:
    if get_operator(node) != "Constant" or len(node.attribute) != 1:
        return None
    name = node.attribute[0].name
    value = get_attribute(node, name)
    if isinstance(value, SparseTensorProto):
        return _densify(value)
    if name in _CONSTANT_DTYPES:
        return numpy_helper.from_array(np.array(value, _CONSTANT_DTYPES[name]))
    return value if isinstance(value, TensorProto) else None


def _densify(sparse: SparseTensorProto) -> TensorProto:
    name = sparse.values.name
    check_elements(f"the sparse initializer {name}", sparse.dims)
    values, indices = _read_tensor(name, sparse.values), _read_tensor(name, sparse.indices)
    try:
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
    except (IndexError, ValueError) as error:
        raise InputError(f"the model's sparse initializer {name!r} is broken: {error}") from None
    return numpy_helper.from_array(dense, name)


def _sort_nodes(nodes: list[NodeProto]) -> list[NodeProto]:
    """ONNX requires a file's nodes to be in topological order, but onnxruntime does not."""
    indices = {name: index for index, node in enumerate(nodes) for name in node.output}
    predecessors = {
        index: [indices[name] for name in get_dependencies(node) if name in indices]
        for index, node in enumerate(nodes)
    }
    if all(other < index for index, others in predecessors.items() for other in others):
        return nodes
    try:
        return [nodes[index] for index in graphlib.TopologicalSorter(predecessors).static_order()]
    except graphlib.CycleError:
        raise InputError("the model is broken: its nodes form a cycle") from None
