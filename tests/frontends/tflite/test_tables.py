"""Tables against TFLite Micro's kernels, on all 256 inputs."""

import numpy as np
import pytest

from benchmarks.models.builder import ModelBuilder
from myhdl_accel.frontends.tflite.model_file import parse_model
from myhdl_accel.frontends.tflite.tables import compute_table
from tests.frontends.tflite.oracle import run_oracle
from tests.frontends.tflite.random_layers import add_unary

NEAR_TIE_SCALES = {"LOGISTIC": (0.07549762, 0.044845317), "TANH": (0.008804818,)}
"""With these scales and a zero point of 0, LiteRT's kernels differ from TFLite Micro's."""


@pytest.mark.parametrize(
    "name", ["LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ELU", "RELU6", "ABS"]
)
def test_table_equals_tflite_micro(name):
    builder = ModelBuilder()
    cases = [(scale, 0) for scale in NEAR_TIE_SCALES.get(name, ())]
    scales = np.exp(builder.random.uniform(-7, 1, 30))
    cases += zip(scales, builder.random.integers(-128, 128, 30).tolist(), strict=True)
    sources = [builder.add_input(256, scale=scale, zero_point=zero) for scale, zero in cases]
    content = builder.serialize(*(add_unary(name, builder, x) for x in sources))
    expected = run_oracle(
        content, dict.fromkeys(range(len(cases)), np.arange(-128, 128, dtype="i1"))
    )
    model = parse_model(content)
    tables = [compute_table(model.table, operator) for operator in model.operators]
    np.testing.assert_array_equal(tables, list(expected.values()))
