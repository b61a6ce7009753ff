"""Runs memory images on devices: one image once, or many on all cores."""

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.runtime.device import Device
from myhdl_accel.runtime.litex.device import LitexDevice
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.register_protocol import (
    Counters,
    compute_cycle_limit,
    run_program,
    stop_program,
)
from myhdl_accel.sim.progress import Progress, ignore_progress
from myhdl_accel.sim.selection import select_backend
from myhdl_accel.sim.simulator import EXCLUSIVE_BACKENDS, Simulator, open_simulator
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError

_device_locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
"""By the `id` of each device that a caller supplied."""


@dataclass(frozen=True)
class ExecutionResult:
    memory: NDArray[np.uint8]
    """The image after the run."""
    counters: Counters
    steps: list[Counters]
    """With `step`, the counters at the end of every layer."""
    backend: str
    sim_seconds: float
    toggles: int | None
    """None unless they were counted."""
    step_toggles: list[int]
    """With `step`, if they were counted, the total at the end of every layer."""


class DevicePool:
    """Opens devices on demand and keeps them for later programs. Threads may share it."""

    def __init__(self, design: Design, options: RunOptions) -> None:
        self.design, self._options = design, options
        self._backend = options.backend
        self._idle: list[tuple[Simulator, ExitStack]] = []
        self._state_lock, self._exclusive_lock = threading.Lock(), threading.Lock()
        self._cancelled = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_idle_devices()

    def execute(
        self,
        memory: NDArray[np.uint8],
        *,
        estimated_cycles: int,
        working_offset: int = 0,
        step: bool = False,
        progress: Progress | None = None,
    ) -> ExecutionResult:
        """Run the program at the start of `memory`, which is not modified.

        Its working area starts at `working_offset`.
        Only the pool's first program is traced. Its trace is written even if the hardware fails.
        """
        design, options, show = self.design, self._options, progress or ignore_progress
        limit = compute_cycle_limit(estimated_cycles, options.memory_latency, options.stall)
        with self._acquire_device(estimated_cycles, show) as device:
            simulator = device if isinstance(device, Simulator) else None
            if simulator:
                simulator.on_progress = self._track_cycles(simulator.cycle, estimated_cycles, show)
            stop_program(device)
            address, working_address = self._load_memory(device, memory, working_offset)
            show("Simulating" if simulator else "Running", 0, max(1, estimated_cycles))
            start, readings, toggles = time.perf_counter(), [], []
            distance = working_address - address
            for counters in run_program(device, design, address, step, limit, distance):
                readings.append(counters)
                if simulator and options.count_toggles:
                    toggles.append(simulator.get_toggle_count())
            seconds = time.perf_counter() - start
            final_memory = memory.copy()
            # A board's link is slow, and no program writes its constants.
            first = working_offset if isinstance(device, LitexDevice) else 0
            data = device.read_memory(working_address - working_offset + first, len(memory) - first)
            final_memory[first:] = np.frombuffer(data, np.uint8)
        return ExecutionResult(
            final_memory,
            readings[-1],
            readings if step else [],
            device.backend
            if isinstance(device, Simulator | LitexDevice)
            else type(device).__name__,
            seconds,
            toggles[-1] if toggles else None,
            toggles if step else [],
        )

    def map[Item, Output](
        self, function: Callable[[Item], Output], items: Iterable[Item], *, estimated_cycles: int
    ) -> Iterator[Output]:
        """Yield `function(item)` in order, computed in a thread per core where devices allow it.

        `function` calls `execute`. `estimated_cycles` is the total for all items.
        """
        backend = self._select_backend(estimated_cycles)
        if not isinstance(backend, str) or backend in EXCLUSIVE_BACKENDS:
            yield from map(function, items)
            return
        thread_count = os.process_cpu_count() or 1
        pending: deque[Future[Output]] = deque()
        executor = ThreadPoolExecutor(thread_count)
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) > 2 * thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            self._cancelled.set()
            executor.shutdown(cancel_futures=True)
            self._cancelled.clear()

    def _load_memory(
        self, device: Device, memory: NDArray[np.uint8], working_offset: int
    ) -> tuple[int, int]:
        """Return the addresses of the program and of its working area."""
        data, address_bits = np.ascontiguousarray(memory).data, self.design.address_bits
        if isinstance(device, LitexDevice) and working_offset:
            working_address = device.reserve_memory(len(data) - working_offset)
            address = device.store_constants(data[:working_offset])
            device.write_memory(working_address, data[working_offset:])
            return address, working_address
        address = device.reserve_memory(len(data))
        if address + len(data) > 1 << address_bits:
            raise InputError(
                f"an image of {len(data):,} bytes at {address:#x} does not fit in "
                f"{address_bits} address bits"
            )
        device.write_memory(address, data)
        return address, address + working_offset

    def _select_backend(self, estimated_cycles: int) -> str | Device:
        """`auto` may start with MyHDL. Once it has chosen Verilator, it stays with it."""
        with self._state_lock:
            if self._backend != "auto":
                return self._backend
            backend = select_backend(self.design, self._options, estimated_cycles)
            if backend != "myhdl":
                self._backend = backend
                self._close_idle_devices()
            return backend

    @contextmanager
    def _acquire_device(self, estimated_cycles: int, progress: Progress) -> Iterator[Device]:
        backend = self._select_backend(estimated_cycles)
        if not isinstance(backend, str):
            with _device_locks[id(backend)], ExitStack() as stack:
                if isinstance(backend, LitexDevice):
                    stack.enter_context(backend.open_job(self.design, progress))
                yield backend
            return
        exclusive: AbstractContextManager[object] = nullcontext()
        if backend in EXCLUSIVE_BACKENDS:
            exclusive = self._exclusive_lock
        with exclusive, ExitStack() as stack:
            with self._state_lock:
                options, idle = self._options, self._idle.pop() if self._idle else None
                if options.vcd:
                    self._options = replace(options, vcd=None, vcd_cycles=None)
            if idle:
                simulator = idle[0]
                stack.enter_context(idle[1])
            else:
                opening = open_simulator(self.design, backend, options, progress, estimated_cycles)
                simulator = stack.enter_context(opening)
            yield simulator
            # Traces and toggle counts start at power-up, so their devices serve one program.
            if not (options.vcd or options.count_toggles):
                self._idle.append((simulator, stack.pop_all()))

    def _close_idle_devices(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def _track_cycles(
        self, first_cycle: int, estimated_cycles: int, progress: Progress
    ) -> Callable[[int], None]:
        def report_cycle(cycle: int) -> None:
            if self._cancelled.is_set():
                raise CancelledError
            done = cycle - first_cycle
            progress("Simulating", done, max(done + 1, estimated_cycles))

        return report_cycle


def execute_program(
    design: Design,
    memory: NDArray[np.uint8],
    options: RunOptions,
    *,
    estimated_cycles: int,
    working_offset: int = 0,
    step: bool = False,
    progress: Progress | None = None,
) -> ExecutionResult:
    """`DevicePool.execute` on a device that is opened for this program alone."""
    with DevicePool(design, options) as pool:
        return pool.execute(
            memory,
            estimated_cycles=estimated_cycles,
            working_offset=working_offset,
            step=step,
            progress=progress,
        )
