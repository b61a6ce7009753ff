"""Forms that exporters write. Each is one program with no work on the host, and exports."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.models import OnnxBuilder

i8, u8 = np.int8, np.uint8


def add_linear(b, x):
    return b.MatMul(x, b.add_weights(6, 6))


def add_column_scaled_weights(b, axis):
    scales = np.linspace(0.002, 0.01, 6, dtype=np.float32)
    return b.DequantizeLinear(b.draw_integers(i8, 6, 6), scales, np.zeros(6, i8), axis=axis)


def add_batch_norm(b, x):
    gain = np.float32([1.5, -0.7, 0.3, 1.0])
    return b.BatchNormalization(
        x, gain, b.draw_floats(4), b.draw_floats(4), np.float32([1, 2, 0.5, 3])
    )


def add_convolution(b, x):
    return b.Conv(x, b.add_weights(4, 4, 3, 3, scale=2.0**-9))


PATTERNS = {
    "transposed weights": lambda b, x: b.MatMul(
        x, b.Transpose(add_column_scaled_weights(b, 0), perm=[1, 0])
    ),
    "weights with reversed axes": lambda b, x: b.MatMul(
        x, b.Transpose(add_column_scaled_weights(b, -2))
    ),
    "reshaped weights": lambda b, x: b.MatMul(x, b.Reshape(b.add_weights(36), [6, 6])),
    "int32 bias": lambda b, x: b.Relu(
        b.Add(
            add_linear(b, x), b.DequantizeLinear(np.int32([900, -4000, 0, 7, 3000, -1]), 2.0**-12)
        )
    ),
    "float bias first": lambda b, x: b.Add(b.draw_floats(6), add_linear(b, x)),
    "scaled product": lambda b, x: b.Sub(1.0, b.Div(add_linear(b, x), 3.0)),
    "batch norm after a convolution": lambda b, x: b.Relu(add_batch_norm(b, add_convolution(b, x))),
    "batch norm alone": add_batch_norm,
    "pruned channel": lambda b, x: b.Add(
        b.Mul(x, np.float32([0, 1, 0, 2, -1, 1e-9])), b.draw_floats(6)
    ),
    "float slopes": lambda b, x: b.PRelu(x, np.float32([0.25, -0.5, 0, 1.5]).reshape(4, 1, 1)),
    "float cast": lambda b, x: add_linear(
        b, b.Cast(b.Identity(b.Dropout(x)), to=TensorProto.FLOAT)
    ),
    "integer cast": lambda b, x: add_linear(
        b,
        b.DequantizeLinear(
            b.Cast(b.QuantizeLinear(x, 2.0**-4, i8(0)), to=TensorProto.INT8), 2.0**-4
        ),
    ),
    "float views around a product": lambda b, x: b.Transpose(
        add_linear(b, b.Reshape(x, [0, -1, 6]))
    ),
    "padding before a convolution": lambda b, x: add_convolution(
        b, b.Pad(x, [0, 0, 0, 1, 0, 0, 2, 1])
    ),
    "class token": lambda b, x: add_linear(b, b.Gather(x, np.int64(0), axis=2)),
    "shape arithmetic": lambda b, x: add_linear(
        b, b.Reshape(x, b.Concat([-1], b.Shape(x, start=-1), axis=0))
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern(assert_one_program, name):
    b = OnnxBuilder()
    x = b.add_qdq(b.add_input(b.draw_floats(2, 4, 5, 6)), 2.0**-5, i8(-3))
    assert_one_program(b, b.QuantizeLinear(PATTERNS[name](b, x), 0.04, u8(120)))


def test_a_local_function(assert_one_program):
    b = OnnxBuilder()
    y = b.Linear(b.add_input(b.draw_integers(u8, 2, 5)), b.draw_integers(u8, 5, 3), domain="layers")
    body = [helper.make_node("MatMulInteger", ["x", "w"], ["y"])]
    b.functions.append(
        helper.make_function(
            "layers", "Linear", ["x", "w"], ["y"], body, [helper.make_opsetid("", b.opset)]
        )
    )
    assert_one_program(b, y)


def test_an_image_keeps_the_type_of_an_input_that_the_model_requantises(assert_one_program):
    b = OnnxBuilder()
    x = b.Flatten(b.DequantizeLinear(b.add_input(b.draw_integers(i8, 2, 2, 3)), 0.1, i8(0)))
    image = assert_one_program(
        b, b.MatMulInteger(b.QuantizeLinear(x, 0.1, u8(0)), b.draw_integers(u8, 6, 2))
    )
    assert [(tensor.dtype, tensor.model_shape) for tensor in image.inputs.values()] == [
        ("int8", (2, 2, 3))
    ]
