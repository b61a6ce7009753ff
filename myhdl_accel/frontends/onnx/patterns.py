"""Matches the forms in which quantised operators are written: QOperator, integer and QDQ."""

from collections.abc import Container, Iterator, Mapping

from onnx import NodeProto, TensorProto

from myhdl_accel.frontends.onnx.fused_op import FusedOp, ValueRef, describe_conversion
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.lookup_patterns import LookupMatcher
from myhdl_accel.frontends.onnx.nodes import (
    QUANTIZE,
    get_attribute,
    get_dependencies,
    get_input,
    get_operator,
)
from myhdl_accel.frontends.onnx.operators import (
    ACTIVATIONS,
    AFFINE,
    BINARY,
    PRODUCTS,
    QDQ_OPERAND_COUNTS,
    SIGNATURES,
    Signature,
)


def match_fused_ops(graph: OnnxGraph, element_types: Mapping[str, int]) -> list[FusedOp]:
    """Returns the operations that the outputs need, in topological order.

    Matching goes backwards, so an operation absorbs earlier nodes unless others need them too.
    """
    lookups = LookupMatcher(graph, element_types)
    qdq = _QdqMatcher(graph, element_types)
    needed, fused_ops = set(graph.output_names), []
    for node in reversed(graph.nodes):
        if needed.isdisjoint(node.output):
            continue
        fused_op = lookups.match_node(node) or qdq.match_node(node) or match_integer_operator(node)
        fused_ops.append(fused_op or FusedOp((node,), node))
        nodes = fused_ops[-1].nodes
        produced = {name for inner in nodes for name in inner.output}
        needed |= {name for inner in nodes for name in get_dependencies(inner)} - produced
    return fused_ops[::-1]


def match_integer_operator(node: NodeProto) -> FusedOp | None:
    """Matches a node that takes integers, or any type, itself."""
    signature = _get_signature(node)
    if not signature or (signature.kind == "MaxPool" and any(node.output[1:])):
        return None
    axes = {"Conv": (1, 0), "MatMul": (-2, -1)}.get(signature.kind, ())
    if signature.kind == "Gemm":
        axes = (
            1 if get_attribute(node, "transA") else 0,
            0 if get_attribute(node, "transB") else 1,
        )
    operands = tuple(
        ValueRef(values, scale, zero_point, axes[position] if position < len(axes) else None)
        for position, indices in enumerate(signature.operands)
        for values, scale, zero_point in [[get_input(node, index) for index in indices]]
        if values
    )
    scale, zero_point = (get_input(node, index) for index in signature.output)
    output = ValueRef(node.output[0], scale, zero_point)
    return FusedOp((node,), node, signature.kind, operands, output)


def _get_signature(node: NodeProto) -> Signature | None:
    operator, input_count = get_operator(node), len(node.input)
    if operator == "Concat":
        return Signature("Concat", tuple((index, None, None) for index in range(input_count)))
    if operator == "QLinearConcat":
        operands = tuple((index, index + 1, index + 2) for index in range(2, input_count, 3))
        return Signature("Concat", operands, (0, 1))
    return Signature("Shape", ()) if operator == "Shape" else SIGNATURES.get(operator)


class _QdqMatcher:
    """Matches DequantizeLinear, a float operator, affine nodes, activations and QuantizeLinear.

    Only a product, or no operator at all, may precede affine nodes. Only a product may lack the
    QuantizeLinear.
    """

    def __init__(self, graph: OnnxGraph, element_types: Mapping[str, int]) -> None:
        self._graph, self._element_types = graph, element_types
        self._constants = set(graph.constants)
        for node in graph.nodes:
            if self._constants.issuperset(get_dependencies(node)):
                self._constants.update(node.output)

    def match_node(self, last: NodeProto) -> FusedOp | None:
        if get_operator(last) != QUANTIZE:
            return self._match_operator(last, PRODUCTS, (), ())
        output_nodes: tuple[NodeProto, ...] = (last,)
        while (node := self._find_private_producer(output_nodes[0].input[0])) and (
            get_operator(node) in ACTIVATIONS
        ):
            output_nodes = (node, *output_nodes)
        if not node:
            return None
        return self._match_operator(
            node, QDQ_OPERAND_COUNTS, (), output_nodes
        ) or self._match_affine_nodes(node, output_nodes)

    def _match_affine_nodes(
        self, last: NodeProto, output_nodes: tuple[NodeProto, ...]
    ) -> FusedOp | None:
        affine_nodes = tuple(self._walk_affine_nodes(last))[::-1]
        if not affine_nodes:
            return None
        first, index = affine_nodes[0]
        if dequantize := self._graph.find_dequantize(first.input[index]):
            nodes = (dequantize, *(node for node, _ in affine_nodes), *output_nodes)
            operand = describe_conversion(dequantize.input[0], dequantize)
            output = describe_conversion(nodes[-1].output[0], nodes[-1])
            return FusedOp(nodes, first, "Affine", (operand,), output, affine_nodes, output_nodes)
        product = self._find_private_producer(first.input[index])
        return product and self._match_operator(product, PRODUCTS, affine_nodes, output_nodes)

    def _walk_affine_nodes(self, node: NodeProto | None) -> Iterator[tuple[NodeProto, int]]:
        """Yields `node` and its predecessors, each with the index of its one variable input."""
        while node and get_operator(node) in AFFINE and not any(node.output[1:]):
            variables = [n for n, name in enumerate(node.input) if name not in self._constants]
            takes_either = get_operator(node) in ("Add", "Sub", "Mul")
            if variables != [0] and not (variables == [1] and takes_either):
                return
            yield node, variables[0]
            node = self._find_private_producer(node.input[variables[0]])

    def _match_operator(
        self,
        node: NodeProto,
        kinds: Container[str],
        affine_nodes: tuple[tuple[NodeProto, int], ...],
        output_nodes: tuple[NodeProto, ...],
    ) -> FusedOp | None:
        kind = get_operator(node)
        if kind not in kinds or any(node.output[1:]):
            return None
        names = node.input[: QDQ_OPERAND_COUNTS[kind]]
        sources = [found for name in names if (found := self._graph.find_dequantize(name))]
        if len(sources) != len(names) or (kind in BINARY and not self._is_binary(sources)):
            return None
        operands = [describe_conversion(source.input[0], source) for source in sources]
        if kind in PRODUCTS and (bias := get_input(node, 2)):
            source = self._graph.find_dequantize(bias)
            sources += [source] if source else []
            operands += [describe_conversion(source.input[0], source) if source else ValueRef(bias)]
        conversions = {id(source): source for source in sources}.values()
        nodes = (*conversions, node, *(affine for affine, _ in affine_nodes), *output_nodes)
        output = ValueRef(node.output[0])
        if output_nodes:
            output = describe_conversion(nodes[-1].output[0], nodes[-1])
        return FusedOp(nodes, node, kind, tuple(operands), output, affine_nodes, output_nodes)

    def _is_binary(self, sources: list[NodeProto]) -> bool:
        """An int32 operand is a bias, which makes the node an affine one."""
        types = [self._element_types[source.input[0]] for source in sources]
        return len(types) == 2 and TensorProto.INT32 not in types

    def _find_private_producer(self, name: str) -> NodeProto | None:
        """Returns the node that produces `name`, if the value has only one reader."""
        return self._graph.producers.get(name) if self._graph.reader_counts[name] == 1 else None
