"""Matches what a floating-point design runs: Conv, Gemm and MatMul, each with a bias and ReLU."""

import math
from collections import defaultdict
from dataclasses import dataclass

from onnx import NodeProto

from myhdl_accel.frontends.onnx.fused_op import FusedOp, ValueRef
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.nodes import get_attribute, get_operator

FLOAT_PRODUCTS = ("Conv", "Gemm", "MatMul")


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatProduct(FusedOp):
    """Two products are chained if the first writes the second's operand in the layout it reads."""

    is_chained_to_previous: bool
    is_chained_to_next: bool


def match_float_products(graph: OnnxGraph) -> list[FusedOp]:
    """Returns every node in topological order, alone or as part of a FloatProduct."""
    readers: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            readers[name].append(node)

    def find_sole_reader(node: NodeProto) -> NodeProto | None:
        name = node.output[0]
        return readers[name][0] if graph.reader_counts[name] == 1 and readers[name] else None

    fused_ops: list[FusedOp] = []
    absorbed, chained = set[int](), set[int]()
    for node in graph.nodes:
        if get_operator(node) not in FLOAT_PRODUCTS:
            if id(node) not in absorbed:
                fused_ops.append(FusedOp((node,), node, "Shape" * (get_operator(node) == "Shape")))
            continue
        nodes, affine_nodes, output_nodes = [node], [], []
        reader = find_sole_reader(node)
        if reader and _is_channel_affine(graph, node, reader):
            nodes.append(reader)
            affine_nodes.append((reader, list(reader.input).index(node.output[0])))
            reader = find_sole_reader(reader)
        if reader and get_operator(reader) == "Relu":
            nodes.append(reader)
            output_nodes.append(reader)
            reader = find_sole_reader(reader)
        absorbed.update(map(id, nodes))
        if reader and _can_chain(node, nodes[-1].output[0], reader):
            chained.add(id(reader))
        product = FloatProduct(
            tuple(nodes),
            node,
            get_operator(node),
            tuple(ValueRef(name) for name in node.input if name),
            ValueRef(nodes[-1].output[0]),
            tuple(affine_nodes),
            tuple(output_nodes),
            is_chained_to_previous=id(node) in chained,
            is_chained_to_next=id(reader) in chained,
        )
        fused_ops.append(product)
    return fused_ops


def _is_channel_affine(graph: OnnxGraph, product: NodeProto, node: NodeProto) -> bool:
    """Whether `node` is a bias per channel, or a batch normalisation that folds into weights."""
    others = [name for name in node.input if name != product.output[0]]
    if not all(name in graph.constants for name in others) or any(node.output[1:]):
        return False
    if get_operator(node) == "BatchNormalization":
        return product.op_type != "MatMul" and product.input[1] in graph.constants
    if get_operator(node) != "Add":
        return False
    dims = list(graph.constants[others[0]].dims)
    if product.op_type != "Conv":
        return len(dims) <= 1
    weights = graph.constants.get(product.input[1])
    channel_axis = 1 - len(weights.dims) if weights else 0
    return 0 < -channel_axis <= len(dims) and dims[channel_axis] == math.prod(dims)


def _can_chain(product: NodeProto, name: str, reader: NodeProto) -> bool:
    if get_operator(reader) not in FLOAT_PRODUCTS or reader.input[0] != name:
        return False
    is_same_layout = (product.op_type == "Conv") == (reader.op_type == "Conv")
    return is_same_layout and not get_attribute(reader, "transA")
