"""Seeded random graphs of every translated operator, against onnxruntime, under bus stalls."""

import onnx
import pytest

from examples.layer_by_layer import compare_layers
from myhdl_accel import Accelerator
from tests.support.designs import EVERY_ENGINE
from tests.support.models import measure_distance, quantize_model
from tests.support.random_onnx import OPERATOR_NAMES, build_random_graph

SEED_COUNT = 24


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_random_graph(tmp_path, seed):
    design = [*EVERY_ENGINE.values()][seed % len(EVERY_ENGINE)]
    accelerator = Accelerator(design, "verilator", seed=seed, stall=0.3)
    float_model, inputs = build_random_graph(seed)
    path = quantize_model(
        float_model,
        inputs,
        tmp_path,
        activations=("QInt8", "QUInt8")[seed // 4 % 2],
        per_channel=seed % 3 > 0,
        op_types_to_quantize=sorted(OPERATOR_NAMES),
    )
    model = onnx.load(path)

    result = accelerator.run(model, inputs)

    assert [(layer.op, layer.note) for layer in result.layers if layer.note] == []
    assert result.programs == 1
    differences = compare_layers(accelerator, model, inputs)
    assert [difference for difference in differences if not difference.is_allowed] == []
    # With every tensor as an output nothing is fused, which must change no value.
    model.graph.output.extend(
        onnx.ValueInfoProto(name=difference.tensor) for difference in differences
    )
    unfused = accelerator.run(model, inputs).outputs
    assert all(
        measure_distance(values, unfused[name]) == 0 for name, values in result.outputs.items()
    )


def test_the_seeds_cover_every_operator():
    graphs = (build_random_graph(seed)[0].graph for seed in range(SEED_COUNT))
    assert {node.op_type for graph in graphs for node in graph.node} >= OPERATOR_NAMES
