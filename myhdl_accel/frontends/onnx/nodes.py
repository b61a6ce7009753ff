"""Accessors for ONNX nodes."""

from collections.abc import Iterator
from typing import Any

from onnx import GraphProto, NodeProto, helper

QUANTIZE = "QuantizeLinear"
DEQUANTIZE = "DequantizeLinear"

STANDARD_DOMAINS = ("", "ai.onnx")
_KNOWN_DOMAINS = (*STANDARD_DOMAINS, "com.microsoft")


def get_operator(node: NodeProto) -> str:
    """Returns the node's type. A private domain is a prefix, so it matches no standard operator."""
    return node.op_type if node.domain in _KNOWN_DOMAINS else f"{node.domain}.{node.op_type}"


def get_label(node: NodeProto) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


def get_attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    for entry in node.attribute:
        if entry.name == name:
            value = helper.get_attribute_value(entry)
            return value.decode(errors="replace") if isinstance(value, bytes) else value
    return default


def get_input(node: NodeProto, index: int | None) -> str:
    """Returns the name of an optional input, which is empty if the node omits it."""
    return node.input[index] if index is not None and index < len(node.input) else ""


def get_subgraphs(node: NodeProto) -> list[GraphProto]:
    return [entry.g for entry in node.attribute if entry.HasField("g")]


def walk_nodes(node: NodeProto) -> Iterator[NodeProto]:
    """Yields the node, and the nodes of its subgraphs at any depth."""
    yield node
    for subgraph in get_subgraphs(node):
        for inner in subgraph.node:
            yield from walk_nodes(inner)


def get_dependencies(node: NodeProto) -> list[str]:
    """Returns the node's inputs, and the values that its subgraphs capture."""
    return [*filter(None, node.input), *get_captured_names(node)]


def get_captured_names(node: NodeProto) -> Iterator[str]:
    """Yields the outer values that the subgraphs of an If, Loop or Scan read."""
    for body in get_subgraphs(node):
        local = {value.name for value in (*body.input, *body.initializer)}
        local.update(tensor.values.name for tensor in body.sparse_initializer)
        local.update(name for inner in body.node for name in inner.output)
        used = [name for inner in body.node for name in get_dependencies(inner)]
        used += [value.name for value in body.output]
        yield from (name for name in used if name not in local)
