"""Each operator, and random graphs of them, on the RTL against TFLite Micro."""

import numpy as np
import pytest

from benchmarks.models.builder import ModelBuilder
from myhdl_accel import Accelerator
from tests.frontends.tflite.oracle import assert_outputs_equal, draw_inputs, run_oracle
from tests.frontends.tflite.random_layers import LAYERS, build_parallel_layers, build_random_graph
from tests.support.designs import EVERY_ENGINE, PRELOAD, TINY


def check_one_program(content, design=PRELOAD, tolerance=0, **options):
    inputs = draw_inputs(content)
    result = Accelerator(design, "verilator", **options).run(content, inputs)
    assert [layer.note for layer in result.layers if layer.on == "host"] == []
    assert result.programs == 1
    assert_outputs_equal(result.outputs, run_oracle(content, inputs), tolerance)


@pytest.mark.parametrize("name", LAYERS)
def test_operator_equals_tflite_micro(name):
    check_one_program(build_parallel_layers(name, count=5))


@pytest.mark.parametrize("seed", range(16))
def test_random_graph_equals_tflite_micro_under_stalls(seed):
    design = list(EVERY_ENGINE.values())[seed % len(EVERY_ENGINE)]
    check_one_program(build_random_graph(seed), design, stall=0.3, seed=seed)


def test_softmax_is_within_one_step():
    builder = ModelBuilder()
    cases = [
        ((3, 1), 0.1, 1.0),
        ((4, 10), 0.2, 1.0),
        ((2, 3, 40), 0.02, 2.5),
        ((1, 1000), 0.5, 1.0),
    ]
    outputs = [
        builder.add_softmax(builder.add_input(*shape, scale=scale), beta)
        for shape, scale, beta in cases
    ]
    check_one_program(builder.serialize(*outputs), tolerance=1)


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_arithmetic_on_every_pair_of_inputs(name):
    builder = ModelBuilder(1)
    values = np.arange(-128, 128, dtype=np.int8)
    a, b = builder.add_input(256, 1), builder.add_input(1, 256)
    content = builder.serialize(builder.add_binary(name, a, b))
    inputs = {"t0": values[:, None], "t1": values[None]}
    result = Accelerator(PRELOAD, "verilator").run(content, inputs)
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))


@pytest.mark.parametrize("seed", range(4))
def test_a_design_without_a_vector_unit_gives_the_same_results(seed):
    builder = ModelBuilder(seed)
    x = builder.add_input(1, 4, 5, 3)
    for name in ("dense", "add", "attention_scores", "logistic", "convolution", "mean"):
        x = LAYERS[name](builder, x)
    content = builder.serialize(x)
    inputs = draw_inputs(content)
    result = Accelerator(TINY, "verilator").run(content, inputs)
    assert result.host_macs == 0 < result.host_elements
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))
