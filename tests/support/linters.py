"""The tools that review converted HDL. Each function returns what its tool reports."""

import os
import subprocess

import pyslang

VERILATOR_VARIABLE = "MYHDL_ACCEL_TEST_VERILATOR"
"""A second Verilator to lint with, beside the one on the PATH."""


def run_command(command, directory):
    """The output of a command that must succeed."""
    completed = subprocess.run(
        command,
        shell=isinstance(command, str),
        cwd=directory,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert completed.returncode == 0, (completed.stdout + completed.stderr)[-3000:]
    return completed.stdout + completed.stderr


def lint_with_verilator(directory, *arguments):
    programs = filter(None, ["verilator", os.environ.get(VERILATOR_VARIABLE)])
    output = "".join(
        run_command([program, "--lint-only", *arguments], directory) for program in programs
    )
    # A current Verilator ends with statistics.
    return [line for line in output.splitlines() if not line.startswith("- V")]


def lint_with_slang(*paths):
    """Every diagnostic, including those that slang's command line leaves off by default."""
    compilation = pyslang.ast.Compilation()
    for path in paths:
        compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromFile(str(path)))
    diagnostics = compilation.getAllDiagnostics()
    return pyslang.DiagnosticEngine.reportAll(compilation.sourceManager, diagnostics)


def synthesize_with_ghdl(directory, name):
    """The warnings. GHDL also prints a note for each memory that it infers."""
    command = f"ghdl --synth --std=08 {name}.vhd -e {name} > /dev/null"
    return [line for line in run_command(command, directory).splitlines() if "warning" in line]


def check_verilog_lint(directory, name):
    assert lint_with_verilator(directory, "-Wall", f"{name}.vlt", f"{name}.v") == []
    assert lint_with_slang(directory / f"{name}.v") == ""


def check_lint(directory, name):
    """`directory` has what `convert` wrote, in both languages."""
    check_verilog_lint(directory, name)
    assert synthesize_with_ghdl(directory, name) == []
