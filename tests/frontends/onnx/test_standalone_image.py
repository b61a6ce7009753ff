"""A model as one image, with its inputs and outputs as the model has them."""

import numpy as np
import pytest

from myhdl_accel import Accelerator, InputError
from tests.support.designs import TINY
from tests.support.models import OnnxBuilder, build_residual_network, quantize_model

i8 = np.int8


def test_float_views_at_both_ends_become_strides(assert_one_program):
    b = OnnxBuilder()
    x = b.add_qdq(b.Transpose(b.add_input(b.draw_floats(2, 4, 5, 3)), perm=[0, 3, 2, 1]), 0.03)
    y = b.add_qdq(b.Conv(x, b.add_weights(4, 3, 1, 1)), 0.04, i8(7))
    image = assert_one_program(b, b.Reshape(b.Transpose(y, perm=[1, 0, 3, 2]), [8, 20]))
    assert [
        (tensor.model_dtype, tensor.model_shape, tensor.zero_point) for tensor in image.tensors
    ] == [
        ("float32", (2, 4, 5, 3), 0),
        ("float32", (8, 20), 7),
    ]


def test_an_integer_input_that_is_read_in_two_orders(assert_one_program):
    b = OnnxBuilder()
    x = b.add_input(b.draw_integers(i8, 3, 3))
    assert assert_one_program(b, b.MatMulInteger(x, x)).inputs[x].scale == 0


def test_integer_inputs_and_outputs_keep_their_scales(assert_one_program):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(i8, 2, 4)), 0.5, i8(3))
    y = b.QuantizeLinear(b.MatMul(x, b.add_weights(4, 3)), 0.25, i8(-7))
    tensors = assert_one_program(b, y).tensors
    assert [(tensor.scale, tensor.zero_point) for tensor in tensors] == [(0.5, 3), (0.25, -7)]


@pytest.mark.parametrize("ends_in_sigmoid", [False, True])
def test_scales_pass_from_qoperators_through_selections(assert_one_program, ends_in_sigmoid):
    b = OnnxBuilder()
    x = b.Transpose(b.Flatten(b.add_input(b.draw_integers(i8, 4, 1, 2))))
    y = b.QLinearMatMul(x, 0.5, i8(3), b.draw_integers(i8, 4, 3), 2.0**-9, i8(0), 0.25, i8(-7))
    if ends_in_sigmoid:
        y = b.QLinearSigmoid(y, 0.25, i8(-7), 2.0**-8, i8(-128))
    tensors = assert_one_program(b, b.Transpose(y)).tensors
    expected = [(0.5, 3), (2.0**-8, -128) if ends_in_sigmoid else (0.25, -7)]
    assert [(tensor.scale, tensor.zero_point) for tensor in tensors] == expected


def test_a_design_without_a_vector_unit_has_no_standalone_image(tmp_path):
    model, inputs = build_residual_network()
    with pytest.raises(InputError, match="the host rescales"):
        Accelerator(TINY).image(quantize_model(model, inputs, tmp_path), inputs)


@pytest.mark.parametrize(
    ("add_outputs", "cause"),
    [
        (lambda b, x, w: [b.Neg(b.ConvInteger(x, w))], r"\(Neg\) runs on the host"),
        (lambda b, x, w: [b.ConvInteger(x, w), b.Flatten(x)], r"\(Flatten\) runs on the host"),
        (lambda b, x, w: [b.ConvInteger(x, w), x], "no layer gives the output x0"),
        (lambda b, x, w: [b.ConvInteger(x, b.add_input(w))], "input x1 are compiled into"),
        (lambda b, x, w: [b.ConvInteger(x, w, b.add_input(i8(3)))], "input x1 are compiled into"),
    ],
)
def test_work_for_the_host_is_refused(accelerator, add_outputs, cause):
    b = OnnxBuilder()
    x, w = b.add_input(b.draw_integers(i8, 1, 2, 3, 3)), b.draw_integers(i8, 2, 2, 1, 1)
    with pytest.raises(InputError, match=cause):
        accelerator.image(b.build_model(*add_outputs(b, x, w)), b.inputs)
