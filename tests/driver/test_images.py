"""Exported images: the C driver writes new inputs to them, and starts them at odd addresses."""

from pathlib import Path

import numpy as np
import pytest

from myhdl_accel import Elementwise, Image, read_design
from myhdl_accel.spec.image_format import ENTRY, EXTENSION, HEADER
from myhdl_accel.spec.registers import Counter, ErrorCode
from tests.driver.images import InPlaceImage, SplitImage
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import PRELOAD_FLAGS, TINY
from tests.support.models import OnnxBuilder, build_residual_network, quantize_model

RELEASED = Path(__file__).parents[1] / "released"


def draw_arrays(seed, *shapes):
    random = np.random.default_rng(seed)
    return [random.integers(-128, 128, shape, np.int8) for shape in shapes]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.img"


@pytest.mark.parametrize("hold", "ab")
@pytest.mark.parametrize("shapes", [((7, 11), (11, 5)), ((2, 3, 4, 6), (6, 5)), ((9,), (9,))])
def test_product_takes_new_matrices(hold, shapes, path, tmp_path):
    files = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for file, values in zip(files, draw_arrays(0, *shapes), strict=True):
        np.save(file, values)
    image = run_cli_json("simulate", *files, "--hold", hold, "--export", path, *PRELOAD_FLAGS)[
        "image"
    ]
    a, b = draw_arrays(1, *shapes)
    loaded, expected = InPlaceImage(path), a.astype(np.int32) @ b
    assert np.array_equal(loaded.compute({"A": a, "B": b}, "C", expected), expected)

    assert image["size"] == path.stat().st_size
    c = image["tensors"][2]
    actual = np.ndarray(c["shape"], c["dtype"], loaded.bytes.data, c["offset"], c["strides"])
    assert np.array_equal(actual, expected)


def test_convolution_takes_a_new_input(accelerator, path, tmp_path):
    x, w, other = draw_arrays(0, (2, 3, 6, 5), (4, 3, 3, 3), (2, 3, 6, 5))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "w.npy", w)
    arguments = tmp_path / "x.npy", tmp_path / "w.npy", "--padding", 2, "--scale", 0.002
    assert (
        "input: 2x3x6x5 int8 at offset"
        in run_cli("conv", *arguments, "--export", path, *PRELOAD_FLAGS).out
    )
    expected = accelerator.conv2d(other, w, padding=2, scale=0.002).output
    assert np.array_equal(
        InPlaceImage(path).compute({"input": other}, "output", expected), expected
    )


@pytest.mark.parametrize(
    "operation",
    [
        lambda target, x, y: target.vector(x, elementwise=Elementwise("add", y)),
        lambda target, x, y: target.pool2d(x, "max", 1, elementwise=Elementwise("add", y)),
        lambda target, x, _: target.local_response_norm(x, 3, alpha=0.01),
    ],
)
def test_vector_unit_jobs_export(operation, accelerator, path):
    shapes = [(2, 5, 4, 3)] * 2
    image = operation(accelerator, *draw_arrays(0, *shapes)).image()
    image.save(path)
    x, y = draw_arrays(1, *shapes)
    inputs = {tensor.name: {"input": x, "side": y}[tensor.name] for tensor in image.tensors[:-1]}
    expected = operation(accelerator, x, y).output
    assert np.array_equal(InPlaceImage(path).compute(inputs, "output", expected), expected)


def build_flattening_network():
    """Its output has no single stride: the model flattens NCHW, and the layer wrote NHWC."""
    b = OnnxBuilder()
    return b.build_model(
        b.Flatten(b.add_conv(b.add_input(b.draw_floats(2, 3, 4, 5), name="x"), 6, 3))
    ), b.inputs


@pytest.mark.parametrize("network", [build_residual_network, build_flattening_network])
def test_firmware_gets_the_model_output(network, accelerator, path, tmp_path):
    model, inputs = network()
    file = quantize_model(model, inputs, tmp_path)
    accelerator.image(file, {"x": np.zeros_like(inputs["x"])}).save(path)
    ((name, expected),) = accelerator.run(file, inputs).outputs.items()
    loaded = InPlaceImage(path)
    x, y = loaded.get_tensor(0), loaded.get_tensor(1)
    quantized = np.clip(np.rint(inputs["x"] / np.float32(x.scale)) + x.zero_point, -128, 127)
    output = loaded.compute({"x": quantized.astype(np.int8)}, name, expected.astype(np.int8))
    assert np.allclose((output.astype(int) - y.zero_point) * y.scale, expected, rtol=1e-6)


def test_topology_exports_with_all_its_layers(path, tmp_path):
    layers = tmp_path / "layers.csv"
    layers.write_text("Layer,M,N,K,\nfirst,5,6,7,\nsecond,4,3,20,\n")
    summary = run_cli_json("run", layers, "--export", path, *PRELOAD_FLAGS)
    assert [tensor["name"] for tensor in summary["image"]["tensors"]] == ["first", "second"] * 2
    loaded = InPlaceImage(path)
    assert loaded.run() == 0
    assert (
        loaded.board.call("read_counter", Counter.BYTES_WRITTEN.address) == summary["bytes_written"]
    )


