"""`synth --liberty`, on a minimal library."""

import re

import pytest

from myhdl_accel.synth.standard_cells import read_library
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.linters import run_command

GATE = """
  cell ("{name}") {{ area : {area};
    pin (A) {{ direction : input; }} {second_input}
    pin (Y) {{ direction : output; function : "{function}"; }}
  }}"""
SECOND_INPUT = "pin (B) { direction : input; }"
GATES = [("BUF", 2, "A"), ("INV", 1.5, "!A"), ("NAND", 3, "!(A&B)"), ("NOR", 3.25, "!(A|B)")]
LIBRARY = (
    "library (minimal) { /* cell (COMMENT) { area : 99; } */"
    + "".join(
        GATE.format(name=name, area=area, function=text, second_input=SECOND_INPUT * ("B" in text))
        for name, area, text in GATES
    )
    + """
  cell (DFF) { area : 10;
    ff (IQ, IQN) { next_state : "D"; clocked_on : "CLK"; }
    pin (CLK) { direction : input; clock : true; }
    pin (D) { direction : input; }
    pin (Q) { direction : output; function : "IQ"; }
  }
}
"""
)
COMMAND = ("synth", "--top", "engine", "--array", "2x2", "--tools", "native", "--liberty")


@pytest.fixture
def liberty(tmp_path):
    path = tmp_path / "my cells; v2.lib"
    path.write_text(LIBRARY)
    return path


def test_the_area_by_module_adds_up_to_that_of_yosys(liberty, tmp_path):
    result = run_cli_json(*COMMAND, liberty, "-o", tmp_path)

    (tmp_path / "cells.lib").write_text(LIBRARY)
    script = "read_json netlist.json; stat -top engine -liberty cells.lib"
    statistics = run_command(["yosys", "-p", script], tmp_path)
    expected = float(re.search(r"Chip area for top module .*: ([\d.]+)", statistics)[1])
    assert result["area"] == pytest.approx(expected)
    modules = result["modules"]
    assert sum(entry["instances"] * entry["area"] for entry in modules.values()) == expected
    assert sum(entry["area"] for entry in result["blocks"].values()) == expected
    assert [entry["instances"] for name, entry in modules.items() if "multiplier" in name] == [4]
    memories = {memory["module"] for memory in result["memories"]}
    assert memories and not memories & modules.keys()
    assert f"{expected:,.1f}" in run_cli(*COMMAND, liberty).out


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(liberty):
    expected = {**{name: area for name, area, _ in GATES}, "DFF": 10}
    assert read_library(liberty).cell_areas == expected
    liberty.write_bytes(LIBRARY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_library(liberty).cell_areas == expected


def test_a_file_that_is_no_library_and_a_target_are_refused(liberty):
    assert "needs the target generic" in run_cli_error(*COMMAND, liberty, "--target", "ecp5")
    liberty.write_text("module inverter; endmodule")
    assert "has no cell with an area" in run_cli_error(*COMMAND, liberty)
