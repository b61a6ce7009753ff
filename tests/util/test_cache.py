"""The build cache: reuse, eviction and the repair of damaged entries."""

import os

import pytest

from myhdl_accel.util import cache


@pytest.fixture(autouse=True)
def _use_empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MYHDL_ACCEL_CACHE", str(tmp_path))


def build_files(directory):
    (directory / "nested").mkdir()
    (directory / "nested" / "design.v").write_text("module design; endmodule")
    (directory / "simulator").write_text("#!/bin/sh")
    (directory / "simulator").chmod(0o755)


def read_files(entry):
    return {f: (f.read_bytes(), f.stat().st_mode) for f in entry.rglob("*") if f.is_file()}


DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, file.stat().st_size - 1),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["simulator", "nested/design.v", ".manifest.json"])
def test_damaged_entry_is_rebuilt(name, damage):
    entry = cache.ensure_entry(cache.get_entry_path("test"), build_files)
    expected = read_files(entry)
    DAMAGE[damage](entry / name)
    assert not cache.is_valid_entry(entry)
    assert read_files(cache.ensure_entry(entry, build_files)) == expected
    cache.ensure_entry(entry, pytest.fail)


def test_simulator_without_execute_permission_is_rebuilt():
    entry = cache.ensure_entry(cache.get_entry_path("test"), build_files)
    (entry / "simulator").chmod(0o644)
    assert os.access(cache.ensure_entry(entry, build_files) / "simulator", os.X_OK)


def test_new_entry_evicts_only_expired_entries():
    old, reused, new = (cache.get_entry_path("test", index) for index in range(3))
    for entry in (old, reused):
        cache.ensure_entry(entry, build_files)
    for entry in (old, reused):
        os.utime(entry, (0, 0))
    cache.ensure_entry(reused, pytest.fail)
    cache.ensure_entry(new, build_files)
    assert [entry.is_dir() for entry in (old, reused, new)] == [False, True, True]
