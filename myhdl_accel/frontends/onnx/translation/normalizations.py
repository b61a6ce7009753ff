"""Softmax, LayerNormalization and RMSNormalization."""

import math

import numpy as np

from myhdl_accel.frontends.onnx.nodes import get_input
from myhdl_accel.frontends.onnx.translation.context import (
    TranslationContext,
    broadcast_shapes,
    normalize_axes,
)
from myhdl_accel.ir.operators import Normalization, Softmax
from myhdl_accel.ir.tensor import Array, Shape, Tensor, collapse_uniform_axes
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_SINGLE_AXIS_SOFTMAX_OPSET = 13
"""Before this opset, Softmax covers `axis` and every axis after it."""


def translate_softmax(context: TranslationContext) -> Tensor:
    operand = context.get_operand(0)
    is_single_axis = (
        context.get_attribute("opset", context.graph.opset) >= _SINGLE_AXIS_SOFTMAX_OPSET
    )
    is_last_by_default = is_single_axis or context.get_attribute("opset")
    default_axis = -1 if is_last_by_default else 1
    (axis,) = normalize_axes([context.get_attribute("axis", default_axis)], operand.ndim)
    rows = operand.move_axis(axis, -1) if is_single_axis else _merge_axes(operand, axis)
    output = context.add_operator(Softmax, rows.shape, rows)
    return output.move_axis(-1, axis) if is_single_axis else output.reshape(*operand.shape)


def translate_normalization(context: TranslationContext) -> Tensor:
    operand = context.get_operand(0)
    (axis,) = normalize_axes([context.get_attribute("axis", -1)], operand.ndim)
    rows = _merge_axes(operand, axis)
    output = context.add_operator(
        Normalization,
        rows.shape,
        rows,
        subtract_mean=context.fused_op.kind == "LayerNormalization",
        epsilon=context.get_attribute("epsilon", 1e-5),
        weight=_read_row_parameter(context, 1, operand.shape, axis),
        bias=_read_row_parameter(context, 2, operand.shape, axis),
    )
    return output.reshape(*operand.shape)


def _merge_axes(operand: Tensor, first_axis: int) -> Tensor:
    return operand.reshape(*operand.shape[:first_axis], math.prod(operand.shape[first_axis:]))


def _read_row_parameter(context: TranslationContext, index: int, shape: Shape, axis: int) -> Array:
    if not (name := get_input(context.fused_op.main_node, index)):
        return np.zeros(())
    values = context.get_array(name).astype(float)
    if broadcast_shapes(values.shape, shape) == shape:
        rows = np.broadcast_to(values, shape).reshape(*shape[:axis], math.prod(shape[axis:]))
        values = collapse_uniform_axes(rows)
        if math.prod(values.shape[:-1]) == 1:
            return values.reshape(values.shape[-1:])
    raise UnsupportedOnDeviceError(f"{name} varies along an axis that is not normalised")
