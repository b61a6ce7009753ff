"""Runs a network as programs on a device, with steps on the host between them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from myhdl_accel.compiler.pipeline import Compilation, compile_graph
from myhdl_accel.ir.tensor import Array
from myhdl_accel.runtime.inference import run_compilation
from myhdl_accel.runtime.network import Network
from myhdl_accel.runtime.planning import StagePlanner
from myhdl_accel.runtime.report import LayerReport, NetworkResult
from myhdl_accel.runtime.results import Stats
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.runtime.stages import Stage, Values
from myhdl_accel.sim.progress import Progress
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

_MAX_LISTED_REASONS = 3


@dataclass(frozen=True)
class _CompiledStage:
    stage: Stage
    compilation: Compilation | None


class Executor:
    """Compiles each partition when a run first reaches it, and keeps it for later runs.

    A partition is compiled again only if a shape, or a value that was compiled into it, changes.
    Threads may share an executor.
    """

    def __init__(self, network: Network, design: Design, strict: bool = True) -> None:
        """Without `strict`, a result that differs from the reference only clears `stats.match`."""
        self._network, self._design, self._strict = network, design, strict
        self._stages: dict[tuple[int, ...], _CompiledStage] = {}
        self._planning_lock = threading.Lock()

    def run(
        self,
        pool: DevicePool,
        inputs: Mapping[str, Array],
        progress: Progress | None = None,
        report_layers: bool = True,
    ) -> NetworkResult:
        """Without `report_layers`, programs do not pause, and `layers` has only the host's rows."""
        values: Values = {**self._network.constant_outputs, **inputs}
        static_names: set[str] = set()
        remaining = tuple(range(len(self._network.nodes)))
        reports: list[LayerReport] = []
        program_stats: list[Stats] = []
        while remaining:
            compiled, values, host_reports = self._start_stage(remaining, values, static_names)
            stage, compilation = compiled.stage, compiled.compilation
            reports += host_reports
            if compilation:
                layer_count = sum(report.on == "accelerator" for report in reports)
                result = run_compilation(
                    pool,
                    compilation,
                    {name: values[name] for name in stage.graph.inputs},
                    step=report_layers,
                    strict=self._strict,
                    # Later samples run in parallel, and leave no core free.
                    concurrent_reference=report_layers,
                    progress=progress and name_layers(progress, compilation, layer_count),
                )
                program_stats.append(result.stats)
                for group, stats in zip(compilation.groups, result.stats.parts, strict=False):
                    first, *others = stage.get_labels(group.operators)
                    reports.append(LayerReport(*first, stats, others))
                reports += stage.store_results(result.outputs, values)
            static_names.update(stage.static_values)
            values = {name: value for name, value in values.items() if name in stage.live_names}
            remaining = stage.remaining_nodes
        if not program_stats:
            raise _describe_host_only_run(reports)
        outputs = {name: values[name] for name in self._network.output_names}
        total = Stats.total(self._design, program_stats)
        return NetworkResult(outputs, total, reports, len(program_stats))

    def _start_stage(
        self, node_indices: tuple[int, ...], values: Values, static_names: set[str]
    ) -> tuple[_CompiledStage, Values, list[LayerReport]]:
        """Runs the host steps of the stage that starts with these nodes, planning it if need be."""
        rejected = None
        while True:
            with self._planning_lock:
                compiled = self._stages.get(node_indices)
                if compiled is None or compiled is rejected:
                    planner = StagePlanner(self._network, self._design, values, static_names)
                    stage = planner.plan_stage(node_indices)
                    graph = stage.graph
                    compilation = compile_graph(self._design, graph) if graph.outputs else None
                    compiled = self._stages[node_indices] = _CompiledStage(stage, compilation)
                    return compiled, planner.values, planner.reports
            updated = dict(values)
            if (reports := compiled.stage.replay_host_steps(updated)) is not None:
                return compiled, updated, reports
            rejected = compiled


def name_layers(progress: Progress, compilation: Compilation, first_layer: int = 0) -> Progress:
    """Returns a callback that prefixes the simulator's progress with the layer that is running."""
    ends = list(accumulate(group.estimated_cycles for group in compilation.groups))

    def report_progress(activity: str, done: float = 0, total: float | None = None) -> None:
        if total and activity == "Simulating":
            index = int(np.searchsorted(ends[:-1], ends[-1] * done / total))
            name = "".join(filter(str.isprintable, compilation.image.layers[index].name))
            activity = f"layer {first_layer + index + 1}, {name}: {activity}"
        progress(activity, done, total)

    return report_progress


def _describe_host_only_run(reports: Sequence[LayerReport]) -> InputError:
    refused = sorted((one for one in reports if one.note), key=lambda one: -one.host_macs)
    causes = [f"{one.name} ({one.op}): {one.note}" for one in refused[:_MAX_LISTED_REASONS]]
    return InputError(f"no layer of the model suits this design: {'; '.join(causes)}")
