"""Pooling, element-wise operators and tables against onnxruntime, alone and fused."""

import numpy as np
import pytest

from myhdl_accel import Accelerator
from tests.support.designs import SIXTEEN_BITS
from tests.support.models import OnnxBuilder, list_operators

u8, i8 = np.uint8, np.int8


def add_image(b, shape=(2, 5, 7, 8)):
    return b.DequantizeLinear(b.add_input(b.draw_integers(i8, *shape)), 0.04, i8(-9))


def add_convolution(b, x):
    """One layer, whose scales are powers of two so that onnxruntime's floats are exact."""
    w = b.DequantizeLinear(b.draw_integers(i8, 5, 5, 1, 1), 2.0**-7)
    sums = b.Conv(b.DequantizeLinear(x, 2.0**-5, i8(3)), w)
    return b.DequantizeLinear(b.QuantizeLinear(sums, 2.0**-5, u8(140)), 2.0**-5, u8(140))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}),
        ("MaxPool", {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}),
        ("MaxPool", {"kernel_shape": [2, 2], "dilations": [2, 3]}),
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ("AveragePool", {"kernel_shape": [2, 3], "strides": [2, 1]}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("GlobalAveragePool", {}),
        ("GlobalMaxPool", {}),
    ],
)
def test_pooling(assert_agreement, op, attributes):
    b = OnnxBuilder()
    y = b.QuantizeLinear(getattr(b, op)(add_image(b), **attributes), 0.03, u8(100))
    assert list_operators(assert_agreement(b, y, steps=1), "accelerator") == [op]


def test_pooling_of_a_signal_and_a_mean_over_the_image(assert_agreement):
    b = OnnxBuilder()
    pooled = b.MaxPool(b.add_input(b.draw_integers(u8, 2, 3, 11)), kernel_shape=[3], strides=[2])
    mean = b.QuantizeLinear(b.ReduceMean(add_image(b), [-1, 2], keepdims=0), 0.01, i8(0))
    assert list_operators(assert_agreement(b, pooled, mean, steps=1), "accelerator") == [
        "MaxPool",
        "ReduceMean",
    ]


@pytest.mark.parametrize(
    "attributes", [{"pads": [1] * 4}, {"strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}]
)
def test_averages_whose_windows_are_cut(assert_agreement, attributes):
    b = OnnxBuilder()
    pooled = b.AveragePool(
        add_convolution(b, b.add_input(b.draw_integers(i8, 1, 5, 8, 8))),
        kernel_shape=[3, 3],
        **attributes,
    )
    result = assert_agreement(b, b.QuantizeLinear(pooled, 0.03, u8(100)), steps=1)
    assert list_operators(result, "host") == []


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Max", "Min"])
@pytest.mark.parametrize("shape", [(2, 5, 7, 8), (5, 1, 1)])
def test_two_operands_alone_and_fused(assert_agreement, op, shape):
    b = OnnxBuilder()
    produced = add_convolution(b, b.add_input(b.draw_integers(i8, 2, 5, 7, 8)))
    other = add_image(b, shape)
    outputs = [
        b.QuantizeLinear(getattr(b, op)(other, x), 0.07, i8(5)) for x in (produced, add_image(b))
    ]
    # A side operand is not broadcast, unless it is a constant.
    expected = [f"Conv+{op}", op] if len(shape) == 4 else ["Conv", op, op]
    assert list_operators(assert_agreement(b, *outputs, steps=1), "accelerator") == expected


def test_a_result_that_two_steps_read_is_kept(assert_agreement):
    b = OnnxBuilder()
    produced = add_convolution(b, b.add_input(b.draw_integers(i8, 2, 5, 7, 8)))
    total = b.QuantizeLinear(b.Add(produced, add_image(b)), 0.07, i8(5))
    activated = b.QuantizeLinear(b.Tanh(produced), 0.01, i8(0))
    result = assert_agreement(b, total, activated, steps=1)
    assert (list_operators(result, "accelerator"), result.programs) == (["Conv", "Add", "Tanh"], 1)


def add_quantized_swish(b, x):
    gate = b.DequantizeLinear(b.QuantizeLinear(b.Sigmoid(x), 1 / 256, u8(0)), 1 / 256, u8(0))
    return b.Mul(x, gate)


FUNCTIONS = {
    "Relu": lambda b, x: b.Relu(x),
    "Clip": lambda b, x: b.Clip(x, -1.0, 2.0),
    "HardSwish": lambda b, x: b.HardSwish(x),
    "Neg": lambda b, x: b.Neg(x),
    "Sigmoid+Mul": add_quantized_swish,
    "Div+Erf+Add+Mul": lambda b, x: b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1.0)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_one_tensor_is_exact_alone_and_fused(assert_agreement, name):
    b = OnnxBuilder()
    produced = add_convolution(b, b.add_input(b.draw_integers(i8, 2, 5, 7, 8)))
    outputs = [
        b.QuantizeLinear(FUNCTIONS[name](b, x), 0.03, i8(-20)) for x in (produced, add_image(b))
    ]
    assert list_operators(assert_agreement(b, *outputs), "accelerator") == [f"Conv+{name}", name]


def test_a_relu_that_keeps_its_scale_is_a_clamp_and_fuses_with_an_add(assert_agreement):
    b = OnnxBuilder()
    produced = b.Relu(add_convolution(b, b.add_input(b.draw_integers(i8, 2, 5, 7, 8))))
    produced = b.DequantizeLinear(b.QuantizeLinear(produced, 2.0**-5, u8(140)), 2.0**-5, u8(140))
    y = b.QuantizeLinear(b.Add(produced, add_image(b)), 0.07, i8(5))
    assert list_operators(assert_agreement(b, y, steps=1), "accelerator") == ["Conv+Relu+Add"]


def test_operators_of_the_qoperator_form_on_a_sixteen_bit_design(assert_agreement):
    b = OnnxBuilder()
    x, other = (b.add_input(b.draw_integers(i8, 1, 4, 6, 6)) for _ in range(2))
    operand = (x, 0.05, i8(-3))
    outputs = [
        b.QLinearAdd(*operand, other, 0.02, i8(7), 0.06, i8(1)),
        b.QLinearMul(*operand, other, 0.02, i8(7), 0.06, i8(1)),
        b.QLinearSigmoid(*operand, 1 / 256, i8(-128)),
        b.QLinearLeakyRelu(*operand, 0.03, i8(-90), alpha=0.1),
        b.QLinearAveragePool(*operand, 0.03, i8(2), kernel_shape=[2, 2], strides=[2, 2]),
        b.QLinearGlobalAveragePool(*operand, 0.01, i8(2), channels_last=1),
        b.Clip(x, i8(-5), i8(60)),
    ]
    result = assert_agreement(b, *outputs, steps=1, on=Accelerator(SIXTEEN_BITS, "verilator"))
    assert (list_operators(result, "host"), result.programs) == ([], 1)
