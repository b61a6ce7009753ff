"""Products and convolutions against onnxruntime. Its sums of two uint8 operands never saturate."""

import numpy as np
import pytest

from myhdl_accel import Accelerator, InputError, SumOverflowError
from tests.support.designs import SIXTEEN_BITS, TINY
from tests.support.models import OnnxBuilder, list_operators

u8 = np.uint8


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7, 3)),
        ((4, 7), (7,)),
        ((7,), (7,)),
        ((2, 3, 4, 7), (7, 5)),
        ((4, 7), (3, 7, 5)),
        ((2, 3, 4, 7), (2, 3, 7, 5)),
        ((2, 1, 4, 7), (3, 7, 5)),
    ],
)
def test_matmul_broadcasts_as_numpy_does(accelerator, left, right):
    b = OnnxBuilder()
    x, w = b.draw_integers(u8, *left), b.draw_integers(np.int8, *right)
    y = b.MatMulInteger(b.add_input(x), b.add_input(w), u8(131), np.int8(-7))
    result = accelerator.run(b.build_model(y), b.inputs)
    expected = np.asarray((x.astype(np.int32) - 131) @ (w.astype(np.int32) + 7))
    np.testing.assert_array_equal(result.outputs[y], expected, strict=True)
    assert list_operators(result, "host") == []


def test_zero_points_per_column_are_exact(assert_agreement):
    b = OnnxBuilder()
    x, w = b.add_input(b.draw_integers(u8, 6, 9)), b.draw_integers(u8, 9, 5)
    assert not list_operators(
        assert_agreement(b, b.MatMulInteger(x, w, u8(3), b.draw_integers(u8, 5))), "host"
    )


def test_zero_points_per_row_hold_the_first_matrix(accelerator):
    b = OnnxBuilder()
    x, w, zeros = b.draw_integers(u8, 6, 9), b.draw_integers(u8, 9, 5), b.draw_integers(u8, 6)
    y = b.MatMulInteger(b.add_input(x), w, zeros, u8(4))
    expected = (x.astype(int) - zeros[:, None]) @ (w.astype(int) - 4)
    np.testing.assert_array_equal(accelerator.run(b.build_model(y), b.inputs).outputs[y], expected)


