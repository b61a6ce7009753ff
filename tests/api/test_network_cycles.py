"""Cycle limits on whole networks: models with the published shapes and random weights."""

import pytest

from benchmarks.models.large import build_resnet50, save_bert_layer
from benchmarks.models.mlperf_tiny import MLPERF_TINY_SHAPES
from benchmarks.models.mobile import build_mobilenet_v2
from myhdl_accel import Accelerator, Design
from myhdl_accel.api.workload import load_workload
from tests.support.designs import LARGE

MODELS = MLPERF_TINY_SHAPES | {"MobileNetV2": build_mobilenet_v2, "ResNet-50": build_resnet50}


@pytest.mark.parametrize(
    ("name", "design", "max_cycles"),
    [
        ("MobileNetV2", LARGE, 1_560_000),
        ("keyword spotting", LARGE, 20_000),
        ("visual wake words", LARGE, 58_000),
        ("ResNet-8", LARGE, 54_500),
        ("anomaly detection", LARGE, 19_700),
        ("ResNet-50", LARGE, 16_450_000),
        ("keyword spotting", Design(), 64_000),
        ("visual wake words", Design(), 180_000),
    ],
    ids=lambda value: getattr(value, "array_text", None),
)
def test_a_network_is_one_fast_program(name, design, max_cycles):
    assert_one_fast_program(MODELS[name](), design, max_cycles)


def test_a_bert_layer_is_one_fast_program(tmp_path):
    assert_one_fast_program(save_bert_layer(tmp_path), LARGE, 3_780_000)


def assert_one_fast_program(model, design, max_cycles):
    result = load_workload(model).run(Accelerator(design, "verilator"))
    assert (result.programs, result.host_elements) == (1, 0)
    assert result.stats.match
    assert result.stats.cycles <= max_cycles
