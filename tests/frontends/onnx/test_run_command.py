"""`myhdl-accel run`."""

import re
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest

from myhdl_accel.compiler.compilation import Compilation
from tests.support import command_line
from tests.support.command_line import run_cli_error
from tests.support.designs import EVERY_ENGINE, PRELOAD, TINY, get_design_flags
from tests.support.models import (
    OnnxBuilder,
    build_residual_network,
    quantize_model,
    run_onnxruntime,
)

LAYERS = """Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides
stem, 12, 10, 3, 3, 3, 8, 2
[bold]DP\x1b[2J, 6, 6, 3, 3, 4, 1, 1
rows, 5, 9, 1, 9, 1, 7, 1
skip, 6, 6, 1, 1, 4, 3, 2
"""  # noqa: E501
MACS = [5 * 4 * 27 * 8, 4 * 4 * 9 * 4, 5 * 9 * 7, 3 * 3 * 4 * 3]


def run_network(*arguments, design=PRELOAD):
    return command_line.run_cli(
        "run", *arguments, *get_design_flags(design), "--backend", "verilator"
    )


def run_network_json(*arguments, design=PRELOAD):
    return command_line.run_cli_json(
        "run", *arguments, *get_design_flags(design), "--backend", "verilator"
    )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    model, inputs = build_residual_network()
    quantize_model(model, inputs, directory)
    np.save(directory / "x.npy", inputs["x"])
    (directory / "layers.csv").write_text(LAYERS)

    b = OnnxBuilder()
    left, right = (b.add_input(b.draw_integers(np.uint8, 3, 3), name=name) for name in ("a", "b"))
    products = b.MatMulInteger(left, right), b.MatMulInteger(right, left)
    onnx.save(b.build_model(*products), directory / "pair.onnx")
    np.save(directory / "a.npy", b.inputs["a"])
    np.savetxt(directory / "b.csv", b.inputs["b"], "%d", ",")
    return directory


@pytest.fixture(autouse=True)
def enter_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def test_a_model_gives_its_output_and_a_report_by_layer(tmp_path):
    actual = run_network_json("model.onnx", "--input", "x.npy", "-o", tmp_path / "y.npy")
    (expected,) = run_onnxruntime("model.onnx", {"x": np.load("x.npy")}).values()
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=0.02 * np.ptp(expected))
    first, *middle, last = actual["layers"]
    assert (first["on"], first["cycles"], last["on"], actual["match"]) == ("host", 0, "host", True)
    assert {layer["on"] for layer in middle} == {"accelerator"}
    for key in ("cycles", "macs", "bytes_read", "bytes_written", "ram_reads"):
        assert sum(layer[key] for layer in middle) == actual[key] > 0


def test_the_table_says_what_ran_where():
    out = run_network("model.onnx", "--random").out
    assert re.search(r"QuantizeLinear +host\n", out)
    assert re.search(r"Conv\+Add +accelerator +[\d,]+ +[\d.]+% +[\d,]+ +[\d,]+ +\w", out)
    assert "on the accelerator in 1 program, 2 on the host" in out


def test_the_hosts_share_and_each_reason_are_in_the_table(tmp_path):
    b = OnnxBuilder()
    x = b.MatMul(b.add_qdq(b.add_input(b.draw_floats(2, 4)), 0.1), b.add_weights(4, 4))
    x = b.MatMul(
        b.add_qdq(b.MatMul(b.add_qdq(x, 0.1), b.draw_floats(4, 3)), 0.1), b.add_weights(3, 2)
    )
    for node in b.nodes:
        node.name = node.name.rjust(200, "n")
    onnx.save(b.build_model(b.add_qdq(x, 0.1)), tmp_path / "model.onnx")
    out = run_network(tmp_path / "model.onnx", "--random").out
    assert re.search(r"host +24 multiply-adds \(35.3% of all\), 20 elements", out)
    assert "in 2 programs" in out and "not quantised; 24 multiply-adds" in out
    assert max(map(len, out.splitlines())) <= 160


