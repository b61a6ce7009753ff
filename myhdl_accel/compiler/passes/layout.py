"""Layout: puts each tensor in a buffer, so that each layer reads and writes contiguous rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from myhdl_accel.compiler.passes.copies import build_copy
from myhdl_accel.compiler.passes.limits import MAX_TAPS
from myhdl_accel.compiler.passes.storage import StorageMap
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer, PoolLayer, RowLayer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import (
    flatten_view,
    get_axis_order,
    get_common_shape,
    get_direct_view,
    get_extent,
    invert_view,
    is_permutation,
    make_strided_view,
    remove_broadcast,
    replace_root,
)
from myhdl_accel.spec.design import Design

MAX_EXTENT_RATIO = 2
"""An output and its side operand have equal strides. This bounds the gaps that one may copy."""


@dataclass(frozen=True)
class IoBinding:
    """An input or output of the graph, and the direct view of a buffer that holds its elements."""

    name: str
    tensor: Tensor
    storage: Tensor


@dataclass(frozen=True)
class LaidOutGraph:
    layers: Sequence[Layer]
    inputs: Sequence[IoBinding]
    outputs: Sequence[IoBinding]


def assign_layouts(
    design: Design,
    layers: Sequence[Layer],
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
) -> LaidOutGraph:
    assigner = _LayoutAssigner(design, layers)
    for layer in layers:
        assigner.add_layer(layer)
    output_bindings = [assigner.bind_output(name, tensor) for name, tensor in outputs.items()]
    input_bindings = [
        b for name, tensor in inputs.items() for b in assigner.bind_input(name, tensor)
    ]
    return LaidOutGraph(assigner.memory.layers, input_bindings, output_bindings)


class _LayoutAssigner:
    def __init__(self, design: Design, layers: Sequence[Layer]) -> None:
        self._design = design
        self.memory = StorageMap(design, {layer.output.root for layer in layers})
        self._first_reads = {
            operand.root: operand
            for layer in reversed(layers)
            if not (isinstance(layer, PoolLayer) and layer.is_elementwise)
            for operand in layer.operands
        }
        """By root: the view that is read by the first layer to need a certain axis contiguous."""
        self._aligned_roots = {
            tensor.root
            for layer in layers
            if isinstance(layer, RowLayer) or _reads_channel_blocks(design, layer)
            for tensor in (*layer.operands, layer.output)
        }
        """These are accessed a word per row at a time, which takes two cycles unless aligned."""

    def add_layer(self, layer: Layer) -> None:
        match layer:
            case MatMulLayer():
                operands = self._match_reduction_order(layer.operands)
                streamed, held = (self._read_rows(x, layer, True) for x in operands)
                layer = replace(layer, streamed=streamed, held=held)
            case RowLayer():
                layer = replace(layer, input=self._read_rows(layer.input, layer, True))
            case PoolLayer() if layer.is_elementwise:
                layer = self._match_axis_order(layer)
                if layer.input and not layer.side and layer.has_uniform_epilogue:
                    self._add_copy(layer, layer.input)
                    return
                layer = replace(layer, input=layer.input and self._read_rows(layer.input, layer))
            case PoolLayer():
                layer = self._move_channels_to_lines(layer)
                layer = replace(layer, input=self._read_image(layer))
            case ConvolutionLayer():
                if layer.groups == 1:
                    image, weights = self._match_reduction_order((layer.input, layer.weights))
                    layer = replace(layer, input=image, weights=weights)
                layer = replace(layer, input=self._read_image(layer))
        self._write_output(layer)

    def bind_input(self, name: str, tensor: Tensor) -> Iterator[IoBinding]:
        """A storage that no strides describe is a copy, which the accelerator fills."""
        storages = self.memory.storages[tensor] or [self.memory.create_buffer(tensor)]
        return (IoBinding(name, tensor, flat) for flat in map(_split_axes, storages) if flat)

    def bind_output(self, name: str, tensor: Tensor) -> IoBinding:
        """An image gives an output as an offset and strides that are not negative."""
        memory, cause = self.memory, PoolLayer(name, None, output=tensor)
        if memory.is_from_host(tensor):
            source = self._read_rows(
                tensor.reshape(*tensor.shape, 1) if not tensor.ndim else tensor, cause
            )
        else:
            source = next(memory.locate(tensor))
            if (flat := _split_axes(source)) and min(flat.strides, default=0) >= 0:
                return IoBinding(name, tensor, flat)
        storage = memory.create_buffer(tensor)
        memory.copy(source, storage, cause)
        return IoBinding(name, tensor, storage)

    def _read_rows(self, view: Tensor, reader: Layer, aligns_rows: bool = False) -> Tensor:
        unique = remove_broadcast(view, range(view.ndim - 1))
        target = self.memory.create_buffer(unique, aligns_rows)
        return self.memory.read(unique, _has_rows, target, reader).broadcast_to(view.shape)

    def _read_image(self, layer: ConvolutionLayer | PoolLayer) -> Tensor:
        assert layer.input
        if max(layer.window.padding) <= 0:
            return self._read_rows(layer.input, layer)
        target = self.memory.create_buffer(layer.input)
        return self.memory.read(layer.input, _has_distinct_pixels, target, layer)

    def _write_output(self, layer: Layer) -> None:
        memory, view, side = self.memory, layer.output, layer.side

        def is_usable(direct: Tensor) -> bool:
            return _has_rows(direct) and (side is None or _is_compact(direct))

        output = None
        if not memory.storages[view.root]:
            output = self._create_output_storage(view, side)
        output = output or memory.find_direct(view, is_usable)
        staging = output or memory.create_buffer(view)
        layer = replace(layer, output=staging)
        if side:
            target = self._create_buffer_like(side, staging)
            layer = layer.with_side(
                memory.read(side, lambda x: _has_same_strides(x, staging), target, layer)
            )
        memory.layers.append(layer)
        if output is None:
            memory.copy(staging, next(memory.locate(view)), layer)

    def _create_output_storage(self, view: Tensor, side: Tensor | None) -> Tensor | None:
        """Lays out the root of `view`. Returns `view` in it, if `view` is all of the root."""
        memory = self.memory
        preferred = self._create_preferred_storage(view)
        direct = preferred and get_direct_view(replace_root(view, preferred))
        if not (direct and _has_rows(direct)):
            preferred = direct = None
        if not is_permutation(view):
            memory.storages[view.root].append(preferred or memory.create_root_storage(view))
            return None
        stored_side = side and memory.find_direct(side, lambda x: _has_rows(x) and _is_compact(x))
        output = self._create_buffer_like(view, stored_side) if stored_side else direct
        output = output or memory.create_buffer(view)
        memory.add_storage(view, output)
        return output

    def _create_preferred_storage(self, view: Tensor) -> Tensor | None:
        """Storage for the root of `view` that suits the first reader. It is not recorded."""
        if (read := self._first_reads.get(view.root)) is None:
            return None
        if is_permutation(view) and is_permutation(read):
            aligns_rows = view.root in self._aligned_roots
            return invert_view(read, self.memory.create_buffer(read, aligns_rows))
        return self.memory.create_root_storage(read)

    def _create_buffer_like(self, tensor: Tensor, layout: Tensor) -> Tensor:
        if _has_same_strides(dense := self.memory.create_buffer(tensor), layout):
            return dense
        buffer = self.memory.create_buffer(Tensor(tensor.name, (get_extent(layout),), tensor.dtype))
        return make_strided_view(buffer, layout.shape, layout.strides)

    def _add_copy(self, layer: PoolLayer, source: Tensor) -> None:
        """An element-wise layer that treats all elements alike can change the layout as it goes."""
        memory, view = self.memory, layer.output
        stored = self._read_rows(source, layer) if memory.is_from_host(source) else None
        output = None if memory.storages[view.root] else self._create_output_storage(view, None)
        copy = replace(
            layer,
            input=stored or memory.find_direct(source, _has_rows) or next(memory.locate(source)),
            output=output or next(memory.locate(view)),
        )
        memory.layers += build_copy(self._design, copy)

    def _match_reduction_order(self, operands: Sequence[Tensor]) -> Sequence[Tensor]:
        """A sum is the same in any order, so weights follow a flattened or shuffled result."""
        results = [x for x in operands if not self.memory.is_from_host(x)]
        if len(results) != 1:
            return operands
        row, outer_axes = next(self.memory.locate(results[0])), range(results[0].ndim - 1)
        for axis in outer_axes:
            row = row.slice_axis(axis, 0, 1)
        flat = flatten_view(row)
        if flat is None or get_direct_view(row):
            return operands
        order = [*outer_axes, *(len(outer_axes) + axis for axis in get_axis_order(flat))]
        return [
            x.reshape(*x.shape[:-1], *flat.shape).transpose(*order).reshape(*x.shape)
            for x in operands
        ]

    def _match_axis_order(self, layer: PoolLayer) -> PoolLayer:
        """Transposes an element-wise layer into the order in which its tensors lie in memory."""
        shape = layer.output.shape
        if not layer.has_uniform_epilogue:
            lead = next(filter(None, map(get_direct_view, self._find_layouts(layer))), layer.output)
            order = [axis for axis in get_axis_order(lead) if axis != len(shape) - 1]
            return layer.map_tensors(lambda tensor: tensor.transpose(*order, len(shape) - 1))
        flat = next(filter(None, map(_split_axes, self._find_layouts(layer))), None)
        split_shape = flat and get_common_shape(flat.shape, shape)
        if not (flat and split_shape):
            return layer.map_tensors(lambda x: x.reshape(*[n for n in shape if n > 1] or [1]))
        flat = flat.reshape(*split_shape)
        order = get_axis_order(flat)
        if 0 in flat.strides:  # A broadcast axis has no position in memory, so it keeps its own.
            order = [*sorted(order[:-1]), order[-1]]
        return layer.map_tensors(lambda tensor: tensor.reshape(*split_shape).transpose(*order))

    def _find_layouts(self, layer: PoolLayer) -> Iterator[Tensor]:
        """Tensors of `layer` in memory, from the one whose order it costs most to change."""
        if layer.side and not self.memory.is_from_host(layer.side):
            yield from self.memory.locate(layer.side)
        yield from self.memory.locate(layer.output)
        if layer.input and not layer.input.is_constant:
            yield from self.memory.locate(layer.input)
        if preferred := self._create_preferred_storage(layer.output):
            yield replace_root(layer.output, preferred)

    def _move_channels_to_lines(self, layer: PoolLayer) -> PoolLayer:
        """A reduction along the contiguous axis treats each other element as an image line."""
        source, memory = layer.input, self.memory
        assert source
        batches, height, width, channels = source.shape
        is_global = layer.window.kernel == (height, width) and layer.output.shape[1:3] == (1, 1)
        if not is_global or any(layer.window.padding) or not layer.has_uniform_epilogue:
            return layer
        if layer.reduction == "max" and height * width > MAX_TAPS:
            return layer
        lines = source.move_axis(3, 1).reshape(batches, channels, height * width)
        if memory.find_direct(source, _has_rows) or not memory.find_direct(lines, _has_rows):
            return layer
        window = replace(layer.window, kernel=(1, height * width), stride=(1, 1))
        layer = layer.select_channels(np.zeros(1, int))
        layer = layer.map_output(lambda tensor: tensor.reshape(batches, channels, 1, 1))
        return replace(layer, input=lines.reshape(*lines.shape, 1), window=window)


def _reads_channel_blocks(design: Design, layer: Layer) -> bool:
    is_depthwise = isinstance(layer, ConvolutionLayer) and layer.weights.shape[-1] == 1
    is_pooling = isinstance(layer, PoolLayer) and not layer.is_elementwise
    return (is_depthwise or is_pooling) and layer.operands[0].shape[-1] > design.sizes.pool_lanes


def _has_rows(direct: Tensor) -> bool:
    return direct.strides[-1] == 1 or direct.shape[-1] == 1


def _has_distinct_pixels(image: Tensor) -> bool:
    """The DMA recognises padding by its offset, so no two lines or columns may overlap."""
    (_, height, width, channels), (_, line_stride, pixel_stride, _) = image.shape, image.strides
    has_distinct_lines = height == 1 or line_stride != 0
    return _has_rows(image) and has_distinct_lines and (width == 1 or abs(pixel_stride) >= channels)


def _is_compact(direct: Tensor) -> bool:
    is_ascending = all(s > 0 for n, s in zip(direct.shape, direct.strides, strict=True) if n > 1)
    return is_ascending and get_extent(direct) <= MAX_EXTENT_RATIO * direct.size


def _has_same_strides(first: Tensor, second: Tensor) -> bool:
    axes = zip(first.shape, first.strides, second.strides, strict=True)
    return first.shape == second.shape and all(length == 1 or a == b for length, a, b in axes)


def _split_axes(view: Tensor) -> Tensor | None:
    """A direct view of the same elements, with each axis split that has no single stride."""
    flat = get_direct_view(view) or flatten_view(view)
    if flat is None or flat.shape == view.shape:
        return flat
    return flat.reshape(*get_common_shape(flat.shape, view.shape) or flat.shape)
