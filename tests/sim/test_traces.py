"""Traces and their views, from every back end, and what they show of the phase shifter."""

import re
import shutil
import subprocess
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pywellen import Waveform

from myhdl_accel import Accelerator, Design, HardwareError, InputError
from myhdl_accel.hdl.netlist import walk_instances
from myhdl_accel.sim.backends.converted import ensure_hdl, load_modules
from myhdl_accel.sim.options import SIMULATORS
from myhdl_accel.sim.tracing import writer
from myhdl_accel.sim.tracing.view import create_view, locate_signals
from myhdl_accel.spec.harness import PERIOD_NS
from myhdl_accel.util.processes import find_tool
from tests.sim import copier
from tests.support.command_line import run_cli
from tests.support.designs import (
    EVERY_ENGINE,
    FLOAT_DESIGNS,
    SIXTEEN_BITS,
    TINY,
    get_design_flags,
)

BARE = {"vector_lanes": 0, "third_memory_kib": 0}
A, B = np.random.default_rng(0).permutation(np.arange(-48, 48)).reshape(2, 8, 6)


def get_hierarchy(design):
    return load_modules(ensure_hdl(design, "verilog"))[0].netlist


def get_name(block, signal, design=TINY):
    path, _ = locate_signals(get_hierarchy(design))[block, signal]
    return ".".join(["accelerator", *path, signal])


class Trace:
    """Read by a parser that is not ours."""

    def __init__(self, path):
        self.path = path
        self.variables = {var.full_name: var for var in Waveform(str(path)).all_vars()}
        self.edges = [time for time, level in self.list_changes("accelerator.clk") if level == 1]

    def list_changes(self, name):
        return list(self.variables[name].signal)

    def sample(self, name):
        """The value that each rising edge samples."""
        times, values = zip(*self.list_changes(name), strict=True)
        return [values[bisect_right(times, edge - 1) - 1] for edge in self.edges]


def trace_product(path, design=TINY, backend="myhdl", **options):
    accelerator = Accelerator(design, backend, memory_latency=1, vcd=path, **options)
    return accelerator.matmul(A, B.T, hold="a").stats, Trace(path)


@pytest.fixture(scope="module")
def shifted(tmp_path_factory):
    return trace_product(tmp_path_factory.mktemp("traces") / "on.vcd", count_toggles=True)


@pytest.fixture(scope="module")
def in_phase(tmp_path_factory):
    design = replace(TINY, phase_shift=False)
    return trace_product(tmp_path_factory.mktemp("traces") / "off.vcd", design, count_toggles=True)


@pytest.mark.parametrize(
    "design",
    [
        *EVERY_ENGINE.values(),
        SIXTEEN_BITS,
        Design(array=(1, 1), phase_shift=False, inner_product="winograd", target="ecp5", **BARE),
        Design("cube", (2, 4, 2), inner_product="winograd", **BARE),
    ],
    ids=[*EVERY_ENGINE, "winograd", "smallest", "winograd cube"],
)
def test_the_signals_of_each_view_exist(design):
    signals = locate_signals(get_hierarchy(design))
    for row in (row for rows in create_view(design).values() for row in rows):
        _, net = signals[row.block, row.signal]
        assert not row.bits or row.bits.stop <= net.type.width


@pytest.mark.parametrize("backend", SIMULATORS)
def test_every_back_end_traces_the_hdl_hierarchy_with_equal_values(
    backend, shifted, tmp_path, monkeypatch
):
    _, model = shifted
    monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
    first_multiply = model.sample(get_name("preload_engine", "activity_busy")).index(1)
    first, last = first_multiply - 3, first_multiply + 80
    _, trace = trace_product(tmp_path / "a run.vcd", backend=backend, vcd_cycles=(first, last))
    assert trace.list_changes("accelerator.clk")[0][0] == first * PERIOD_NS
    assert len(trace.edges) == last + 1 - first
    view = (tmp_path / "a run.gtkw").read_text()
    assert f" {first_multiply * PERIOD_NS - PERIOD_NS // 2} -1" in view

    nets = {
        ".".join(["accelerator", *path, net.name]): net
        for path, module in walk_instances(get_hierarchy(TINY))
        for net in module.all_nets
        if not net.depth
    }
    assert trace.variables.keys() == nets.keys()
    agreeing = set()
    for name, net in nets.items():
        assert net.states or trace.variables[name].bitwidth == net.type.width
        # Until it is first written, a register without a reset is undefined or random in HDL.
        if trace.sample(name)[-20:] == model.sample(name)[last - 19 : last + 1]:
            agreeing.add(name)
    assert len(agreeing) > 0.75 * len(nets)
    assert {name for name, net in nets.items() if net.states} <= agreeing
    for signal in "held", "streamed", "product":
        assert get_name("preload_cell", signal) in agreeing


