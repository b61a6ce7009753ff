import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from myhdl_accel.ir.epilogue import Epilogue, Side
from myhdl_accel.ir.layers import ConvolutionLayer, MatMulLayer, PoolLayer
from myhdl_accel.ir.reference import sums
from myhdl_accel.ir.reference.epilogue import scale_values
from myhdl_accel.ir.reference.layers import evaluate_layers
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.window import Window
from myhdl_accel.spec.instruction import Combine
from myhdl_accel.util.errors import SumOverflowError
from tests.support.windows import gather_windows


def make_constant(values, dtype=np.int8):
    return Tensor.from_array("constant", np.asarray(values, dtype))


def make_output(shape, dtype=np.int32):
    return Tensor("output", tuple(shape), np.dtype(dtype))


def evaluate_output(layer):
    return evaluate_layers([layer]).get_values(layer.output)


@pytest.fixture(params=[40, 700, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(sums, "BLOCK_VALUES", request.param)


@pytest.mark.parametrize("bits", [8, 30, 49])
def test_scaling_rounds_once_half_to_even(bits):
    rng = np.random.default_rng(bits)
    values = rng.integers(-(1 << bits), 1 << bits, 500) >> 4 << 4
    multipliers = rng.integers(-(1 << 31), 1 << 31, 500) >> rng.integers(0, 32, 500)
    shifts = rng.integers(0, 64, 500)
    exact = [
        round(Fraction(int(v) * int(m), 1 << int(s)))
        for v, m, s in zip(values, multipliers, shifts, strict=True)
    ]
    assert scale_values(values, multipliers, shifts).tolist() == [
        max(-(2**60), min(2**60, e)) for e in exact
    ]


@pytest.mark.parametrize("batches", [(1, 3), (3, 1), (3, 3)])
def test_products(any_block_size, batches):
    rng = np.random.default_rng(1)
    x = rng.integers(0, 65536, (batches[0], 5, 70))
    w = rng.integers(-32768, 32768, (batches[1], 4, 70))
    zeros = rng.integers(-99, 99, 4)
    layer = MatMulLayer(
        "p",
        make_constant(x, np.uint16),
        make_constant(w, np.int16),
        7,
        zeros,
        output=make_output((3, 5, 4), np.int64),
    )
    assert np.array_equal(evaluate_output(layer), (x - 7) @ (w - zeros[:, None]).swapaxes(1, 2))


def gather_nhwc_windows(image, window, padding_value):
    options = window.kernel, window.stride, window.padding, window.dilation
    return np.moveaxis(gather_windows(np.moveaxis(image, 3, 1), *options, padding_value), 1, 3)


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize(
    "window", [Window((3, 2), (2, 1), (2, 0, 1, 3), (1, 2)), Window((1, 1), (2, 3))]
)
def test_convolutions_and_pools(any_block_size, groups, window):
    rng = np.random.default_rng(groups)
    x = rng.integers(-128, 128, (2, 7, 8, 4))
    w = rng.integers(0, 256, (8, *window.kernel, 4 // groups))
    zeros = rng.integers(0, 256, 8)
    taps = gather_nhwc_windows(x + 100, window, 0)
    grouped = taps.reshape(*taps.shape[:3], groups, -1, *window.kernel)
    kernels = (w - zeros[:, None, None, None]).reshape(groups, -1, *w.shape[1:])
    expected = np.einsum("nyxgcij,goijc->nyxgo", grouped, kernels).reshape(*taps.shape[:3], 8)
    layer = ConvolutionLayer(
        "c",
        make_constant(x),
        make_constant(w, np.uint8),
        window,
        groups,
        -100,
        zeros,
        output=make_output(expected.shape),
    )
    assert np.array_equal(evaluate_output(layer), expected)
    for reduction, pooled in (
        ("sum", taps.sum((4, 5))),
        ("max", gather_nhwc_windows(x + 100, window, -256).max((4, 5))),
    ):
        pool = PoolLayer(
            "p", make_constant(x), window, reduction, -100, output=make_output(pooled.shape)
        )
        assert np.array_equal(evaluate_output(pool), pooled)


@pytest.mark.parametrize("operation", list(map(Combine, range(Combine.ADD, Combine.BIAS))))
def test_side_operations(operation):
    side = Side(operation, make_constant([[6, 6, 7]]), 5, (-5, 13), 3, 6, 2)
    layer = PoolLayer(
        "p",
        make_constant([[-9, 2, 100]]),
        output=make_output((1, 3)),
        epilogue=Epilogue(side=side, zero_point=1),
    )
    own, other = np.array([-15, 6, 39]), np.array([6, 6, 12])
    expected = {
        Combine.ADD: np.rint((own + other) / 4),
        Combine.MULTIPLY: np.rint(own * [1, 1, 2] / 4),
        Combine.MAXIMUM: np.rint(np.maximum(own, other) / 4),
        Combine.MINIMUM: np.rint(np.minimum(own, other) / 4),
        Combine.GREATER: own > other,
        Combine.LESS: own < other,
        Combine.EQUAL: own == other,
    }[operation]
    assert np.array_equal(evaluate_output(layer)[0], expected + 1)


def test_a_later_layer_reads_a_view_of_an_earlier_one():
    middle = make_output((2, 2), np.int8)
    doubled = PoolLayer(
        "a", make_constant([[1, -2], [3, 100]]), output=middle, epilogue=Epilogue(multiplier=2)
    )
    table = Epilogue(low=-128, high=127, table=np.arange(256).astype(np.uint8))
    looked_up = PoolLayer(
        "b", middle.reshape(1, 4), output=make_output((1, 4), np.uint8), epilogue=table
    )
    assert evaluate_layers([doubled, looked_up]).get_values(looked_up.output).tolist() == [
        [2, 252, 6, 127]
    ]


def test_a_raw_sum_overflows_even_if_scaling_would_bring_it_back():
    row = make_constant(np.full((1, 1, 131072), -128))
    with pytest.raises(SumOverflowError, match="a result of long does not fit in 32 bits"):
        evaluate_output(
            MatMulLayer(
                "long",
                row,
                row,
                output=make_output((1, 1, 1), np.int8),
                epilogue=Epilogue(shift=30),
            )
        )


def test_a_wide_result_overflows_unless_it_is_clamped():
    def evaluate_doubled(high):
        side = Side(Combine.BIAS, make_constant([[1 << 46]], np.int64))
        return evaluate_output(
            PoolLayer(
                "p",
                None,
                output=make_output((1, 1), np.int64),
                epilogue=Epilogue(multiplier=2, side=side, high=high),
            )
        )

    assert evaluate_doubled(5).item() == 5
    with pytest.raises(SumOverflowError, match="48 bits"):
        evaluate_doubled(None)


@pytest.mark.parametrize(
    "window",
    [Window((1, 1), stride=(64, 64)), Window((2, 2), dilation=(1020, 1020))],
    ids=["stride", "dilation"],
)
def test_a_convolution_widens_only_the_pixels_that_it_reads(window):
    x, w = np.ones((1, 1024, 1024, 4), np.int8), np.ones((1, *window.kernel, 4), np.int8)
    side = 16 if window.kernel == (1, 1) else 4
    layer = ConvolutionLayer(
        "c", make_constant(x), make_constant(w), window, output=make_output((1, side, side, 1))
    )
    tracemalloc.start()
    try:
        assert (evaluate_output(layer) == w.size).all()
        assert tracemalloc.get_traced_memory()[1] < x.nbytes
    finally:
        tracemalloc.stop()
