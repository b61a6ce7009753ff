"""Whole models: their interfaces, the host's share, the commands, and files that are refused."""

import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.models.builder import ModelBuilder
from benchmarks.models.mlperf_tiny import MLPERF_TINY_SHAPES
from myhdl_accel import Accelerator, InputError, ToolError
from myhdl_accel.api.workload import load_workload
from tests.frontends.tflite.oracle import assert_outputs_equal, draw_inputs, run_oracle
from tests.support.command_line import run_cli_error, run_cli_json
from tests.support.designs import (
    EVERY_ENGINE,
    LARGE,
    PRELOAD,
    PRELOAD_FLAGS,
    TINY,
    get_design_flags,
)


def build_classifier(interface_dtype="int8"):
    builder = ModelBuilder()
    x = builder.add_input(1, 6, 5, 3, dtype=interface_dtype)
    if interface_dtype != "int8":
        x = builder.add_operator("QUANTIZE", [x], builder.add_tensor(x.shape, scale=1 / 32))
    x = builder.add_reduction("MEAN", builder.add_convolution(x, 4, 3), (1, 2), False)
    x = builder.add_dense(x, 5)
    if interface_dtype != "int8":
        name = "QUANTIZE" if interface_dtype == "uint8" else "DEQUANTIZE"
        x = builder.add_operator(name, [x], builder.add_tensor(x.shape, interface_dtype))
    return builder.serialize(x)


@pytest.mark.parametrize("name", MLPERF_TINY_SHAPES)
def test_mlperf_tiny_shapes_run_as_one_program_and_compile_for_every_engine(name):
    content = MLPERF_TINY_SHAPES[name]()
    inputs = draw_inputs(content)
    result = Accelerator(LARGE, "verilator").run(content, inputs)
    assert (result.programs, result.host_elements) == (1, 0)
    has_softmax = name != "anomaly detection"
    assert_outputs_equal(result.outputs, run_oracle(content, inputs), int(has_softmax))
    for design in EVERY_ENGINE.values():
        image = load_workload(content).compile_image(design)
        assert sum(layer.macs for layer in image.layers) == result.stats.macs


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_commands_keep_the_models_interface(tmp_path, monkeypatch, dtype):
    monkeypatch.chdir(tmp_path)
    content = build_classifier(dtype)
    (tmp_path / "m.tflite").write_bytes(content)
    inputs = draw_inputs(content)
    if dtype == "float32":
        inputs["t0"] = np.round(inputs["t0"] * 64) / 64  # Half of these are ties.
    np.save("x.npy", inputs["t0"])
    ((name, expected),) = run_oracle(content, inputs).items()
    run_cli_json("compile", "m.tflite", "-o", "m.img", *get_design_flags(PRELOAD))
    for source in ("m.tflite", "m.img"):
        summary = run_cli_json("run", source, "-i", "x.npy", "-o", "y.npy", *PRELOAD_FLAGS)
        assert (summary["programs"], summary["host_elements"]) == (1, 0)
        assert_outputs_equal({name: np.load("y.npy")}, {name: expected})
        assert summary["outputs"] == {
            name: {"shape": [1, 5], "dtype": dtype, "values": expected.tolist()}
        }


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integer_inputs_and_outputs_keep_their_scales(dtype):
    content, accelerator = build_classifier(dtype), Accelerator(PRELOAD)
    interpreter = Interpreter(model_content=content)
    details = (*interpreter.get_input_details(), *interpreter.get_output_details())
    expected = [tensor["quantization"] for tensor in details]
    tensors = accelerator.image(content).tensors
    assert [(tensor.scale, tensor.zero_point) for tensor in tensors] == expected
    with pytest.raises(InputError, match=rf"round\(x / [\d.]+\) \+ \({expected[0][1]}\)"):
        accelerator.run(content, np.full((1, 6, 5, 3), 0.5))


def test_explore_takes_a_model(tmp_path):
    builder = ModelBuilder()
    logits = builder.add_dense(builder.add_input(1, 4), 3)
    (tmp_path / "m.tflite").write_bytes(builder.serialize(logits))
    options = ["--backend", "myhdl", "--memory-latency", 1, *get_design_flags(TINY)]
    (point,) = run_cli_json("explore", tmp_path / "m.tflite", *options)["points"]
    # Without a vector unit, the host rescales the three sums.
    assert (point["macs"], point["host_elements"], point["programs"]) == (12, 3, 1)


def test_a_lacking_operator_runs_on_the_host_and_is_reported():
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 3, 4, 2), 3)
    size = builder.add_constant([6, 8])
    x = builder.add_copy("RESIZE_BILINEAR", [x, size], (1, 6, 8, 3), "ResizeBilinear")
    content = builder.serialize(builder.add_depthwise(x))
    inputs = draw_inputs(content)
    result = Accelerator(PRELOAD, "verilator").run(content, inputs)
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))
    (row,) = (layer for layer in result.layers if layer.on == "host")
    assert (row.op, row.note) == ("RESIZE_BILINEAR", "the accelerator has no RESIZE_BILINEAR")
    assert (result.programs, result.host_elements) == (2, 6 * 8 * 3)
    with pytest.raises(InputError, match="RESIZE_BILINEAR"):
        load_workload(content).compile_image(PRELOAD)


