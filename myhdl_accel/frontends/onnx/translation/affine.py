"""Float nodes that scale and offset a tensor by constants, BatchNormalization included."""

import numpy as np
from onnx import NodeProto

from myhdl_accel.frontends.onnx.nodes import get_attribute, get_operator
from myhdl_accel.frontends.onnx.translation.context import TranslationContext, broadcast_shapes
from myhdl_accel.ir.operators import Rescale
from myhdl_accel.ir.tensor import Array, Shape, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_NEGLIGIBLE_STEPS = 2**-6


def translate_affine(context: TranslationContext) -> Tensor:
    operand, output_format = context.get_operand(0), context.get_output_format()
    factor, offset = apply_affine_nodes(context, operand.shape, operand.quantization.scale)
    rescale = factor / output_format.quantization.scale
    # The bias counts in units of the rescale factor, so a pruned channel needs one that is not 0.
    minimum = _NEGLIGIBLE_STEPS / 2 ** (8 * operand.dtype.itemsize)
    rescale = np.where(np.abs(rescale) < minimum, minimum, rescale)
    bias = offset / output_format.quantization.scale / rescale
    return context.add_operator(
        Rescale, operand.shape, operand, output_format=output_format, bias=bias, rescale=rescale
    )


def apply_affine_nodes(
    context: TranslationContext, shape: Shape, factor: Array, offset: Array | float = 0.0
) -> tuple[Array, Array]:
    """Composes `x * factor + offset`, of `shape`, with the operation's affine nodes."""
    offset = np.asarray(offset)
    for node, variable_index in context.fused_op.affine_nodes:
        with np.errstate(all="ignore"):
            node_factor, node_offset = _read_coefficients(context, node, variable_index, len(shape))
        if broadcast_shapes(np.shape(node_factor), np.shape(node_offset), shape) != shape:
            raise UnsupportedOnDeviceError(f"the constant of {node.op_type} enlarges the result")
        if not (np.isfinite(node_factor).all() and np.isfinite(node_offset).all()):
            raise UnsupportedOnDeviceError(f"{node.op_type} has a coefficient that is not finite")
        factor, offset = factor * node_factor, offset * node_factor + node_offset
    return factor, offset


def _read_coefficients(
    context: TranslationContext, node: NodeProto, variable_index: int, rank: int
) -> tuple[Array | float, Array | float]:
    names = [name for index, name in enumerate(node.input) if index != variable_index]
    constants = [context.get_array(name).astype(float) for name in names]
    match get_operator(node):
        case "Add":
            return 1.0, constants[0]
        case "Sub":
            return (-1.0, constants[0]) if variable_index else (1.0, -constants[0])
        case "Mul":
            return constants[0], 0.0
        case "Div":
            return 1 / constants[0], 0.0
    if get_attribute(node, "training_mode") or len({values.shape for values in constants}) > 1:
        raise UnsupportedOnDeviceError("BatchNormalization is not in inference form")
    gain, bias, mean, variance = (values.reshape(-1, *[1] * (rank - 2)) for values in constants)
    factor = gain / np.sqrt(variance + get_attribute(node, "epsilon", 1e-5))
    return factor, bias - mean * factor
