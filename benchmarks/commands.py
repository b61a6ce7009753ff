"""What a user waits for: help, the demo and a very large product."""

import subprocess
import sys
import timeit
from collections.abc import Iterator

from benchmarks._command import measure_command

LARGE = "--random 2048x2048x2048 --array 16x16 --backend verilator"


def measure_figures() -> Iterator[tuple[str, str]]:
    for arguments in ("--help", "simulate --help"):
        command = [sys.executable, "-m", "myhdl_accel", *arguments.split()]
        yield arguments, f"{_measure_minimum_seconds(command):.2f} s"
    yield "the demo, with Python alone", measure_command("simulate", "--backend", "myhdl").cost
    large = measure_command("simulate", *LARGE.split())
    yield LARGE, "{cycles:,} cycles, {utilization:.2%}; ".format(**large.report) + large.cost


def _measure_minimum_seconds(command: list[str]) -> float:
    return min(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=10))
