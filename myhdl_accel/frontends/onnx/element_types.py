"""Infers the element types that pattern matching needs.

onnx's own inference stops at the first com.microsoft operator, and copies the whole model.
"""

from collections import defaultdict

from onnx import NodeProto, TensorProto

from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    QUANTIZE,
    get_attribute,
    get_input,
    get_operator,
)
from myhdl_accel.frontends.onnx.operators import QLINEAR_ACTIVATIONS, SIGNATURES, TYPE_PRESERVING

QUANTIZED_TYPES = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)


def infer_element_types(graph: OnnxGraph) -> dict[str, int]:
    """Returns a TensorProto data type for every name, which is UNDEFINED where it is unknown."""
    types: dict[str, int] = defaultdict(int)
    types |= {name: tensor.data_type for name, tensor in graph.constants.items()}
    types |= {name: value.type.tensor_type.elem_type for name, value in graph.inputs.items()}
    for node in graph.nodes:
        names = node.output if get_operator(node) == "Split" else node.output[:1]
        types |= dict.fromkeys(names, _infer_output_type(node, types))
    return types


def _infer_output_type(node: NodeProto, types: dict[str, int]) -> int:
    operator = get_operator(node)
    if operator == "Cast":
        return int(get_attribute(node, "to"))
    if operator == DEQUANTIZE:
        return int(get_attribute(node, "output_dtype") or types[node.input[1]])
    if operator == QUANTIZE:
        if zero_point := get_input(node, 2):
            return types[zero_point]
        return int(get_attribute(node, "output_dtype") or TensorProto.UINT8)
    if operator == "DynamicQuantizeLinear":
        return TensorProto.UINT8
    if operator in SIGNATURES and operator.startswith("Q"):
        scale, zero_point = (get_input(node, index) for index in SIGNATURES[operator].output)
        return types[zero_point or node.input[0]] if scale else TensorProto.FLOAT
    if operator == "QLinearConcat":
        return types[get_input(node, 1)]
    if operator in TYPE_PRESERVING or operator in QLINEAR_ACTIVATIONS:
        return types[node.input[0]]
    return TensorProto.UNDEFINED
