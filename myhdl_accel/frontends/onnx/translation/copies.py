"""Operators that copy elements into a new tensor: Concat, Pad, Gather and nearest Resize."""

from collections.abc import Sequence

import numpy as np

from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.frontends.onnx.nodes import get_input
from myhdl_accel.frontends.onnx.rewrites import is_selection
from myhdl_accel.frontends.onnx.translation.context import TranslationContext, normalize_axes
from myhdl_accel.ir.operators import Concat, Gather, Pad
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def translate_concat(context: TranslationContext) -> Tensor:
    operands = [context.get_operand(index) for index in range(len(context.fused_op.operands))]
    first = operands[0]
    (axis,) = normalize_axes([context.get_attribute("axis", 0)], first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    if any(x.ndim != first.ndim or x.shape != (*before, x.shape[axis], *after) for x in operands):
        raise UnsupportedOnDeviceError(f"its operands differ in more than axis {axis}")
    operands = [operand for operand in operands if operand.size] or [first]
    if len(operands) == 1 and not context.fused_op.output.scale:
        return operands[0]
    shape = (*before, sum(operand.shape[axis] for operand in operands), *after)
    return context.add_operator(Concat, shape, tuple(operands), axis)


def translate_pad(context: TranslationContext) -> Tensor:
    operand, pads = context.get_operand(0), context.get_integers(1, "pads")
    axes = normalize_axes(context.get_integers(3) or range(operand.ndim), operand.ndim)
    if len(pads) != 2 * len(axes):
        raise UnsupportedOnDeviceError(f"pads {pads} does not fit {len(axes)} axes")
    widths = [(0, 0)] * operand.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        stop = max(0, operand.shape[axis] + min(after, 0))
        operand = operand.slice_axis(axis, max(-before, 0), stop)
        widths[axis] = max(before, 0), max(after, 0)
    if not operand.size:
        raise UnsupportedOnDeviceError("its input is empty after the negative pads")
    shape = tuple(size + sum(width) for size, width in zip(operand.shape, widths, strict=True))
    check_elements(f"the value {context.fused_op.output.values}", shape)
    mode = context.get_attribute("mode", "constant")
    if mode in ("reflect", "edge", "wrap"):
        pairs = zip(operand.shape, widths, strict=True)
        return _gather(context, operand, [np.pad(np.arange(n), width, mode) for n, width in pairs])
    if mode != "constant":
        raise UnsupportedOnDeviceError(f"the mode {mode} is unknown")
    value = context.get_attribute("value", 0)
    if (name := get_input(context.fused_op.main_node, 2)) and context.get_array(name).size:
        value = context.get_array(name).flat[0]
    if context.fused_op.output_nodes:
        value = context.quantize_values([value])[0]
    elif shape == operand.shape:
        return operand
    return context.add_operator(Pad, shape, operand, tuple(widths), int(value))


def translate_gather(context: TranslationContext) -> Tensor:
    operand, name = context.get_operand(0), context.fused_op.main_node.input[1]
    if name not in context.graph.constants and not context.builder.is_static(name):
        raise UnsupportedOnDeviceError("its indices are known only at run time")
    (axis,) = normalize_axes([context.get_attribute("axis", 0)], operand.ndim)
    selected, length = context.get_array(name), operand.shape[axis]
    if not ((-length <= selected) & (selected < length)).all():
        raise UnsupportedOnDeviceError(f"an index is outside the axis of length {length}")
    indices = [np.arange(size) for size in operand.shape]
    indices[axis] = selected.reshape(-1) % length
    shape = (*operand.shape[:axis], *selected.shape, *operand.shape[axis + 1 :])
    return _gather(context, operand, indices).reshape(*shape)


def translate_resize(context: TranslationContext) -> Tensor:
    """onnxruntime resizes arrays of indices, which covers every coordinate and rounding mode."""
    operand, node = context.get_operand(0), context.fused_op.main_node
    if not is_selection(node) or not operand.size:
        raise UnsupportedOnDeviceError("only nearest-neighbour resizing runs on the accelerator")
    flat_indices = np.arange(operand.size, dtype=np.int32).reshape(operand.shape)
    resized = context.run_nodes([node], {get_input(node, 0): flat_indices})
    if not resized.size:
        raise UnsupportedOnDeviceError("its output is empty")
    lines = (np.moveaxis(resized, n, -1)[(0,) * (operand.ndim - 1)] for n in range(operand.ndim))
    indices = [np.unravel_index(line, operand.shape)[axis] for axis, line in enumerate(lines)]
    return _gather(context, operand, indices)


def _gather(context: TranslationContext, operand: Tensor, indices: Sequence[Integers]) -> Tensor:
    """Returns a view if every axis has evenly spaced indices, and nothing is requantised."""
    steps = [np.unique(np.diff(line)) if len(line) > 1 else [1] * len(line) for line in indices]
    if context.fused_op.output.scale or not all(len(step) == 1 and step[0] for step in steps):
        return context.add_operator(Gather, tuple(map(len, indices)), operand, tuple(indices))
    for axis, (line, (step,)) in enumerate(zip(indices, steps, strict=True)):
        operand = operand.slice_axis(axis, int(line[0]), None, int(step))
        operand = operand.slice_axis(axis, 0, len(line))
    return operand
