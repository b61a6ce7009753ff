"""The whole accelerator on the four back ends, and in each kind of Verilator build."""

from collections import Counter
from dataclasses import replace
from zlib import crc32

import numpy as np
import pytest

from myhdl_accel import Accelerator, InputError
from myhdl_accel.sim import selection
from myhdl_accel.sim.backends import verilator
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.simulator import open_simulator
from myhdl_accel.spec.registers import Register
from tests.sim import copier
from tests.support.designs import EVERY_ENGINE, PRELOAD, TINY

_random = np.random.default_rng(3)
A, B = _random.integers(0, 256, (5, 7)), _random.integers(-128, 128, (7, 4))


def record_cycles(design, backend):
    """What the harness sees of a requantised product, with stalls, after each clock edge."""
    records, options = [], SimulationOptions(stall=0.2, memory_latency=4, seed=7)
    with open_simulator(design, backend, options) as device:
        testbench = device._testbench
        advance, testbench.cycles_per_call = testbench.advance, 1

        def read_address(port):
            is_valid = testbench.read_output(f"storage_{port}")
            return testbench.read_output(f"storage_{port}_address") if is_valid else None

        def advance_and_record(cycle_count):
            is_done = advance(cycle_count)
            response = testbench.read_output("response_data") if is_done else None
            records.append(
                (response, *map(read_address, ("read", "write")), crc32(testbench.memory))
            )
            return is_done

        testbench.advance = advance_and_record
        result = Accelerator(design, device).matmul(A, B, scale=2**-9)
        assert len(records) > result.stats.cycles and result.stats.backend == backend
    np.testing.assert_array_equal(result.output, np.rint(A @ B / 512).clip(-128, 127))
    return records


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("backend", ["icarus", "ghdl", "plain"])
def test_the_delivered_hdl_agrees_with_the_optimised_build_in_every_cycle(
    engine, backend, monkeypatch
):
    """Icarus runs in lockstep with the MyHDL model, so this covers the model too."""
    design, select_variant = EVERY_ENGINE[engine], verilator.select_variant
    expected = record_cycles(design, "verilator")
    if backend == "plain":
        backend = "verilator"
        monkeypatch.setenv("MYHDL_ACCEL_BUILD", "plain")
        variant = replace(select_variant(SimulationOptions()), quick=True)
        assert not variant.optimized
        monkeypatch.setattr(verilator, "select_variant", lambda _: variant)
    assert record_cycles(design, backend) == expected


def test_an_unknown_build_is_refused(monkeypatch):
    monkeypatch.setenv("MYHDL_ACCEL_BUILD", "fast")
    with pytest.raises(InputError, match="one of optimized, quick, plain, not 'fast'"):
        Accelerator(TINY, "verilator").matmul(A, B)


@pytest.mark.usefixtures("with_copier")
def test_a_traced_run_has_the_same_random_power_up_state(tmp_path):
    def read_unreset_register(**options):
        with open_simulator(copier.DESIGN, "verilator", SimulationOptions(**options)) as device:
            return device.read_register(Register.PROGRAM_LOW)

    values = [read_unreset_register(seed=seed) for seed in range(4)]
    assert len(set(values)) == 4
    assert values == [read_unreset_register(seed=n, vcd=tmp_path / "a.vcd") for n in range(4)]


@pytest.mark.parametrize("trace", [None, "run.vcd"], ids=["optimised", "traced"])
def test_verilator_counts_the_model_s_toggles(trace, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
    model, compiled = (
        Accelerator(TINY, backend, memory_latency=4, count_toggles=True, vcd=trace)
        .matmul(A, B)
        .stats
        for backend in ("myhdl", "verilator")
    )
    assert model.toggles == compiled.toggles > 0


def test_auto_selects_verilator_once_its_build_is_amortised(monkeypatch, tmp_path):
    def select_backend(cycles, design=PRELOAD):
        return selection.select_backend(design, SimulationOptions(), cycles)

    monkeypatch.setattr(selection, "_interpreted_cycles", Counter())
    Accelerator(PRELOAD, "verilator").matmul(A, B)
    assert select_backend(100) == "verilator"

    monkeypatch.setenv("MYHDL_ACCEL_CACHE", str(tmp_path))
    assert select_backend(100_000, TINY) == "verilator"
    many_small_jobs = [select_backend(100) for _ in range(20)]
    assert (many_small_jobs[0], many_small_jobs[-1]) == ("myhdl", "verilator")
