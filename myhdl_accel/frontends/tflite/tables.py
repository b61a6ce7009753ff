"""Functions of one int8 value, as tables with an entry for each of its 256 values."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from myhdl_accel.frontends.tflite.context import quantize_value
from myhdl_accel.frontends.tflite.host import HostKernel
from myhdl_accel.frontends.tflite.model_file import ModelOperator
from myhdl_accel.frontends.tflite.sigmoids import compute_logistic, compute_tanh
from myhdl_accel.ir.tensor import Integers

FIRST_INPUT = -128

_SIGMOIDS = {"LOGISTIC": compute_logistic, "TANH": compute_tanh}
_NON_NEGATIVE_FUNCTIONS = ("LOG", "SQRT", "RSQRT")
_FUNCTIONS = (
    *_SIGMOIDS,
    *_NON_NEGATIVE_FUNCTIONS,
    *("ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU"),
    *("RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"),
)


def compute_table(model: schema.ModelT, operator: ModelOperator) -> Integers | None:
    """Return None unless `operator` is a function from int8 to int8."""
    if operator.type not in _FUNCTIONS:
        return None
    source = operator.inputs[0]
    if not (source and source.quantization and source.dtype == operator.outputs[0].dtype == "int8"):
        return None
    inputs = np.arange(FIRST_INPUT, 128)
    scale, zero_point = float(source.quantization.scale), int(source.quantization.zero_point)
    if operator.type in _SIGMOIDS:
        return _SIGMOIDS[operator.type](inputs - zero_point, scale).astype(np.int8)
    if operator.type == "RELU6":
        # TFLite Micro's kernel clamps without rescaling.
        return np.clip(inputs, zero_point, quantize_value(6, source.quantization)).astype(np.int8)
    if operator.type in _NON_NEGATIVE_FUNCTIONS:
        inputs = np.maximum(inputs, zero_point)
    return HostKernel(model, operator, inputs.shape).run([inputs.astype(np.int8)])[0]
