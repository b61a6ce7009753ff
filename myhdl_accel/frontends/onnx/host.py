"""Runs ONNX nodes on the host, through onnxruntime."""

import copy
import ctypes
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.macs import count_macs, has_macs, is_integer_product
from myhdl_accel.frontends.onnx.nodes import get_dependencies, get_label, walk_nodes
from myhdl_accel.frontends.onnx.unsigned_weights import WEIGHT_INPUTS, make_weights_unsigned
from myhdl_accel.ir.tensor import Array
from myhdl_accel.util.dtypes import has_non_numpy_type
from myhdl_accel.util.errors import InputError

_LOG_FATAL_ONLY = 4
_MINIMUM_IR_VERSION = 4
"""From this version on, an initializer need not be an input."""
_NON_NUMPY_TYPE = re.compile(r"tensor\((bfloat16|float[468]e\w+|u?int[24])\)")
"""onnxruntime's `run` refuses outputs of these types, or gives their bits as uint8."""


def open_session(
    model: bytes | str, profile_prefix: Path | None = None, widen_sums: bool = False
) -> onnxruntime.InferenceSession:
    """Returns a session that computes each node as the model writes it.

    `widen_sums` has the graph optimiser make constant weights unsigned, for the operators that
    `make_weights_unsigned` does not reach.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_FATAL_ONLY
    if widen_sums:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    if profile_prefix:
        options.enable_profiling = True
        options.profile_file_prefix = str(profile_prefix)
        # The profile omits the shapes of prepacked weights.
        options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class HostSubgraph:
    """Nodes that run together. The outputs are those of the last node."""

    def __init__(self, graph: OnnxGraph, nodes: Sequence[NodeProto]) -> None:
        self._graph, self._nodes = graph, nodes
        produced = {name for node in nodes for name in node.output}
        needed = (name for node in nodes for name in get_dependencies(node))
        self.input_names = [name for name in dict.fromkeys(needed) if name not in produced]
        self.output_names = [name for name in nodes[-1].output if name]
        self._nested_nodes = [inner for node in nodes for inner in walk_nodes(node)]
        self._has_other_integer_products = any(
            is_integer_product(node) and not (node.op_type in WEIGHT_INPUTS and node in nodes)
            for node in self._nested_nodes
        )
        self._sessions: dict[tuple[Any, ...], onnxruntime.InferenceSession] = {}
        self._macs_by_shapes: dict[tuple[Any, ...], int] = {}

    def run(self, values: Mapping[str, Any]) -> list[Any]:
        """An input that is not in `values` is a constant of the graph."""
        with self._translate_errors():
            feeds, embedded = self._split_inputs(values)
            key = tuple((name, _get_type_key(value)) for name, value in feeds.items())
            if embedded or not (session := self._sessions.get(key)):
                model = self._build_model(self._nodes, feeds, embedded)
                session = open_session(model, widen_sums=self._has_other_integer_products)
            if not embedded:
                self._sessions[key] = session
            return _run_session(session, feeds)

    def count_macs(self, values: Mapping[str, Any]) -> int:
        """Returns the multiply-adds of every node that runs on `values`.

        Refuses an integer product over an empty axis, whose result onnxruntime leaves unwritten.
        """
        if not any(map(has_macs, self._nested_nodes)):
            return 0
        if len(self._nested_nodes) > len(self._nodes):
            return self._profile_macs(values)
        shapes = tuple(getattr(values.get(name), "shape", None) for name in self.input_names)
        if shapes not in self._macs_by_shapes:
            self._macs_by_shapes[shapes] = self._profile_macs(values)
        return self._macs_by_shapes[shapes]

    def _profile_macs(self, values: Mapping[str, Any]) -> int:
        """onnxruntime's profile has the shapes of each execution of each node, so it covers the
        branch that an If takes and every iteration of a Loop or Scan."""
        nodes = copy.deepcopy(list(self._nodes))
        nested = [inner for node in nodes for inner in walk_nodes(node)]
        labels = [get_label(node) for node in nested]
        for index, node in enumerate(nested):
            node.name = str(index)
        with self._translate_errors(), TemporaryDirectory() as directory:
            feeds, embedded = self._split_inputs(values)
            model = self._build_model(nodes, feeds, embedded)
            session = open_session(model, Path(directory, "profile"))
            _run_session(session, feeds)
            events = json.loads(Path(session.end_profiling()).read_bytes())
        nodes_by_event = {f"{node.name}_kernel_time": node for node in nested if has_macs(node)}
        total = 0
        for event in events:
            if executed := nodes_by_event.get(event["name"]):
                inputs = _align_shapes(executed.input, event["args"]["input_type_shape"])
                outputs = _align_shapes(executed.output, event["args"]["output_type_shape"])
                macs = count_macs(executed, inputs, outputs)
                if not macs and is_integer_product(executed) and all(outputs[0]):
                    label = labels[int(executed.name)]
                    raise InputError(f"{label} ({executed.op_type}) sums over an empty axis")
                total += macs
        return total

    def _split_inputs(self, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Array]]:
        """Returns the values to feed, and those whose type onnxruntime takes only in the model."""
        inputs = {name: values[name] for name in self.input_names if name in values}
        embedded = {name: value for name, value in inputs.items() if has_non_numpy_type(value)}
        return {name: inputs[name] for name in inputs if name not in embedded}, embedded

    def _build_model(
        self, nodes: Sequence[NodeProto], feeds: Mapping[str, Any], embedded: Mapping[str, Array]
    ) -> bytes:
        source, constants = self._graph.model, self._graph.constants
        inputs = [_declare_input(name, value) for name, value in feeds.items()]
        types = {name: constants[name].data_type for name in self.input_names if name in constants}
        types |= {value.name: value.type.tensor_type.elem_type for value in inputs}
        model = helper.make_model(
            helper.make_graph(
                [new_node for node in nodes for new_node in make_weights_unsigned(node, types)],
                "host",
                inputs,
                [ValueInfoProto(name=name) for name in self.output_names],
                [numpy_helper.from_array(value, name) for name, value in embedded.items()],
            ),
            ir_version=max(source.ir_version, _MINIMUM_IR_VERSION),
            opset_imports=source.opset_import,
            functions=source.functions,
        )
        for name in {*self.input_names} - feeds.keys() - embedded.keys():
            model.graph.initializer.append(constants[name])
            model.graph.initializer[-1].name = name
        return bytes(model.SerializeToString())

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common base class.
            operators = " + ".join(dict.fromkeys(node.op_type for node in self._nodes))
            label, cause = get_label(self._nodes[-1]), _extract_cause(error)
            raise InputError(f"onnxruntime cannot run {label} ({operators}): {cause}") from None


def _run_session(session: onnxruntime.InferenceSession, feeds: Mapping[str, Any]) -> list[Any]:
    if not any(_NON_NUMPY_TYPE.fullmatch(output.type) for output in session.get_outputs()):
        return list(session.run(None, feeds))
    wrapped = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(value, order="C"))
        for name, value in feeds.items()
    }
    return [_decode_tensor(value) for value in session.run_with_ort_values(None, wrapped)]


def _decode_tensor(value: onnxruntime.OrtValue) -> Array:
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data)
    return numpy_helper.to_array(tensor)


def _get_type_key(value: Any) -> tuple[Any, ...]:
    if isinstance(value, list):
        return "sequence", value[0].dtype if value else np.dtype(np.float32)
    return "tensor", value.dtype, value.ndim


def _declare_input(name: str, value: Any) -> ValueInfoProto:
    kind, dtype, *_ = _get_type_key(value)
    element_type = helper.np_dtype_to_tensor_dtype(dtype)
    if kind == "sequence":
        return helper.make_tensor_sequence_value_info(name, element_type, None)
    return helper.make_tensor_value_info(name, element_type, [None] * value.ndim)


def _align_shapes(names: Sequence[str], entries: Sequence[Any]) -> list[tuple[int, ...]]:
    """The profile has a {type: shape} entry for each of `names` that is not omitted."""
    shapes = (tuple(shape) for entry in entries for shape in entry.values())
    return [next(shapes, ()) if name else () for name in names]


def _extract_cause(error: Exception) -> str:
    """Returns onnxruntime's message on one line, without its status code and C++ source line."""
    text = " ".join(str(error).split()).rpartition("Status Message: ")[2]
    return re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*?\)( const)? ", "", text)
