"""Where tasks run: on this machine, or on a Dask cluster. Both return standard futures."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from myhdl_accel.explore.result_cache import hash_sources
from myhdl_accel.explore.tasks import Task, TaskResult, run_remote_task, run_task
from myhdl_accel.util.errors import ToolError
from myhdl_accel.util.extras import require_extra
from myhdl_accel.util.processes import create_process_group

type Submit = Callable[[Task], Future[TaskResult]]

_CHUNK_BYTES = 1 << 22
"""Below the 10 MB from which Dask's scheduler is slow to handle a task graph, and warns."""


@contextmanager
def start_local_workers(workload: bytes, jobs: int | None) -> Iterator[Submit]:
    """Each thread waits for one task's process. Leaving the context kills those processes."""
    with (
        ThreadPoolExecutor(jobs or os.process_cpu_count()) as pool,
        create_process_group() as group,
    ):
        try:
            yield lambda task: pool.submit(run_task, task, workload, group)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def connect_cluster(workload: bytes, address: str) -> Iterator[Submit]:
    with require_extra("explore"):
        from distributed import Client
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        # As task results, the chunks are sent once and, unlike scattered data, outlive a worker.
        offsets = range(0, len(workload), _CHUNK_BYTES)
        chunks = [client.submit(bytes, workload[start : start + _CHUNK_BYTES]) for start in offsets]
        executor = client.get_executor(pure=False)
        yield lambda task: executor.submit(run_remote_task, task, chunks, hash_sources())