def test_a_file_of_samples(tmp_path):
    np.save(tmp_path / "a.npy", samples := np.arange(45).reshape(5, 3, 3))
    arguments = "-i", f"a={tmp_path / 'a.npy'}", "-i", "b=b.csv", "-o", tmp_path / "y.npz"
    actual = run_network_json("pair.onnx", *arguments)
    assert (actual["samples"], actual["total_cycles"]) == (5, 5 * actual["cycles"])
    expected = samples @ np.loadtxt("b.csv", int, delimiter=",")
    np.testing.assert_array_equal(next(iter(np.load(tmp_path / "y.npz").values())), expected)


def test_several_inputs_and_outputs(tmp_path):
    assert (
        run_network("pair.onnx", "-i", "b=b.csv", "-i", "a=a.npy", "-o", tmp_path / "y.npz").status
        == 0
    )
    a, b = np.load("a.npy").astype(int), np.loadtxt("b.csv", int, delimiter=",")
    np.testing.assert_array_equal(list(np.load(tmp_path / "y.npz").values()), [a @ b, b @ a])


def test_an_archive_gives_every_input_by_name(tmp_path):
    a, b = np.arange(18).reshape(2, 3, 3)
    np.savez(tmp_path / "x.npz", b=b, a=a)
    assert run_network("pair.onnx", "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz").status == 0
    np.testing.assert_array_equal(list(np.load(tmp_path / "y.npz").values()), [a @ b, b @ a])


@pytest.mark.parametrize("name", ["x", "data", "w"])
def test_the_one_array_of_an_archive_keeps_a_name_that_the_model_has(tmp_path, name):
    b = OnnxBuilder()
    x, w = (b.add_input(b.draw_integers(np.uint8, 2, 2), name=each) for each in "xw")
    b.constants.append(onnx.numpy_helper.from_array(b.inputs[w], w))
    onnx.save(b.build_model(b.MatMulInteger(x, w)), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **{name: b.inputs[x]})
    process = run_network(tmp_path / "m.onnx", "-i", tmp_path / "in.npz", "-o", tmp_path / "y.npy")
    if name == w:
        assert process.status == 2 and "the input x is missing" in process.err
    else:
        np.testing.assert_array_equal(
            np.load(tmp_path / "y.npy"), b.inputs[x].astype(int) @ b.inputs[w]
        )


def test_a_wrong_result_is_status_1_and_is_not_written(tmp_path, monkeypatch):
    get_values = Compilation.get_values
    monkeypatch.setattr(Compilation, "get_values", lambda *arguments: ~get_values(*arguments))
    assert run_network("model.onnx", "-i", "x.npy", "-o", tmp_path / "y.npy").status == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("design", [*EVERY_ENGINE.values(), TINY], ids=[*EVERY_ENGINE, "tiny"])
def test_a_topology_runs_with_output_sizes_rounded_down(design):
    actual = run_network_json("layers.csv", design=design)
    assert ([layer["macs"] for layer in actual["layers"]], actual["match"]) == (MACS, True)
    assert sum(layer["cycles"] for layer in actual["layers"]) == actual["cycles"]


def test_names_in_the_table_stay_text():
    out = run_network("layers.csv").out
    assert "[bold]DP [2J" in out and "\x1b" not in out
    assert "output sizes round down" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.onnx", r"the input x is missing: the model takes x \(float32, batch x 3 x 10 x 10"),
        ("model.onnx -i a.npy", "has the shape 3x3, but the model takes float32, batch x 3 x 10"),
        ("model.onnx -i y=x.npy", "there is no input 'y'"),
        ("model.onnx -i absent.npy", "absent.npy"),
        ("model.onnx -i x.npy --random", "either --input or --random"),
        ("absent.onnx", "absent.onnx"),
        ("x.npy", "is not an ONNX model"),
        ("pair.onnx -i a.npy", "the input needs a name"),
        ("pair.onnx -i a=a.npy", "the input b is missing"),
        ("pair.onnx -i a=a.npy -i a=a.npy", "given twice"),
        ("pair.onnx -i a=a.npy -i b.csv", "write NAME=b.csv"),
        ("pair.onnx --random -o y.npy", r"2 arrays need an \.npz"),
        ("layers.csv -i x.npy", "takes no input"),
        ("layers.csv -o y.npy", "no output to write"),
    ],
)
def test_bad_arguments_get_one_line(arguments, cause):
    assert re.search(cause, run_cli_error("run", *arguments.split()))