def test_shape_arithmetic_is_folded():
    """Keras exports Flatten like this when the batch size is open."""
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 3, 4, 2), 3)
    shape = builder.add_operator(
        "SHAPE", [x], builder.add_tensor([4], "int32"), "Shape", outType=schema.TensorType.INT32
    )
    bounds = [builder.add_constant([n]) for n in (0, 1, 1)]
    batch = builder.add_copy(
        "STRIDED_SLICE", [shape, *bounds], (), "StridedSlice", shrinkAxisMask=1
    )
    target = builder.add_copy("PACK", [batch, builder.add_constant(36)], [2], "Pack", valuesCount=2)
    content = builder.serialize(
        builder.add_dense(builder.add_copy("RESHAPE", [x, target], (1, 36)), 5)
    )
    inputs = draw_inputs(content)
    result = Accelerator(PRELOAD, "verilator").run(content, inputs)
    assert (result.programs, result.host_elements) == (1, 0)
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))


def test_shapes_that_the_file_leaves_open_are_inferred():
    builder = ModelBuilder()
    x = builder.add_transposed_convolution(builder.add_input(1, 3, 4, 2), 3, 3, 2)
    output = builder.add_convolution(x, 2, 3)
    content = builder.serialize(output)
    for value in (x, output):
        tensor = builder.graph.tensors[value.index]
        tensor.shape = [1, 1, 1, value.shape[3]]
        tensor.shapeSignature = [-1, -1, -1, value.shape[3]]
    inputs = draw_inputs(content)
    result = Accelerator(PRELOAD, "verilator").run(builder.serialize(output), inputs)
    assert (result.programs, result.host_elements) == (1, 0)
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))


def test_a_recurrent_layer_counts_as_host_work_and_starts_from_zero_for_each_sample():
    builder = ModelBuilder()
    features = builder.add_dense(builder.add_input(1, 5), 4)
    real = builder.add_operator("DEQUANTIZE", [features], builder.add_tensor((1, 4), "float32"))
    parameters = [builder.random.normal(size=shape) for shape in ((3, 4), (3, 3), (3,))]
    state, output = (builder.add_tensor((1, 3), "float32") for _ in range(2))
    builder.graph.tensors[state.index].isVariable = True
    operands = [real, *(builder.add_constant(values, "float32") for values in parameters), state]
    content = builder.serialize(builder.add_operator("RNN", operands, output, "RNN"))
    result = Accelerator(PRELOAD, "verilator").run(content, np.full((3, 5), 50, np.int8))
    (samples,) = result.outputs.values()
    assert result.host_macs == 3 * 4 + 3 * 3
    assert samples.shape == (3, 3) and samples.any() and (samples == samples[0]).all()


def test_control_flow_runs_on_the_host_with_its_subgraphs():
    builder = ModelBuilder()
    x = builder.add_dense(builder.add_input(1, 5), 4)
    condition = builder.add_constant([True], bool)
    branches = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 1}
    output = builder.add_tensor(x.shape, **x.quantization)
    builder.add_operator("IF", [condition, x], output, "If", **branches)
    main, builder.graph = builder.graph, schema.SubGraphT(tensors=[], inputs=[], operators=[])
    argument, floor = builder.add_input(1, 4, **x.quantization), [[-128, 127, -128, 127]]
    operands = [argument, builder.add_constant(floor, "int8", **x.quantization)]
    builder.graph.outputs = [builder.add_copy("MAXIMUM", operands, x.shape).index]
    builder.model.subgraphs.append(builder.graph)
    builder.graph = main
    content = builder.serialize(output)
    inputs = draw_inputs(content)
    result = Accelerator(PRELOAD, "verilator").run(content, inputs)
    assert [layer.op for layer in result.layers if layer.on == "host"] == ["IF"]
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))


def build_single_operator(name, dtype="int8", custom_code=None, input_count=1):
    builder = ModelBuilder()
    inputs = [builder.add_input(2, 3, dtype=dtype) for _ in range(input_count)]
    output = builder.add_copy(name, inputs, (2, 3))
    builder.model.operatorCodes[0].customCode = custom_code
    return builder.serialize(output)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (build_single_operator("RELU", "float32"), "activations are float32, not int8"),
        (build_single_operator("RELU", "uint8"), "activations are uint8, not int8"),
        (build_single_operator("CUSTOM", custom_code="Nms"), "custom operator 'Nms'"),
        (build_single_operator("CUSTOM", custom_code="ethos-u"), "before Vela"),
        (build_single_operator("READ_VARIABLE"), "keeps state between runs"),
        (build_single_operator("RELU", input_count=2), "not a valid TFLite model"),
        (build_classifier()[:-200], "truncated"),
        (build_classifier()[:100], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1", "not a TFLite model"),
        (b"", "not a TFLite model"),
    ],
    ids=range(10),
)
def test_unusable_models_get_one_line(tmp_path, capfd, content, cause):
    (tmp_path / "m.tflite").write_bytes(content)
    line = run_cli_error("run", tmp_path / "m.tflite", "--random")
    assert "m.tflite: " in line and cause in line
    assert capfd.readouterr().err == ""


def test_every_truncation_is_refused():
    content = build_classifier()
    for length in range(0, len(content) - 8, 7):
        with pytest.raises(InputError):
            load_workload(content[:length])


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if ".frontends.tflite" in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(ToolError, match=r"ai_edge_litert.*\[tflite\]"):
        load_workload("m.tflite")
