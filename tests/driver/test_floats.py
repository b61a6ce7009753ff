"""The C driver on floating-point designs: the same bits as the Python compiler gives."""

import numpy as np
import pytest

from myhdl_accel import Accelerator
from myhdl_accel.ir.floats import get_dtype
from myhdl_accel.spec.image_format import Encoding
from tests.driver.board import Board
from tests.driver.images import InPlaceImage
from tests.driver.jobs import convolve
from tests.support.designs import BF16, FLOAT_DESIGNS

every_format = pytest.mark.parametrize("design", FLOAT_DESIGNS.values(), ids=FLOAT_DESIGNS)
EPILOGUES = [(), ("bias",), ("bias", "relu", "rounded")]


def draw_floats(board, *shape):
    """Returns the array in the board's memory, and its operand fields."""
    dtype = get_dtype(board.design.float_encoding.dtype_name)
    values = board.allocate(shape, dtype)
    values[...] = board.random.standard_normal(shape)
    return values, {"data": board.get_pointer(values)}


def create_output(board, shape, epilogue, operand_type):
    """Returns the buffer, its fields for the driver, and the same options for Python."""
    dtype = operand_type if "rounded" in epilogue else np.dtype(np.float32)
    output = board.allocate(shape, dtype)
    fields, options = {"data": board.get_pointer(output)}, {}
    if epilogue:
        channels = board.store(board.random.standard_normal((shape[-1], 4), np.float32), 4)
        kind = "ROUNDED" if "rounded" in epilogue else "SUMS"
        fields |= {"channels": board.get_pointer(channels), "relu": "relu" in epilogue}
        fields["type"] = getattr(board.lib, f"ACCELERATOR_{kind}")
        options = {"bias": channels[:, 0], "relu": fields["relu"], "output_dtype": dtype}
    return output, fields, options


@every_format
@pytest.mark.parametrize("epilogue", EPILOGUES, ids="+".join)
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (13, 41, 9), (3, 2500, 2)])
def test_matmul_equals_python(design, epilogue, m, k, n):
    board = Board(design, stall=0.2)
    (a, a_fields), (b, b_fields) = draw_floats(board, m, k), draw_floats(board, n, k)
    c, c_fields, options = create_output(board, (m, n), epilogue, a.dtype)
    fields = {"a": a_fields, "b_transposed": b_fields, "c": c_fields, "m": m, "k": k, "n": n}
    assert board.call_with_job("run_matmul", **fields) == 0
    assert (
        c.tobytes() == Accelerator(design, "verilator").matmul(a, b.T, **options).output.tobytes()
    )
    assert board.has_written_only(c)
    if not epilogue:
        np.testing.assert_allclose(c, a.astype(float) @ b.astype(float).T, atol=1e-3)


@every_format
@pytest.mark.parametrize(
    ("groups", "stride", "dilation", "epilogue"),
    [
        (1, (1, 1), (1, 1), ()),
        (1, (1, 2), (2, 1), EPILOGUES[2]),
        (1, (2, 1), (1, 2), ()),
        (5, (1, 1), (1, 1), EPILOGUES[1]),
    ],
)
def test_conv_equals_python(design, groups, stride, dilation, epilogue):
    board = Board(design, instructions=10)
    window = {"stride": stride, "padding": (1, 2, 0, 1), "dilation": dilation, "groups": groups}
    x, x_fields = draw_floats(board, 2, 6, 7, 5)
    w, w_fields = draw_floats(board, 10, 2, 3, 5 // groups)
    exact = convolve(x.astype(float), w.astype(float), **window)
    y, y_fields, options = create_output(board, exact.shape, epilogue, x.dtype)
    fields = dict(zip(("images", "height", "width", "channels"), x.shape, strict=True))
    fields |= {"input": x_fields, "weights": w_fields, "output": y_fields, **window}
    assert board.call_with_job("run_conv", filters=10, kernel=(2, 3), **fields) == 0
    operands = (np.moveaxis(array, 3, 1) for array in (x, w))
    expected = Accelerator(design, "verilator").conv2d(*operands, **window, **options).output
    assert y.tobytes() == np.moveaxis(expected, 1, 3).tobytes()
    if not epilogue:
        np.testing.assert_allclose(y, exact, atol=1e-4)


def test_zero_points_are_refused():
    board = Board(BF16)
    (a, operand), (_, channels) = draw_floats(board, 1, 1), draw_floats(board, 8)
    _, output, _ = create_output(board, (1, 1), ("bias",), a.dtype)
    job = {"a": operand, "b_transposed": operand, "c": output, "m": 1, "k": 1, "n": 1}
    for change in (
        {"a": operand | {"zero_point": 1}},
        {"a": operand | {"is_unsigned": True}},
        {"b_zero_points": channels["data"]},
        {"c": output | {"zero_point": 1}},
    ):
        assert board.call_with_job("run_matmul", **job | change) == board.get_error_code("ARGUMENT")
    assert board.commands == []


@every_format
def test_image_takes_new_operands(design, tmp_path):
    board, accelerator = Board(design), Accelerator(design, "verilator")
    a, b, new_a = (draw_floats(board, *shape)[0] for shape in ((4, 7), (7, 3), (4, 7)))
    accelerator.matmul(a, b).image().save(tmp_path / "job.img")
    image = InPlaceImage(tmp_path / "job.img", design)
    expected = accelerator.matmul(new_a, b).output
    assert np.array_equal(image.compute({"A": new_a}, "C", expected), expected)
    assert image.get_tensor(0).encoding == (Encoding.BFLOAT if design is BF16 else Encoding.FLOAT)