def test_states_have_their_names(shifted):
    states = set(shifted[1].sample(get_name("phase_shifter", "direction")))
    assert states == {"ASCENDING", "DESCENDING"}


@pytest.mark.parametrize("design", FLOAT_DESIGNS.values(), ids=FLOAT_DESIGNS)
def test_floating_point_values_are_real_numbers(design, tmp_path):
    trace = tmp_path / "run.fst"
    Accelerator(design, "myhdl", memory_latency=1, vcd=trace).matmul([[-1.5]], [[2.25]], hold="a")
    rows = re.findall(r"^\+\{(.*)\} (\S+_real)$", trace.with_suffix(".gtkw").read_text(), re.M)
    waveform = Trace(trace)
    values = {label: set(waveform.sample(name)) for label, name in rows}
    assert -1.5 in values.get("held", values.get("working")) and 2.25 in values["streamed"]
    assert -3.375 in values["engine sum"] & values["ring total"]


def test_fst_holds_the_same_trace(shifted, tmp_path):
    _, vcd = shifted
    _, fst = trace_product(tmp_path / "run.fst")
    assert fst.variables.keys() == vcd.variables.keys()
    assert all(fst.sample(name) == vcd.sample(name) for name in list(vcd.variables)[::7])
    assert fst.path.stat().st_size < vcd.path.stat().st_size / 3


@pytest.mark.usefixtures("with_copier")
class TestFiles:
    def test_a_window_after_the_end_is_refused(self, tmp_path):
        for backend in "myhdl", "ghdl":
            with pytest.raises(InputError, match="the run ended before cycle 9000"):
                copier.run_copier(backend, vcd=tmp_path / "late.vcd", vcd_cycles=(9000, 9100))
        assert not [*tmp_path.iterdir()]

    def test_a_trace_past_the_limit_is_refused_early_unless_it_has_a_window(
        self, tmp_path, monkeypatch
    ):
        monkeypatch.setattr(writer, "MAX_TRACE_BYTES", 200_000)
        cycles, options = [], {"vcd": tmp_path / "run.vcd", "memory_latency": 300}
        options["vcd"].write_text("earlier")
        with pytest.raises(InputError, match=r"100,000 cycles .* --vcd-cycles FROM:TO, .* \.fst"):
            copier.run_copier(
                "myhdl",
                estimated_cycles=100_000,
                progress=lambda _, cycle=0, total=0: cycles.append(cycle),
                **options,
            )
        assert max(cycles) < 300
        assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
        copier.run_copier("myhdl", estimated_cycles=100_000, vcd_cycles=(0, 10**5), **options)

    def test_a_failing_run_keeps_its_trace(self, tmp_path):
        with pytest.raises(HardwareError, match="WLAST"):
            copier.run_copier("myhdl", copier.Defect.NO_LAST, vcd=tmp_path / "failed.vcd")
        assert 1 in Trace(tmp_path / "failed.vcd").sample("accelerator.m_axi_wvalid")

    def test_a_view_that_the_user_changed_survives(self, tmp_path):
        trace, view = tmp_path / "run.vcd", tmp_path / "run.gtkw"
        copier.run_copier("myhdl", vcd=trace)
        first = view.read_text()
        copier.run_copier("myhdl", vcd=trace, vcd_cycles=(5, 50))
        assert view.read_text() != first
        view.write_text(edited := first + "accelerator.rst\n")
        for _ in range(2):
            copier.run_copier("myhdl", vcd=trace)
        assert view.read_text() == edited
        assert sorted(p.name for p in tmp_path.iterdir()) == ["run.1.gtkw", "run.gtkw", "run.vcd"]


