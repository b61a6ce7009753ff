"""Devices: one that a user supplies, one that serves many programs, and several in threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from myhdl_accel import Accelerator, HardwareError, InputError, ToolError
from myhdl_accel.api.bench_data import create_memory_test
from myhdl_accel.runtime import runner
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.register_protocol import get_start_writes
from myhdl_accel.runtime.runner import DevicePool, execute_program
from myhdl_accel.sim.options import SIMULATORS, SimulationOptions
from myhdl_accel.sim.simulator import open_simulator
from myhdl_accel.spec.registers import Register, Status
from tests.sim import copier
from tests.support.designs import PRELOAD, TINY

A, B = np.random.default_rng(0).integers(-128, 128, (2, 3, 3))


class Bridge:
    """A device that is not a Simulator, and that has only the protocol's methods."""

    def __init__(self, simulator):
        for name in (
            "reserve_memory write_memory read_memory write_register read_register "
            "wait_for_interrupt"
        ).split():
            setattr(self, name, getattr(simulator, name))


@pytest.fixture(scope="module")
def program():
    test = create_memory_test(PRELOAD)
    image, expected = (np.frombuffer(data, np.uint8) for data in (test.image, test.expected))
    return image, expected, dict(test.program.start_writes)[Register.WORKING_LOW]


@pytest.fixture
def opened_backends(monkeypatch):
    backends = []

    def open_and_record(design, backend, *arguments):
        backends.append(backend)
        return open_simulator(design, backend, *arguments)

    monkeypatch.setattr(runner, "open_simulator", open_and_record)
    return backends


def test_an_accelerator_runs_on_any_device():
    with open_simulator(PRELOAD, "verilator", SimulationOptions(base_address=0x8003)) as simulator:
        accelerator = Accelerator(PRELOAD, Bridge(simulator))
        for left in (A, np.tile(A, (20, 1)), A):
            result = accelerator.matmul(left, B)
            np.testing.assert_array_equal(result.output, left @ B)
            assert result.stats.backend == "Bridge"
        with pytest.raises(HardwareError, match="compiled for another design"):
            Accelerator(TINY, Bridge(simulator)).matmul(A, B)
        assert accelerator.matmul(A, B).stats.counters == result.stats.counters
        with pytest.raises(InputError, match="stall configures a simulator"):
            Accelerator(PRELOAD, Bridge(simulator), stall=0.5)


def test_a_backend_that_is_no_device_is_refused():
    with pytest.raises(InputError, match="or a Device, not <object"):
        Accelerator(PRELOAD, object())


def test_a_program_that_was_left_running_is_aborted_first(program):
    image, _, working_offset = program
    with open_simulator(PRELOAD, "verilator", SimulationOptions()) as device:
        device.write_memory(device.reserve_memory(len(image)), image.data)
        for register, value in get_start_writes(0, working_offset=working_offset):
            device.write_register(register, value)
        assert not device.wait_for_interrupt(100)
        assert device.read_register(Register.STATUS) == Status.BUSY
        np.testing.assert_array_equal(Accelerator(PRELOAD, device).matmul(A, B).output, A @ B)
        with pytest.raises(InputError, match="8 bytes at 0x100000 are outside"):
            device.read_memory(1 << 20, 8)


@pytest.mark.parametrize("backend", SIMULATORS)
@pytest.mark.usefixtures("with_copier")
def test_one_device_serves_many_programs_in_equal_cycles(backend, opened_backends):
    with DevicePool(copier.DESIGN, RunOptions(backend, stall=0.3, memory_latency=4)) as pool:
        images = [copier.IMAGE, copier.IMAGE[::-1], np.tile(copier.IMAGE, 2)]
        results = [pool.execute(image, estimated_cycles=100) for image in images]
    assert opened_backends == [backend]
    for image, result in zip(images, results, strict=True):
        source, copy, _ = np.split(result.memory, [copier.COPIED_BYTES, 2 * copier.COPIED_BYTES])
        assert np.array_equal(source, copy) and np.array_equal(source, image[: len(source)])
        assert result.counters == results[0].counters


def test_map_runs_a_device_per_core_and_keeps_the_order(program, opened_backends, monkeypatch):
    monkeypatch.setattr(runner.os, "process_cpu_count", lambda: 3)
    image, expected, working_offset = program
    arguments = {"estimated_cycles": 1000, "working_offset": working_offset}
    options = RunOptions("verilator", stall=0.3)
    all_running = threading.Barrier(3, timeout=300)

    def run_sample(index):
        def wait_for_the_others(activity, done=None, total=None):
            if index < 3 and done == 0:
                all_running.wait()

        return index, pool.execute(image, progress=wait_for_the_others, **arguments)

    with DevicePool(PRELOAD, options) as pool:
        results = list(pool.map(run_sample, range(20), estimated_cycles=20_000))
    assert [index for index, _ in results] == list(range(20)) and len(opened_backends) == 3
    alone = execute_program(PRELOAD, image, options, **arguments)
    for _, result in results:
        assert np.array_equal(result.memory, expected) and result.counters == alone.counters


def test_threads_are_serialised_on_the_myhdl_simulator():
    def multiply(scale):
        return Accelerator(TINY, "myhdl", memory_latency=1).matmul([[scale]], [[3]]).output.item()

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(multiply, range(3))) == [0, 3, 6]


@pytest.mark.usefixtures("with_copier")
def test_a_second_myhdl_simulator_in_one_thread_is_refused():
    with open_simulator(copier.DESIGN, "myhdl", SimulationOptions()):
        with pytest.raises(ToolError, match="one simulation at a time"):
            copier.run_copier("myhdl")
