"""A fused ONNX operation as a node for the executor."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from myhdl_accel.frontends.onnx.element_types import QUANTIZED_TYPES
from myhdl_accel.frontends.onnx.float_patterns import FloatProduct
from myhdl_accel.frontends.onnx.fused_op import FusedOp
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.host import HostSubgraph
from myhdl_accel.frontends.onnx.macs import has_macs
from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    QUANTIZE,
    get_label,
    get_operator,
    get_subgraphs,
    walk_nodes,
)
from myhdl_accel.frontends.onnx.operators import PRODUCTS, TYPE_PRESERVING
from myhdl_accel.frontends.onnx.rewrites import is_selection
from myhdl_accel.frontends.onnx.translation.context import TranslationContext
from myhdl_accel.frontends.onnx.translation.floats import FloatContext
from myhdl_accel.frontends.onnx.translation.registry import TRANSLATIONS
from myhdl_accel.runtime.network import Conversion
from myhdl_accel.runtime.partition import PartitionBuilder
from myhdl_accel.util.dtypes import has_non_numpy_type
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16)
_RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")
_FLOAT_ONLY_KERNELS = ("DepthToSpace", "SpaceToDepth", "Resize", "Pad", "Tile", "Expand")
"""onnxruntime lacks these for some of the integer types that the rewrites give them."""


class OnnxNode:
    """Implements `runtime.network.Node`."""

    def __init__(
        self, graph: OnnxGraph, fused_op: FusedOp, element_types: Mapping[str, int]
    ) -> None:
        self._graph, self._fused_op, self._element_types = graph, fused_op, element_types
        self._subgraph = HostSubgraph(graph, fused_op.nodes)
        self.labels = [(get_label(node), node.op_type) for node in fused_op.named_nodes]
        self.inputs = [name for name in self._subgraph.input_names if name not in graph.constants]
        self.outputs = self._subgraph.output_names

    @cached_property
    def conversion(self) -> Conversion | None:
        node, *others = self._fused_op.nodes
        if others or get_operator(node) not in (QUANTIZE, DEQUANTIZE) or not self.inputs:
            return None
        is_quantize = get_operator(node) == QUANTIZE
        names = (node.input[0], node.output[0]) if is_quantize else (node.output[0], node.input[0])
        float_type, integer_type = (self._element_types[name] for name in names)
        parameters = self._graph.read_scalar_parameters(node)
        if not parameters or float_type not in _FLOAT_TYPES or integer_type not in QUANTIZED_TYPES:
            return None
        dtype = helper.tensor_dtype_to_np_dtype(float_type).name
        scale, zero_point = parameters
        return Conversion(
            "quantize" if is_quantize else "dequantize", scale, int(zero_point), dtype
        )

    def translate(self, builder: PartitionBuilder) -> Sequence[Any]:
        kind, operator = self._fused_op.kind, get_operator(self._fused_op.main_node)
        is_foldable = kind not in PRODUCTS and not operator.startswith(_RANDOM_OPERATORS)
        if is_foldable and kind != "Shape" and all(map(builder.is_static, self.inputs)):
            values = {name: builder.get_static_value(name) for name in self.inputs}
            return self.run_on_host(values)[0]
        if not kind and builder.design.float_format:
            raise UnsupportedOnDeviceError(f"a floating-point design has no {operator}")
        if not kind:
            raise UnsupportedOnDeviceError(describe_fallback(self._fused_op))
        if isinstance(self._fused_op, FloatProduct):
            result = TRANSLATIONS[kind](FloatContext(self._graph, builder, self._fused_op))
        else:
            result = TRANSLATIONS[kind](TranslationContext(self._graph, builder, self._fused_op))
        return result if isinstance(result, list) else [result]

    def run_on_host(self, values: Mapping[str, Any]) -> tuple[Sequence[Any], int]:
        return self._run(values), self._subgraph.count_macs(values)

    def _run(self, values: Mapping[str, Any]) -> list[Any]:
        """Runs a selection of narrow elements on float32, which represents them exactly."""
        node = self._fused_op.main_node
        if len(self._fused_op.nodes) > 1 or not (is_selection(node) or node.op_type == "Pad"):
            return self._subgraph.run(values)
        names = [node.input[0], *filter(None, node.input[2:3] if node.op_type == "Pad" else ())]
        arrays = [
            values[name] if name in values else self._graph.read_constant(name) for name in names
        ]
        data = arrays[0]
        is_narrow = isinstance(data, np.ndarray) and data.dtype.itemsize <= 2
        if not (is_narrow and (has_non_numpy_type(data) or node.op_type in _FLOAT_ONLY_KERNELS)):
            return self._subgraph.run(values)
        widened = {
            name: array.astype(np.float32) for name, array in zip(names, arrays, strict=True)
        }
        return [output.astype(data.dtype) for output in self._subgraph.run({**values, **widened})]


def describe_fallback(fused_op: FusedOp) -> str:
    """Returns why an operation that matches no pattern runs on the host."""
    node = fused_op.main_node
    operator = get_operator(node)
    if get_subgraphs(node):
        products = dict.fromkeys(inner.op_type for inner in walk_nodes(node) if has_macs(inner))
        contents = f", with its {', '.join(products)}," if products else ""
        return f"a subgraph of {operator}{contents} runs on the host"
    if operator in (QUANTIZE, DEQUANTIZE, "DynamicQuantizeLinear"):
        return "it converts between integers and floats"
    return "not quantised" if operator in TYPE_PRESERVING else f"the accelerator has no {operator}"
