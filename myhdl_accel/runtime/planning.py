"""Partitions a network, one stage at a time, with as many nodes as possible in each program.

The host's nodes run during planning, so shapes and scales that depend on the inputs need no
separate treatment. A node that needs a result of the program is left to a later stage.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import is_permutation
from myhdl_accel.runtime.network import Label, Network, Node
from myhdl_accel.runtime.partition import FlushRequired, PartitionBuilder, ReadbackRequired
from myhdl_accel.runtime.report import LayerReport
from myhdl_accel.runtime.stages import Guard, HostStep, Stage, Values
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_HOST_VIEW_REASON = "it rearranges a value that is on the host"


class StagePlanner:
    """Plans one stage. Afterwards `values` and `reports` have the results of its host steps."""

    def __init__(
        self, network: Network, design: Design, values: Values, static_names: Collection[str]
    ) -> None:
        self.values = dict(values)
        self.reports: list[LayerReport] = []
        self._network = network
        self._computed_names = {name for node in network.nodes for name in node.outputs}
        self._static_names = set(static_names)
        self._static_values: Values = {}
        self._builder = PartitionBuilder(design, self.values, self._static_names)
        self._host_steps: list[HostStep] = []
        self._break_reports: list[LayerReport] = []
        self._deferral_reasons: dict[str, str] = {}
        self._labels: dict[Operator, list[Label]] = defaultdict(list)
        self._producers: dict[Tensor, Operator] = {}
        self._host_views: dict[str, Node] = {}
        """Views of the host's values. Such a node runs on the host only if the host reads it."""

    def plan_stage(self, node_indices: Sequence[int]) -> Stage:
        nodes = self._network.nodes
        remaining = tuple(index for index in node_indices if not self._place_node(nodes[index]))
        live_names = {name for index in remaining for name in nodes[index].inputs}
        live_names.update(self._network.output_names)
        self._run_host_views(sorted(live_names))
        builder = self._builder
        results = {
            name: value
            for name, value in self.values.items()
            if name in live_names and isinstance(value, Tensor)
        }
        roots = dict.fromkeys(tensor.root for tensor in results.values())
        rescales = {root: one for root, one in builder.host_rescales.items() if root in roots}
        outputs = [rescales[root].sums if root in rescales else root for root in roots]
        guards = {
            name: Guard(
                value.shape, value.dtype, value if name in builder.value_dependencies else None
            )
            for name in builder.shape_dependencies
            for value in [self.values[name]]
        }
        return Stage(
            guards,
            self._static_values,
            self._host_steps,
            builder.build_graph({tensor.name: tensor for tensor in outputs}),
            dict(self._labels),
            results,
            rescales,
            builder.model_dtypes,
            self._break_reports,
            self._deferral_reasons,
            remaining,
            frozenset(live_names),
        )

    def _place_node(self, node: Node) -> bool:
        """Returns False if the node has to wait for a later stage."""
        if not all(name in self.values for name in node.inputs):
            return False
        operators = self._builder.operators
        first_index = len(operators)
        try:
            outputs = node.translate(self._builder)
            self._check_host_views(outputs, operators[first_index:])
            self._define_outputs(node, outputs, operators[first_index:])
            return True
        except ReadbackRequired as error:
            del operators[first_index:]
            if error.name in self._host_views:
                self._run_host_views([error.name])
                return self._place_node(node)
            name, size = node.labels[0][0], self.values[error.name].size
            report = LayerReport(name, error.action, note=error.reason, host_elements=size)
            self._break_reports.append(report)
            self._deferral_reasons[node.outputs[0]] = error.reason
        except FlushRequired:
            del operators[first_index:]
        except UnsupportedOnDeviceError as error:
            del operators[first_index:]
            if not any(map(self._is_on_device, node.inputs)):
                self._run_host_step(node, "" if self._is_boundary(node) else str(error))
                return True
            self._deferral_reasons[node.outputs[0]] = str(error)
        return False

    def _check_host_views(self, outputs: Sequence[object], added: list[Operator]) -> None:
        """An input can be stored in any order, but a slice or a repetition may need a copy."""
        if added or self._builder.design.vector_lanes:
            return
        for view in outputs:
            if not isinstance(view, Tensor) or view.root in self._producers:
                continue
            if not is_permutation(view):
                raise UnsupportedOnDeviceError("a copy needs the vector unit")

    def _define_outputs(self, node: Node, outputs: Sequence[object], added: list[Operator]) -> None:
        self._producers |= {operator.output: operator for operator in added}
        for name, value in zip(node.outputs, outputs, strict=True):
            if isinstance(value, Tensor) and value.is_constant:
                value = value.data
            self.values[name] = value
            if not isinstance(value, Tensor):
                self._static_values[name] = value
                self._static_names.add(name)
            elif not added and value.root not in self._producers:
                self._host_views[name] = node
        if added:
            labels = [*node.labels, *self._get_view_labels(node.inputs)]
            self._labels |= {operator: list(labels) for operator in added}
        elif isinstance(view := self.values[node.outputs[0]], Tensor) and (
            producer := self._producers.get(view.root)
        ):
            self._labels[producer] += node.labels

    def _get_view_labels(self, names: Iterable[str]) -> list[Label]:
        views = [self._host_views[name] for name in names if name in self._host_views]
        return [
            one for view in views for one in (*self._get_view_labels(view.inputs), *view.labels)
        ]

    def _is_on_device(self, name: str) -> bool:
        return isinstance(self.values[name], Tensor) and name not in self._host_views

    def _is_boundary(self, node: Node) -> bool:
        if not node.conversion:
            return False
        if node.conversion.direction == "quantize":
            return self._computed_names.isdisjoint(node.inputs)
        (name,) = node.outputs
        readers = (other for other in self._network.nodes if name in other.inputs)
        return name in self._network.output_names and not any(readers)

    def _run_host_step(self, node: Node, reason: str) -> None:
        self._run_host_views(node.inputs)
        self._host_steps.append(HostStep(node, reason))
        self.reports.append(self._host_steps[-1].run(self.values))

    def _run_host_views(self, names: Iterable[str]) -> None:
        for name in names:
            if node := self._host_views.get(name):
                for output in node.outputs:
                    self._host_views.pop(output, None)
                self._run_host_step(node, _HOST_VIEW_REASON)
