"""Concat, Pad and Gather as copies into views of the output. Later passes elide most copies."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import Concat, Convolution, Gather, Operator, Pad, Rescale
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError

MAX_GATHER_COPIES = 4096

type Run = tuple[int, int, int, int]
"""Output indices `start` to `stop`, and the first input index and the step that they read."""


def decompose_concat(operator: Concat) -> Iterator[Operator]:
    start = 0
    for operand in operator.operands:
        stop = start + operand.shape[operator.axis]
        yield _make_copy(operator, operand, operator.output.slice_axis(operator.axis, start, stop))
        start = stop


def decompose_pad(operator: Pad) -> Iterator[Operator]:
    interior = operator.output
    value = np.array(operator.value, interior.dtype)
    border = Tensor.from_array("padding", value, interior.quantization)
    for axis, (before, after) in enumerate(operator.widths):
        stop = interior.shape[axis] - after
        for region in (interior.slice_axis(axis, 0, before), interior.slice_axis(axis, stop, None)):
            if region.size:
                yield _make_copy(operator, border.broadcast_to(region.shape), region)
        interior = interior.slice_axis(axis, before, stop)
    yield _make_copy(operator, operator.input, interior)


def decompose_gather(operator: Gather) -> Iterator[Operator]:
    """A copy for each combination of runs. An axis that only repeats each index is a broadcast."""
    source, runs = operator.input, []
    repeats = [_count_repeats(indices) for indices in operator.indices]
    for indices, repeat in zip(operator.indices, repeats, strict=True):
        runs.append(list(_find_runs(indices[::repeat].tolist())))
    if (count := math.prod(map(len, runs))) > MAX_GATHER_COPIES:
        raise UnsupportedOnDeviceError(
            f"the indices need {count:,} copies; the limit is {MAX_GATHER_COPIES:,}"
        )
    for combination in itertools.product(*runs):
        piece, region = source, operator.output
        for axis, (start, stop, first, step) in enumerate(combination):
            region = region.slice_axis(axis, start * repeats[axis], stop * repeats[axis])
            piece = piece.slice_axis(axis, first, None, step or 1)
            piece = piece.slice_axis(axis, 0, stop - start if step else 1)
        lengths = [stop - start for start, stop, _, _ in combination]
        shape = [n for pair in zip(lengths, repeats, strict=True) for n in pair]
        piece = piece.reshape(*(n for length in piece.shape for n in (length, 1)))
        yield _make_copy(operator, piece.broadcast_to(shape), region.reshape(*shape))


def fold_padding(graph: Graph) -> list[tuple[Operator, Operator]]:
    """Each operator and its replacement: a convolution's window takes over a Pad of zeros."""
    pads = {operator.output: operator for operator in graph.operators if isinstance(operator, Pad)}
    pairs = [(operator, _fold_pad(operator, pads)) for operator in graph.operators]
    uses = replace(graph, operators=[folded for _, folded in pairs]).count_uses()
    return [pair for pair in pairs if pair[1].output not in pads or uses[pair[1].output]]


def _fold_pad(operator: Operator, pads: dict[Tensor, Pad]) -> Operator:
    if not (isinstance(operator, Convolution) and operator.input.root in pads):
        return operator
    image, pad = operator.input, pads[operator.input.root]
    source, padded = pad.input, pad.output
    is_zero_padding = (
        source.dtype == padded.dtype
        and source.quantization == padded.quantization
        and (image.quantization.zero_point == pad.value).all()
        and pad.clamp == (None, None)
    )
    if not is_zero_padding or padded.ndim != 4 or (image.base or image) is not padded:
        return operator
    for order in itertools.permutations(range(4)):
        view = padded.transpose(*order)
        batch, (top, bottom), (left, right), channel = (pad.widths[axis] for axis in order)
        is_image = (view.shape, view.strides) == (image.shape, image.strides)
        if is_image and not any((*batch, *channel)):
            first, second, third, fourth = operator.window.padding
            padding = first + top, second + left, third + bottom, fourth + right
            return replace(
                operator,
                input=source.transpose(*order).with_quantization(image.quantization),
                window=replace(operator.window, padding=padding),
            )
    return operator


def _make_copy(operator: Operator, source: Tensor, region: Tensor) -> Rescale:
    return Rescale(
        operator.name, source, output=region, clamp=operator.clamp, rounding=operator.rounding
    )


def _count_repeats(indices: Integers) -> int:
    """The largest count such that `indices` consist of groups of that many equal values."""
    return math.gcd(len(indices), *(np.flatnonzero(np.diff(indices)) + 1).tolist())


def _find_runs(indices: list[int]) -> Iterator[Run]:
    """Splits `indices` into arithmetic sequences."""
    start = 0
    while start < len(indices):
        stop = start + 1
        step = indices[stop] - indices[start] if stop < len(indices) else 1
        while stop < len(indices) and indices[stop] - indices[stop - 1] == step:
            stop += 1
        yield start, stop, indices[start], step
        start = stop
