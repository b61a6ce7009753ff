"""A mapping: one way to run a layer as loop nests, and the nests from which mappings start."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from myhdl_accel.compiler.tiling.loop_nest import (
    HeldAccessPattern,
    LoopBounds,
    LoopNest,
    StreamedAccessPattern,
)
from myhdl_accel.ir.layers import ConvolutionLayer, PoolLayer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.ir.views import Axis, get_axis_order, merge_axes
from myhdl_accel.ir.window import Window

_UNIT_AXIS: Axis = (1, (0, 0, 0))


@dataclass(frozen=True)
class PackedWeights:
    """A convolution's weights in the layout that a mapping reads."""

    tensor: Tensor
    pack: Callable[[], Array]
    """Gives the values of `tensor`. Only the chosen mapping is asked for them."""


@dataclass(frozen=True)
class Mapping:
    nests: list[LoopNest]
    weights: PackedWeights | None = None


def build_window_nests(layer: ConvolutionLayer | PoolLayer, zero: int) -> list[LoopNest]:
    """Nests with a run for each tap. The caller sets `run_bytes` and the held operand."""
    source, output, window = layer.input, layer.output, layer.window
    if source is None or window == Window():
        return build_row_nests(source, output, zero)
    batches, lines, columns, channels = output.shape
    _, height, width, input_channels = source.shape
    batch_step, line_step, pixel_step, _ = (n * source.dtype.itemsize for n in source.strides)
    pixel_bytes = input_channels * source.dtype.itemsize
    # The stride of an axis of length 1 is arbitrary, but padding is recognised by its offset.
    pixel_step = pixel_step if width > 1 else pixel_bytes
    line_step = line_step if height > 1 else width * abs(pixel_step)
    streamed = _bound_image((height, width), (line_step, pixel_step), pixel_bytes)
    streamed = replace(
        streamed,
        step=(window.stride[0] * line_step, window.stride[1] * pixel_step),
        tap_step=(window.dilation[0] * line_step, window.dilation[1] * pixel_step),
        start=(
            streamed.start[0] - window.padding[0] * line_step,
            streamed.start[1] - window.padding[1] * pixel_step,
        ),
        batch_step=batch_step * (batches > 1),
        zero=zero,
    )
    bounds = LoopBounds(batches, lines, columns, channels, 0, window.kernel)
    batch_results, line_results, pixel_results, _ = output.strides
    return [LoopNest(bounds, None, streamed, (batch_results, line_results, pixel_results))]


def build_row_nests(
    source: Tensor | None,
    output: Tensor,
    zero: int,
    held: Tensor | None = None,
    line_length: int | None = None,
    pixel_axis_count: int = 2,
) -> list[LoopNest]:
    """Nests in which each row of `output` comes from one row of `source`, at any rank.

    An instruction has three loops over rows, so each index of further axes takes a nest. With
    `line_length`, a single axis of rows is folded into lines of that many. With a
    `pixel_axis_count` of 1, the rows take only two of the loops.
    """
    row_shape, channels = output.shape[:-1], output.shape[-1]
    source_steps, held_steps = [0] * len(row_shape), [0] * len(row_shape)
    row_bytes, held_pattern = 0, None
    if source:
        source_steps = _get_byte_steps(source.broadcast_to((*row_shape, source.shape[-1])))[:-1]
        row_bytes = source.shape[-1] * source.dtype.itemsize
    if held:
        matrices = held.broadcast_to((*row_shape[:-1], *held.shape[-2:]))
        *held_steps, held_row_step, _ = _get_byte_steps(matrices)
        held_steps, held_pattern = [*held_steps, 0], HeldAccessPattern(held_row_step)
    order = [axis for axis in get_axis_order(output) if axis < len(row_shape)]
    columns = (row_shape, source_steps, held_steps, output.strides)
    axes = merge_axes(*([column[axis] for axis in order] for column in columns))

    pixel_axes = sorted(axis for axis in axes if axis[1][1] == 0)[-pixel_axis_count:]
    outer_axes = list(axes)
    for axis in pixel_axes:
        outer_axes.remove(axis)
    *unrolled_axes, (batches, batch_steps) = sorted(outer_axes) or [_UNIT_AXIS]
    pixel_axes.sort(key=lambda axis: -axis[1][2])

    nests = []
    for index in itertools.product(*(range(length) for length, _ in unrolled_axes)):
        for first_row, line_axis, column_axis in _split_pixels(pixel_axes, line_length):
            terms = [*zip(index, unrolled_axes, strict=True), (first_row, column_axis)]
            offsets = [sum(n * steps[role] for n, (_, steps) in terms) for role in range(3)]
            (lines, line_steps), (width, column_steps) = line_axis, column_axis
            streamed = _bound_image((lines, width), (line_steps[0], column_steps[0]), row_bytes)
            streamed = replace(
                streamed, offset=streamed.offset + offsets[0], batch_step=batch_steps[0], zero=zero
            )
            nests.append(
                LoopNest(
                    LoopBounds(batches, lines, width, channels, row_bytes),
                    held_pattern
                    and replace(held_pattern, batch_step=batch_steps[1], offset=offsets[1]),
                    streamed if source else replace(streamed, image_bytes=0),
                    (batch_steps[2], line_steps[2], column_steps[2]),
                    offsets[2],
                )
            )
    return nests


def _get_byte_steps(tensor: Tensor) -> list[int]:
    return [stride * tensor.dtype.itemsize for stride in tensor.strides]


def _split_pixels(axes: list[Axis], line_length: int | None) -> Iterator[tuple[int, Axis, Axis]]:
    """For each nest: its first index on the column axis, its line axis and its column axis."""
    if len(axes) == 2:
        yield 0, axes[0], axes[1]
        return
    length, steps = axes[0] if axes else _UNIT_AXIS
    width = line_length or 1
    line_steps = tuple(width * step for step in steps)
    lines, remainder = divmod(length, width)
    if lines:
        yield 0, (lines, line_steps), (width, steps)
    if remainder:
        yield lines * width, (1, line_steps), (remainder, steps)


def _bound_image(
    size: tuple[int, int], steps: tuple[int, int], pixel_bytes: int
) -> StreamedAccessPattern:
    """Offsets count from the pixel with the lowest address, as a negative one is padding."""
    spans = [(length - 1) * step for length, step in zip(size, steps, strict=True)]
    start = -min(spans[0], 0), -min(spans[1], 0)
    return StreamedAccessPattern(
        abs(spans[0]) + 1, abs(spans[1]) + pixel_bytes, steps, start=start, offset=-sum(start)
    )
