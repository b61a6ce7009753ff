"""The package as users get it: a wheel, built from a git URL and installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.designs import PRELOAD, TINY, get_design_flags

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def list_files(package):
    paths = (file for file in package.rglob("*") if "__pycache__" not in file.parts)
    return {file.relative_to(package) for file in paths if file.is_file()}


def install_package(directory):
    source, wheels, site = directory / "source", directory / "wheels", directory / "site"
    for name in ("myhdl_accel", "tests", "examples", "benchmarks"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "cli.py"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-q", "--no-gpg-sign", "-m", "Test"],
    ):
        subprocess.run([*git, *arguments], check=True)
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", wheels, f"git+{source.as_uri()}"], check=True)
    (wheel,) = wheels.iterdir()
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "-t", site, wheel], check=True)
    return site


def test_installed_package_is_complete_and_runs_on_every_backend(tmp_path):
    site = install_package(tmp_path)
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert installed == {"bin", "myhdl_accel"}
    assert list_files(site / "myhdl_accel") == list_files(ROOT / "myhdl_accel")

    (tmp_path / "a.txt").write_text("1 2\n3 -4\n")
    for backend in ("myhdl", "icarus", "ghdl", "verilator"):
        arguments = ["simulate", "a.txt", "a.txt", "--backend", backend, "--memory-latency", "1"]
        design = get_design_flags(PRELOAD if backend == "verilator" else TINY)
        stdout = subprocess.check_output(
            [site / "bin" / "myhdl-accel", *arguments, *design, "--json"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(site)},
        )
        report = json.loads(stdout)
        assert (report["backend"], report["output"]) == (backend, [[7, -6], [-9, 22]])
