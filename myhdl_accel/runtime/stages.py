"""A stage of a network's run: nodes on the host, and then at most one program."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Array, Shape, Tensor
from myhdl_accel.runtime.network import Label, Node
from myhdl_accel.runtime.partition import HostRescale
from myhdl_accel.runtime.report import LayerReport

type Values = dict[str, Any]
"""Arrays by name. Between host nodes, a front end may pass values of other types too."""


@dataclass(frozen=True)
class HostStep:
    node: Node
    reason: str
    """Empty if the node only converts an input or an output of the model."""

    def run(self, values: Values) -> LayerReport:
        """Adds the node's outputs to `values`."""
        outputs, macs = self.node.run_on_host(values)
        values.update(zip(self.node.outputs, outputs, strict=True))
        elements = sum(map(_count_elements, outputs)) if self.reason else 0
        first, *others = self.node.labels
        return LayerReport(*first, None, others, self.reason, macs, elements)


@dataclass(frozen=True)
class Guard:
    """What a stage's translation assumed of one of the host's values."""

    shape: Shape
    dtype: np.dtype
    content: Array | None
    """Set if the value was compiled into the program."""

    def accepts(self, value: Any) -> bool:
        if not isinstance(value, np.ndarray) or (value.shape, value.dtype) != (
            self.shape,
            self.dtype,
        ):
            return False
        return self.content is None or self.content is value or np.array_equal(self.content, value)


@dataclass(frozen=True, eq=False)
class Stage:
    """It serves every run whose values its guards accept."""

    guards: Mapping[str, Guard]
    static_values: Mapping[str, Any]
    host_steps: Sequence[HostStep]
    graph: Graph
    """It has no operators if the stage has no program."""
    labels: Mapping[Operator, Sequence[Label]]
    results: Mapping[str, Tensor]
    """The program's values that later stages read. Each root is an output of `graph`."""
    host_rescales: Mapping[Tensor, HostRescale]
    model_dtypes: Mapping[Tensor, np.dtype]
    """The model's type of each result that the device stores in a float type of its own."""
    break_reports: Sequence[LayerReport]
    """A row for each node for which the host has to handle a result of the program."""
    deferral_reasons: Mapping[str, str]
    """By a node's first output: why it is left to a later stage, although its inputs are ready."""
    remaining_nodes: tuple[int, ...]
    """The indices of the nodes that later stages run."""
    live_names: frozenset[str]
    """The values that later stages read, and the model's outputs."""

    def get_labels(self, operators: Iterable[Operator]) -> list[Label]:
        return list(dict.fromkeys(label for one in operators for label in self.labels[one]))

    def replay_host_steps(self, values: Values) -> list[LayerReport] | None:
        """Updates `values`. Returns None as soon as a guard rejects one of them."""
        if not self._accepts_values(values, values):
            return None
        values.update(self.static_values)
        reports = []
        for step in self.host_steps:
            reports.append(step.run(values))
            if not self._accepts_values(values, step.node.outputs):
                return None
        return reports

    def store_results(self, outputs: Mapping[str, Array], values: Values) -> list[LayerReport]:
        """Adds the values that follow from the program's `outputs` to `values`."""
        arrays = {tensor: outputs[name] for name, tensor in self.graph.outputs.items()}
        reports = []
        for tensor, rescale in self.host_rescales.items():
            arrays[tensor] = rescale.scale_sums(arrays[rescale.sums])
            name, reason = rescale.operator.name, rescale.reason
            reports.append(LayerReport(name, "Rescale", note=reason, host_elements=tensor.size))
        for name, tensor in self.results.items():
            dtype = self.model_dtypes.get(tensor.root)
            values[name] = np.asarray(tensor.apply_view(arrays[tensor.root]), dtype, order="C")
        return [*reports, *self.break_reports]

    def _accepts_values(self, values: Values, names: Iterable[str]) -> bool:
        return all(self.guards[name].accepts(values[name]) for name in names if name in self.guards)


def _count_elements(value: Any) -> int:
    return sum(map(_count_elements, value)) if isinstance(value, list) else int(np.size(value))
