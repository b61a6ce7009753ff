"""On x86 without VNNI, onnxruntime's sums of uint8 by int8 saturate. Those of two uint8 do not."""

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

WEIGHT_INPUTS = {"MatMulInteger": (1, 3), "QLinearMatMul": (3, 5), "QLinearConv": (3, 5)}
"""By operator, the indices of the second operand and of its zero point."""
_OFFSET = 128


def make_weights_unsigned(node: NodeProto, types: Mapping[str, int]) -> Iterator[NodeProto]:
    """Nodes with the results of `node`, in which no uint8 operand meets int8 weights.

    A first operand that is not in `types` is DynamicQuantizeLinear's, and so is uint8.
    """
    indices = WEIGHT_INPUTS.get(node.op_type)
    if not (
        indices
        and types.get(node.input[0], TensorProto.UINT8) == TensorProto.UINT8
        and types.get(node.input[indices[0]]) == TensorProto.INT8
    ):
        yield node
        return
    inputs, prefix = [*node.input, *[""] * (indices[1] + 1 - len(node.input))], node.output[0]
    offset = f"{prefix}/offset"
    yield helper.make_node(
        "Constant", [], [offset], value=numpy_helper.from_array(np.array(_OFFSET, np.int32))
    )
    for index in indices:
        wide, shifted, unsigned = (f"{prefix}/{index}/{step}" for step in ("wide", "sum", "uint8"))
        if inputs[index]:
            yield helper.make_node("Cast", [inputs[index]], [wide], to=TensorProto.INT32)
            yield helper.make_node("Add", [wide, offset], [shifted])
        source = shifted if inputs[index] else offset
        yield helper.make_node("Cast", [source], [unsigned], to=TensorProto.UINT8)
        inputs[index] = unsigned
    replacement = helper.make_node(node.op_type, inputs, node.output, node.name)
    replacement.attribute.extend(node.attribute)
    yield replacement
