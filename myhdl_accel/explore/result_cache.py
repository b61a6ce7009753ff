"""The results of finished tasks, stored in the build cache so that a sweep can resume."""

import functools
import json
import os
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

from myhdl_accel.synth.programs import TOOLS_VARIABLE
from myhdl_accel.util import cache

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_RESULT_FILE = "result.json"
_SYNTHESIS_TOOLS = ("yosys", "nextpnr-ecp5", "nextpnr-ice40")


@functools.cache
def hash_sources() -> str:
    """Hash the code that a figure could depend on: the hardware, the compiler and the readers."""
    files = (file for file in _PACKAGE_DIRECTORY.rglob("*.py") if file.parent.name != "cli")
    return cache.hash_files(*sorted(files))


def identify_synthesis_tools() -> list[object]:
    """Return a value that changes when another Yosys or nextpnr is selected or installed."""
    identity: list[object] = [os.environ.get(TOOLS_VARIABLE)]
    for name in _SYNTHESIS_TOOLS:
        identity += [package.version for package in metadata.distributions(name=f"yowasp-{name}")]
        identity.append(shutil.which(name) and cache.get_tool_identity(name))
    return identity


def get_cache_path(*key: object) -> Path:
    return cache.get_entry_path("result", hash_sources(), *key)


def load_result(cache_path: Path) -> dict[str, Any] | None:
    if not cache.is_valid_entry(cache_path):
        return None
    return dict(json.loads((cache_path / _RESULT_FILE).read_bytes()))


def save_result(cache_path: Path, result: dict[str, Any]) -> None:
    def write_result(directory: Path) -> None:
        (directory / _RESULT_FILE).write_text(json.dumps(result))

    shutil.rmtree(cache_path, ignore_errors=True)
    cache.ensure_entry(cache_path, write_result)
