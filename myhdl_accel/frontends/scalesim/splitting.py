"""Splits a layer that is too large for one program into layers that each compute a part of it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from myhdl_accel.frontends.limits import MAX_ELEMENTS
from myhdl_accel.frontends.scalesim.graph import get_tensor_shapes
from myhdl_accel.frontends.scalesim.topology_file import LayerShape
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div
from myhdl_accel.spec.sizes import MAX_IMAGE_BYTES
from myhdl_accel.util.errors import InputError

MAX_LAYER_ELEMENTS = 1 << 36
MAX_UNSPLIT_BYTES = MAX_IMAGE_BYTES * 15 // 16
"""The rest of an image is for instructions, channel records and padding."""
MAX_PART_ELEMENTS = 1 << 26
"""Far below the limit of a program, since verification needs many bytes per element."""


def check_layer_size(layer: LayerShape) -> None:
    if (elements := _count_elements(layer)) > MAX_LAYER_ELEMENTS:
        raise InputError(
            f"the tensors of {layer.name} would have {elements:,} elements; "
            f"the limit is {MAX_LAYER_ELEMENTS:,}"
        )


def split_layer(layer: LayerShape, design: Design) -> list[LayerShape]:
    """Return `layer` alone if it fits a program. A sum is never split, so no part needs another.

    Each step halves the axis of the output that leaves the smallest part, and so rereads least.
    """
    if _count_elements(layer) <= MAX_ELEMENTS and count_bytes(layer, design) <= MAX_UNSPLIT_BYTES:
        return [layer]
    lengths = _get_output_lengths(layer)
    tile = list(lengths)
    while _count_elements(_resize_layer(layer, tile)) > MAX_PART_ELEMENTS and max(tile) > 1:
        halved = (
            [*tile[:axis], ceil_div(length, 2), *tile[axis + 1 :]]
            for axis, length in enumerate(tile)
            if length > 1
        )
        tile = min(halved, key=lambda option: _count_elements(_resize_layer(layer, option)))
    part_lengths = (
        [min(step, length - start) for start in range(0, length, step)]
        for length, step in zip(lengths, tile, strict=True)
    )
    parts = list(itertools.product(*part_lengths))
    return [
        replace(_resize_layer(layer, part), name=f"{layer.name}, part {number} of {len(parts)}")
        for number, part in enumerate(parts, 1)
    ]


def _get_output_lengths(layer: LayerShape) -> tuple[int, ...]:
    """Return the batch size, the height, the width, the groups and the channels per group."""
    return layer.batch, *layer.output_size, layer.groups, layer.output_channels // layer.groups


def _resize_layer(layer: LayerShape, output_lengths: Sequence[int]) -> LayerShape:
    batch, height, width, groups, group_channels = output_lengths
    input_height, input_width = (
        (length - 1) * layer.stride[axis] + layer.kernel[axis]
        for axis, length in enumerate((height, width))
    )
    return replace(
        layer,
        batch=batch,
        input_size=(input_height, input_width),
        groups=groups,
        input_channels=layer.input_channels // layer.groups * groups,
        output_channels=group_channels * groups,
    )


def _count_elements(layer: LayerShape) -> int:
    return sum(map(math.prod, get_tensor_shapes(layer)))


def count_bytes(layer: LayerShape, design: Design) -> int:
    inputs, weights, outputs = map(math.prod, get_tensor_shapes(layer))
    output_bits = design.bits if design.vector_lanes else design.formats.sum.storage_bits
    return ((inputs + weights) * design.bits + outputs * output_bits) // 8
