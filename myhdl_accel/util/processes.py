"""Subprocesses whose failures are one-line errors, and that never outlive this process."""

import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from myhdl_accel.util.errors import ToolError

type Command = Sequence[str | Path]

_DEBIAN_PACKAGES = {
    "vvp": "iverilog",
    "iverilog-vpi": "iverilog",
    "cc": "gcc",
    "vcd2fst": "gtkwave",
}
"""The Debian package of each program that is not named after it."""
_ERROR_LINE = re.compile(
    r"^(?!\s|.*\bwarning\b)(.*(?<![\w.])(error|fatal|failure)\b|[^:]+:\d+:\d+: )", re.IGNORECASE
)
"""An indented line quotes the source, in which a signal may be named `error`."""


def find_tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        package = _DEBIAN_PACKAGES.get(name, name)
        raise ToolError(f"{name} is not on the PATH; on Debian or Ubuntu: apt install {package}")
    return path


@contextmanager
def create_process_group() -> Iterator[int]:
    """A new process group, whose members are killed on exit, even if this process is killed.

    Its leader waits for end-of-file on a pipe that only this process holds.
    """
    guard = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(guard, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def run_tool(
    command: Command,
    directory: Path,
    on_line: Callable[[str], None] | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run a program to completion, passing each output line to `on_line`."""
    run_tools([command], directory, on_line, environment)


def run_tools(
    commands: Sequence[Command],
    directory: Path,
    on_line: Callable[[str], None] | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run programs concurrently. Their outputs are read sequentially."""
    # The group is killed first, so that an exception never waits for a program.
    with ExitStack() as stack, create_process_group() as group:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [find_tool(str(program)), *arguments],
                    cwd=directory,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    errors="replace",
                    process_group=group,
                )
            )
            for program, *arguments in commands
        ]
        for command, process in zip(commands, processes, strict=True):
            cause = _find_failure_cause(process.stdout or (), on_line)
            if status := process.wait():
                raise ToolError(f"{Path(command[0]).name} {_describe_exit(status, cause)}")


def _describe_exit(status: int, cause: str) -> str:
    if status == -signal.SIGKILL:
        return "was killed by SIGKILL, as when memory runs out"
    if status < 0:
        return f"crashed ({signal.strsignal(-status)}): {cause}"
    return f"failed with status {status}: {cause}"


def _find_failure_cause(lines: Iterable[str], on_line: Callable[[str], None] | None) -> str:
    """Consume `lines`. Return the first that reports an error, or else the last.

    GHDL reports only a source location, followed by the source line and a caret.
    """
    error, last = "", "it printed nothing"
    for line in map(str.rstrip, lines):
        if on_line:
            on_line(line)
        last = line or last
        if not error and _ERROR_LINE.search(line):
            error = line
    return (error or last).strip()
