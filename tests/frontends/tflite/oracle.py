"""TFLite Micro, whose results the accelerator's must equal."""

import numpy as np
from tflite_micro.python.tflite_micro.runtime import Interpreter

from myhdl_accel.frontends.tflite.model_file import parse_model


def draw_inputs(content, seed=0):
    random = np.random.default_rng(seed)

    def draw_array(shape, dtype):
        if dtype.kind == "f":
            return random.normal(0, 2, shape).astype(dtype)
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)

    return {
        tensor.name: draw_array(tensor.shape, tensor.dtype)
        for tensor in parse_model(content).inputs
    }


def run_oracle(content, inputs):
    interpreter = Interpreter.from_bytes(content, arena_size=16 << 20)
    for index, array in enumerate(inputs.values()):
        interpreter.set_input(array, index)
    interpreter.invoke()
    outputs = parse_model(content).outputs
    return {tensor.name: interpreter.get_output(index) for index, tensor in enumerate(outputs)}


def assert_outputs_equal(actual, expected, tolerance=0):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (array.shape, array.dtype)
        np.testing.assert_allclose(
            actual[name].astype(float), array, rtol=0, atol=tolerance, err_msg=name
        )
