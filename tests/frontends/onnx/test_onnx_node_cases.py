"""The onnx package's own tests of its four integer operators."""

import importlib

import numpy as np
import pytest
from onnx.backend.test.case import node

from tests.support.models import list_operators

OPERATORS = ("MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv")


def collect_cases():
    # Importing a module registers its cases. `collect_testcases` would build all 1,500.
    for name in OPERATORS:
        importlib.import_module(f"{node.__name__}.{name.lower()}")
    return [case for case in node._NodeTestCases if case.model.graph.node[0].op_type in OPERATORS]


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in collect_cases()} == set(OPERATORS)


@pytest.mark.parametrize("case", collect_cases(), ids=lambda case: case.name)
def test_case_passes_on_the_accelerator(accelerator, case):
    graph = case.model.graph
    ((inputs, (expected,)),) = case.data_sets
    named = {declared.name: values for declared, values in zip(graph.input, inputs, strict=True)}
    result = accelerator.run(case.model, named)
    np.testing.assert_array_equal(result.outputs[graph.output[0].name], expected, strict=True)
    assert (list_operators(result, "accelerator"), list_operators(result, "host")) == (
        [graph.node[0].op_type],
        [],
    )
