"""A transposed convolution as one convolution for each phase of its stride.

The output pixels of a phase are `stride` apart, and use only the taps that meet an input pixel,
so no multiplier works on an inserted zero.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from myhdl_accel.compiler.passes.decomposition.parameters import transform_output
from myhdl_accel.ir.operators import Convolution, Operator, TransposedConvolution
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Pair, Window
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def decompose_transposed_convolution(operator: TransposedConvolution) -> Iterator[Operator]:
    weights, stride = operator.weights, operator.window.stride
    if not weights.is_constant:
        raise UnsupportedOnDeviceError(f"the weights {weights.name} are not constant")
    phase_counts = [min(stride[axis], operator.output.shape[1 + axis]) for axis in (0, 1)]
    for phase in itertools.product(range(phase_counts[0]), range(phase_counts[1])):
        part = transform_output(operator, partial(_select_phase, phase=phase, stride=stride))
        (lines, line_dilation, top, bottom), (columns, column_dilation, left, right) = (
            _find_taps(operator, axis, phase[axis], part.output.shape[1 + axis]) for axis in (0, 1)
        )
        values = weights.data[:, lines or [0]][:, :, columns or [0]]
        if not (lines and columns):
            values[...] = weights.quantization.zero_point
        kernel = values.shape[1], values.shape[2]
        members: dict[str, Any] = vars(part) | {
            "weights": Tensor.from_array(weights.name, np.asarray(values), weights.quantization),
            "window": Window(
                kernel, (1, 1), (top, left, bottom, right), (line_dilation, column_dilation)
            ),
        }
        yield Convolution(**members)


def _select_phase(tensor: Tensor, phase: tuple[int, ...], stride: Pair) -> Tensor:
    return tensor.slice_axis(1, phase[0], None, stride[0]).slice_axis(2, phase[1], None, stride[1])


def _find_taps(
    operator: TransposedConvolution, axis: int, phase: int, output_count: int
) -> tuple[list[int], int, int, int]:
    """A phase's taps in the order of the input, their dilation, and the padding on both sides."""
    window = operator.window
    stride, dilation, position = window.stride[axis], window.dilation[axis], window.padding[axis]
    position += phase
    taps = [
        n for n in reversed(range(window.kernel[axis])) if (position - n * dilation) % stride == 0
    ]
    input_dilation = dilation // math.gcd(stride, dilation)
    before = (taps[0] * dilation - position) // stride if taps else 0
    span = max(0, len(taps) - 1) * input_dilation + 1
    after = output_count + span - 1 - before - operator.input.shape[1 + axis]
    return taps, input_dilation, before, after
