"""Loads an ONNX model as a network for the executor."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from onnx import ModelProto

from myhdl_accel.frontends.model import Model
from myhdl_accel.frontends.onnx.element_types import QUANTIZED_TYPES, infer_element_types
from myhdl_accel.frontends.onnx.float_patterns import FLOAT_PRODUCTS, match_float_products
from myhdl_accel.frontends.onnx.fused_op import FusedOp
from myhdl_accel.frontends.onnx.graph import OnnxGraph, read_model
from myhdl_accel.frontends.onnx.interface import describe_input, find_interface_quantizations
from myhdl_accel.frontends.onnx.macs import has_macs, is_integer_product
from myhdl_accel.frontends.onnx.network_node import OnnxNode, describe_fallback
from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    get_attribute,
    get_label,
    get_operator,
    walk_nodes,
)
from myhdl_accel.frontends.onnx.operators import PRODUCTS, SELECTIONS, VALIDATED
from myhdl_accel.frontends.onnx.patterns import match_fused_ops
from myhdl_accel.frontends.onnx.rewrites import rewrite_graph
from myhdl_accel.runtime.network import Network
from myhdl_accel.util.errors import InputError

type OnnxSource = str | os.PathLike[str] | ModelProto

_QUANTIZE_COMMAND = (
    'python -c "from onnxruntime.quantization import quantize_dynamic; '
    "quantize_dynamic('model.onnx', 'int8.onnx')\""
)


def load_onnx_model(source: OnnxSource, overridden_inputs: Collection[str] = ()) -> Model:
    """An input that has an initializer is a constant, unless it is in `overridden_inputs`."""
    if isinstance(source, ModelProto):
        proto, external_files = source, list[Path]()
    else:
        proto, external_files = read_model(source)
    graph = OnnxGraph(proto, overridden_inputs)
    for node in graph.nodes:
        if get_operator(node) in VALIDATED:
            graph.check_node(node)
    quantizations = find_interface_quantizations(graph)
    rewrite_graph(graph)
    element_types = infer_element_types(graph)
    fused_ops = match_fused_ops(graph, element_types)
    constants = {
        name: graph.read_constant(name) for name in graph.constants.keys() & graph.output_names
    }

    def build_network(operations: Sequence[FusedOp]) -> Network:
        nodes = [OnnxNode(graph, operation, element_types) for operation in operations]
        return Network(nodes, graph.output_names, constants, quantizations)

    is_quantized = any(_is_quantized_layer(fused_op, element_types) for fused_op in fused_ops)
    refusal = "" if is_quantized else _describe_missing_layers(graph, fused_ops)
    has_float_product = any(get_operator(node) in FLOAT_PRODUCTS for node in graph.nodes)
    if refusal and not has_float_product:
        raise InputError(refusal)
    return Model(
        build_network(fused_ops),
        [describe_input(value, quantizations.get(name)) for name, value in graph.inputs.items()],
        external_files,
        build_network(match_float_products(graph)) if has_float_product else None,
        refusal,
    )


def _is_quantized_layer(fused_op: FusedOp, element_types: Mapping[str, int]) -> bool:
    if not fused_op.operands or fused_op.kind in {*SELECTIONS} - {"Resize"}:
        return False
    operand = fused_op.operands[0]
    is_integer = element_types[operand.values] in QUANTIZED_TYPES
    return is_integer or bool(operand.scale) or fused_op.kind in PRODUCTS


def _describe_missing_layers(graph: OnnxGraph, fused_ops: Sequence[FusedOp]) -> str:
    start = "the model has no quantised layer that the accelerator runs"
    for fused_op in fused_ops:
        node = fused_op.main_node
        nested = list(walk_nodes(node))
        if not any(map(has_macs, nested)):
            continue
        cause = f"{start}: {get_label(node)} ({node.op_type})"
        if any(is_integer_product(inner) or inner.op_type == DEQUANTIZE for inner in nested):
            return f"{cause}: {describe_fallback(fused_op)}"
        for source in filter(None, map(graph.find_dequantize, node.input)):
            blocked = " with blocked scales" * bool(get_attribute(source, "block_size"))
            if get_operator(node) in PRODUCTS:
                return f"{cause} has one operand in floats, and only the other quantised{blocked}"
            return f"{cause}: {describe_fallback(fused_op)}"
    return (
        f"{start}; run it with --float-format, or quantise it. compile needs onnxruntime's "
        f"quantize_static; for run, this suffices, with your file's name: {_QUANTIZE_COMMAND}"
    )
