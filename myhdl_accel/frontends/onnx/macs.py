"""Counts the multiply-adds of an ONNX node from the shapes of its inputs and outputs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from onnx import NodeProto

from myhdl_accel.frontends.onnx.nodes import get_attribute

type Shapes = Sequence[tuple[int, ...]]
"""By position among a node's inputs or outputs. An omitted one has the shape ()."""


def count_macs(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    """Returns 0 for an operator that is not a product, convolution or recurrence."""
    count = _COUNTERS.get(node.op_type)
    return count(node, inputs, outputs) if count else 0


def has_macs(node: NodeProto) -> bool:
    return node.op_type in _COUNTERS


def is_integer_product(node: NodeProto) -> bool:
    return has_macs(node) and bool(re.search(r"^Q|Quantize|Integer|NBits|Bnb4|FpQ4", node.op_type))


def _count_product(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    is_transposed = get_attribute(node, "transA") and len(inputs[0]) > 1
    return math.prod(outputs[0]) * inputs[0][-2 if is_transposed else -1]


def _count_convolution(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    weights = inputs[3 if node.op_type == "QLinearConv" else 1]
    return math.prod(outputs[0]) * math.prod(weights[1:])


def _count_transposed_convolution(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    return math.prod(inputs[0]) * math.prod(inputs[1][1:])


def _count_recurrence(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    """Every time step of every sequence uses each input weight and recurrent weight once."""
    return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))


def _count_linear_model(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    return math.prod(inputs[0][:-1]) * len(get_attribute(node, "coefficients", ()))


def _count_einsum(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    """Contracts the operands from left to right, as onnxruntime does."""
    left_side, arrow, result = get_attribute(node, "equation").replace(" ", "").partition("->")
    sizes: dict[str, int] = defaultdict(int)
    terms = []
    for term, shape in zip(left_side.split(","), inputs, strict=True):
        before, _, after = term.partition("...")
        broadcast_rank = len(shape) - len(before) - len(after)
        labels = [*before, *map(str, range(-broadcast_rank, 0)), *after]
        sizes |= {label: max(sizes[label], size) for label, size in zip(labels, shape, strict=True)}
        terms.append(set(labels))
    output_labels = {label for label in sizes if not label.isalpha()}
    output_labels |= (
        set(result) if arrow else {label for label in sizes if left_side.count(label) == 1}
    )
    total, live_labels = 0, terms[0]
    for index, term in enumerate(terms[1:], 2):
        total += math.prod(sizes[label] for label in live_labels | term)
        live_labels = (live_labels | term) & output_labels.union(*terms[index:])
    return total


def _get_past_length(inputs: Shapes, index: int) -> int:
    return inputs[index][-2] if len(inputs) > index and inputs[index] else 0


def _count_attention(node: NodeProto, inputs: Shapes, outputs: Shapes) -> int:
    """Each query element and each output element takes one multiply-add per key."""
    query, output_size = inputs[0], math.prod(outputs[0])
    if node.op_type in ("Attention", "QAttention") and node.domain == "com.microsoft":
        key_count = query[1] + _get_past_length(inputs, 8 if node.op_type == "QAttention" else 4)
        return math.prod(query[:2]) * math.prod(inputs[1]) + 2 * output_size * key_count
    if node.op_type == "GroupQueryAttention":
        return 2 * output_size * outputs[1][-2]
    key_count = inputs[1][-2] + _get_past_length(inputs, 4 if node.op_type == "Attention" else 6)
    return (math.prod(query) + output_size) * key_count


_OPERATORS_BY_COUNTER = {
    _count_product: "MatMul MatMulInteger MatMulInteger16 MatMulIntegerToFloat MatMulNBits "
    "MatMulBnb4 MatMulFpQ4 QLinearMatMul DynamicQuantizeMatMul FusedMatMul TransposeMatMul "
    "Gemm QGemm FusedGemm CDist",
    _count_convolution: "Conv ConvInteger QLinearConv FusedConv DeformConv",
    _count_transposed_convolution: "ConvTranspose ConvTransposeWithDynamicPads",
    _count_recurrence: "RNN GRU LSTM DynamicQuantizeLSTM AttnLSTM",
    _count_linear_model: "LinearClassifier LinearRegressor",
    _count_einsum: "Einsum",
    _count_attention: "Attention QAttention MultiHeadAttention GroupQueryAttention",
}
_COUNTERS: dict[str, Callable[[NodeProto, Shapes, Shapes], int]] = {
    name: counter for counter, names in _OPERATORS_BY_COUNTER.items() for name in names.split()
}
