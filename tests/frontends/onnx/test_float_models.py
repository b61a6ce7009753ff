"""Float models on floating-point designs, against onnxruntime."""

import numpy as np
import pytest

from myhdl_accel import Accelerator, InputError
from tests.support.designs import BF16, FLOAT_DESIGNS, FP16, FP32
from tests.support.models import (
    OnnxBuilder,
    build_residual_network,
    list_operators,
    run_onnxruntime,
)

TOLERANCES = {"bf16": 0.02, "fp16": 0.003, "fp32": 1e-5}
"""As a share of an output's largest magnitude."""


def run_and_compare(design, model, inputs):
    result = Accelerator(design, "verilator").run(model, inputs)
    for name, expected in run_onnxruntime(model, inputs).items():
        tolerance = TOLERANCES[design.float_format] * np.abs(expected).max()
        np.testing.assert_allclose(result.outputs[name], expected, 0, tolerance, strict=True)
    return result


@pytest.mark.parametrize("design", FLOAT_DESIGNS.values(), ids=FLOAT_DESIGNS)
def test_every_product_of_a_residual_network_runs_on_the_accelerator(design):
    result = run_and_compare(design, *build_residual_network())
    assert (result.stats.macs, result.host_macs) == (74_492, 0)
    assert set(list_operators(result, "accelerator")) == {"Conv", "Conv+Relu", "Gemm"}
    assert all(layer.note for layer in result.layers if layer.on == "host")


def test_biases_and_scales_fold_into_chained_products():
    b = OnnxBuilder()
    x = b.Conv(b.add_input(b.draw_floats(2, 3, 5, 4)), b.draw_floats(4, 3, 3, 3), pads=[1] * 4)
    x = b.Relu(b.BatchNormalization(x, *b.draw_floats(3, 4), np.float32([1, 2, 3, 4])))
    image = b.Add(b.draw_floats(2, 1, 1), b.Conv(x, b.draw_floats(2, 4, 1, 1)))
    x = b.Relu(
        b.Add(b.MatMul(b.add_input(b.draw_floats(40, 6)), b.draw_floats(6, 3)), b.draw_floats(3))
    )
    rows = b.Gemm(x, b.draw_floats(5, 3), b.draw_floats(5), transB=1, alpha=0.5, beta=-2.0)
    model = b.build_model(image, rows)
    result = run_and_compare(BF16, model, b.inputs)
    assert [layer.on for layer in result.layers] == ["accelerator"] * 4
    accelerator = Accelerator(BF16, "verilator")
    outputs = accelerator.run(accelerator.image(model), b.inputs).outputs
    for name, values in result.outputs.items():
        np.testing.assert_array_equal(outputs[name], values, strict=True)


def test_a_result_that_is_read_in_another_layout_passes_through_the_host():
    b = OnnxBuilder()
    x = b.add_input(b.draw_floats(2, 4, 4))
    result = run_and_compare(FP32, b.build_model(b.MatMul(x, b.MatMul(x, x))), b.inputs)
    assert [layer.op for layer in result.layers] == ["MatMul", "Convert", "MatMul"]


def test_a_float16_model_keeps_its_type():
    b = OnnxBuilder()
    x, *weights = b.draw_floats(3, 4, 4).astype(np.float16)
    y = b.MatMul(b.MatMul(b.add_input(x), weights[0]), weights[1])
    assert run_and_compare(FP16, b.build_model(y), b.inputs).programs == 1


def test_an_activation_that_overflows_fp16_is_refused():
    b = OnnxBuilder()
    x = b.MatMul(b.add_input(np.float32([[300]])), np.float32([[300]]))
    with pytest.raises(InputError, match=r"90000.* too large for float16"):
        Accelerator(FP16, "verilator").run(
            b.build_model(b.MatMul(x, np.float32([[0.5]]))), b.inputs
        )


def test_a_model_without_a_float_product_is_refused():
    b = OnnxBuilder()
    y = b.MatMulInteger(b.add_input(np.uint8([[1]])), np.uint8([[1]]))
    with pytest.raises(InputError, match="use an integer design"):
        Accelerator(BF16).run(b.build_model(y), b.inputs)
