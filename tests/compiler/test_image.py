"""Image files: round trips, the model's own types, damage, and the migration of format 1."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from myhdl_accel import Design, Image, InputError
from myhdl_accel.compiler.image import ImageLayer
from myhdl_accel.compiler.image_tensor import ImageTensor
from myhdl_accel.spec.image_format import ENTRY, HEADER

RELEASED = Path(__file__).parents[1] / "released"
DESIGN = Design(array=(4, 4))
FLOAT_INPUT = ImageTensor("x", "input", 3, "int8", (2, 3), (1, 2), 0.5, 1, "float32", (6,))


def create_image(tensor=FLOAT_INPUT):
    """The output aliases the input, so it reads back what was written."""
    constants, working_area = np.random.default_rng(0).integers(0, 256, (2, 256), np.uint8)
    tensors = [tensor, replace(tensor, name="y\N{GREEK SMALL LETTER PI}", role="output")]
    layers = [ImageLayer("dense", "MatMul", 24)]
    identifier = DESIGN.sizes.identifier
    return Image(identifier, constants, working_area, tensors, 99, layers, DESIGN.get_options())


def write_and_read(tensor, values):
    image = create_image(tensor)
    (output,) = image.read_outputs(image.create_memory({"x": values})).values()
    return output


def assert_images_equal(actual, expected):
    for name, value in vars(expected).items():
        np.testing.assert_equal(getattr(actual, name), value, name)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.img"


def test_saved_image_loads_unchanged(path):
    image = create_image(replace(FLOAT_INPUT, rounding="half_away", quantized_dtype="int8"))
    image.save(path)
    assert_images_equal(Image.load(path), image)
    layout = image.to_json()
    assert layout["size"] == path.stat().st_size == layout["read_only_bytes"] + 256
    assert layout["tensors"][0]["offset"] == layout["read_only_bytes"] + 3


def test_flipped_bytes_and_truncation_are_refused(path):
    create_image().save(path)
    data = path.read_bytes()
    damaged = [data + b"\0", *(data[:length] for length in range(0, len(data), 23))]
    offsets = [*range(64), *range(64, len(data), 11), len(data) - 1]
    damaged += [data[:i] + bytes([data[i] ^ 3]) + data[i + 1 :] for i in offsets]
    for contents in damaged:
        path.write_bytes(contents)
        with pytest.raises(InputError, match=r"model\.img is (a damaged|not an|an) image"):
            Image.load(path)


def test_newer_format_and_missing_file_are_named(path):
    with pytest.raises(InputError, match=r"cannot read .*model\.img: No such file"):
        Image.load(path)
    path.write_bytes(b"MHDLACCL\3" + bytes(99))
    with pytest.raises(InputError, match="format 3; this release reads formats 1 to 2"):
        Image.load(path)


def test_another_design_is_named_by_its_options():
    create_image().check_design(replace(DESIGN, reset_active_low=True))
    with pytest.raises(InputError, match=r"another design: array=4x4 \(not 8x8\)"):
        create_image().check_design(Design())
    with pytest.raises(InputError, match=r"another design: identifier 0x72374120 \(not 0x"):
        Image.load(RELEASED / "matmul.img").check_design(DESIGN)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [0, 1, -1, 0, 63, -64.5]),
        ({"rounding": "half_away"}, [0.5, 1, -1.5, 0, 63, -64.5]),
        (
            {"dtype": "int16", "strides": (2, 4), "quantized_dtype": "uint8"},
            [0, 1, -0.5, 0, 127, -0.5],
        ),
    ],
)
def test_float_input_is_rounded_and_saturated(changes, expected):
    values = [0.25, 0.75, -1.25, 0.24999999, np.inf, -1e300]
    output = write_and_read(replace(FLOAT_INPUT, **changes), values)
    assert output.dtype == np.float32 and output.tolist() == expected


def test_integer_tensor_keeps_its_type():
    tensor = replace(FLOAT_INPUT, dtype="int16", strides=(2, 4), model_dtype="uint8")
    output = write_and_read(tensor, [0, 1, 2, 3, 4, 255])
    assert output.dtype == np.uint8 and output.tolist() == [0, 1, 2, 3, 4, 255]


@pytest.mark.parametrize(
    ("model_dtype", "inputs", "message"),
    [
        ("int8", {"x": [0, 0, 0, 0, 0, 128]}, "from 0 to 128; the image expects int8"),
        ("int8", {"x": [0.5] * 6}, "has type float64; the image expects int8"),
        ("int8", {"x": np.zeros((2, 3), np.int8)}, r"shape \(2, 3\); the image expects \(6,\)"),
        ("int8", {"z": [0] * 6}, "no input 'z'; its inputs are x"),
        ("float32", {"x": [np.nan] * 6}, "no NaN"),
    ],
)
def test_bad_input_is_refused(model_dtype, inputs, message):
    with pytest.raises(InputError, match=message):
        create_image(replace(FLOAT_INPUT, model_dtype=model_dtype)).create_memory(inputs)


@pytest.mark.parametrize("name", ["matmul", "depthwise", "network"])
def test_format_1_upgrades_with_its_program_unchanged(name, path):
    image = Image.load(RELEASED / f"{name}.img")
    assert (RELEASED / f"{name}.img").read_bytes().endswith(image.create_memory().tobytes())
    (output,) = image.outputs.values()
    expected = np.load(RELEASED / f"{name}.npy")
    assert (output.model_shape, output.model_dtype) == (expected.shape, expected.dtype)
    image.save(path)
    assert_images_equal(Image.load(path), image)


@pytest.mark.parametrize(
    "offset",
    [
        *(HEADER.get_offset(field) for field in ("design_id", "size", "program", "tensors")),
        *(HEADER.dtype.itemsize + ENTRY.get_offset(field) for field in ("offset", "rank", "shape")),
    ],
)
def test_structural_damage_to_format_1_is_refused(offset, path):
    data = bytearray((RELEASED / "matmul.img").read_bytes())
    data[offset + 3] ^= 0x40
    path.write_bytes(data)
    with pytest.raises(InputError, match="is a damaged image"):
        Image.load(path)
