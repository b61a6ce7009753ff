"""The build cache: content-addressed directories, built once and shared between processes."""

import functools
import hashlib
import importlib.util
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from myhdl_accel.util.errors import ToolError
from myhdl_accel.util.processes import find_tool

EXPIRY_SECONDS = 30 * 24 * 3600
"""An entry that has not been used for this long is evicted when another is built."""
_MANIFEST = ".manifest.json"
"""Maps each file of an entry to its fingerprint at the end of the build."""
_PACKAGE = Path(__file__).parents[1]
_HDL_SOURCES = (
    "spec/*.py",
    "rtl/**/*.py",
    "hdl/**/*.py",
    "sim/backends/converted.py",
)


def get_cache_directory() -> Path:
    if configured := os.environ.get("MYHDL_ACCEL_CACHE"):
        return Path(configured).expanduser().absolute() / "builds"
    import platformdirs

    return platformdirs.user_cache_path("myhdl-accel") / "builds"


def get_entry_path(kind: str, *key: object) -> Path:
    """The directory of the entry that depends on exactly `key`. It may not exist yet."""
    return get_cache_directory() / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


def is_valid_entry(entry: Path) -> bool:
    """Whether the build of `entry` finished, and none of its files has changed since."""
    try:
        manifest = dict(json.loads((entry / _MANIFEST).read_bytes()))
        return all(_compute_fingerprint(entry / name) == manifest[name] for name in manifest)
    except OSError, ValueError:
        return False


def ensure_entry(entry: Path, build: Callable[[Path], None]) -> Path:
    """Return `entry`. If it is missing or damaged, `build` first fills an empty directory."""
    try:
        if not is_valid_entry(entry):
            _build_entry(entry, build)
        elif os.access(entry, os.W_OK):
            os.utime(entry)
    except OSError as error:
        raise ToolError(
            f"cannot build in {entry.parent}: {error.strerror or error}; "
            "set MYHDL_ACCEL_CACHE to another directory"
        ) from error
    return entry


def _compute_fingerprint(file: Path) -> list[int]:
    """The CRC-32 of the contents, and the owner's execute permission."""
    return [zlib.crc32(file.read_bytes()), file.stat().st_mode & 0o100]


def _build_entry(entry: Path, build: Callable[[Path], None]) -> None:
    from filelock import FileLock

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if is_valid_entry(entry):
            return
        _remove_stale_directories(entry)
        partial = entry.with_suffix(f".partial{os.getpid()}")
        partial.mkdir()
        try:
            build(partial)
            files = (file for file in partial.rglob("*") if file.is_file())
            manifest = {str(f.relative_to(partial)): _compute_fingerprint(f) for f in files}
            (partial / _MANIFEST).write_text(json.dumps(manifest))
            if entry.exists():
                shutil.rmtree(entry)
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _remove_stale_directories(entry: Path) -> None:
    """Remove what killed builds of `entry` left, and every expired entry."""
    for partial in entry.parent.glob(f"{entry.name}.partial*"):
        shutil.rmtree(partial, ignore_errors=True)
    for other in entry.parent.glob("*-" + "[0-9a-f]" * 24):
        try:
            if other != entry and time.time() - other.stat().st_mtime > EXPIRY_SECONDS:
                shutil.rmtree(other.rename(other.with_suffix(".partial")))
                other.with_suffix(".lock").unlink()
        except OSError:
            continue  # Another process is removing it, or another user owns it.


def hash_files(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


@functools.cache
def hash_hdl_sources() -> str:
    """A digest of all the code that determines the generated HDL, and of MyHDL's version."""
    myhdl = importlib.util.find_spec("myhdl")
    assert myhdl and myhdl.origin
    sources = sorted(file for pattern in _HDL_SOURCES for file in _PACKAGE.glob(pattern))
    return hash_files(Path(myhdl.origin), *sources)


def get_tool_identity(name: str) -> tuple[str, int, int]:
    """The executable's path, size and modification time: a version check that runs nothing."""
    path = Path(find_tool(name)).resolve()
    return str(path), path.stat().st_size, path.stat().st_mtime_ns
