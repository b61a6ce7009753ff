"""`compile`, `run FILE.img` and `Accelerator.run(image)`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.models.mlperf_tiny import build_visual_wake_words
from myhdl_accel import Image, InputError
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import PRELOAD, PRELOAD_FLAGS, TINY, get_design_flags
from tests.support.models import (
    OnnxBuilder,
    build_residual_network,
    quantize_model,
    run_onnxruntime,
)

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.img"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """The file of a model with a float input and output, and an input for it."""
    model, inputs = build_residual_network()
    return quantize_model(model, inputs, tmp_path_factory.mktemp("network")), inputs["x"]


def test_compiled_image_equals_the_model(network, accelerator, path, tmp_path):
    file, x = network
    np.save(tmp_path / "x.npy", x)
    layout = run_cli_json(
        "compile", file, "-i", tmp_path / "x.npy", "-o", path, *get_design_flags(PRELOAD)
    )
    assert layout["size"] == path.stat().st_size
    summary = run_cli_json(
        "run", path, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *PRELOAD_FLAGS
    )
    expected = accelerator.run(file, x)
    (expected_output,), output = expected.outputs.values(), np.load(tmp_path / "y.npy")
    assert output.dtype == np.float32 and np.array_equal(output, expected_output)
    assert (summary["macs"], summary["match"]) == (expected.stats.macs, None)
    rows = [layer.name for layer in expected.layers if layer.stats]
    assert len(summary["layers"]) == len(rows)
    assert sum(layer["cycles"] for layer in summary["layers"]) == summary["cycles"]


def test_image_runs_on_stored_inputs_and_on_samples(network, accelerator):
    file, x = network
    image, samples = accelerator.image(file, x), np.stack([x, -x, x / 2])
    (stored,) = accelerator.run(image).outputs.values()
    (outputs,) = accelerator.run(image, samples).outputs.values()
    (expected,) = accelerator.run(file, samples).outputs.values()
    assert np.array_equal(outputs, expected) and np.array_equal(stored, expected[0])


@pytest.mark.parametrize(("input_type", "output_type"), [("uint8", "int8"), ("int8", "uint8")])
def test_integer_inputs_and_outputs_keep_their_types(input_type, output_type, accelerator, path):
    builder, scale = OnnxBuilder(), np.float32(0.25)
    x = builder.add_input(builder.draw_integers(np.dtype(input_type), 1, 3, 4, 5), name="x")
    real = builder.Flatten(builder.DequantizeLinear(x, scale, np.array(3, input_type)))
    model = builder.build_model(builder.QuantizeLinear(real, scale, np.array(3, output_type)))
    accelerator.image(model).save(path)
    ((name, expected),) = run_onnxruntime(model, builder.inputs).items()
    assert Image.load(path).inputs["x"].model_dtype == input_type
    np.testing.assert_array_equal(
        accelerator.run(path, builder.inputs).outputs[name], expected, strict=True
    )


def test_omitted_input_keeps_its_stored_value(accelerator):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 5, 5), np.int8)
    image = accelerator.matmul(a, b).image()
    assert np.array_equal(accelerator.run(image, {"A": b}).outputs["C"], b.astype(int) @ b)
    with pytest.raises(InputError, match="no input 'X'"):
        accelerator.run(image, {"X": b})


def test_compile_reuses_input_memory_unless_asked(path, tmp_path):
    builder = OnnxBuilder()
    x = builder.add_input(builder.draw_floats(1, 4, 16, 16), name="x")
    for _ in range(3):
        x = builder.add_conv(x, 4, 4)
    file = quantize_model(builder.build_model(x), builder.inputs, tmp_path)
    arguments = "compile", file, "-o", path, "--third-memory-kib", 0
    reused, preserved = run_cli_json(*arguments), run_cli_json(*arguments, "--preserve-inputs")
    assert reused["working_bytes"] < preserved["working_bytes"]


@pytest.mark.parametrize(
    ("name", "macs"),
    [("matmul", 37 * 70 * 21), ("depthwise", 12 * 9 * 11 * 3 * 3), ("network", 376_320)],
)
def test_released_image_runs_and_upgrades(name, macs, path, tmp_path):
    source, output = RELEASED / f"{name}.img", tmp_path / "output.npy"
    assert run_cli_json("compile", source, "-o", path)["version"] == 2
    options = "--design", RELEASED / f"{name}.toml", "--backend", "verilator"
    for image in (source, path):
        summary = run_cli_json("run", image, "-o", output, *options)
        expected = np.load(RELEASED / f"{name}.npy")
        np.testing.assert_array_equal(np.load(output), expected, strict=True)
        assert summary["macs"] == macs


def test_bad_images_are_refused_by_name(network, path, tmp_path):
    assert run_cli("compile", network[0], "-o", path, *get_design_flags(PRELOAD)).status == 0
    assert "another design: array=3x5 (not 2x2)" in run_cli_error(
        "run", path, *get_design_flags(TINY)
    )
    renamed = shutil.copy(path, tmp_path / "model.bin")
    assert "another design" in run_cli_error(
        "compile", renamed, "-o", tmp_path / "new", *get_design_flags(TINY)
    )
    assert "would overwrite" in run_cli_error("compile", path, "-o", path)
    path.write_bytes(path.read_bytes()[:-1])
    assert "model.img is a damaged image" in run_cli_error("run", path, *get_design_flags(PRELOAD))
    path.write_text("text")
    assert "model.img is not an image" in run_cli_error("run", path)


def test_visual_wake_words_needs_at_most_80_kib_of_working_area(path, tmp_path):
    (tmp_path / "model.tflite").write_bytes(build_visual_wake_words())
    layout = run_cli_json("compile", tmp_path / "model.tflite", "-o", path)
    assert layout["working_bytes"] <= 80 * 1024 < layout["read_only_bytes"]
