"""Settings for the whole suite, and its unit tier."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from myhdl_accel import Accelerator

pytest.register_assert_rewrite("tests.support")

# Workers and subprocesses share one build cache, apart from the user's own. Its entries are keyed
# by content, so it may outlive a run.
os.environ.setdefault("MYHDL_ACCEL_CACHE", str(Path(__file__).parents[1] / ".build_cache"))
# Tables drop columns to fit the terminal, whose width workers would inherit.
os.environ["COLUMNS"] = "160"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_SLOW_CONSTRUCTORS = {
    "myhdl_accel.sim.testbench.SimulationContext": "simulates the accelerator",
    "myhdl.Simulation": "simulates hardware",
    "myhdl_accel.rtl.engines.ports.HeldRows": "elaborates an engine",
    "subprocess.Popen": "runs another program",
    "distributed.LocalCluster": "starts a Dask cluster",
}


def pytest_addoption(parser):
    parser.addoption(
        "--unit", action="store_true", help="skip tests that need a simulator or another program"
    )


@pytest.fixture(scope="session", autouse=True)
def _skip_slow_constructors(request):
    """With `--unit`, a test is skipped when it calls one of these, so no test needs a marker."""
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--unit"):
            for constructor, reason in _SLOW_CONSTRUCTORS.items():
                patch.setattr(f"{constructor}.__init__", _create_skipper(reason))
        yield


@pytest.fixture
def accelerator():
    # Assertions are rewritten only in packages that are imported after their registration above.
    from tests.support.designs import PRELOAD

    return Accelerator(PRELOAD, "verilator")


def _create_skipper(reason):
    return lambda *_, **__: pytest.skip(f"--unit: the test {reason}")
