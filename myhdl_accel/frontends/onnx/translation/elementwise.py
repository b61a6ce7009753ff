"""Element-wise operators: binary ones, PRelu, and any function of one tensor."""

import numpy as np

from myhdl_accel.frontends.onnx.host import HostSubgraph
from myhdl_accel.frontends.onnx.translation.context import (
    OutputFormat,
    TranslationContext,
    broadcast_shapes,
)
from myhdl_accel.ir.operators import BinaryOperation, Elementwise, Lookup, ParametricRelu
from myhdl_accel.ir.tensor import Quantization, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_OPERATIONS: dict[str, BinaryOperation] = {
    "Add": "add",
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Max": "maximum",
    "Min": "minimum",
}


def translate_binary(context: TranslationContext) -> Tensor:
    a, b = context.get_operand(0), context.get_operand(1)
    shape = broadcast_shapes(a.shape, b.shape)
    return context.add_operator(Elementwise, shape, _OPERATIONS[context.fused_op.kind], a, b)


def translate_prelu(context: TranslationContext) -> Tensor:
    operand, name = context.get_operand(0), context.fused_op.main_node.input[1]
    slopes = context.get_array(name).astype(float)
    if broadcast_shapes(operand.shape, slopes.shape) != operand.shape:
        raise UnsupportedOnDeviceError(f"the slope's shape {slopes.shape} enlarges the result")
    if not np.isfinite(slopes).all():
        raise UnsupportedOnDeviceError("a slope is not finite")
    # The signs, with the magnitudes as scales, represent any slopes exactly.
    magnitudes = Quantization(np.where(slopes == 0, 1, np.abs(slopes)))
    slope = Tensor.from_array(name, np.asarray(np.sign(slopes), np.int8), magnitudes)
    return context.add_operator(ParametricRelu, operand.shape, operand, slope)


def translate_lookup(context: TranslationContext) -> Tensor:
    """onnxruntime fills the table, so every entry is the value that it computes."""
    operand, nodes = context.get_operand(0), context.fused_op.nodes
    argument = context.fused_op.operands[0].values
    names = HostSubgraph(context.graph, nodes).input_names
    if any(context.get_array(name).size != 1 for name in names if name != argument):
        raise UnsupportedOnDeviceError("it is not quantised per tensor")
    limits = np.iinfo(operand.dtype)
    arguments = np.arange(limits.min, limits.max + 1).astype(operand.dtype)
    table = context.run_nodes(nodes, {argument: arguments})
    # A constant with more axes than the operand adds them to the result.
    if table.ndim > max(1, operand.ndim) or not operand.ndim:
        rank = context.run_nodes(nodes, {argument: arguments[0, ...]}).ndim
        operand = operand.reshape(*[1] * (rank - operand.ndim), *operand.shape)
    if table.dtype == operand.dtype and np.array_equal(table.reshape(-1), arguments):
        return operand
    output_format = OutputFormat(table.dtype, Quantization())
    return context.add_operator(
        Lookup, operand.shape, operand, table.reshape(-1), limits.min, output_format=output_format
    )