LIST_ROWS = """
for {set row 0} {$row < [gtkwave::getTotalNumTraces]} {incr row} {
    puts "row [gtkwave::getTraceNameFromIndex $row]=[gtkwave::getTraceValueAtMarkerFromIndex $row]"
}
exit
"""


def open_in_gtkwave(command, directory):
    """The value at the marker of each row that GTKWave shows."""
    (directory / "rows.tcl").write_text(LIST_ROWS)
    find_tool("gtkwave")
    command = [find_tool("xvfb-run"), "--auto-servernum", *command.split(), "--script=rows.tcl"]
    output = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)
    return dict(re.findall(r"^row (.*)=(.*)$", output.stdout, re.MULTILINE))


def test_the_readme_s_commands_open_the_view_in_gtkwave(tmp_path, monkeypatch):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    trace, command = re.search(r"simulate .*--vcd (\S+) .*(gtkwave \S+)", readme).groups()
    monkeypatch.chdir(tmp_path)
    printed = run_cli("simulate", *get_design_flags(TINY), "--random", "4x4x4", "--vcd", trace).out
    assert trace in printed and command in printed
    labels = {row.label for rows in create_view(TINY).values() for row in rows}
    rows = open_in_gtkwave(command, tmp_path)
    assert labels <= rows.keys()
    assert (rows["multiplying"], rows["direction"], rows["read"]) == ("1", "ASCENDING", "1")

    shutil.move(Path(trace).parent, tmp_path / "moved")
    (tmp_path / "elsewhere").mkdir()
    view = Path(trace).with_suffix(".gtkw").name
    assert open_in_gtkwave(f"gtkwave ../moved/{view}", tmp_path / "elsewhere") == rows


def find_double_changes(trace):
    """The busy cycles in which both inputs of a multiplier change, and those that start a tile."""
    cell, engine = "preload_cell", "preload_engine"
    signals = (
        (cell, "held"),
        (cell, "streamed"),
        (engine, "sideband_valid"),
        (engine, "sideband_last"),
    )
    held, streamed, busy, last = (np.array(trace.sample(get_name(*signal))) for signal in signals)
    # The inputs follow the sideband by a cycle, so a difference has the index of its cause.
    both = np.flatnonzero((np.diff(held) != 0) & (np.diff(streamed) != 0) & (busy[:-1] == 1))
    working = np.flatnonzero(busy)
    return {*both}, {working[0], *working[1:][last[working[:-1]] == 1]}


def test_within_a_tile_only_one_multiplier_input_changes_per_cycle(shifted, in_phase):
    both, tile_starts = find_double_changes(shifted[1])
    assert len(tile_starts) > 1 and both and both <= tile_starts

    stats, trace = in_phase
    both, tile_starts = find_double_changes(trace)
    assert len(both - tile_starts) == stats.second_reads - len(tile_starts) > 0


def test_the_phase_shifter_halves_the_ram_reads_at_the_same_throughput(shifted, in_phase):
    (on, trace), (off, _) = shifted, in_phase
    _, tile_starts = find_double_changes(trace)
    assert TINY.depth == 2 and on.second_reads == off.second_reads > 2 * len(tile_starts)
    assert on.second_reads <= on.ram_reads <= on.second_reads + len(tile_starts)
    assert off.ram_reads == 2 * off.second_reads
    # The shifter is one more stage of the pipeline.
    assert on.busy_cycles == off.busy_cycles and 0 <= on.cycles - off.cycles <= 1


@pytest.mark.parametrize("fixture", ["shifted", "in_phase"])
def test_toggles_are_those_in_the_trace(fixture, request):
    stats, trace = request.getfixturevalue(fixture)
    names = [name for name in trace.variables if re.search(r"cells_\d+\.(held|streamed)$", name)]
    assert len(names) == 2 * np.prod(TINY.array)
    changes = (a ^ b for name in names for a, b in pairwise(trace.sample(name)))
    assert stats.toggles == sum(change.bit_count() for change in changes)
