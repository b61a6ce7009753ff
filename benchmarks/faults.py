"""Seeds each fault of `tests.verification.faults` in a copy of the project, and runs its tests."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from myhdl_accel import AcceleratorError
from tests.verification.faults import FAULTS, Fault

ROOT = Path(__file__).parents[1]


def find_failing_test(fault: Fault) -> str | None:
    """The first test that fails with this fault."""
    with TemporaryDirectory() as directory:
        for name in ("myhdl_accel", "tests", "benchmarks", "docs"):
            shutil.copytree(ROOT / name, Path(directory, name), ignore=lambda *_: ["__pycache__"])
        shutil.copy(ROOT / "pyproject.toml", directory)
        file = Path(directory, "myhdl_accel/rtl", fault.file)
        file.write_text(file.read_text().replace(fault.original, fault.mutated))
        process = subprocess.run(
            [sys.executable, "-m", "pytest", "-qx", *shlex.split(fault.tests)],
            cwd=directory,
            env={**os.environ, "MYHDL_ACCEL_BUILD": "quick", "PYTHONPATH": directory},
            capture_output=True,
            text=True,
        )
    if re.search(r"^E .*(ToolError|ConversionError|SyntaxError)", process.stdout, re.MULTILINE):
        raise AcceleratorError(f"the fault in {fault.file} does not build, so it shows nothing")
    failed = re.search(r"^FAILED (.*?)( - .*)?$", process.stdout, re.MULTILINE)
    return failed and failed[1]


def measure_figures() -> Iterator[tuple[str, str]]:
    caught_count = 0
    for fault in FAULTS:
        test = find_failing_test(fault)
        caught_count += test is not None
        yield f"{fault.file}, `{fault.mutated}`", test or "MISSED"
    yield "caught", f"{caught_count} of {len(FAULTS)}"