def test_model_that_needs_the_host_is_refused(path, tmp_path):
    file = quantize_model(*build_flattening_network(), tmp_path, "dynamic")
    line = run_cli_error("run", file, "--random", "--export", path, *PRELOAD_FLAGS)
    assert "does not run as one program" in line and not path.exists()


@pytest.fixture
def product(accelerator, path):
    accelerator.matmul(*draw_arrays(0, (2, 3), (3, 4))).image().save(path)
    return InPlaceImage(path)


@pytest.mark.parametrize(
    ("field", "error"),
    [
        ("magic", "BAD_IMAGE"),
        ("version", "IMAGE_VERSION"),
        ("design_id", "WRONG_DESIGN"),
        ("size", "BAD_IMAGE"),
        ("program", "BAD_IMAGE"),
        ("tensors", "BAD_IMAGE"),
    ],
)
def test_damaged_header_is_not_started(product, field, error):
    product.bytes[HEADER.get_offset(field) + 3] ^= 0x80
    assert product.run() == product.board.get_error_code(error) and product.board.commands == []


@pytest.mark.parametrize("field", ["name", "offset", "element_bytes", "rank", "shape", "strides"])
def test_damaged_entry_is_not_followed(product, field):
    product.bytes[
        HEADER.dtype.itemsize + EXTENSION.dtype.itemsize + ENTRY.get_offset(field) + 3
    ] ^= 0x80
    assert product.copy("write", "A", np.zeros(6, np.int8)) == product.board.get_error_code(
        "BAD_IMAGE"
    )


def test_bad_arguments_give_specific_errors(product, path):
    error = product.board.get_error_code
    assert product.copy("write", "A", np.zeros(7, np.int8)) == error("ARGUMENT")
    assert product.copy("write", "C", np.zeros(8, np.int32)) == error("NO_TENSOR")
    assert InPlaceImage(path, TINY).run() == ErrorCode.WRONG_DESIGN
    assert InPlaceImage(path, base=2**32 - 100).run() == error("OUT_OF_REACH")
    path.write_bytes(path.read_bytes()[:-1])
    assert InPlaceImage(path).run() == error("BAD_IMAGE")


@pytest.mark.parametrize("name", ["matmul", "depthwise", "network"])
@pytest.mark.parametrize("upgraded", [False, True])
def test_released_image_runs_in_place_and_as_a_model(name, upgraded, path):
    design, source = read_design(RELEASED / f"{name}.toml"), RELEASED / f"{name}.img"
    image, expected = Image.load(source), np.load(RELEASED / f"{name}.npy")
    if upgraded:
        image.save(source := path)
    split = SplitImage(source, design)
    assert split.load() == 0
    for loaded in (InPlaceImage(source, design), split):
        assert np.array_equal(loaded.compute({}, *image.outputs, expected), expected)


@pytest.fixture
def conv_image(accelerator, path):
    """Saves a convolution at `path`, and returns a function from an input to its output."""
    x, w = draw_arrays(0, (1, 3, 6, 5), (4, 3, 3, 3))
    accelerator.conv2d(x, w, padding=2, scale=0.002).image().save(path)
    return lambda values=x: accelerator.conv2d(values, w, padding=2, scale=0.002).output


def test_model_runs_on_its_stored_input_and_on_new_ones(conv_image, path):
    model, (x,) = SplitImage(path), draw_arrays(1, (1, 3, 6, 5))
    assert model.load() == 0
    for inputs, expected in (({}, conv_image()), ({"input": x}, conv_image(x))):
        assert np.array_equal(model.compute(inputs, "output", expected), expected)


def test_model_needs_only_the_read_only_part(conv_image, path):
    length = Image.load(path).to_json()["read_only_bytes"]
    model, (x,) = SplitImage(path, length=length), draw_arrays(1, (1, 3, 6, 5))
    assert model.load() == 0
    expected = conv_image(x)
    assert np.array_equal(model.compute({"input": x}, "output", expected), expected)
    for truncated in (SplitImage(path, length=length - 1), SplitImage(path, length=length + 1)):
        assert truncated.load() == model.board.get_error_code("BAD_IMAGE")


def test_small_working_area_is_refused_with_the_required_size(product, path):
    model = SplitImage(path)
    assert model.load(missing_bytes=1) == model.board.get_error_code("NO_ROOM")
    assert model.arguments[0].working_bytes == model.working_area.size
    assert model.run() == model.board.get_error_code("ARGUMENT")


def test_every_damaged_byte_is_refused(product, path):
    model, verified = SplitImage(path), HEADER.dtype.itemsize + EXTENSION.get_offset("verified")
    read_only_bytes = Image.load(path).to_json()["read_only_bytes"]
    for offset in sorted({*range(model.bytes.size)} - {*range(verified, verified + 4)}):
        for loaded in (model, product):
            loaded.bytes[offset] ^= 3
        assert model.load() != 0
        assert offset >= read_only_bytes or product.run() != 0
        for loaded in (model, product):
            loaded.bytes[offset] ^= 3
    assert product.board.commands == []
