"""What `convert` writes for software and for FuseSoC, checked by the tools that read it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from myhdl_accel import convert
from myhdl_accel.driver.reference import generate_general_reference
from myhdl_accel.spec.instruction import LAYOUT
from tests.driver.board import STRICT_FLAGS, write_driver
from tests.support.designs import SIXTEEN_BITS, TINY

SYSTEM_CORE = """CAPI=2:
name: ::system:0
filesets:
  rtl: {depend: ["myhdl-accel:generated:npu"]}
targets:
  default: {filesets: [rtl], toplevel: npu, flow: sim, flow_options: {tool: icarus}}
"""


@pytest.fixture(scope="module")
def conversion(tmp_path_factory):
    return convert(TINY, tmp_path_factory.mktemp("npu"), name="npu")


def run_command(directory, *command):
    environment = {**os.environ, "XDG_CACHE_HOME": str(directory), "XDG_DATA_HOME": str(directory)}
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_fusesoc(directory, cores, *arguments):
    program = sys.executable, "-m", "fusesoc.main"
    return run_command(
        directory, *program, "--cores-root", cores, "--cores-root", ".", "run", *arguments
    )


def test_fusesoc_runs_the_benches_and_resolves_a_dependency(conversion, tmp_path):
    for lang in ("verilog", "vhdl"):
        arguments = f"--target=sim_{lang}", "myhdl-accel:generated:npu"
        assert "PASS in" in run_fusesoc(tmp_path, conversion.directory, *arguments)
    (tmp_path / "system.core").write_text(SYSTEM_CORE)
    for root, flags, name in (("one", [], "npu.v"), ("other", ["--flag=vhdl"], "npu.vhd")):
        run_fusesoc(
            tmp_path, conversion.directory, "--setup", f"--work-root={root}", *flags, "system"
        )
        assert [path.name for path in (tmp_path / root).rglob("npu*.v*")] == [name]


def test_driver_needs_no_library(conversion, tmp_path):
    target = "-march=rv32im", "-mabi=ilp32", "-ffreestanding", "-Os"
    source = conversion.directory / "npu_driver.c"
    run_command(tmp_path, "riscv64-unknown-elf-gcc", *STRICT_FLAGS, *target, "-c", source)
    assert run_command(tmp_path, "riscv64-unknown-elf-nm", "--undefined-only", "npu_driver.o") == ""


def test_two_designs_share_a_cpp_program(tmp_path):
    write_driver(TINY, tmp_path, "small")
    write_driver(SIXTEEN_BITS, tmp_path, "Wide")
    (tmp_path / "main.cpp").write_text("""
        #include "small_driver.h"
        #include "Wide_driver.h"
        int main() {
            uint32_t registers[1] = {SMALL_DESIGN_ID};
            small_device one = {registers};
            Wide_device other = {registers};
            return small_check_design(&one) || Wide_check_design(&other) != WIDE_ERROR_WRONG_DESIGN;
        }""")
    run_command(tmp_path, "gcc", "main.cpp", "small_driver.c", "Wide_driver.c")
    run_command(tmp_path, "./a.out")


def test_reference_has_the_design_and_every_field(conversion):
    text = (conversion.directory / "npu_reference.md").read_text()
    assert f"{TINY.sizes.identifier:#010x}" in text
    assert "| 0x04 | `CONTROL` | Write only" in text
    assert all(f"| `{field.name}` |" in text for field in LAYOUT)


def test_docs_have_the_current_reference():
    page = Path(__file__).parents[2] / "docs" / "registers.md"
    update = "python -m myhdl_accel.driver.reference > docs/registers.md"
    assert page.read_text() == generate_general_reference(), f"run: {update}"
