"""Finds the integer tensors that are an element-wise function of one other integer tensor.

However many nodes express it (x * sigmoid(x), GELU through Erf, a change of scale), such a function
is a lookup table.
"""

from collections.abc import Mapping

from onnx import NodeProto

from myhdl_accel.frontends.onnx.element_types import QUANTIZED_TYPES
from myhdl_accel.frontends.onnx.fused_op import FusedOp, ValueRef
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.nodes import DEQUANTIZE, QUANTIZE, get_operator
from myhdl_accel.frontends.onnx.operators import ELEMENTWISE, QLINEAR_ACTIVATIONS

_DATA_INPUT_INDICES = {
    QUANTIZE: (0,),
    DEQUANTIZE: (0,),
    "Cast": (0,),
    **dict.fromkeys(QLINEAR_ACTIVATIONS, (0,)),
    "QLinearAdd": (0, 3),
    "QLinearMul": (0, 3),
}
"""Of the element-wise operators whose other inputs are scales and zero points."""


class LookupMatcher:
    def __init__(self, graph: OnnxGraph, element_types: Mapping[str, int]) -> None:
        self._graph, self._element_types = graph, element_types
        self._scalars = set(filter(graph.is_scalar_constant, graph.constants))
        self._node_indices = {id(node): index for index, node in enumerate(graph.nodes)}
        self._arguments: dict[str, str] = {}
        """For each value that is a function of one integer tensor, that tensor."""
        for node in graph.nodes:
            self._track_argument(node)

    def match_node(self, last: NodeProto) -> FusedOp | None:
        output = last.output[0]
        if not self._is_quantized(output) or output not in self._arguments:
            return None
        argument = self._arguments[output]
        visited, pending = {output}, [output]
        while pending:
            for name in self._get_data_inputs(self._graph.producers[pending.pop()]):
                if name != argument and name not in visited:
                    visited.add(name)
                    pending.append(name)
        nodes = [self._graph.producers[name] for name in visited]
        nodes.sort(key=lambda node: self._node_indices[id(node)])
        return FusedOp(tuple(nodes), last, "Lookup", (ValueRef(argument),), ValueRef(output))

    def _is_quantized(self, name: str) -> bool:
        return self._element_types[name] in QUANTIZED_TYPES

    def _get_data_inputs(self, node: NodeProto) -> list[str]:
        indices = _DATA_INPUT_INDICES.get(get_operator(node), range(len(node.input)))
        names = (name for index, name in enumerate(node.input) if index in indices)
        return [name for name in names if name and name not in self._scalars]

    def _track_argument(self, node: NodeProto) -> None:
        operator = get_operator(node)
        if operator not in ELEMENTWISE and operator not in _DATA_INPUT_INDICES:
            return
        arguments = {
            self._arguments.get(name, name if self._is_quantized(name) else "")
            for name in self._get_data_inputs(node)
        }
        if not arguments:
            self._scalars.add(node.output[0])
        elif len(arguments) == 1 and "" not in arguments:
            self._arguments[node.output[0]] = arguments.pop()
