"""The executor compiles once for many samples, and again only what a sample changes."""

import numpy as np
import pytest

from myhdl_accel import InputError
from myhdl_accel.frontends.onnx.model import load_onnx_model
from myhdl_accel.runtime import executor
from myhdl_accel.runtime.runner import DevicePool
from tests.support.designs import PRELOAD
from tests.support.models import OnnxBuilder, run_onnxruntime

u8 = np.uint8


@pytest.fixture
def compiled_graphs(monkeypatch):
    graphs, compile_graph = [], executor.compile_graph

    def record_graph(design, graph):
        graphs.append(graph)
        return compile_graph(design, graph)

    monkeypatch.setattr(executor, "compile_graph", record_graph)
    return graphs


def build_two_programs(is_dynamic):
    """A product, a step on the host, and a product whose parameters are static."""
    b = OnnxBuilder()
    x = b.add_input(b.draw_floats(1, 6), name="x")
    x, _, zero_point = b.DynamicQuantizeLinear(x, output_count=3)
    sums = b.MatMulInteger(x, b.draw_integers(u8, 6, 5), zero_point if is_dynamic else u8(9))
    y = b.MatMulInteger(b.Cast(b.Mod(sums, np.int32(251)), to=2), b.draw_integers(u8, 5, 3))
    return b.build_model(y), y, b.draw_floats(7, 1, 6)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_partition_is_compiled_again_only_if_a_parameter_changes(
    accelerator, compiled_graphs, is_dynamic
):
    model, y, samples = build_two_programs(is_dynamic)
    result = accelerator.run(model, samples)
    expected = [run_onnxruntime(model, {"x": sample})[y] for sample in samples]
    np.testing.assert_array_equal(result.outputs[y], np.stack(expected), strict=True)
    assert (result.samples, result.programs) == (7, 2)
    assert result.total_cycles == pytest.approx(7 * result.stats.cycles, rel=0.1)
    assert len(compiled_graphs) == (7 + 1 if is_dynamic else 2)


def test_samples_along_a_batch_axis_of_one_keep_that_axis(accelerator):
    model, y, samples = build_two_programs(False)
    expected = accelerator.run(model, samples).outputs[y][:, 0]
    np.testing.assert_array_equal(accelerator.run(model, samples[:, 0]).outputs[y], expected)


def test_an_input_without_a_sample_axis_serves_every_sample(accelerator):
    b = OnnxBuilder()
    left, right = (b.add_input(b.draw_integers(u8, 2, 2)) for _ in range(2))
    model, samples = b.build_model(y := b.MatMulInteger(left, right)), b.draw_integers(u8, 3, 2, 2)
    result = accelerator.run(model, b.inputs | {left: samples})
    np.testing.assert_array_equal(result.outputs[y], samples.astype(int) @ b.inputs[right])
    with pytest.raises(InputError, match="number of samples: x0 has 3, x1 has 2"):
        accelerator.run(model, {left: samples, right: samples[:2]})


def test_a_new_shape_is_compiled_when_it_appears(accelerator, compiled_graphs):
    b = OnnxBuilder()
    x = b.add_input(b.draw_integers(u8, 2, 4), ["rows", 4])
    sums = b.MatMulInteger(x, b.draw_integers(u8, 4, 3))
    model = b.build_model(y := b.Reshape(sums, b.Concat([-1], b.Shape(x, end=1), axis=0)))
    network_executor = executor.Executor(load_onnx_model(model).network, PRELOAD)
    with DevicePool(PRELOAD, accelerator.options) as pool:
        for row_count in (2, 2, 5, 5):
            inputs = {x: b.draw_integers(u8, row_count, 4)}
            actual = network_executor.run(pool, inputs).outputs[y]
            np.testing.assert_array_equal(actual, run_onnxruntime(model, inputs)[y], strict=True)
    assert len(compiled_graphs) == 2
