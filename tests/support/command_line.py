"""Runs the command line inside the test's process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from myhdl_accel.cli.main import main


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


def run_cli(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return CommandResult(status, out.getvalue(), err.getvalue())


def run_cli_json(*arguments):
    """Asserts that the command succeeds, and returns its --json report."""
    result = run_cli(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def run_cli_error(*arguments):
    """Asserts that the command exits with status 2, and returns its one error line."""
    result = run_cli(*arguments)
    assert (result.status, result.out) == (2, ""), result
    (line,) = (line for line in result.err.splitlines() if not line.endswith(" s)"))
    assert line.startswith("error: ")
    return line
