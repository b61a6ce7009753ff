"""Other programs and the build cache: missing tools, interrupts, kills and builds side by side."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from typing import ClassVar

import pytest

from myhdl_accel import ToolError
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.sim.selection import select_backend
from myhdl_accel.util import cache
from myhdl_accel.util.processes import run_tool
from tests.sim import copier
from tests.support.processes import wait_until

ROOT = Path(__file__).parents[2]
SCRIPT = """
import sys
from tests.sim import copier
copier.install()
defect = int(sys.argv[2])
run = copier.run_copier(
    sys.argv[1], defect, memory_latency=10_000 if defect else 4, stall=0.99 if defect else 0,
    progress=lambda activity, *_: print(activity, flush=True),
)
assert (run.memory[copier.COPIED_BYTES:] == copier.IMAGE[:copier.COPIED_BYTES]).all()
"""


class Job:
    """The copier in a process of its own. A marker in the environment finds its descendants."""

    instances: ClassVar = []

    def __init__(self, directory, backend, defect=0, **environment):
        self.marker = str(uuid.uuid4())
        self.temporary_directory = directory / self.marker
        self.temporary_directory.mkdir()
        variables = {"TMPDIR": str(self.temporary_directory), "MYHDL_ACCEL_BUILD": "quick"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", SCRIPT, backend, str(int(defect))],
            cwd=ROOT,
            env=os.environ | variables | environment,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        Job.instances.append(self)

    def list_programs(self):
        names = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if self.marker.encode() in (process / "environ").read_bytes():
                    names.append((process / "comm").read_text().strip())
            except OSError:
                continue  # It has just ended, or is another user's.
        return names

    def wait_for(self, activity, program):
        assert f"{activity}\n" in self.process.stdout
        wait_until(lambda: any(name.startswith(program) for name in self.list_programs()))

    def stop(self, signal_number):
        self.process.send_signal(signal_number)
        self.process.communicate(timeout=120)
        wait_until(lambda: not self.list_programs(), timeout_seconds=20)

    def read_output(self):
        text, _ = self.process.communicate(timeout=600)
        assert self.process.returncode == 0
        return text


@pytest.fixture(autouse=True)
def kill_remaining_jobs():
    """A failed test would leave an endless job running."""
    yield
    while Job.instances:
        Job.instances.pop().process.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
@pytest.mark.parametrize(
    ("backend", "program"), [("icarus", "vvp"), ("ghdl", "ghdl"), ("verilator", "python")]
)
def test_stopping_a_run_leaves_no_process(backend, program, signal_number, tmp_path):
    job = Job(tmp_path, backend, copier.Defect.ENDLESS)
    job.wait_for("Simulating", program)
    job.stop(signal_number)
    assert job.process.returncode == -signal_number
    assert signal_number == signal.SIGKILL or not [*job.temporary_directory.iterdir()]


def test_stopped_builds_leave_nothing_and_two_at_once_both_succeed(tmp_path):
    Job(tmp_path, "verilator").read_output()
    builds = tmp_path / "a cache" / "builds"
    for shared in cache.get_cache_directory().glob("runtime-" + "?" * 24):
        shutil.copytree(shared, builds / shared.name, copy_function=os.symlink)
    fresh = {"MYHDL_ACCEL_CACHE": str(builds.parent)}
    building = "Building the simulator (once per design)"

    for signal_number, remaining_count in ((signal.SIGINT, 0), (signal.SIGKILL, 1)):
        job = Job(tmp_path, "verilator", **fresh)
        job.wait_for(building, "cc1plus")
        job.stop(signal_number)
        is_partial = [".partial" in path.name for path in builds.glob("verilator-*/")]
        assert is_partial == [True] * remaining_count

    jobs = [Job(tmp_path, "verilator", **fresh) for _ in range(2)]
    assert sorted(building in job.read_output() for job in jobs) == [False, True]
    assert not [*builds.glob("*.partial*")]


@pytest.mark.parametrize(
    ("backend", "package"), [("icarus", "iverilog"), ("ghdl", "ghdl"), ("verilator", "verilator")]
)
def test_a_missing_tool_is_named_with_its_package(backend, package, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match=f"^{package} is not on the PATH.* apt install {package}$"):
        copier.run_copier(backend)


@pytest.mark.usefixtures("with_copier")
def test_auto_needs_no_tool(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert select_backend(copier.DESIGN, RunOptions(), 10**6) == "myhdl"
    assert copier.run_copier("auto").backend == "myhdl"


def test_a_failed_tool_gives_its_first_error(tmp_path):
    script = "echo fine; echo 'a.v:3: Error: bad'; echo '1 error'; exit 3"
    with pytest.raises(ToolError, match=r"^sh failed with status 3: a\.v:3: Error: bad$"):
        run_tool(["sh", "-c", script], tmp_path)


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        (
            "ghdl -a a.vhd",
            "entity a is\nport (error: in bits);\nend;",
            'a.vhd:2:.* no declaration for "bits"',
        ),
        ("iverilog a.v", "module a;\nwire error\nendmodule", "a.v:3: syntax error"),
        ("verilator --lint-only a.v", "module a;\nwire error = b;\nendmodule", "a.v:2:.* 'b'"),
        ("g++ -c a.cc", "int f() {\nreturn error;\n}", "a.cc:2:.* was not declared"),
    ],
    ids=["ghdl", "iverilog", "verilator", "g++"],
)
def test_a_compiler_s_failure_names_the_line_and_the_cause(command, text, cause, tmp_path):
    words = command.split()
    (tmp_path / words[-1]).write_text(text)
    with pytest.raises(ToolError, match=cause):
        run_tool(words, tmp_path)


def test_a_killed_tool_is_said_to_be_killed(tmp_path):
    with pytest.raises(ToolError, match=r"^sh was killed by SIGKILL, as when memory runs out$"):
        run_tool(["sh", "-c", "echo fine; kill -s KILL $$"], tmp_path)


def test_a_cache_that_cannot_be_made_says_how_to_move_it(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MYHDL_ACCEL_CACHE", str(tmp_path / "file"))
    with pytest.raises(ToolError, match="set MYHDL_ACCEL_CACHE to another directory"):
        copier.run_copier("ghdl")


@pytest.mark.usefixtures("with_copier")
@pytest.mark.parametrize("backend", ["icarus", "ghdl"])
def test_the_cache_and_the_temporary_directory_need_not_be_ascii(backend, monkeypatch, tmp_path):
    directory = tmp_path / "äß 日本"
    directory.mkdir()
    monkeypatch.setenv("MYHDL_ACCEL_CACHE", str(directory))
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    memory = copier.run_copier(backend).memory
    assert (memory[copier.COPIED_BYTES :] == copier.IMAGE[: copier.COPIED_BYTES]).all()
