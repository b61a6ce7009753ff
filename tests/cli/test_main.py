"""Help, start-up cost, error lines and exit statuses."""

import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import psutil
import pytest

from myhdl_accel import Design
from myhdl_accel.cli.main import COMMANDS
from tests.support.command_line import run_cli, run_cli_error
from tests.support.designs import PRELOAD, TINY, get_design_flags
from tests.support.processes import wait_until

CHECKOUT_SCRIPT = Path(__file__).parents[2] / "cli.py"
_LIST_IMPORTS = """
import sys
from myhdl_accel.cli.main import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""
_SIGNAL_IN_FINALIZERS = """
import signal, sys, weakref
from myhdl_accel.cli import main
number = int(sys.argv[1])
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)

def run_command():
    target = set()
    references = [weakref.ref(target, lambda _: signal.raise_signal(number)) for _ in range(3)]
    try:
        del target
        main.click.echo("continued")
    finally:
        main.click.echo("cleaned up")

main.group.callback = run_command
sys.exit(main.main([]))
"""


def list_imports(*arguments):
    command = [sys.executable, "-c", _LIST_IMPORTS, *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(printed.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_imports_nothing_heavy(arguments):
    assert not list_imports(*arguments, "--help") & {"numpy", "myhdl", "rich"}


def test_a_warm_run_imports_only_what_it_needs():
    arguments = ["simulate", "--backend", "verilator", *get_design_flags(PRELOAD)]
    assert run_cli(*arguments).status == 0
    assert not list_imports(*arguments) & {"myhdl", "rich", "onnx", "filelock"}


def test_help_lists_every_command_and_design_option():
    assert all(name in run_cli().out for name in COMMANDS)
    text = run_cli("simulate", "-h").out
    assert all(f"--{option.name.replace('_', '-')}" in text for option in fields(Design))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulat", "no command 'simulat'; the commands are simulate, conv"),
        ("simulate --arrey 4x4", "--array"),
        ("simulate --array 4", "rows x columns"),
        ("simulate --engine tpu", "engine must be one of preload"),
        ("simulate --engine systolic --depth 2", "the systolic engine has no option depth"),
        ("simulate --depth two", "'two' is not a valid integer"),
        ("simulate --random 4x4", "write it as MxKxN"),
        ("simulate --random 4x0x4", "at least 1"),
        ("simulate --random 99999x99999x99999", "over the limit"),
        ("simulate --stall 1", "stall must be a probability"),
        ("simulate --vcd-cycles 1:2", "needs a vcd file"),
        ("simulate --design nowhere.toml", "'nowhere.toml' does not exist"),
        ("simulate 4x4x4", "write --random 4x4x4"),
        ("simulate --count-toggles --backend ghdl", "cannot count toggles"),
        ("simulate a.txt", "either two files or --random"),
        ("simulate a.txt a.txt --random 2x2x2", "either two files or --random"),
        ("simulate a.txt a.txt", "A's 3 columns must equal B's 1 rows"),
        ("simulate big.txt a.txt", "A has 300 at row 2, column 1"),
        ("simulate --design typo.toml", "typo.toml: unknown design key 'dept'"),
        ("simulate --bias biass.txt", "neither numbers nor a file"),
        ("simulate -o c.xlsx", "the formats are"),
        ("simulate -o a.txt/c.npy", "a.txt is not a writable directory"),
        ("simulate -o .", "is a directory"),
        ("conv", "either two files or --random"),
        ("conv a.txt big.txt --bits 16", "larger than the padded input"),
        ("conv a.txt a.txt --padding 1,2,3", "write it as T,L,B,R"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.txt": "1 2 3", "big.txt": "1\n300", "typo.toml": "dept = 2"}.items():
        (tmp_path / name).write_text(text)
    assert cause in run_cli_error(*line.split())


@pytest.mark.parametrize("backend", ["icarus", "ghdl", "verilator"])
def test_a_missing_tool_is_named(tmp_path, monkeypatch, backend):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "is not on the PATH" in run_cli_error("simulate", "--backend", backend)


def test_checkout_without_dependencies_prints_the_install_command():
    command = [sys.executable, "-S", "-E", CHECKOUT_SCRIPT, "simulate"]
    process = subprocess.run(command, capture_output=True, text=True)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2 and "click is not installed" in line and "pip install" in line


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_leaves_no_temporary_directory(tmp_path, signal_number):
    arguments = ["simulate", "--random", "40x40x40", "--backend", "myhdl", *get_design_flags(TINY)]
    with subprocess.Popen(
        [sys.executable, CHECKOUT_SCRIPT, *arguments],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: process.poll() is not None or list(tmp_path.glob("myhdl-accel-*")))
        # In CPU time, so that even on a loaded machine the directory's clean-up is registered.
        get_cpu_times = psutil.Process(process.pid).cpu_times
        start = get_cpu_times().user
        wait_until(lambda: get_cpu_times().user > start + 0.05)
        process.send_signal(signal_number)
    assert process.returncode == 128 + signal_number
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_that_interrupts_a_finalizer_ends_the_command(signal_number):
    command = [sys.executable, "-c", _SIGNAL_IN_FINALIZERS, str(int(signal_number))]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (128 + signal_number, "cleaned up\n")
    assert "Traceback" not in process.stderr