def test_an_input_value_that_does_not_fit_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.full((3, 3), 256))
    assert "256" in run_cli_error(
        "run", "pair.onnx", "-i", f"a={tmp_path / 'a.npy'}", "-i", "b=b.csv"
    )


def test_a_model_cut_anywhere_is_refused(directory, tmp_path):
    content = (directory / "model.onnx").read_bytes()
    for length in range(0, len(content), len(content) // 20):
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        assert "is cut short" in run_cli_error("run", tmp_path / "cut.onnx", "-i", "x.npy")


def test_a_damaged_name_is_refused(directory, tmp_path):
    damaged = (directory / "model.onnx").read_bytes().replace(b"Gemm", b"G\xffmm")
    (tmp_path / "damaged.onnx").write_bytes(damaged)
    assert "the model is broken" in run_cli_error("run", tmp_path / "damaged.onnx", "-i", "x.npy")


@pytest.mark.parametrize(
    ("op", "damage", "cause"),
    [
        ("DequantizeLinear", lambda node: node.ClearField("input"), "broken at .*input size 0"),
        ("MaxPool", lambda node: node.attribute.pop(0), "broken at maxpool.*kernel_shape"),
        ("Conv", lambda node: node.ClearField("output"), "nothing gives the value"),
    ],
)
def test_a_node_that_breaks_its_schema_is_refused(tmp_path, op, damage, cause):
    model = onnx.load("model.onnx")
    damage(next(node for node in model.graph.node if node.op_type == op))
    onnx.save(model, tmp_path / "damaged.onnx")
    assert re.search(cause, run_cli_error("run", tmp_path / "damaged.onnx", "-i", "x.npy"))


def test_weights_that_are_missing_beside_the_model(tmp_path):
    path, outside = tmp_path / "model.onnx", {"location": "weights.bin", "size_threshold": 0}
    onnx.save(onnx.load("model.onnx"), path, save_as_external_data=True, **outside)
    assert run_network(path, "-i", "x.npy").status == 0
    arguments = "-i", "x.npy", "--export", tmp_path / "weights.bin"
    assert "would overwrite the input" in run_cli_error("run", path, *arguments)
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin" in run_cli_error("run", path, "-i", "x.npy")


def test_a_float_model_gets_a_command_that_quantises_it(directory, tmp_path):
    command = re.search(r'python -c ".*"', run_cli_error("run", "float.onnx", "-i", "x.npy"))[0]
    (tmp_path / "model.onnx").write_bytes((directory / "float.onnx").read_bytes())
    subprocess.run([sys.executable, *shlex.split(command)[1:]], cwd=tmp_path, check=True)
    assert run_network_json(tmp_path / "int8.onnx", "-i", "x.npy")["macs"] == 74_492


def test_sequences_and_strings_are_reported_and_written(tmp_path):
    b = OnnxBuilder()
    x = np.uint8([[1, 2]])
    y = b.MatMulInteger(b.add_input(x), np.uint8([[1, 0, 3], [0, 1, 4]]))
    sequence, text = (
        b.SplitToSequence(y, np.array([1, 2]), axis=1),
        b.Cast(y, to=onnx.TensorProto.STRING),
    )
    onnx.save(b.build_model(sequence, text), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    arguments = tmp_path / "m.onnx", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz"
    reported = run_network_json(*arguments)["outputs"]
    expected = {f"{sequence}.0": [[1]], f"{sequence}.1": [[2, 11]], text: [["1", "2", "11"]]}
    assert {name: output["values"] for name, output in reported.items()} == expected
    with np.load(tmp_path / "y.npz") as written:
        assert {name: array.tolist() for name, array in written.items()} == expected


def test_networks_past_the_size_limit_are_refused_at_once(tmp_path):
    (tmp_path / "huge.csv").write_text("small,2,2,2\nhuge,200000,200000,200000")
    assert "the tensors of huge would have" in run_cli_error("run", tmp_path / "huge.csv")
    for shape, cause in (([1 << 30, 1], "the input x0"), ([1 << 15, 1], "32768x32768,")):
        b = OnnxBuilder()
        y = b.MatMulInteger(b.add_input(np.uint8([[1]]), shape), np.ones((1, 1 << 15), np.uint8))
        onnx.save(b.build_model(y), tmp_path / "huge.onnx")
        assert f"{cause} would have" in run_cli_error("run", tmp_path / "huge.onnx", "--random")
