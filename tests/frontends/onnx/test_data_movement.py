"""Views, copies and transposed convolutions, with their attributes, against onnxruntime."""

import numpy as np
import pytest

from myhdl_accel import Accelerator
from tests.support.designs import TINY
from tests.support.models import OnnxBuilder

i8, u8 = np.int8, np.uint8
END = 2**63 - 1


def add_resize(scales=None, sizes=None, **attributes):
    parameters = [np.float32(scales)] if scales else ["", sizes]
    return lambda b, x: b.Resize(x, "", *parameters, **attributes)


def add_transposed_convolution(kernel, group=1, **attributes):
    def add_node(b, x):
        weights = b.add_weights(4, 3, *kernel, scale=2.0**-9)
        x = x if len(kernel) == 2 else b.Reshape(x, [2, 4, -1])
        return b.ConvTranspose(x, weights, b.draw_floats(3 * group), group=group, **attributes)

    return add_node


OPERATORS = {
    "slice": lambda b, x: b.Slice(x, [1, -4], [END, -1], [1, -1]),
    "strided slice": lambda b, x: b.Slice(x, [1, 0], [END, END], [2, 3], [2, 2]),
    "reversed slice": lambda b, x: b.Slice(x, [-1, -99], [-END, -END], [1, 2], [-1, -2]),
    "uneven split": lambda b, x: b.Split(
        b.Reshape(x, [2, 24, 8]), output_count=5, axis=1, num_outputs=5
    )[4],
    "split and swap": lambda b, x: b.Concat(
        *b.Split(x, [1, 3], output_count=2, axis=-3)[::-1], axis=1
    ),
    "concat of two scales": lambda b, x: b.Concat(
        x, b.add_qdq(b.Tanh(x), 0.01, u8(128)), x, axis=2
    ),
    "concat of a constant": lambda b, x: b.Concat(b.add_weights(2, 4, 6, 1), x, axis=-1),
    "channel shuffle": lambda b, x: b.Reshape(
        b.Transpose(b.Reshape(x, [2, 2, 2, 6, 8]), perm=[0, 2, 1, 3, 4]), [2, 4, 6, 8]
    ),
    "squeeze": lambda b, x: b.Squeeze(b.Unsqueeze(x, [-1, 1]), [1]),
    "expand": lambda b, x: b.Expand(b.Slice(x, [0], [1], [2]), [1, 3, 1]),
    "tile": lambda b, x: b.Tile(x, [1, 2, 1, 2]),
    "gather": lambda b, x: b.Gather(x, [[3, 0], [-1, 1]], axis=1),
    "depth to space": lambda b, x: b.DepthToSpace(x, blocksize=2, mode="CRD"),
    "space to depth": lambda b, x: b.DepthToSpace(
        b.SpaceToDepth(b.SpaceToDepth(x, blocksize=2), blocksize=1), blocksize=2
    ),
    "pad with a value": lambda b, x: b.Pad(x, [0, 1, 2, 0, 0, 0, -1, 3], 0.7),
    "pad some axes": lambda b, x: b.Pad(x, [1, 2], "", [-2]),
    **{
        f"pad {mode}": lambda b, x, mode=mode: b.Pad(x, [0, 0, 2, 1, 0, 0, 1, 3], mode=mode)
        for mode in ("reflect", "edge", "wrap")
    },
    "resize": add_resize([1, 1, 2, 3]),
    "resize by a fraction": add_resize(
        [1, 1, 1.5, 0.7], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    ),
    "resize to a size": add_resize(
        sizes=[9, 5], axes=[2, 3], coordinate_transformation_mode="align_corners"
    ),
    "transposed": add_transposed_convolution((2, 2), strides=[2, 2]),
    "transposed with overlap": add_transposed_convolution(
        (3, 4), strides=[2, 2], pads=[1, 1, 1, 0], output_padding=[1, 0]
    ),
    "transposed in groups": add_transposed_convolution((3, 2), 2, strides=[1, 3], dilations=[2, 1]),
    "transposed same": add_transposed_convolution((3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    "transposed to a shape": add_transposed_convolution(
        (3, 3), strides=[2, 2], output_shape=[12, 14]
    ),
    "transposed signal": add_transposed_convolution(
        (5,), strides=[3], pads=[2, 1], output_padding=[1]
    ),
    "mean of channels": lambda b, x: b.ReduceMean(x, [1]),
    "mean of everything": lambda b, x: b.ReduceMean(x, keepdims=0),
    "sum of two axes": lambda b, x: b.ReduceSum(x, [0, -1], keepdims=0),
    "maximum of an axis": lambda b, x: b.ReduceMax(x, [2]),
    "softmax of channels": lambda b, x: b.Softmax(x, axis=1),
    "layer norm of two axes": lambda b, x: b.LayerNormalization(
        x, b.draw_floats(6, 8), b.draw_floats(8), axis=2, epsilon=0.1
    ),
    "rms norm": lambda b, x: b.RMSNormalization(x, b.draw_floats(8)),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_between_two_layers(assert_one_program, name):
    """The layers are exact, so the whole graph is within one step."""
    b = OnnxBuilder(opset=23)
    x = b.DequantizeLinear(b.add_input(b.draw_integers(i8, 2, 3, 6, 8)), 2.0**-5, i8(2))
    x = b.add_qdq(b.Conv(x, b.add_weights(4, 3, 1, 1)), 2.0**-5, i8(-5))
    scale = 2.0**-7 if "softmax" in name else 2.0**-5
    y = b.QuantizeLinear(OPERATORS[name](b, x), scale, i8(-5))
    assert_one_program(b, y, b.QuantizeLinear(b.Neg(b.DequantizeLinear(y, scale)), scale, i8(0)))


@pytest.mark.parametrize("name", ["strided slice", "split and swap", "tile", "channel shuffle"])
def test_without_a_vector_unit_the_host_makes_the_copies(assert_agreement, name):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(u8, 2, 4, 6, 8)), 0.5, u8(2))
    x = b.QuantizeLinear(OPERATORS[name](b, x), 0.5, u8(2))
    y = b.MatMulInteger(x, b.Transpose(x, perm=[0, 1, 3, 2]))
    assert assert_agreement(b, y, on=Accelerator(TINY, "verilator")).host_macs == 0


def test_softmax_before_opset_13_covers_the_trailing_axes(assert_one_program):
    b = OnnxBuilder(opset=12)
    x = b.DequantizeLinear(b.add_input(b.draw_integers(i8, 2, 3, 4)), 0.02)
    assert_one_program(b, b.QuantizeLinear(b.Softmax(x), 2.0**-8, u8(0)))


def test_the_qoperator_forms(assert_one_program):
    b = OnnxBuilder()
    x = b.add_input(b.draw_integers(u8, 2, 3, 4))
    joined = b.QLinearConcat(0.03, u8(9), x, 0.03, u8(9), x, 0.015, u8(100), axis=1)
    assert_one_program(
        b, joined, b.QLinearSoftmax(x, 0.02, u8(0), 2.0**-8, u8(0), axis=1, opset=13)
    )
