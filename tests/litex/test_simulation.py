"""Jobs on LiteX's simulation through `litex_server`, both started by `myhdl-accel litex-sim`.

The simulation keeps a core busy even when it is idle, so it is suspended between tests.
"""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
import pytest

from benchmarks.models.builder import ModelBuilder
from examples.litex_firmware.runner import run_firmware
from myhdl_accel import Accelerator, Design, HardwareError, InputError, LitexDevice, ToolError
from myhdl_accel.litex.simulation import EXECUTABLE, ensure_simulation
from myhdl_accel.runtime.litex.bridge import Bridge
from myhdl_accel.spec.litex_system import DEFAULT_ORIGIN
from myhdl_accel.spec.registers import Register, Status
from tests.frontends.tflite.oracle import assert_outputs_equal, draw_inputs, run_oracle
from tests.support.command_line import run_cli_error, run_cli_json
from tests.support.designs import get_design_flags
from tests.support.processes import wait_for_exits

DESIGN = Design(array=(2, 2), vector_lanes=1, third_memory_kib=0, row_unit=False, overlap=False)
DRAM_BITS = 16
A, B = np.random.default_rng(0).integers(-128, 128, (2, 9, 9))


@dataclass
class System:
    address: str
    processes: list[psutil.Process]
    simulator: psutil.Process

    @property
    def flags(self):
        return [*get_design_flags(DESIGN), "--backend", "litex", "--connect", self.address]


