"""The limits that the hardware sets on a layer."""

import math

import numpy as np

from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer, PoolLayer, RowLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.formats import MAX_TERMS
from myhdl_accel.spec.instruction import get_field_bits
from myhdl_accel.util.errors import UnsupportedOnDeviceError

MAX_TAPS = (1 << get_field_bits("tap_lines")) - 1
_WIDEST_OPERAND_BYTES = 2


def check_layer_limits(design: Design, layer: Layer) -> None:
    if design.float_format and not layer.summation:
        raise UnsupportedOnDeviceError("a floating-point design cannot rearrange its operands")
    if (terms := _count_terms(layer)) > MAX_TERMS:
        raise UnsupportedOnDeviceError(f"each sum has {terms:,} terms; the limit is {MAX_TERMS:,}")
    if layer.epilogue or isinstance(layer, PoolLayer):
        require_vector_unit(design)
    if isinstance(layer, RowLayer) and not design.row_unit:
        raise UnsupportedOnDeviceError("this needs the row unit, and the design has row_unit false")
    if isinstance(layer, ConvolutionLayer | PoolLayer) and layer.input:
        if max(layer.window.kernel) > MAX_TAPS and not _can_shorten_tap_loop(design, layer):
            raise UnsupportedOnDeviceError(
                f"the window has {max(layer.window.kernel):,} taps along one axis; "
                f"the limit is {MAX_TAPS:,}"
            )
        if any(layer.window.padding):
            _check_padded_size(design, layer.input, layer.window)
            if isinstance(layer, PoolLayer) and layer.reduction == "max":
                _check_windows_reach_input(layer.input, layer.window)


def require_vector_unit(design: Design) -> None:
    if not design.vector_lanes:
        raise UnsupportedOnDeviceError(
            "this needs the vector unit, and the design has vector_lanes 0"
        )


def is_wide(dtype: np.dtype) -> bool:
    """Whether `dtype` holds sums, which overflow, and not operands, which saturate."""
    return dtype.itemsize > _WIDEST_OPERAND_BYTES


def get_stored_type(design: Design, dtype: np.dtype) -> np.dtype:
    """The type in which `design` keeps values of `dtype` in memory."""
    if encoding := design.float_encoding:
        if dtype.name not in (encoding.dtype_name, "float32"):
            raise UnsupportedOnDeviceError(f"float_format {design.float_format} has no {dtype}")
        return dtype
    if dtype.kind not in "iu":
        raise UnsupportedOnDeviceError(f"{dtype} is not quantised to integers")
    number_format = design.formats.sum if is_wide(dtype) else design.formats.output
    if dtype.itemsize > number_format.storage_bytes or (is_wide(dtype) and dtype.kind == "u"):
        raise UnsupportedOnDeviceError(f"a design with {design.bits}-bit operands has no {dtype}")
    return np.dtype(f"{dtype.kind}{number_format.storage_bytes}")


def check_operand_type(design: Design, tensor: Tensor) -> None:
    stored_bytes = get_stored_type(design, tensor.dtype).itemsize
    if stored_bytes != design.formats.streamed.storage_bytes:
        raise UnsupportedOnDeviceError(
            f"{tensor.name} has type {tensor.dtype}; the design's operands have {design.bits} bits"
        )


def format_size(byte_count: int) -> str:
    shift, unit = (
        (30, "GiB") if byte_count >> 30 else (20, "MiB") if byte_count >> 20 else (10, "KiB")
    )
    return f"{byte_count / (1 << shift):,.4g} {unit}"


def _count_terms(layer: Layer) -> int:
    if isinstance(layer, MatMulLayer):
        return layer.held.shape[-1]
    if isinstance(layer, ConvolutionLayer):
        return math.prod(layer.weights.shape[1:])
    return math.prod(layer.window.kernel) if isinstance(layer, PoolLayer) else 1


def _can_shorten_tap_loop(design: Design, layer: ConvolutionLayer | PoolLayer) -> bool:
    """Global pooling loads many taps at once, and the engine sums a signal's window as one run."""
    assert layer.input
    window, (_, height, width, channels) = layer.window, layer.input.shape
    if window.dilation != (1, 1):
        return False
    if isinstance(layer, PoolLayer):
        if design.sizes.reduces_rows and window.kernel == (height, width):
            return True
        if layer.reduction == "max":
            return False
    return channels == min(height, width) == min(window.kernel) == min(layer.output.shape[1:3]) == 1


def _check_padded_size(design: Design, image: Tensor, window: Window) -> None:
    """The DMA recognises padding by its offset, which must not wrap around into the image."""
    _, height, width, channels = image.shape
    top, left, bottom, right = window.padding
    pixel_step = max(abs(image.strides[2]) * (width > 1), channels)
    line_step = max(abs(image.strides[1]) * (height > 1), width * channels)
    elements = max((height + top + bottom) * line_step, (width + left + right) * pixel_step)
    byte_count, limit = elements * image.dtype.itemsize, 1 << design.sizes.offset_bits - 1
    if byte_count >= limit:
        raise UnsupportedOnDeviceError(
            f"an image spans {format_size(byte_count)} with its padding; "
            f"it must be less than {format_size(limit)}"
        )


def _check_windows_reach_input(image: Tensor, window: Window) -> None:
    if not all(window.count_taps(axis, image.shape[1 + axis]).all() for axis in (0, 1)):
        raise UnsupportedOnDeviceError("a window lies wholly in the padding, so it has no maximum")
