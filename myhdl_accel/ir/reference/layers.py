"""The results that a list of layers must give."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.layers import ConvolutionLayer, Layer, MatMulLayer, PoolLayer, RowLayer
from myhdl_accel.ir.reference.epilogue import Wide, trace_epilogue
from myhdl_accel.ir.reference.floats import evaluate_float_layer
from myhdl_accel.ir.reference.sums import (
    Blocks,
    compute_convolution_sums,
    compute_pooling_sums,
    compute_product_sums,
)
from myhdl_accel.ir.tensor import Integers, Tensor
from myhdl_accel.util.errors import SumOverflowError

_SUM_BITS = {1: 32, 2: 48, 4: 32, 8: 48}
"""By the bytes of an output, narrow or wide."""
_WIDEST_OPERAND_BYTES = 2
_SMALL_LAYER_ELEMENTS = 1 << 16
_small_layer_lock = threading.Lock()
"""NumPy releases the GIL in each call. On small arrays, passing it between threads takes longer
than the calls, so one thread at a time evaluates a small layer."""


@dataclass
class Evaluation:
    buffers: dict[Tensor, Integers]
    saturated_counts: Counter[Layer] = field(default_factory=Counter)
    """By layer: the results that lay beyond its `saturation_limits`."""

    def get_values(self, tensor: Tensor) -> Integers:
        return tensor.data if tensor.is_constant else tensor.apply_view(self.buffers[tensor.root])


def evaluate_layers(
    layers: Iterable[Layer], inputs: Mapping[Tensor, Integers] | None = None
) -> Evaluation:
    """`inputs` has the values of each buffer that is neither constant nor written."""
    evaluation = Evaluation(dict(inputs or {}))
    for layer in layers:
        root = layer.output.root
        if root not in evaluation.buffers:
            evaluation.buffers[root] = np.zeros(root.shape, root.dtype)
        element_count = sum(tensor.size for tensor in (*layer.operands, layer.output))
        element_count += layer.weights.size if isinstance(layer, ConvolutionLayer) else 0
        with _small_layer_lock if element_count <= _SMALL_LAYER_ELEMENTS else nullcontext():
            _evaluate_layer(layer, evaluation)
    return evaluation


def _evaluate_layer(layer: Layer, evaluation: Evaluation) -> None:
    output = evaluation.get_values(layer.output)
    if layer.summation:
        evaluate_float_layer(layer, [*map(evaluation.get_values, layer.operands)], output)
        return
    narrow = output.dtype if output.itemsize <= _WIDEST_OPERAND_BYTES else None
    epilogue = layer.epilogue or (None if narrow is None else Epilogue())
    side = evaluation.get_values(layer.side) if layer.side else None
    low, high = layer.saturation_limits
    for block, values in _compute_sums(layer, evaluation):
        _check_overflow(layer, values)
        if epilogue:
            operands, sum_bits = None if side is None else side[block], _SUM_BITS[output.itemsize]
            unlimited, values = trace_epilogue(epilogue, values, operands, narrow, sum_bits)
            below = 0 if low is None else np.count_nonzero(unlimited < low)
            above = 0 if high is None else np.count_nonzero(unlimited > high)
            evaluation.saturated_counts[layer] += int(below + above)
            _check_overflow(layer, values)
        output[block] = values


def _compute_sums(layer: Layer, evaluation: Evaluation) -> Blocks:
    operands = [evaluation.get_values(tensor) for tensor in layer.operands]
    if isinstance(layer, MatMulLayer):
        return compute_product_sums(layer, *operands)
    if isinstance(layer, ConvolutionLayer):
        return compute_convolution_sums(layer, operands[0], layer.weights.data)
    if isinstance(layer, RowLayer):
        layer = PoolLayer(layer.name, layer.input, input_zero=layer.input_zero, output=layer.output)
    assert isinstance(layer, PoolLayer)
    return compute_pooling_sums(layer, next(iter(operands), None))


def _check_overflow(layer: Layer, values: Wide) -> None:
    bits = _SUM_BITS[layer.output.dtype.itemsize]
    if values.min() < -(1 << bits - 1) or values.max() >= 1 << bits - 1:
        raise SumOverflowError(f"overflow: a result of {layer.name} does not fit in {bits} bits")