@pytest.fixture(scope="module")
def suspended_system():
    command = [sys.executable, "-m", "myhdl_accel", "litex-sim", *get_design_flags(DESIGN)]
    command += ["--port", "0", "--dram-bits", str(DRAM_BITS)]
    environment = os.environ | {"MYHDL_ACCEL_BUILD": "quick"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = next(line for line in process.stdout if "--connect" in line).split()[-1]
            children = psutil.Process(process.pid).children()
            (simulator,) = (child for child in children if child.name() == EXECUTABLE)
            simulator.suspend()
            yield System(address, children, simulator)
        finally:
            process.send_signal(signal.SIGTERM)
    wait_for_exits(children)


@pytest.fixture
def system(suspended_system):
    suspended_system.simulator.resume()
    yield suspended_system
    suspended_system.simulator.suspend()


def check_product(backend, **options):
    assert (Accelerator(DESIGN, backend, **options).matmul(A, B).output == A @ B).all()


def build_classifier():
    builder = ModelBuilder()
    x = builder.add_convolution(builder.add_input(1, 6, 5, 1), 4, 3, 2)
    x = builder.add_convolution(builder.add_depthwise(x), 3)
    return builder.serialize(builder.add_dense(builder.add_reshape(x, 1, np.prod(x.shape)), 5))


def test_simulate_gives_an_exact_product(system, tmp_path):
    np.save(tmp_path / "a", A)
    np.save(tmp_path / "b", B)
    files = tmp_path / "a.npy", tmp_path / "b.npy", "-o", tmp_path / "c.npy"
    report = run_cli_json("simulate", *files, *system.flags)
    assert (np.load(tmp_path / "c.npy") == A @ B).all()
    assert (report["backend"], report["match"], report["bytes_written"]) == ("litex", True, 4 * 81)


def test_conv_equals_the_reference(system):
    report = run_cli_json("conv", "--random", "1x3x5x5", "2x3x3x3", "--padding", 1, *system.flags)
    assert (report["backend"], report["match"]) == ("litex", True)


def test_run_equals_tflite_micro(system, tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(content := build_classifier())
    inputs = draw_inputs(content)
    np.save(tmp_path / "x", *inputs.values())
    run_cli_json(
        "run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *system.flags
    )
    (expected,) = run_oracle(content, inputs).values()
    assert (np.load(tmp_path / "y.npy") == expected).all()


def test_weights_of_every_program_are_sent_once(system):
    builder = ModelBuilder()
    x = builder.add_softmax(builder.add_dense(builder.add_input(1, 8), 6))
    content = builder.serialize(builder.add_dense(x, 4))
    samples = [draw_inputs(content, seed) for seed in range(3)]
    transfers = []

    class RecordingDevice(LitexDevice):
        def _send(self, address, data, activity):
            transfers.append(activity)
            super()._send(address, data, activity)

    accelerator = Accelerator(DESIGN, RecordingDevice(system.address))
    inputs = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    result = accelerator.run(content, inputs)
    assert result.programs == 2
    assert [transfers.count(f"Sending the {kind}") for kind in ("weights", "inputs")] == [2, 6]
    for index, sample in enumerate(samples):
        outputs = {name: values[index] for name, values in result.outputs.items()}
        assert_outputs_equal(outputs, run_oracle(content, sample))


def test_weights_are_sent_again_after_another_host(system):
    device = LitexDevice(system.address)
    check_product(device)
    Accelerator(DESIGN, "litex", connect=system.address).matmul(B[:2], A)
    check_product(device)


def test_job_fails_if_another_host_takes_the_system(system):
    first, second = LitexDevice(system.address), LitexDevice(system.address)
    with pytest.raises(ToolError, match="taken by another host"), first.open_job(DESIGN):
        check_product(second)


def test_wrong_design_is_named(system):
    line = run_cli_error("simulate", *system.flags, "--ring-words", 128)
    assert line.endswith("has another design: ring_words=256 (not 128)")
    check_product("litex", connect=system.address)


def test_system_without_the_accelerator_is_recognised(system):
    sram_address = 0x1000_0000
    with pytest.raises(InputError, match="has no accelerator at 0x10000000"):
        check_product(LitexDevice(system.address, origin=sram_address))


@contextmanager
def inject_fault_after_start(monkeypatch, inject_fault):
    wait_for_interrupt = LitexDevice.wait_for_interrupt

    def wait_with_fault(device, timeout_cycles):
        inject_fault(device)
        return wait_for_interrupt(device, timeout_cycles)

    with monkeypatch.context() as patch:
        patch.setattr(LitexDevice, "wait_for_interrupt", wait_with_fault)
        yield


def test_job_after_a_timeout_works(system, monkeypatch):
    def suspend_simulator(device):
        system.simulator.suspend()
        device.bridge._socket.settimeout(0.1)

    device = LitexDevice(system.address)
    with inject_fault_after_start(monkeypatch, suspend_simulator):
        with pytest.raises(HardwareError, match="no response from"):
            check_product(device)
    system.simulator.resume()
    check_product(device)


def test_job_after_a_lost_connection_aborts_the_running_program(system, monkeypatch):
    def drop_connection(device):
        device.bridge._socket.shutdown(socket.SHUT_RDWR)

    # The program pauses after its 16th layer until a host reads the counters, so it stays busy.
    builder = ModelBuilder()
    x = builder.add_input(1, 2)
    for _ in range(18):
        x = builder.add_dense(x, 2)
    content = builder.serialize(x)
    accelerator = Accelerator(DESIGN, "litex", connect=system.address)
    with inject_fault_after_start(monkeypatch, drop_connection):
        with pytest.raises(ToolError, match=r"the connection to .* was lost"):
            accelerator.run(content, draw_inputs(content))
    with Bridge(system.address) as bridge:
        assert bridge.read_words([DEFAULT_ORIGIN + Register.STATUS])[0] & Status.BUSY
    assert (accelerator.matmul(A, B).output == A @ B).all()


def test_firmware_runs_a_model_through_the_driver_and_the_interrupt(system, monkeypatch):
    monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
    inputs = draw_inputs(content := build_classifier())
    image = Accelerator(DESIGN).image(content, inputs)
    result = run_firmware(DESIGN, image, ensure_simulation(DESIGN, DRAM_BITS), system.address)
    assert_outputs_equal(result.outputs, run_oracle(content, inputs))
    assert result.interrupt_count == 1


def test_only_a_loopback_port_is_open(suspended_system):
    sockets = [
        connection
        for process in suspended_system.processes
        for connection in process.net_connections()
    ]
    listening = [
        f"{connection.laddr.ip}:{connection.laddr.port}"
        for connection in sockets
        if not connection.raddr
    ]
    assert listening == [suspended_system.address]
    assert suspended_system.address.startswith("127.0.0.1:")


def test_port_in_use_is_refused(suspended_system):
    port = suspended_system.address.split(":")[1]
    assert "Address already in use" in run_cli_error("litex-sim", "--port", port)