WINDOWS = [
    ((2, 4, 7, 8), (6, 2, 3, 2), {"group": 2, "strides": [2, 1], "pads": [0, 1, 2, 0]}),
    ((1, 5, 7, 8), (5, 1, 3, 3), {"group": 5, "dilations": [2, 1], "pads": [1, 1, 1, 1]}),
    ((1, 3, 7, 8), (4, 3, 2, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ((1, 3, 7, 8), (4, 3, 2, 3), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ((1, 3, 7, 8), (4, 3, 2, 3), {"auto_pad": "VALID"}),
    ((2, 3, 17), (4, 3, 5), {"strides": [3], "pads": [2, 1], "dilations": [2]}),
]


@pytest.mark.parametrize(("image", "kernels", "attributes"), WINDOWS)
def test_convolution_sums_are_exact(assert_agreement, image, kernels, attributes):
    b = OnnxBuilder()
    x, w = b.add_input(b.draw_integers(u8, *image)), b.draw_integers(u8, *kernels)
    assert not list_operators(
        assert_agreement(b, b.ConvInteger(x, w, u8(200), u8(77), **attributes)), "host"
    )


def build_requantised_convolution():
    b = OnnxBuilder()
    x, w = b.add_input(b.draw_integers(u8, 2, 3, 6, 7)), b.draw_integers(u8, 4, 3, 3, 3)
    scales, bias = np.float32([0.01, 0.02, 0.005, 0.013]), np.int32([-9000, 0, 50, 30000])
    return b, b.QLinearConv(x, 0.1, u8(120), w, scales, u8(130), 0.6, u8(99), bias, pads=[1] * 4)


def test_requantised_convolution_is_within_a_step(assert_agreement):
    assert not list_operators(assert_agreement(*build_requantised_convolution(), steps=1), "host")


def test_a_sixteen_bit_design_runs_an_eight_bit_model(assert_agreement):
    result = assert_agreement(
        *build_requantised_convolution(), steps=1, on=Accelerator(SIXTEEN_BITS, "verilator")
    )
    assert not list_operators(result, "host")


def test_without_a_vector_unit_the_host_rescales(assert_agreement):
    result = assert_agreement(
        *build_requantised_convolution(), steps=1, on=Accelerator(TINY, "verilator")
    )
    assert [(layer.op, layer.on, layer.note) for layer in result.layers] == [
        ("QLinearConv", "accelerator", ""),
        ("Rescale", "host", "this needs the vector unit, and the design has vector_lanes 0"),
    ]


def test_a_sum_past_int32_is_an_overflow_on_a_sixteen_bit_design_too():
    b = OnnxBuilder()
    y = b.MatMulInteger(b.add_input(np.full((1, 33100), 255, u8)), np.full((33100, 1), 255, u8))
    with pytest.raises(SumOverflowError, match="int32"):
        Accelerator(SIXTEEN_BITS, "verilator").run(b.build_model(y), b.inputs)


def test_sixteen_bit_activations_need_a_sixteen_bit_design(accelerator, assert_agreement):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(np.int16, 4, 9)), 0.001, np.int16(-300))
    w = b.DequantizeLinear(b.draw_integers(np.int8, 9, 5), 0.01)
    y = b.QuantizeLinear(b.MatMul(x, w), 0.005, np.uint16(30000))
    assert not list_operators(
        assert_agreement(b, y, steps=1, on=Accelerator(SIXTEEN_BITS, "verilator")), "host"
    )
    with pytest.raises(InputError, match="a design with 8-bit operands has no int16"):
        accelerator.run(b.build_model(y), b.inputs)


@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm(assert_agreement, transposed):
    b = OnnxBuilder()
    x, w = b.add_input(b.draw_integers(u8, 6, 6)), b.draw_integers(u8, 6, 6)
    weights = w, np.linspace(0.01, 0.03, 6, dtype=np.float32), b.draw_integers(u8, 6)
    options = {"transA": transposed, "transB": transposed, "alpha": 0.5}
    bias = np.arange(6, dtype=np.int32) * 999
    y = b.QGemm(x, 0.1, u8(120), *weights, bias, 0.4, u8(128), **options)
    assert not list_operators(assert_agreement(b, y, steps=1), "host")


@pytest.mark.parametrize("bias", [(5,), (1, 5), (4, 5)])
def test_gemm_with_a_float_bias_and_a_clip(assert_agreement, bias):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(u8, 4, 9)), 0.02, u8(100))
    w = b.DequantizeLinear(
        b.draw_integers(np.int8, 9, 5), np.float32([1, 2, 3, 2, 1]) / 500, axis=1
    )
    y = b.Clip(b.Gemm(x, w, b.draw_floats(*bias), alpha=-1.5, beta=0.7), -0.5, 2.0)
    result = assert_agreement(b, b.QuantizeLinear(y, 0.03, np.int8(-20)), steps=1)
    assert (list_operators(result, "accelerator"), list_operators(result, "host")) == (
        ["Gemm+Clip"],
        [],
    )


def test_a_product_that_the_model_leaves_in_floats(assert_agreement):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(u8, 4, 9)), 0.02, u8(100))
    y = b.MatMul(x, b.DequantizeLinear(b.draw_integers(np.int8, 9, 5), 0.01))
    assert list_operators(assert_agreement(b, y, steps=1e-5), "accelerator") == ["MatMul"]


def test_what_the_accelerator_cannot_do_runs_on_the_host_with_a_reason(assert_agreement):
    b = OnnxBuilder()
    volume = b.add_input(b.draw_integers(u8, 1, 2, 3, 3, 3))
    x = b.DequantizeLinear(
        b.add_input(b.draw_integers(u8, 4, 3)), np.float32([0.1, 0.2, 0.3]), axis=1
    )
    outputs = [
        b.ConvInteger(volume, b.draw_integers(u8, 2, 2, 2, 2, 2)),
        b.MatMul(x, b.DequantizeLinear(b.draw_integers(u8, 3, 5), 0.01)),
        b.MatMulInteger(volume, b.draw_integers(u8, 3, 2)),
    ]
    assert [layer.note for layer in assert_agreement(b, *outputs).layers] == [
        "only windows of one or two dimensions run on the accelerator",
        "a scale varies along the shared dimension",
        "",
    ]
