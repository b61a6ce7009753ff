"""Sweeps of small designs, each point in a real process."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import psutil
import pytest
from distributed import LocalCluster

from myhdl_accel import Accelerator, ToolError, sweep
from myhdl_accel.explore import result_cache, tasks, workers
from myhdl_accel.frontends.arrays.random_data import draw_operands
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import TINY
from tests.support.models import OnnxBuilder
from tests.support.processes import wait_for_exits, wait_until

SMALL_DESIGN = {"array": "2x2", "vector_lanes": 0, "third_memory_kib": 0}
FAST_OPTIONS = SMALL_DESIGN | {"backend": "myhdl", "memory_latency": 1}
FLAGS = [
    word for key, value in FAST_OPTIONS.items() for word in (f"--{key.replace('_', '-')}", value)
]


@pytest.fixture(autouse=True)
def _use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYHDL_ACCEL_CACHE", str(tmp_path / "cache"))


def test_a_sweep_gives_what_a_single_run_does_and_resumes(tmp_path):
    arguments = [*"explore 4x6x5 --vary engine=systolic,preload --vary depth=2".split(), *FLAGS]
    first = run_cli_json(*arguments)
    invalid, valid = first["points"]
    assert invalid["error"] == "the systolic engine has no option depth"
    accelerator = Accelerator(TINY, "myhdl", memory_latency=1, count_toggles=True)
    stats = accelerator.matmul(*draw_operands([(4, 6), (6, 5)], accelerator.design, 0)).stats
    assert (valid["cycles"], valid["toggles"]) == (stats.cycles, stats.toggles)
    assert valid["pareto"] is True

    process = run_cli(*arguments, "--vary", "depth=1", "--csv", "s.csv")
    assert process.status == 0
    for expected in (
        "1 of 2 runs came from the cache",
        "activity, not watts",
        "point 1 (systolic depth=2) fail",
    ):
        assert expected in process.out
    assert "preload depth=1" in (tmp_path / "s.csv").read_text()
    assert first["ran"] == 1
    assert run_cli_json(*arguments)["ran"] == 0
    assert run_cli_json(*arguments, "--fresh")["ran"] == 1


def test_a_changed_workload_runs_again(tmp_path):
    def get_layer_macs(shape):
        (tmp_path / "net.csv").write_text(f"Layer,M,N,K\nfc,{shape}\n")
        (point,) = sweep("net.csv", **FAST_OPTIONS).points
        return [(layer["name"], layer["macs"]) for layer in point.layers]

    assert (get_layer_macs("2,2,2"), get_layer_macs("2,2,3")) == ([("fc", 8)], [("fc", 12)])


def test_a_missing_tool_fails_its_points_and_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MYHDL_ACCEL_SYNTH_TOOLS", "native")
    for cached_count in (0, 1):
        result = sweep((2, 2, 2), target="ice40", **FAST_OPTIONS)
        (point,) = result.points
        assert "yosys is missing" in point.error and point.figures["cycles"] > 0
        assert result.cached_count == cached_count


def test_a_process_that_dies_costs_only_its_point(monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    points = sweep((2, 2, 2), {"depth": [1, 2]}, **FAST_OPTIONS).points
    assert [point.error for point in points] == ["the simulation ended early: status 1"] * 2


def test_wrong_hardware_gets_exit_status_1(monkeypatch):
    wrong = {"error": "it hung", "kind": "HardwareError"}
    monkeypatch.setattr(workers, "run_task", lambda *_: wrong)
    process = run_cli("explore", "2x2x2")
    assert process.status == 1 and "it hung" in process.out


def test_an_interrupt_ends_every_process_and_keeps_what_was_finished(tmp_path):
    arguments = [*FLAGS[:-2], "--jobs", "1", "--vary"]
    command = [sys.executable, "-m", "myhdl_accel", "explore", "2x2x2", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [*command, "memory-latency=1,200,201,202"],
        env=environment,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        results = "cache/*/result-*[0-9a-f]/*.json"
        wait_until(lambda: process.poll() is not None or list(tmp_path.glob(results)))
        time.sleep(0.2)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert children
    wait_for_exits(children)
    assert run_cli_json("explore", "2x2x2", *arguments, "memory-latency=1")["ran"] == 0


def test_a_model_runs_on_dask_workers_that_lack_its_file(tmp_path, monkeypatch):
    b = OnnxBuilder()
    x = b.add_input(b.draw_integers(np.uint8, 1, 4), ["rows", 4], "x")
    model = b.build_model(b.MatMulInteger(x, b.draw_integers(np.int8, 4, 3)))
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        (tmp_path / "client").mkdir()
        monkeypatch.chdir(tmp_path / "client")
        onnx.save(model, "m.onnx")
        np.save("x.npy", b.draw_integers(np.uint8, 5, 4))
        # A task that ran in this process would fail.
        monkeypatch.setattr(tasks, "run_task", None)
        arguments = ["--vary", "depth=1,2", "--scheduler", cluster.scheduler_address, *FLAGS]
        points = run_cli_json("explore", "m.onnx", "--input", "x.npy", *arguments)["points"]
        assert [(point["macs"], point["match"]) for point in points] == [(60, True)] * 2

        monkeypatch.setattr(workers, "hash_sources", lambda: "another")
        assert "another version of myhdl-accel" in run_cli_error("explore", "2x2x2", *arguments)


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_workload_reaches_dask_workers_without_a_warning(monkeypatch):
    workload = np.random.default_rng(0).bytes(12 << 20)
    monkeypatch.setattr(tasks, "run_task", lambda _, content: content == workload)
    settings = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster,
        workers.connect_cluster(workload, cluster.scheduler_address) as submit,
    ):
        assert submit(None).result() is True


def test_other_synthesis_tools_invalidate_cached_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    identities = {repr(result_cache.identify_synthesis_tools())}
    for version in ("1", "22"):
        (tmp_path / "yosys").write_text(version)
        (tmp_path / "yosys").chmod(0o755)
        identities.add(repr(result_cache.identify_synthesis_tools()))
    assert len(identities) == 3


def test_a_missing_extra_is_named_before_anything_runs(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ToolError, match=r"distributed is missing.*\[explore\]"):
        sweep((2, 2, 2), scheduler="tcp://127.0.0.1:1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("4x4", "shape is MxKxN"),
        ("4x0x4", "each at least 1"),
        ("nowhere.csv", "nowhere.csv"),
        ("4x4x4 --vary depth", "write it as KEY=V1,V2"),
        ("4x4x4 --vary depth=0,99", "no point ran; depth=0: depth must be from 1 to 16"),
        ("4x4x4 --vary stall=often", "stall must be a probability"),
        ("4x4x4 --stall 2", "stall must be a probability"),
        ("4x4x4 --jobs 2 --scheduler tcp://127.0.0.1:1", "either a scheduler or a number of jobs"),
    ],
)
def test_bad_input_gets_one_line(line, cause):
    assert cause in run_cli_error("explore", *line.split())
