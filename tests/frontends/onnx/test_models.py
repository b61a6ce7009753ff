"""Whole models, as onnxruntime's quantiser writes them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from examples.layer_by_layer import compare_layers
from myhdl_accel import Accelerator
from myhdl_accel.api.workload import load_workload
from tests.support.designs import EVERY_ENGINE, PRELOAD, TINY
from tests.support.models import (
    OnnxBuilder,
    build_residual_network,
    list_operators,
    quantize_model,
    run_onnxruntime,
)

CONVERSIONS = ["QuantizeLinear", "DequantizeLinear"]


def run_and_compare(accelerator, path, inputs, tolerance=0.02):
    """A step's difference in one layer spreads, so the tolerance is a share of the range."""
    result = accelerator.run(path, inputs)
    for name, expected in run_onnxruntime(path, inputs).items():
        assert result.outputs[name].shape == expected.shape
        assert np.abs(result.outputs[name] - expected).max() <= tolerance * np.ptp(expected)
    return result


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    model, inputs = build_residual_network()
    return quantize_model(
        model, inputs, tmp_path_factory.mktemp("network"), per_channel=True
    ), inputs


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(("activations", "per_channel"), [("QInt8", False), ("QUInt8", True)])
def test_a_residual_network_is_one_program(accelerator, tmp_path, form, activations, per_channel):
    model, inputs = build_residual_network()
    path = quantize_model(model, inputs, tmp_path, form, activations, per_channel=per_channel)
    result = run_and_compare(accelerator, path, inputs)
    assert (result.programs, list_operators(result, "host")) == (1, CONVERSIONS)
    layers = [name.replace("QLinear", "") for name in list_operators(result, "accelerator")]
    assert layers.count("Conv+Add") == 2
    assert sum(layer.cycles for layer in result.layers) == result.stats.cycles
    assert sum(layer.macs for layer in result.layers) == result.stats.macs == 74_492


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_each_layer_agrees_with_onnxruntime_on_the_same_inputs(accelerator, tmp_path, form):
    model, inputs = build_residual_network()
    actual = compare_layers(
        accelerator, onnx.load(quantize_model(model, inputs, tmp_path, form)), inputs
    )
    assert (
        len(actual) > 10
        and [difference for difference in actual if not difference.is_allowed] == []
    )
    assert sum(difference.is_sum for difference in actual) == (7 if form == "dynamic" else 0)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_every_engine_runs_it_under_stalls(network, engine):
    run_and_compare(Accelerator(EVERY_ENGINE[engine], "verilator", stall=0.2), *network)


def test_without_a_vector_unit_only_the_products_stay(network):
    result = run_and_compare(Accelerator(TINY, "verilator"), *network)
    assert set(list_operators(result, "accelerator")) == {"Conv", "Gemm+Flatten"}


def test_symmetric_activations_keep_their_relus_which_fuse(accelerator, tmp_path):
    model, inputs = build_residual_network()
    path = quantize_model(model, inputs, tmp_path, extra_options={"ActivationSymmetric": True})
    result = run_and_compare(accelerator, path, inputs)
    assert list_operators(result, "accelerator").count("Conv+Add+Relu") == 2
    assert list_operators(result, "host") == CONVERSIONS


def test_weights_that_are_quantised_in_the_graph(accelerator, tmp_path):
    model, inputs = build_residual_network()
    options = {"AddQDQPairToWeight": True, "DedicatedQDQPair": True, "QuantizeBias": False}
    path = quantize_model(model, inputs, tmp_path, extra_options=options)
    assert (
        list_operators(run_and_compare(accelerator, path, inputs), "accelerator").count("Gemm") == 1
    )


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_flattening_an_image_by_its_dynamic_shape_costs_nothing(accelerator, tmp_path, form):
    b = OnnxBuilder()
    x = b.Relu(b.add_conv(b.add_input(b.draw_floats(3, 2, 4, 5), ["batch", 2, 4, 5]), 3, 2))
    shape = b.Concat(b.Gather(b.Shape(x), [0]), [-1], axis=0)
    model = b.build_model(b.Gemm(b.Reshape(x, shape), b.draw_floats(60, 4), b.draw_floats(4)))
    result = run_and_compare(accelerator, quantize_model(model, b.inputs, tmp_path, form), b.inputs)
    assert result.programs == 1


def build_attention():
    b = OnnxBuilder()
    x = b.add_input(b.draw_floats(2, 5, 8), ["batch", "tokens", 8])

    def add_heads(order):
        projected = b.Add(b.MatMul(x, b.draw_floats(8, 8, scale=0.4)), b.draw_floats(8))
        return b.Transpose(b.Reshape(projected, [0, 0, 2, 4]), perm=order)

    query, key, value = add_heads([0, 2, 1, 3]), add_heads([0, 2, 3, 1]), add_heads([0, 2, 1, 3])
    return b.build_model(b.MatMul(b.Softmax(b.MatMul(query, key)), value)), b.inputs


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_attention_multiplies_two_activations(accelerator, tmp_path, form):
    model, inputs = build_attention()
    result = run_and_compare(accelerator, quantize_model(model, inputs, tmp_path, form), inputs)
    assert sum("MatMul" in name for name in list_operators(result, "accelerator")) == 5
    assert (result.programs, result.host_elements) == (1, 0)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantisation_equals_onnxruntime_exactly(accelerator, tmp_path, per_channel):
    model, inputs = build_attention()
    path = quantize_model(model, inputs, tmp_path, "dynamic", per_channel=per_channel)
    result = run_and_compare(accelerator, path, {"x0": inputs["x0"][:1, :3]}, tolerance=0)
    assert (list_operators(result, "accelerator"), result.programs) == (["MatMulInteger"] * 3, 1)
    assert [layer.note for layer in result.layers if layer.op == "MatMul"] == ["not quantised"] * 2


def test_branches_that_read_a_result_and_nodes_out_of_order(accelerator):
    b = OnnxBuilder()
    sums = b.MatMulInteger(
        b.add_input(b.draw_integers(np.uint8, 3, 4)), b.draw_integers(np.uint8, 4, 2)
    )

    def build_branch(op):
        output = helper.make_tensor_value_info(op, onnx.TensorProto.INT32, None)
        return helper.make_graph([helper.make_node(op, [sums], [op])], op, [], [output])

    y = b.If(np.True_, then_branch=build_branch("Neg"), else_branch=build_branch("Abs"))
    expected = run_onnxruntime(b.build_model(y), b.inputs)[y]
    b.nodes.reverse()
    model = b.build_model()
    model.graph.output.add(name=y)
    np.testing.assert_array_equal(accelerator.run(model, b.inputs).outputs[y], expected)


def test_random_inputs_follow_the_seed(accelerator, network):
    first, repeated, other = (
        load_workload(network[0], seed=seed).run(accelerator).outputs for seed in (1, 1, 2)
    )
    (name,) = first
    assert first[name].shape == (1, 5)
    assert np.array_equal(first[name], repeated[name]) and not np.array_equal(
        first[name], other[name]
    )


def test_progress_names_the_layers(network):
    activities = []
    Accelerator(PRELOAD, "verilator", progress=lambda text, *_: activities.append(text)).run(
        *network
    )
    assert any(text.startswith("layer ") for text in activities)
