"""Random graphs of every operator on random views, against NumPy."""

import numpy as np
import pytest

from myhdl_accel.compiler.pipeline import check_operator, compile_graph
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import MatMul
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.soak.check import run_graph_and_verify
from myhdl_accel.soak.graphs import GraphCase, draw_graph
from tests.support.compiler import run_on_reference
from tests.support.designs import INTEGER_DESIGNS, LARGE, PRELOAD, SIXTEEN_BITS


@pytest.mark.parametrize("first_seed", range(0, 200, 20))
def test_the_laid_out_layers_give_numpys_results_without_simulation(first_seed):
    for seed in range(first_seed, first_seed + 20):
        case, design = draw_graph(seed, 1 + seed % 6), (PRELOAD, SIXTEEN_BITS)[seed % 5 == 0]
        for operator in case.graph.operators:
            check_operator(design, operator)
        outputs = run_on_reference(compile_graph(design, case.graph), case.inputs)
        for name, expected in case.expected.items():
            np.testing.assert_array_equal(outputs[name], expected, f"seed {seed}", strict=True)


@pytest.mark.parametrize("name", INTEGER_DESIGNS)
def test_the_hardware_gives_numpys_results(name):
    for seed in range(25):
        case = draw_graph([list(INTEGER_DESIGNS).index(name), seed], 1 + seed % 5)
        options = {"backend": "verilator", "stall": 0.3 * (seed % 3 == 0), "step": seed % 4 == 0}
        run_graph_and_verify(INTEGER_DESIGNS[name], case, **options)


def test_an_input_whose_layout_has_no_strides_is_copied():
    """The product reads the columns of a matrix whose rows cut across the input's axes."""
    values = np.random.default_rng(0).integers(-128, 128, (2, 5, 5, 6), np.int8)
    x, y = Tensor("x", values.shape, np.int8), Tensor("y", (3, 3), np.int32)
    rows = x.transpose(0, 3, 1, 2).reshape(100, 3)
    graph = Graph({"x": x}, [MatMul("gram", rows.transpose(1, 0), rows, output=y)], {"y": y})
    matrix = values.transpose(0, 3, 1, 2).reshape(100, 3).astype(np.int32)
    case = GraphCase(graph, {"x": values}, {"y": matrix.T @ matrix})
    run_graph_and_verify(LARGE, case, backend="verilator")


@pytest.mark.parametrize("design", [PRELOAD, SIXTEEN_BITS], ids=["8 bits", "16 bits"])
def test_sums_are_copied_as_runs_of_narrow_elements(design):
    """The addend is a transposed result, and the output is reversed."""
    values = np.random.default_rng(0).integers(-128, 128, (5, 5), np.int8)
    x = Tensor("x", (5, 5), np.int8)
    first, second = (Tensor(name, (5, 5), np.int32) for name in ("first", "second"))
    operators = [
        MatMul("square", x, x, output=first),
        MatMul("add", x, x, output=second, addend=first.transpose(1, 0)),
    ]
    graph = Graph({"x": x}, operators, {"y": second.slice_axis(1, None, None, -1)})
    square = values.astype(np.int32) @ values
    case = GraphCase(graph, {"x": values}, {"y": (square + square.T)[:, ::-1]})
    run_graph_and_verify(design, case, backend="verilator")
