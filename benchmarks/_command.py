"""Measures a whole `myhdl-accel` command."""

import compileall
import json
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import myhdl_accel
from myhdl_accel.util.errors import AcceleratorError


@dataclass(frozen=True)
class Measurement:
    report: dict[str, Any]
    """What `--json` prints."""
    seconds: float
    cpu_seconds: float
    peak_mib: float
    """Resident in the largest of its processes."""

    @property
    def cost(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_mib:.0f} MiB"


def measure_command(*arguments: object) -> Measurement:
    # As pip does when it installs. A checkout has no bytecode under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(Path(myhdl_accel.__file__).parent, quiet=2)
    # A child inherits its parent's peak memory, so a small process in between does the measuring.
    intermediate = subprocess.run(
        [sys.executable, "-m", __name__, *map(str, arguments)], stdout=subprocess.PIPE
    )
    if intermediate.returncode:
        raise AcceleratorError(
            f"myhdl-accel {arguments[0]} ended with status {intermediate.returncode}"
        )
    return Measurement(*json.loads(intermediate.stdout))


def _main() -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "myhdl_accel", *sys.argv[1:], "--json"]
    process = subprocess.run(command, stdout=subprocess.PIPE)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        sys.exit(process.returncode)
    costs = seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(json.dumps([json.loads(process.stdout), *costs]))


if __name__ == "__main__":
    _main()
