"""Softmax and normalisation through the public API, against onnxruntime's float operators."""

import re

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from myhdl_accel import Accelerator, Design, InputError
from myhdl_accel.compiler.pipeline import compile_graph
from myhdl_accel.frontends.arrays.job import JobBuilder
from myhdl_accel.ir.layers import RowLayer
from myhdl_accel.ir.operators import MatMul, Softmax
from myhdl_accel.ir.tensor import Quantization, Tensor
from myhdl_accel.soak.check import run_graph_and_verify
from myhdl_accel.soak.graphs import GraphCase
from tests.support.compiler import run_on_reference
from tests.support.designs import EVERY_ENGINE, LARGE, PRELOAD, SIXTEEN_BITS

DESIGNS = {**EVERY_ENGINE, "16 bits": SIXTEEN_BITS}


def run_operator(operator, *inputs, **attributes):
    names = [f"input{index}" for index in range(len(inputs))]
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["output"], **attributes)],
        operator,
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
    feeds = {name: np.float32(values) for name, values in zip(names, inputs, strict=True)}
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def draw_rows(*shape):
    """int8 rows of every spread, with a constant row and a row of both extremes among them."""
    rng = np.random.default_rng(shape)
    rows = rng.integers(-128, 128, shape) >> rng.integers(0, 7, (*shape[:-1], 1))
    flat = rows.reshape(-1, shape[-1])
    flat[0], flat[-1] = -128, np.where(np.arange(shape[-1]) == 0, 127, -128)
    return rows.astype(np.int8)


def check_within_one_step(result, real_values, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    expected = (np.rint(real_values / scale) + zero_point).clip(limits.min, limits.max)
    assert result.output.dtype == dtype and result.output.shape == expected.shape
    assert np.abs(result.output - expected).max() <= 1


def check_every_function(accelerator, x):
    real = (x - 3.0) * 0.06
    options = {"input_scale": 0.06, "input_zero_point": 3}
    weight, bias = np.random.default_rng(0).normal(size=(2, x.shape[-1]))
    softmax = accelerator.softmax(x, output_scale=1 / 256, output_zero_point=-128, **options)
    check_within_one_step(softmax, run_operator("Softmax", real), 1 / 256, -128, np.int8)
    layer_norm = accelerator.layer_norm(x, weight, bias, output_scale=0.04, **options)
    expected = run_operator("LayerNormalization", real, weight, bias)
    check_within_one_step(layer_norm, expected, 0.04, 0, np.int8)
    rms_norm = accelerator.rms_norm(x, weight, output_scale=0.02, epsilon=0.1, **options)
    expected = run_operator("RMSNormalization", real, weight, epsilon=0.1)
    check_within_one_step(rms_norm, expected, 0.02, 0, np.int8)
    return softmax.stats.cycles, layer_norm.stats.cycles


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_under_stalls(name):
    check_every_function(Accelerator(DESIGNS[name], "verilator", stall=0.2), draw_rows(2, 149, 11))


@pytest.mark.parametrize("shape", [(5, 1), (3, 2), (7, 197), (3, 1000), (6, 4096), (3, 8192)])
def test_every_row_length(shape):
    check_every_function(Accelerator(LARGE, "verilator"), draw_rows(*shape))


def test_few_long_rows_under_stalls():
    x, accelerator = draw_rows(3, 60), Accelerator(PRELOAD, "verilator", stall=0.2)
    expected = run_operator("LayerNormalization", x, np.full(60, 2))
    check_within_one_step(accelerator.layer_norm(x, 2, output_scale=0.1), expected, 0.1, 0, np.int8)


def test_another_axis_and_the_default_output():
    x = draw_rows(2, 9, 5)
    result = Accelerator(PRELOAD, "verilator").softmax(x, axis=1, input_scale=0.1)
    check_within_one_step(result, run_operator("Softmax", x * 0.1, axis=1), 1 / 255, 0, np.uint8)


def test_a_function_takes_about_three_passes():
    accelerator = Accelerator(LARGE, "verilator")
    for shape in [(12, 128, 128), (128, 768)]:
        passes = (
            np.array(check_every_function(accelerator, draw_rows(*shape))) * 16 / np.prod(shape)
        )
        assert passes.max() < 3.5
    assert accelerator.softmax(draw_rows(1, 12)).stats.cycles < 700
    assert accelerator.softmax(draw_rows(1, 1000)).stats.cycles < 1200


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda a: a.softmax([300]), "the input is 300, which does not fit uint8 (0 to 255)"),
        (lambda a: a.softmax(np.zeros(8193)), "8,193 values; the limit is 8,192"),
        (lambda a: a.softmax([1], axis=1), "axis is 1, but the input has shape (1,)"),
        (lambda a: a.softmax([1], input_scale=0), "the input scale must be a positive number"),
        (lambda a: a.softmax([1], output_dtype="int32"), "output_dtype must be int8 or uint8"),
        (lambda a: a.softmax([1], output_zero_point=256), "the output zero point is 256"),
        (lambda a: a.layer_norm([1, 2], [1, 2, 3], output_scale=1), "weight needs one value, or 2"),
        (lambda a: a.layer_norm([1, 2], np.nan, output_scale=1), "must be finite"),
        (lambda a: a.rms_norm([1], output_scale=1, epsilon=-1), "epsilon must be from 0"),
        (lambda _: Accelerator(Design(row_unit=False)).softmax([1]), "has row_unit false"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        call(Accelerator(PRELOAD))


def test_attention_aligns_rows_of_an_odd_length():
    builder, int8 = JobBuilder(), np.dtype(np.int8)
    queries, keys, values = (builder.add_input(name, draw_rows(2, 197, 16)) for name in "qkv")
    scores = Tensor("scores", (2, 197, 197), int8, Quantization(256))
    weights = Tensor("weights", scores.shape, int8, Quantization(1 / 256, -128))
    context = Tensor("context", values.shape, int8)
    builder.add_operator(MatMul("scores", queries, keys.transpose(0, 2, 1), output=scores))
    logits = scores.with_quantization(Quantization(0.05))
    builder.add_operator(Softmax("softmax", logits, output=weights))
    builder.add_operator(MatMul("context", weights, values, output=context))
    job = builder.build_job("context", context)
    compilation = compile_graph(LARGE, job.graph)
    (layer,) = (layer for layer in compilation.layers if isinstance(layer, RowLayer))
    assert len(compilation.layers) == 3
    assert layer.input.strides[-2] == layer.output.strides[-2] == 208
    expected = run_on_reference(compile_graph(PRELOAD, job.graph), job.inputs)
    run_graph_and_verify(LARGE, GraphCase(job.graph, job.inputs, expected), backend="verilator")
