"""The report of the host's work."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper

from myhdl_accel import Accelerator
from tests.support.designs import TINY
from tests.support.models import OnnxBuilder, build_residual_network, quantize_model

i8, u8 = np.int8, np.uint8


def add_recurrence(op, gate_count):
    def add_node(b, x):
        weights = b.draw_floats(2, gate_count * 5, 4), b.draw_floats(2, gate_count * 5, 5)
        return getattr(b, op)(x, *weights, hidden_size=5, direction="bidirectional")

    return add_node, 2 * 3 * 2 * gate_count * 5 * (4 + 5)


def add_loop(b, x):
    def declare(name, element_type, shape=()):
        return helper.make_tensor_value_info(name, element_type, shape)

    nodes = [
        helper.make_node("MatMul", ["state", b.add_constant(b.draw_floats(4, 4))], ["next"], 'a"b'),
        helper.make_node("Identity", ["proceed"], ["again"]),
    ]
    inputs = [
        declare("index", TensorProto.INT64),
        declare("proceed", TensorProto.BOOL),
        declare("state", TensorProto.FLOAT, None),
    ]
    outputs = [declare("again", TensorProto.BOOL), declare("next", TensorProto.FLOAT, None)]
    return b.Loop(np.int64(7), np.True_, x, body=helper.make_graph(nodes, "body", inputs, outputs))


HOST_OPERATORS = {
    "LSTM": add_recurrence("LSTM", 4),
    "GRU": add_recurrence("GRU", 3),
    "RNN": add_recurrence("RNN", 1),
    "MatMul": (lambda b, x: b.MatMul(x, b.draw_floats(4, 5)), 2 * 3 * 4 * 5),
    "Gemm": (lambda b, x: b.Gemm(b.Flatten(x), b.draw_floats(2, 5), transA=1), 12 * 2 * 5),
    "Conv": (lambda b, x: b.Conv(x, b.draw_floats(6, 1, 2), group=3), 2 * 6 * 3 * 2),
    "ConvTranspose": (lambda b, x: b.ConvTranspose(x, b.draw_floats(3, 5, 2)), 24 * 5 * 2),
    "Einsum": (
        lambda b, x: b.Einsum(x, x, b.draw_floats(3, 7), equation="...ik,...jk,jl->...il"),
        2 * 3 * 3 * (4 + 7),
    ),
    "Attention": (lambda b, x: b.Attention(x, x, x, q_num_heads=2, kv_num_heads=2), 2 * 24 * 3),
    "MultiHeadAttention": (lambda b, x: b.MultiHeadAttention(x, x, x, num_heads=2), 2 * 24 * 3),
    "Attention with weights": (
        lambda b, x: b.Attention(
            x, b.draw_floats(4, 12), b.draw_floats(12), num_heads=2, domain="com.microsoft"
        ),
        6 * 4 * 12 + 2 * 24 * 3,
    ),
    "Loop": (add_loop, 7 * 24 * 4),
}


@pytest.mark.parametrize("name", HOST_OPERATORS)
def test_multiply_adds_on_the_host_are_counted(assert_agreement, name):
    add_node, expected_macs = HOST_OPERATORS[name]
    b = OnnxBuilder(opset=23)
    x = b.add_input(b.draw_floats(2, 3, 4))
    y = add_node(b, x)
    result = assert_agreement(
        b, y, b.MatMulInteger(b.QuantizeLinear(x, 0.1), b.draw_integers(u8, 4, 1))
    )
    assert result.host_macs == result.to_json()["host_macs"] == expected_macs
    assert result.host_elements == result.outputs[y].size + 24 * (name == "Gemm")


def test_converting_inputs_and_outputs_is_not_counted(accelerator, tmp_path):
    model, inputs = build_residual_network()
    result = accelerator.run(quantize_model(model, inputs, tmp_path), inputs)
    assert (result.host_macs, result.host_elements, result.programs) == (0, 0, 1)


@pytest.mark.parametrize(("form", "design"), [("dynamic", None), ("QDQ", TINY)])
def test_every_break_between_programs_has_a_reason(accelerator, tmp_path, form, design):
    model, inputs = build_residual_network()
    accelerator = Accelerator(design, "verilator") if design else accelerator
    result = accelerator.run(quantize_model(model, inputs, tmp_path, form), inputs)
    groups = [list(group) for _, group in itertools.groupby(result.layers, lambda layer: layer.on)]
    breaks = [group for group in groups[1:-1] if group[0].on == "host"]
    assert len(breaks) == result.programs - 1 > 0
    assert all(layer.note and layer.host_elements for group in breaks for layer in group)


def test_a_program_that_needs_the_previous_ones_result_as_a_parameter(assert_agreement):
    b = OnnxBuilder()
    x = b.add_input(b.draw_integers(u8, 1, 2, 4, 4))
    result = assert_agreement(b, b.ConvInteger(x, b.MaxPool(x, kernel_shape=[3, 3])))
    assert [layer.op for layer in result.layers] == ["MaxPool", "Compile", "ConvInteger"]
    assert "which the previous program computes" in result.layers[1].note
