"""The layers that copy one strided view of memory to another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer, PoolLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import (
    flatten_view,
    get_axis_order,
    get_common_shape,
    make_strided_view,
    merge_axes,
)
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.design import Design

MAX_SELECTION_STRIDE = 8
"""The engine takes this many times as long as a plain copy to pick or interleave elements."""


def build_copy(design: Design, layer: PoolLayer) -> Iterator[Layer]:
    """Layers for an element-wise `layer` with a uniform epilogue, between any views of buffers."""
    source, destination = layer.input, flatten_view(layer.output)
    assert source and destination

    def stage(tensor: Tensor) -> tuple[Tensor, Iterator[Layer]]:
        staging = Tensor(tensor.name, tensor.shape, tensor.dtype)
        copy = PoolLayer(layer.name, tensor, output=staging, operators=layer.operators)
        return staging, build_copy(design, copy)

    flat = flatten_view(source)
    if flat is None:
        assert source.base
        staging, layers = stage(source.base)
        yield from layers
        flat = replace(source, base=staging)
    shape = get_common_shape(
        *([n for n, _ in merge_axes(x.shape, x.strides)] for x in (flat, destination))
    )
    if shape is None:
        flat, layers = stage(flat)
        yield from layers
        shape = destination.shape
    source, destination = flat.reshape(*shape), destination.reshape(*shape)
    operand_type = np.dtype(f"u{design.formats.streamed.storage_bytes}")
    if source.dtype.itemsize > operand_type.itemsize:
        source, destination = (x.split_elements(operand_type) for x in (source, destination))
    yield from _copy_strided(design, layer, source, destination)


def _copy_strided(
    design: Design, layer: PoolLayer, source: Tensor, destination: Tensor
) -> Iterator[Layer]:
    """The DMA moves only contiguous rows, so the engine does every other rearrangement."""
    order = get_axis_order(destination)
    source, destination = source.transpose(*order), destination.transpose(*order)
    axes = merge_axes(source.shape, source.strides, destination.strides)
    if not axes or axes[-1][1][1] != 1:
        axes.append((1, (1, 1)))
    row_length, (row_stride, _) = axes[-1]
    is_short = row_length <= min(MAX_SELECTION_STRIDE, design.shape.lanes // 2)
    is_selection = 0 <= row_stride <= (0 if is_short else MAX_SELECTION_STRIDE)
    if row_stride != 1 and not is_selection:
        # The axis that is contiguous in the source goes second to last.
        contiguous = next((axis for axis in axes if axis[1][0] == 1), None)
        axes = [axis for axis in axes if axis is not contiguous]
        axes.insert(-1, contiguous or (1, (1, 1)))
    shape = [length for length, _ in axes]
    source, destination = (
        make_strided_view(tensor, shape, [steps[role] for _, steps in axes])
        for role, tensor in enumerate((source, destination))
    )
    if row_stride == 1:
        yield replace(layer, input=source, output=destination)
    elif is_selection:
        yield from _select_elements(design, layer, source, destination)
    elif is_short and destination.ndim <= 3 and destination.strides[-2] == row_length:
        yield from _interleave(design, layer, source, destination)
    else:
        yield from _transpose(design, layer, source, destination)


def _split_into_blocks(
    source: Tensor, destination: Tensor, axis: int, block_length: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Both tensors with `axis` as (blocks, `block_length`), and then with the remainder."""
    shape, length = source.shape, source.shape[axis]
    split = length - length % block_length
    for start, stop in ((0, split), (split, length)):
        if start < stop:
            blocks = *shape[:axis], -1, min(block_length, stop - start), *shape[axis:][1:]
            yield (
                source.slice_axis(axis, start, stop).reshape(*blocks),
                destination.slice_axis(axis, start, stop).reshape(*blocks),
            )


def _select_elements(
    design: Design, layer: PoolLayer, source: Tensor, destination: Tensor
) -> Iterator[Layer]:
    """The span of each block streams past a matrix that picks its elements, or repeats one."""
    stride = source.strides[-1]
    block_length = design.shape.lanes if stride else source.shape[-1]
    for blocks, output in _split_into_blocks(source, destination, -1, block_length):
        span = (blocks.shape[-1] - 1) * stride + 1
        streamed = make_strided_view(blocks, (*blocks.shape[:-1], span), (*blocks.strides[:-1], 1))
        selection = _make_constant(np.eye(span)[np.arange(blocks.shape[-1]) * stride], blocks)
        yield _make_product(layer, streamed, selection, output, (layer.input_zero, 0))


def _interleave(
    design: Design, layer: PoolLayer, source: Tensor, destination: Tensor
) -> Iterator[Layer]:
    """A few rows become one, as in a channel shuffle: each is a tap of a convolution."""
    row_count = source.shape[-1]
    for blocks, output in _split_into_blocks(source, destination, -2, design.shape.vector):
        block_count, length = blocks.shape[-3:-1]
        image = blocks.reshape(-1, block_count, length, row_count).transpose(1, 0, 3, 2)
        selection = np.eye(length * row_count, dtype=source.dtype).reshape(-1, 1, length, row_count)
        yield ConvolutionLayer(
            layer.name,
            image,
            Tensor.from_array("selection", selection.swapaxes(2, 3)),
            Window((1, row_count)),
            input_zero=layer.input_zero,
            output=output.reshape(-1, block_count, 1, length * row_count).transpose(1, 0, 2, 3),
            epilogue=layer.epilogue,
            saturation_limits=layer.saturation_limits,
            operators=layer.operators,
        )


def _transpose(
    design: Design, layer: PoolLayer, source: Tensor, destination: Tensor
) -> Iterator[Layer]:
    """Blocks of the source are held, and an identity matrix streams past them."""
    for blocks, output in _split_into_blocks(source, destination, -2, design.shape.vector):
        identity = _make_constant(np.eye(blocks.shape[-2]), blocks)
        yield _make_product(
            layer, identity, blocks.move_axis(-1, -2), output, (0, layer.input_zero)
        )


def _make_constant(matrix: np.ndarray, like: Tensor) -> Tensor:
    values = matrix.astype(like.dtype).reshape((1,) * (like.ndim - 2) + matrix.shape)
    return Tensor.from_array("selection", values)


def _make_product(
    layer: PoolLayer, streamed: Tensor, held: Tensor, output: Tensor, zero_points: tuple[int, int]
) -> MatMulLayer:
    return MatMulLayer(
        layer.name,
        streamed,
        held,
        *zero_points,
        output=output,
        epilogue=layer.epilogue,
        saturation_limits=layer.saturation_limits,
        operators=layer.operators,
    )
