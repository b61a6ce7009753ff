"""Element-wise operations in fixed point, against real numbers and against TFLite's definition."""

import operator
from fractions import Fraction

import numpy as np
import pytest

from myhdl_accel.compiler.epilogue import count_passes, lower_epilogue
from myhdl_accel.compiler.side_operands import SideOperation, attach_side
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.operators import Rounding
from myhdl_accel.ir.reference.epilogue import apply_epilogue
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError
from tests.compiler.tflite_arithmetic import rescale_as_tflite

DESIGN = Design()
BYTE_RANGE = -255, 255
OWN, SIDE = np.meshgrid(np.arange(-255, 256), np.arange(-255, 256, 3))
FUNCTIONS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def make_operation(name, scales, own_range=BYTE_RANGE, is_narrow=True, **options):
    tensor = Tensor("side", (1,), np.dtype(np.int8))
    return SideOperation(
        name, tensor, 0, BYTE_RANGE, own_range, *scales, 128 if is_narrow else None, **options
    )


def evaluate(operation, own=OWN, side=SIDE, producer=None):
    epilogue = attach_side(DESIGN, producer, operation)
    dtype = np.dtype(np.int8 if operation.output_span else np.int32)
    lower_epilogue(DESIGN, "layer", epilogue, dtype, 1)
    return apply_epilogue(epilogue, own, side, dtype if operation.output_span else None, 32)


def draw_scales(rng):
    return [float(np.float32(2 ** rng.uniform(-7, -2))) for _ in range(3)]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("own_range", [BYTE_RANGE, None])
@pytest.mark.parametrize("is_narrow", [True, False])
def test_results_are_within_one_step(name, own_range, is_narrow):
    rng = np.random.default_rng(0)
    own = OWN if own_range else OWN * rng.integers(1, 4_000_000 if is_narrow else 30, OWN.shape)
    own = np.where(rng.random(own.shape) < 0.5, OWN, own)
    for producer, own_is_first in ((None, True), (Epilogue(), False)):
        own_scale, side_scale, output_scale = scales = draw_scales(rng)
        terms = (own * own_scale, SIDE * side_scale)[:: 1 if own_is_first else -1]
        expected = FUNCTIONS[name](*terms) / output_scale
        operation = make_operation(name, scales, own_range, is_narrow, own_is_first=own_is_first)
        results = evaluate(operation, own, producer=producer)
        assert np.abs(results - (expected.clip(-128, 127) if is_narrow else expected)).max() < 0.7


def test_a_wide_value_does_not_saturate_before_the_operation():
    own, side = np.array([1000, 2**31 - 6]), np.array([5, 5])
    addition = make_operation("add", (1, 1, 1), None, is_narrow=False)
    assert evaluate(addition, own, side).tolist() == [1005, 2**31 - 1]
    subtraction = make_operation("subtract", (1, 4, 1), None)
    assert evaluate(subtraction, np.array([500]), np.array([100])).tolist() == [100]


def test_an_addition_on_its_own_takes_two_passes():
    operation = make_operation("add", (0.3, 0.7, 1))
    assert count_passes(attach_side(DESIGN, None, operation)) == 2
    assert count_passes(attach_side(DESIGN, Epilogue(), operation)) == 3


@pytest.mark.parametrize("own_is_first", [True, False])
def test_tflite_operations_are_exact(own_is_first):
    rng = np.random.default_rng(1)
    for scales in [(0.5, 0.5, 1.0), (0.25, 0.75, 0.5), *(draw_scales(rng) for _ in range(8))]:
        own_scale, side_scale, output_scale = scales
        common = 2 * max(own_scale, side_scale)
        terms = [
            rescale_as_tflite(values << 20, scale / common)
            for values, scale in ((OWN, own_scale), (SIDE, side_scale))
        ][:: 1 if own_is_first else -1]
        for name, values, scale in (
            ("add", terms[0] + terms[1], common / (2**20 * output_scale)),
            ("subtract", terms[0] - terms[1], common / (2**20 * output_scale)),
            ("multiply", OWN * SIDE, own_scale * side_scale / output_scale),
        ):
            options = {"rounding": Rounding.TFLITE, "own_is_first": own_is_first}
            results = evaluate(make_operation(name, scales, **options))
            assert np.array_equal(results, rescale_as_tflite(values, scale).clip(-128, 127))


@pytest.mark.parametrize("own_range", [BYTE_RANGE, None])
@pytest.mark.parametrize(
    ("own_scale", "side_scale"),
    [("1", "0.1"), ("0.3", "-0.7"), ("1", "0.3333334"), ("0.0131", "2.7182818"), ("0", "2")],
)
def test_comparisons_are_exact(own_range, own_scale, side_scale):
    own_factor, side_factor = (int(Fraction(scale) * 10**7) for scale in (own_scale, side_scale))
    scales = float(own_scale), float(side_scale), 1
    for name, compare in (("greater", operator.gt), ("less", operator.lt), ("equal", operator.eq)):
        expected = compare(SIDE * side_factor, OWN * own_factor)
        results = evaluate(make_operation(name, scales, own_range, own_is_first=False))
        assert np.array_equal(results, expected)


@pytest.mark.parametrize(
    ("producer", "operation", "message"),
    [
        (None, make_operation("add", (1, 3000.3, 1)), "needs more than the 18 bits"),
        (None, make_operation("add", (1, 1e6, 1), None), "needs more than the 18 bits"),
        (None, make_operation("equal", (1, 1, 0.5)), "output scale must be 1"),
        (None, make_operation("add", (1, 1, 1), None, rounding=Rounding.TFLITE), "8-bit operands"),
        (Epilogue(double_rounding=True), make_operation("add", (1, 1, 1)), "cannot follow"),
    ],
)
def test_refusals(producer, operation, message):
    with pytest.raises(InputError, match=message):
        attach_side(DESIGN, producer, operation)
