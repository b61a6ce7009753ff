"""Element types and attributes that change an operator's value, against onnxruntime."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from examples.layer_by_layer import compare_layers
from myhdl_accel import InputError
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.host import HostSubgraph
from tests.support.models import OnnxBuilder, list_operators, measure_distance, run_onnxruntime

i8, u8 = np.int8, np.uint8


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4, ml_dtypes.uint4]
)
def test_narrow_types_keep_their_values_between_host_nodes(assert_agreement, dtype):
    b, zero_point = OnnxBuilder(), np.zeros((), dtype)
    x = b.add_qdq(b.add_input(b.draw_floats(3, 7)), 0.3, zero_point)
    x = b.MatMul(x, b.add_qdq(b.draw_floats(7, 5), 0.3, zero_point))
    y = b.MatMul(b.add_qdq(x, 0.125), b.add_weights(5, 4))
    result = assert_agreement(b, b.QuantizeLinear(y, 0.1, i8(0)), steps=1)
    assert result.host_macs == 3 * 7 * 5
    assert f"the accelerator has no {np.dtype(dtype)} tensors" in [
        layer.note for layer in result.layers
    ]


@pytest.mark.parametrize("is_transposed", [False, True])
def test_int4_weights_that_the_graph_quantises(assert_agreement, is_transposed):
    b = OnnxBuilder()
    weights = b.add_qdq(b.draw_floats(5, 5), 0.3, np.ones((), ml_dtypes.int4))
    weights = b.Transpose(weights) if is_transposed else weights
    y = b.MatMul(b.add_qdq(b.add_input(b.draw_floats(3, 5)), 0.03), weights)
    assert assert_agreement(b, b.QuantizeLinear(y, 0.1, i8(0)), steps=1).host_macs == 0


@pytest.mark.parametrize(
    ("scale", "output_dtype"), [(np.float16(8), TensorProto.FLOAT), (np.float16(2**-6), 0)]
)
def test_a_float_result_has_the_dequantised_type(assert_agreement, scale, output_dtype):
    b = OnnxBuilder(opset=23)
    operands = b.add_input(b.draw_integers(i8, 2, 9)), b.draw_integers(i8, 9, 4)
    a, w = (b.DequantizeLinear(x, scale, i8(1), output_dtype=output_dtype) for x in operands)
    assert assert_agreement(b, b.MatMul(a, w), steps=0 if output_dtype else 2**-6).host_macs == 0


def test_output_dtype_selects_the_integer_type(assert_agreement):
    b = OnnxBuilder()
    y = b.MatMul(b.add_qdq(b.add_input(b.draw_floats(3, 5)), 0.03), b.add_weights(5, 4))
    assert_agreement(b, b.QuantizeLinear(y, 0.02, output_dtype=TensorProto.INT8), steps=1)


@pytest.mark.parametrize(
    ("op", "opset"),
    [("QLinearAveragePool", 21), ("AveragePool", 17), ("AveragePool", 22), ("MaxPool", 22)],
)
def test_every_combination_of_pooling_attributes(assert_agreement, op, opset):
    b, outputs = OnnxBuilder(opset=opset), []
    x = b.add_input(b.draw_integers(i8, 1, 2, 6, 7) | i8(64))
    paddings = [
        {},
        {"pads": [1, 0, 1, 2]},
        *({"auto_pad": mode} for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")),
    ]
    windows = [
        {"kernel_shape": [3, 3], "strides": [2, 3]},
        {"kernel_shape": [2, 3], "strides": [4, 5]},
    ]
    if opset > 21:
        windows.append({"kernel_shape": [2, 3], "strides": [2, 2], "dilations": [3, 2]})
    counts = [{}] if op == "MaxPool" else [{}, {"count_include_pad": 1}]
    for parts in itertools.product(paddings, windows, counts, [{}, {"ceil_mode": 1}]):
        attributes = {key: value for part in parts for key, value in part.items()}
        if op == "QLinearAveragePool":
            outputs.append(b.QLinearAveragePool(x, 0.1, i8(3), 0.1, i8(3), **attributes))
        else:
            pooled = getattr(b, op)(b.DequantizeLinear(x, 0.1, i8(3)), **attributes)
            outputs.append(b.QuantizeLinear(pooled, 0.1, i8(3)))
    result = assert_agreement(b, *outputs, steps=1)
    assert len(list_operators(result, "accelerator")) > len(outputs) / 2


def test_a_pool_that_is_longer_than_an_instruction_field(assert_agreement):
    b = OnnxBuilder()
    x = b.DequantizeLinear(b.add_input(b.draw_integers(i8, 1, 1, 70_001) | i8(31)), 0.1)
    assert_agreement(
        b,
        b.QuantizeLinear(b.GlobalAveragePool(x), 0.02, i8(0)),
        b.MatMulInteger(i8([[2]]), i8([[3]])),
        steps=1,
    )


@pytest.mark.parametrize("shape", [None, [1, "past", 4]])
def test_an_empty_input(assert_agreement, shape):
    b = OnnxBuilder()
    past = b.add_input(np.zeros((1, 0, 4), u8), shape)
    present = b.add_input(b.draw_integers(u8, 1, 2, 4))
    y = b.MatMulInteger(b.Concat(past, present, axis=1), b.draw_integers(u8, 4, 3))
    assert assert_agreement(b, y).host_elements == 0


@pytest.mark.parametrize("is_constant", [False, True], ids=["input", "constant"])
@pytest.mark.parametrize("is_nested", [False, True], ids=["top level", "in an If"])
def test_an_integer_product_over_an_empty_axis_is_refused(accelerator, is_constant, is_nested):
    b = OnnxBuilder()
    other = b.MatMulInteger(b.add_input(b.draw_integers(u8, 1, 2)), b.draw_integers(u8, 2, 3))
    empty = np.zeros((2, 0), u8)
    y = b.MatMulInteger(empty if is_constant else b.add_input(empty), np.zeros((0, 3), u8))
    if is_nested:
        result = helper.make_tensor_value_info(y, TensorProto.INT32, None)
        branch = helper.make_graph([b.nodes.pop()], "branch", [], [result])
        y = b.If(np.array(True), then_branch=branch, else_branch=branch)
    with pytest.raises(InputError, match=r"matmulinteger1 \(MatMulInteger\) sums over an empty"):
        accelerator.run(b.build_model(y, other), b.inputs)


@pytest.mark.parametrize(("zero_point", "expected"), [(0, 1), (1, 2)])
def test_a_relu_that_is_folded_into_a_zero_point_does_not_saturate(
    accelerator, zero_point, expected
):
    b = OnnxBuilder()
    x, weights = b.add_input(u8([[200]])), i8([[-2, 1, 2]])
    y = b.QLinearMatMul(x, 1.0, u8(0), weights, 1.0, i8(0), 1.0, u8(zero_point))
    assert accelerator.run(b.build_model(y), b.inputs).stats.saturated == expected


def test_layers_are_compared_with_sums_that_do_not_saturate(accelerator):
    b = OnnxBuilder()
    y = b.MatMulInteger(b.add_input(np.full((2, 32), 255, u8)), np.full((32, 16), 127, i8))
    (difference,) = compare_layers(accelerator, b.build_model(y), b.inputs)
    assert difference.steps == 0


def test_an_input_overrides_its_initializer(accelerator):
    b = OnnxBuilder()
    x, zero_point = b.add_input(b.draw_integers(u8, 2, 3)), b.add_constant(u8(7))
    b.add_input(u8(200), name=zero_point)
    model = b.build_model(y := b.MatMulInteger(x, b.draw_integers(u8, 3, 2), zero_point))
    for inputs in (b.inputs, {x: b.inputs[x]}):
        expected = run_onnxruntime(
            model, {name: np.asarray(value) for name, value in inputs.items()}
        )
        assert measure_distance(accelerator.run(model, inputs).outputs[y], expected[y]) == 0


@pytest.mark.parametrize("indices", [[1, 4], [[0, 1], [2, 0]]])
def test_a_sparse_initializer(accelerator, indices):
    b = OnnxBuilder()
    x = b.draw_integers(i8, 2, 3)
    model = b.build_model(y := b.MatMulInteger(b.add_input(x), "weights"))
    values = numpy_helper.from_array(i8([5, -7]), "weights")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [3, 2])
    model.graph.sparse_initializer.append(sparse)
    expected = x.astype(int) @ [[0, 5], [0, 0], [-7, 0]]
    np.testing.assert_array_equal(accelerator.run(model, x).outputs[y], expected)


def add_blocked_product(b, x):
    weights = b.DequantizeLinear(
        b.draw_integers(i8, 32, 2), b.draw_floats(2, 2) ** 2, axis=0, block_size=16
    )
    return b.MatMul(x, weights)


def test_one_block_per_column_is_a_scale_per_column(assert_agreement):
    b = OnnxBuilder()
    scales = np.float32([[0.5, 0.25]])
    weights = b.DequantizeLinear(b.draw_integers(i8, 16, 2), scales, axis=0, block_size=16)
    x = b.DequantizeLinear(b.add_input(b.draw_integers(i8, 3, 16)), 0.5)
    assert assert_agreement(b, b.MatMul(x, weights)).host_macs == 0


def add_conditional_product(b, x):
    def build_branch(name):
        node = helper.make_node("MatMulInteger", [integers, weights], [name])
        return helper.make_graph([node], name, [], [onnx.ValueInfoProto(name=name)])

    integers, weights = b.QuantizeLinear(x, 0.1), b.add_constant(b.draw_integers(u8, 32, 2))
    return b.If(
        b.add_input(np.array(True)), then_branch=build_branch("a"), else_branch=build_branch("b")
    )


CONSTRUCTS = {
    "MatMulNBits": lambda b, x: b.MatMulNBits(
        x, b.draw_integers(u8, 2, 2, 8), b.draw_floats(4), K=32, N=2, bits=4, block_size=16
    ),
    "blocked scales": add_blocked_product,
    "has blocked scales": lambda b, x: add_blocked_product(b, b.add_qdq(x, 0.1)),
    "subgraph of If, with its MatMulInteger": add_conditional_product,
}


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_an_unsupported_construct_is_named_or_runs_on_the_host(
    accelerator, assert_agreement, construct
):
    b = OnnxBuilder()
    x = b.add_input(b.draw_floats(3, 32))
    y = CONSTRUCTS[construct](b, x)
    with pytest.raises(InputError, match=construct) as error:
        accelerator.run(b.build_model(y), b.inputs)
    assert "quantize_dynamic" not in str(error.value)
    supported = b.MatMulInteger(b.QuantizeLinear(x, 0.1), b.draw_integers(u8, 32, 1))
    assert assert_agreement(b, y, supported).host_macs == 3 * 32 * 2


def test_the_hosts_sums_of_uint8_by_int8_do_not_saturate(accelerator):
    b = OnnxBuilder()
    x = b.add_input(np.full((1, 8, 2, 2, 2), 255, u8))
    weights = np.full((4, 8, 2, 2, 2), 127, i8)
    y = b.QLinearConv(x, 1.0, u8(0), weights, 1.0, i8(0), 255.0 * 127, u8(0))
    model = b.build_model(y, b.MatMulInteger(x, u8([[1], [1]])))
    assert (accelerator.run(model, b.inputs).outputs[y] == 64).all()


@pytest.mark.parametrize("op_type", ["MatMulInteger", "QLinearMatMul", "QLinearConv"])
@pytest.mark.parametrize("value", [u8(255), i8(127)], ids=["uint8", "int8"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_host_product_by_int8_is_exact(op_type, value, is_constant):
    b, shapes = OnnxBuilder(), [(1, 64, 1, 1)] * 2 if "Conv" in op_type else [(1, 64), (64, 1)]
    x, weights = b.add_input(np.full(shapes[0], value)), np.full(shapes[1], 127, i8)
    weights, zero = weights if is_constant else b.add_input(weights), value.dtype.type(0)
    if op_type == "MatMulInteger":
        y, expected = b.MatMulInteger(x, weights), 64 * 127 * int(value)
    else:
        y = getattr(b, op_type)(x, 1.0, zero, weights, 1.0, i8(-1), 128.0 * int(value), zero)
        expected = 64
    model = b.build_model(y)
    (result,) = HostSubgraph(OnnxGraph(model), list(model.graph.node)).run(b.inputs)
    assert result.item() == expected


@pytest.mark.parametrize(
    ("scale", "zero_point"),
    [(0.5, np.nan), (np.complex64(1j), u8(0)), (np.array("a", object), u8(0))],
)
def test_an_invalid_quantization_of_an_input_is_refused(accelerator, scale, zero_point):
    b = OnnxBuilder()
    x, w = b.add_input(u8([[1, 2]])), b.draw_integers(u8, 2, 2)
    y = b.QLinearMatMul(x, scale, zero_point, w, 1.0, u8(0), 1.0, u8(0))
    with pytest.raises(InputError, match=f"cannot run {y}"):
        accelerator.run(b.build_model(y), b.inputs)
