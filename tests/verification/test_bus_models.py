"""The converted Verilog on Icarus, against cocotbext-axi's models. The tests are in bench/."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cocotb_tools.runner import get_runner

from myhdl_accel import Design
from myhdl_accel.sim.backends.converted import ensure_hdl

BARE = Design(array=(2, 2), bus_bits=64, vector_lanes=0, third_memory_kib=0)
FULL = Design(
    engine="systolic",
    array=(2, 2),
    address_bits=40,
    max_burst=256,
    reset_active_low=True,
    vector_lanes=1,
)
"""It has what BARE lacks, and the other kind of each bus option."""


def list_failures(module, design, directory, name_filter=None, mutate=None, **environment):
    """The cocotb tests that failed, by the results file: the runner's status does not tell."""
    source = Path(shutil.copy(ensure_hdl(design, "verilog") / "accelerator.v", directory))
    if mutate:
        source.write_text(mutate(source.read_text()))
    runner, results = get_runner("icarus"), directory / "results.xml"
    runner.build(sources=[source], hdl_toplevel="accelerator", build_dir=directory)
    try:
        runner.test(
            f"tests.verification.bench.{module}",
            "accelerator",
            test_filter=name_filter,
            seed=1,
            results_xml=str(results),
            extra_env={"BENCH_DESIGN": json.dumps(design.get_options()), **environment},
        )
    except SystemExit:
        pass
    cases = list(ElementTree.parse(results).iter("testcase"))
    assert cases, "no cocotb test ran"
    outcomes = ("failure", "error", "skipped")
    return [case.get("name") for case in cases if any(child.tag in outcomes for child in case)]


@pytest.mark.parametrize(
    ("module", "design", "name_filter"),
    [
        pytest.param("transfers", BARE, None, id="transfers-bare"),
        pytest.param("transfers", FULL, "random_jobs|around_a_page|ends_of", id="transfers-full"),
        pytest.param("registers", FULL, None, id="registers"),
        pytest.param("recovery", BARE, None, id="recovery-bare"),
        pytest.param("recovery", FULL, "any_cycle|unread", id="recovery-full"),
    ],
)
def test_bench(module, design, name_filter, tmp_path):
    assert list_failures(module, design, tmp_path, name_filter) == []


@pytest.mark.parametrize("design", [BARE, FULL], ids=["bare", "full"])
def test_garbage_never_hangs_the_bus(design, tmp_path):
    assert list_failures("garbage", design, tmp_path, COCOTB_RESOLVE_X="zeros") == []


def test_a_failed_cocotb_test_is_noticed(tmp_path):
    def clear_last(text):
        return text.replace("assign w_last = ", "assign w_last = 1'b0 & ")

    name = "bursts_stop_at_a_page"
    assert list_failures("transfers", BARE, tmp_path, name, clear_last) == [name]
