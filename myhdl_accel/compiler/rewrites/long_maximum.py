"""A maximum over a long stretch of few channels, taken across all lanes first."""

from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.ir.layers import Layer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import get_direct_view, make_strided_view
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design


def split_long_maximum(design: Design, layer: Layer) -> Iterator[list[Layer]]:
    """Applies where each window is a whole image or a whole line, contiguous in memory."""
    if not (isinstance(layer, PoolLayer) and layer.input and layer.reduction == "max"):
        return
    source, window, channels = layer.input, layer.window, layer.output.shape[-1]
    pixel_count, step = window.kernel[0] * window.kernel[1], design.sizes.pool_lanes // channels
    if step < 2 or pixel_count < 4 * step or any(window.padding):
        return
    if window.kernel[1] != source.shape[2] or layer.output.size * pixel_count != source.size:
        return
    if window.kernel[0] not in (1, source.shape[1]):
        return
    pixels = get_direct_view(source.reshape(-1, pixel_count, channels))
    if pixels is None or pixels.strides[1] != channels:
        return
    # The runs overlap so that the last one ends with the window, which a maximum allows.
    run_count, width = pixel_count // step, step + pixel_count % step
    shape = pixels.shape[0], run_count, 1, width * channels
    runs = make_strided_view(pixels, shape, (pixels.strides[0], step * channels, 0, 1))
    maxima = Tensor("maxima", (*layer.output.shape[:2], width, channels), source.dtype)
    output = maxima.reshape(-1, 1, 1, width * channels)
    yield [
        PoolLayer(layer.name, runs, Window((run_count, 1)), "max", output=output),
        replace(layer, input=maxima, window=Window((1, width))),
    ]
