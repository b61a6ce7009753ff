"""The types, shapes and quantisations of an ONNX model's inputs and outputs."""

from collections import defaultdict

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper

from myhdl_accel.frontends.inputs import InputSpec
from myhdl_accel.frontends.onnx.fused_op import ValueRef, describe_conversion
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.nodes import DEQUANTIZE, QUANTIZE, get_input, get_operator
from myhdl_accel.frontends.onnx.operators import QLINEAR_ACTIVATIONS, SELECTIONS
from myhdl_accel.frontends.onnx.patterns import match_integer_operator
from myhdl_accel.util.errors import InputError

_SCALE_PRESERVING = (*SELECTIONS, "MaxPool", "Pad")


def find_interface_quantizations(graph: OnnxGraph) -> dict[str, tuple[float, int]]:
    """Returns the scale and zero point with which each input is read and each output is written.

    A tensor that has two different ones is left out.
    """
    read: defaultdict[str, set[ValueRef]] = defaultdict(set)
    written: defaultdict[str, set[ValueRef]] = defaultdict(set)
    for node in graph.nodes:
        for reference in _list_scaled_values(node):
            (written if reference.values in node.output else read)[reference.values].add(reference)
    copies = [
        (node.input[0], output)
        for node in graph.nodes
        for output in node.output[: 1 if node.op_type == "MaxPool" else None]
        if get_operator(node) in _SCALE_PRESERVING
    ]
    for source, destination in copies:
        written[destination] |= written[source]
    for source, destination in reversed(copies):
        read[source] |= read[destination]
    references = {name: written[name] for name in graph.output_names}
    references |= {name: read[name] for name in graph.inputs}
    quantizations = {}
    for name, candidates in references.items():
        distinct = {graph.read_scalar_quantization(reference) for reference in candidates}
        if len(distinct) == 1 and (parameters := distinct.pop()):
            quantizations[name] = parameters[0], int(parameters[1])
    return quantizations


def _list_scaled_values(node: NodeProto) -> list[ValueRef]:
    if get_operator(node) == DEQUANTIZE:
        return [describe_conversion(node.input[0], node)]
    if get_operator(node) == QUANTIZE:
        return [describe_conversion(node.output[0], node)]
    if get_operator(node) in QLINEAR_ACTIVATIONS:
        operand = ValueRef(get_input(node, 0), get_input(node, 1), get_input(node, 2))
        references = [operand, ValueRef(node.output[0], get_input(node, 3), get_input(node, 4))]
    elif fused_op := match_integer_operator(node):
        references = [*fused_op.operands, fused_op.output]
    else:
        return []
    return [reference for reference in references if reference.scale]


def describe_input(declared: ValueInfoProto, quantization: tuple[float, int] | None) -> InputSpec:
    tensor = declared.type.tensor_type
    if tensor.elem_type not in helper.get_all_tensor_dtypes():
        raise InputError(f"the model's input {declared.name} is not a tensor")
    shape = tuple(
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or "any"
        for axis in tensor.shape.dim
    )
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return InputSpec(
        declared.name, dtype, shape if tensor.HasField("shape") else None, quantization
    )
