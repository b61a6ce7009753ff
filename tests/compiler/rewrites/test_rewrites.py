"""Each rewrite gives the results of the layer that it replaces, whether or not it is faster."""

import numpy as np
import pytest

from myhdl_accel.compiler.rewrites.registry import REWRITES
from myhdl_accel.ir.layers import ConvolutionLayer, PoolLayer
from myhdl_accel.ir.reference.layers import evaluate_layers
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.soak.check import run_and_verify
from myhdl_accel.soak.layers import RandomLayers
from tests.support.designs import LARGE


def draw_narrow_layer(seed):
    """A convolution, a pooling or an element-wise pass, with few channels."""
    random = RandomLayers(LARGE, seed, kernel=5)
    batches, size = (9, 5) if seed % 4 == 0 else (2, 30)
    shape = [random.draw_count(maximum) for maximum in (batches, size, size, 4)]
    image = random.draw_tensor("image", *shape)
    if seed % 13 == 0:
        window = Window((shape[1] if seed % 2 else 1, shape[2]))
        output = Tensor(
            "maxima", (shape[0], *window.get_output_size(*shape[1:3]), shape[3]), random.wide
        )
        return PoolLayer("global", image, window, "max", 3, output=output)
    if seed % 17 == 0:
        signal = random.draw_tensor("signal", 2, 1, 4, 40 + size)
        window = Window((1, 3), (2, 2), (0, 1, 1, 0))
        output = Tensor("sums", (2, 1, 2, signal.shape[3]), random.wide)
        return PoolLayer("signal", signal, window, "sum", 3, output=output)
    if seed % 3 == 0:
        return random.draw_pool(image)
    if seed % 7 == 0:
        if seed % 2:
            image = image.slice_axis(1, 0, 1).slice_axis(2, 0, 1).broadcast_to(shape)
        output = Tensor("sums", shape, random.wide)
        return random.add_epilogue(PoolLayer("pass", image, input_zero=3, output=output), 1)
    if seed % 11 == 0:
        window = Window((5, 3), (2, 1), (2, 1, 0, 2))
        weights = random.draw_tensor("w", 40, 5, 3, shape[3])
        size = window.get_output_size(12, 9)
        output = Tensor("sums", (1, *size, 40), random.wide)
        image = random.draw_tensor("x", 1, 12, 9, shape[3])
        return ConvolutionLayer("first", image, weights, window, 1, 5, 7, output=output)
    return random.draw_convolution(image)


@pytest.mark.parametrize("rewrite", REWRITES, ids=lambda rewrite: rewrite.__name__)
def test_a_rewrite_keeps_the_results(rewrite):
    checked_count = 0
    for seed in range(400):
        layer = draw_narrow_layer(seed)
        for parts in rewrite(LARGE, layer):
            expected = evaluate_layers([layer]).get_values(layer.output)
            actual = evaluate_layers(parts).get_values(layer.output)
            np.testing.assert_array_equal(actual, expected, f"seed {seed}")
            tensors = [tensor for part in parts for tensor in (*part.inputs, part.output)]
            assert all(tensor.base in (None, tensor.root) for tensor in tensors)
            checked_count += 1
        if checked_count >= 30:
            break
    assert checked_count >= 5


def test_the_hardware_runs_the_chosen_rewrites():
    for seed in range(60):
        run_and_verify(
            LARGE, [draw_narrow_layer(seed)], backend="verilator", stall=0.2 * (seed % 2)
        )
