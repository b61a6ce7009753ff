"""A convolution whose window the engine slides, so that each pixel of a patch is loaded once."""

from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.compiler.mappings.mapping import Mapping, build_window_nests
from myhdl_accel.compiler.mappings.weights import pack_weights, split_groups
from myhdl_accel.ir.layers import ConvolutionLayer, Layer
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design


def map_direct_convolution(design: Design, layer: Layer) -> Iterator[Mapping]:
    if not (isinstance(layer, ConvolutionLayer) and _can_slide(design, layer.window)):
        return
    filters, kernel_lines, kernel_columns, group_inputs = layer.weights.shape
    window, vector, vector_bytes = layer.window, design.shape.vector, design.sizes.vector_bytes
    (nest,) = build_window_nests(layer, layer.input_zero)
    streamed = replace(nest.streamed, step=nest.streamed.tap_step, tap_step=(0, 0))
    bounds = replace(nest.bounds, taps=(1, 1), window=window.kernel, window_stride=window.stride)
    if layer.groups == filters > 1 and group_inputs == 1 and kernel_columns <= vector:
        held, weights = pack_weights(design, layer, kernel_lines, kernel_columns, 1, vector)
        bounds = replace(
            bounds,
            depthwise=True,
            held_taps=kernel_lines,
            run_bytes=vector_bytes,
            block_outputs=min(vector, filters),
        )
        streamed = replace(streamed, group_step=vector_bytes)
        yield Mapping([replace(nest, bounds=bounds, held=held, streamed=streamed)], weights)
    else:
        held, weights = pack_weights(design, layer, kernel_lines * kernel_columns, group_inputs)
        bounds = replace(
            bounds,
            held_taps=kernel_lines * kernel_columns,
            run_bytes=group_inputs * layer.input.dtype.itemsize,
        )
        nest = replace(nest, bounds=bounds, held=held, streamed=streamed)
        yield Mapping(split_groups(design, layer, nest), weights)


def _can_slide(design: Design, window: Window) -> bool:
    limits = design.shape.window
    return bool(
        limits
        and window.kernel != (1, 1)
        and window.dilation == (1, 1)
        and window.kernel[0] <= limits.lines
        and window.kernel[1] <= limits.columns
        and all(window.stride[n] <= min(limits.stride, window.kernel[n]) for n in (0, 1))
    )
