"""Runs a workload on every design of a sweep."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from myhdl_accel.explore import result_cache, workers
from myhdl_accel.explore.candidates import BaseDesign, Candidate, enumerate_candidates
from myhdl_accel.explore.points import Point, Sweep
from myhdl_accel.explore.tasks import Task, TaskResult, describe_error
from myhdl_accel.explore.workload import pack_workload
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError, ToolError

if TYPE_CHECKING:
    from myhdl_accel.explore.workload import Source
    from myhdl_accel.frontends.inputs import Inputs


def sweep(
    workload: Source,
    vary: Mapping[str, Iterable[Any]] | None = None,
    designs: Sequence[BaseDesign] = (),
    *,
    inputs: Inputs | None = None,
    backend: str = "auto",
    seed: int = 0,
    memory_latency: int = 32,
    stall: float = 0.0,
    device: str | None = None,
    route: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Callable[..., None] | None = None,
    **options: Any,
) -> Sweep:
    """Simulate `workload` on each of `designs`, with every combination of the values in `vary`.

    The workload is a shape (M, K, N), a topology file, or an ONNX or TFLite model. Further keywords
    are design options for every point.

    A design with a target is synthesised too. `jobs` tasks run at once here, unless `scheduler` is
    the address of a Dask cluster. `fresh` ignores cached results.
    """
    if jobs is not None and (scheduler or jobs < 1):
        raise InputError("give either a scheduler or a number of jobs, which is at least 1")
    if not isinstance(designs, list | tuple):
        raise InputError(f"designs must be a list, not {designs!r}")
    settings: dict[str, Any] = {"memory_latency": memory_latency, "stall": stall}
    settings |= {"backend": backend, "seed": seed}
    RunOptions(**settings)
    candidates = enumerate_candidates(designs, options, vary or {})
    packed = pack_workload(workload, inputs, seed)

    # Equal tasks share a cache path, and one synthesis serves every workload.
    dependencies = {
        "simulation": packed.digest,
        "synthesis": result_cache.identify_synthesis_tools(),
    }
    tasks: dict[Path, Task] = {}
    plans: list[tuple[Design | InputError, list[Path]]] = []
    for candidate in candidates:
        try:
            design, required = _create_tasks(
                candidate, settings, {"device": device, "route": route}
            )
        except InputError as error:
            plans.append((error, []))
            continue
        paths = [result_cache.get_cache_path(task, dependencies[task.kind]) for task in required]
        tasks.update(zip(paths, required, strict=True))
        plans.append((design, paths))

    results = {
        path: result for path in tasks if not fresh and (result := result_cache.load_result(path))
    }
    cached_count = len(results)
    if pending := {path: task for path, task in tasks.items() if path not in results}:
        pool = (
            workers.connect_cluster(packed.content, scheduler)
            if scheduler
            else workers.start_local_workers(packed.content, jobs)
        )
        results |= _run_tasks(pending, pool, progress or (lambda *_: None))

    points = []
    for number, (candidate, (plan, paths)) in enumerate(zip(candidates, plans, strict=True), 1):
        if isinstance(plan, InputError):
            points.append(Point(number, candidate, None, describe_error(plan)))
        else:
            points.append(Point(number, candidate, plan, *(results[path] for path in paths)))
    return Sweep(packed.name, settings, points, len(pending), cached_count)


def _create_tasks(
    candidate: Candidate, settings: dict[str, Any], synthesis_settings: dict[str, Any]
) -> tuple[Design, list[Task]]:
    design = Design.from_options(candidate.options)
    run_settings = settings | dict(candidate.memory_settings)
    RunOptions(**run_settings)
    tasks = [Task("simulation", design.get_options(), run_settings)]
    if design.target != "generic":
        tasks.append(Task("synthesis", design.get_options(), synthesis_settings))
    return design, tasks


def _run_tasks(
    tasks: Mapping[Path, Task],
    pool: AbstractContextManager[workers.Submit],
    progress: Callable[..., None],
) -> dict[Path, TaskResult]:
    """Each result is cached as it arrives."""
    results: dict[Path, TaskResult] = {}
    with pool as submit:
        paths = {submit(task): path for path, task in tasks.items()}
        completed = as_completed(paths)
        for done_count in range(len(paths)):
            progress(f"{done_count} of {len(paths)} runs done", done_count, len(paths))
            future = next(completed)
            path = paths[future]
            results[path] = result = _get_result(future)
            # A design that does not fit never will, but a missing tool may be installed.
            is_final = tasks[path].kind == "synthesis" and result.get("kind") == InputError.__name__
            if is_final or "error" not in result:
                result_cache.save_result(path, result)
    return results


def _get_result(future: Future[TaskResult]) -> TaskResult:
    try:
        return future.result()
    except Exception as error:  # A cluster re-raises any exception of its worker.
        return describe_error(ToolError(f"the worker failed: {type(error).__name__}: {error}"))
