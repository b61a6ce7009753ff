"""One operation on arrays, as a graph and the values of its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Array, Quantization, Tensor


@dataclass(frozen=True)
class Job:
    graph: Graph
    """It has one output."""
    inputs: dict[str, Array]
    compute_exact: Callable[[], Array] | None = None
    """Of a floating-point job: its output in float64, from the operands before their rounding."""


class JobBuilder:
    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}
        self._values: dict[str, Array] = {}
        self._operators: list[Operator] = []
        self.compute_exact: Callable[[], Array] | None = None

    def add_input(
        self, name: str, values: Array, zero_point: ArrayLike = 0, scale: float = 1.0
    ) -> Tensor:
        tensor = Tensor(name, values.shape, values.dtype, Quantization(scale, zero_point))
        self._tensors[name], self._values[name] = tensor, values
        return tensor

    def add_operator(self, operator: Operator) -> Tensor:
        self._operators.append(operator)
        return operator.output

    def build_job(self, name: str, output: Tensor) -> Job:
        graph = Graph(self._tensors, self._operators, {name: output})
        return Job(graph, self._values, self.compute_exact)
