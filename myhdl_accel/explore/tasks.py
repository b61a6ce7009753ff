"""One simulation or one synthesis, in a process of its own.

MyHDL's simulator allows one run per process and frees no signal, and a crash should cost one point.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from myhdl_accel.explore.result_cache import hash_sources
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import AcceleratorError, ToolError
from myhdl_accel.util.processes import create_process_group

type TaskResult = dict[str, Any]
"""What `run --json` or `synth --json` prints; or else `error`, and its class's name as `kind`."""


@dataclass(frozen=True)
class Task:
    kind: Literal["simulation", "synthesis"]
    options: Mapping[str, Any]
    settings: Mapping[str, Any]
    """Keyword arguments of Accelerator or of `synthesize`."""


def run_task(task: Task, workload: bytes, group: int | None = None) -> TaskResult:
    """`group` is a process group for the process to join, through which it can be stopped."""
    with (
        tempfile.TemporaryDirectory(prefix="myhdl-accel-", ignore_cleanup_errors=True) as directory,
        nullcontext(group) if group else create_process_group() as group_id,
    ):
        result_file = Path(directory, "result.json")
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        code = f"from {__name__} import _run_child; _run_child()"
        process = subprocess.run(
            [sys.executable, "-P", "-c", code, result_file],
            input=pickle.dumps((task, workload)),
            env={**os.environ, "PYTHONPATH": path, "TMPDIR": directory},
            capture_output=True,
            process_group=group_id,
        )
        if not process.returncode:
            return dict(json.loads(result_file.read_bytes()))
    message = process.stderr.decode(errors="replace").strip() or f"status {process.returncode}"
    return describe_error(ToolError(f"the {task.kind} ended early: {message.splitlines()[-1]}"))


def run_remote_task(task: Task, workload_chunks: list[bytes], source_hash: str) -> TaskResult:
    """Results are cached under the client's `source_hash`, so the worker's must equal it."""
    if source_hash != hash_sources():
        return describe_error(ToolError("the worker has another version of myhdl-accel"))
    return run_task(task, b"".join(workload_chunks))


def describe_error(error: AcceleratorError) -> TaskResult:
    return {"error": " ".join(str(error).split()), "kind": type(error).__name__}


def _compute_result(task: Task, workload: bytes) -> TaskResult:
    design = Design(**task.options)
    if task.kind == "synthesis":
        from myhdl_accel.synth.flow import synthesize

        return synthesize(design, **task.settings).to_json()
    from myhdl_accel.api.accelerator import Accelerator
    from myhdl_accel.explore.workload import run_workload

    can_count_toggles = task.settings["backend"] != "ghdl"
    accelerator = Accelerator(design, **task.settings, count_toggles=can_count_toggles)
    return run_workload(workload, accelerator).to_json()


def _run_child() -> None:
    """The entry point of the process that `run_task` starts."""
    try:
        result = _compute_result(*pickle.load(sys.stdin.buffer))
    except AcceleratorError as error:
        result = describe_error(error)
    Path(sys.argv[1]).write_text(json.dumps(result))
