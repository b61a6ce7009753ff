"""From a fused operator to a layer, whose tensors have no layout yet."""

from dataclasses import replace
from typing import Any

import numpy as np

from myhdl_accel.compiler.passes.decomposition.parameters import get_varying_axes
from myhdl_accel.compiler.passes.decomposition.vector_operators import RowRescale
from myhdl_accel.compiler.passes.fixed_point import build_epilogue, get_zero_point
from myhdl_accel.compiler.passes.floating_point import build_float_epilogue, get_summation
from myhdl_accel.compiler.passes.fusion import FusedOperator
from myhdl_accel.compiler.passes.limits import check_operand_type, get_stored_type, is_wide
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, Limits, MatMulLayer, PoolLayer, RowLayer
from myhdl_accel.ir.operators import Convolution, MatMul, Pool, Rescale, Softmax
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def lower_to_layer(design: Design, fused: FusedOperator) -> Layer:
    anchor = fused.anchor
    get_stored_type(design, fused.output.dtype)
    if _is_copy(fused):
        assert isinstance(anchor, Rescale)
        return PoolLayer(anchor.name, anchor.input, output=fused.output, operators=fused.sources)
    reads_sums = type(anchor) is Rescale and is_wide(anchor.input.dtype)
    if reads_sums:
        fused = _move_input_to_addend(fused)
    saturation_limits: Limits = None, None
    if design.float_format:
        epilogue = build_float_epilogue(fused)
    else:
        epilogue, saturation_limits = build_epilogue(design, fused)
    common: dict[str, Any] = {
        "name": anchor.name,
        "output": fused.output,
        "epilogue": epilogue,
        "saturation_limits": saturation_limits,
        "summation": get_summation(design),
        "operators": fused.sources,
    }
    layer: Layer
    match anchor:
        case MatMul(a=a, b=b):
            streamed, held = (
                tensor.reshape(*(1,) * (fused.output.ndim - tensor.ndim), *tensor.shape)
                for tensor in (a, b.move_axis(-1, -2))
            )
            layer = MatMulLayer(
                streamed=streamed,
                held=held,
                streamed_zero=get_zero_point(a),
                held_zero=_get_row_zeros(b, -1),
                held_operand=anchor.held or "b",
                **common,
            )
        case Convolution(input=image, weights=weights):
            layer = ConvolutionLayer(
                input=image,
                weights=_store_weights(design, weights),
                window=anchor.window,
                groups=anchor.groups,
                input_zero=get_zero_point(image),
                weight_zero=_get_row_zeros(weights, -4),
                **common,
            )
        case Pool(input=image):
            layer = PoolLayer(
                input=image,
                window=anchor.window,
                reduction="max" if anchor.reduction == "max" else "sum",
                input_zero=get_zero_point(image),
                **common,
            )
        case RowRescale(input=source, function=Softmax()):
            layer = RowLayer(input=source, input_zero=np.iinfo(source.dtype).min, **common)
        case RowRescale(input=source):
            layer = RowLayer(input=source, input_zero=get_zero_point(source), **common)
        case Rescale(input=source) if not reads_sums:
            layer = PoolLayer(input=source, input_zero=get_zero_point(source), **common)
        case _:
            layer = PoolLayer(input=None, **common)
    for operand in layer.operands:
        check_operand_type(design, operand)
    return layer


def _is_copy(fused: FusedOperator) -> bool:
    anchor, output = fused.anchor, fused.anchor.output
    if type(anchor) is not Rescale or anchor.addend or fused.elementwise or fused.lookups:
        return False
    limits, (low, high) = np.iinfo(output.dtype), anchor.clamp
    return bool(
        anchor.input.dtype == output.dtype
        and np.all(anchor.input.quantization.zero_point == output.quantization.zero_point)
        and np.all(np.equal(anchor.rescale, 1) & np.equal(anchor.bias, 0))
        and (low is None or low <= limits.min)
        and (high is None or high >= limits.max)
    )


def _move_input_to_addend(fused: FusedOperator) -> FusedOperator:
    """Integers as wide as sums enter the vector unit as its side operand."""
    anchor = fused.anchor
    assert isinstance(anchor, Rescale)
    if anchor.addend or fused.elementwise:
        raise UnsupportedOnDeviceError(
            f"{anchor.input.name} has type {anchor.input.dtype}, so it is read as sums, "
            "which take no element-wise operand"
        )
    bias = anchor.bias - np.int64(get_zero_point(anchor.input))
    return replace(fused, anchor=replace(anchor, addend=anchor.input, bias=bias))


def _store_weights(design: Design, weights: Tensor) -> Tensor:
    if not weights.is_constant:
        raise UnsupportedOnDeviceError(f"the weights {weights.name} are not constant")
    check_operand_type(design, weights)
    values = weights.data.astype(get_stored_type(design, weights.dtype), copy=False)
    return Tensor.from_array(weights.name, values)


def _get_row_zeros(held: Tensor, channel_axis: int) -> Integers | int:
    zero_points = held.quantization.zero_point
    if get_varying_axes(zero_points) - {channel_axis}:
        raise UnsupportedOnDeviceError(f"the zero point of {held.name} varies within a sum")
    return zero_points.reshape(-1) if zero_points.ndim else int(zero_points)
