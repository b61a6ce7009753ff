"""Tells the user which trace files a command wrote, and how to open them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from myhdl_accel.cli.printing import print_fields


@contextmanager
def report_trace(trace: Path | None, as_json: bool) -> Iterator[None]:
    """A run that fails writes its trace too. With `as_json`, standard output is only the JSON."""
    before = _get_version(trace)
    try:
        yield
    finally:
        if trace and not as_json and _get_version(trace) != before:
            from myhdl_accel.sim.tracing.view import get_view_path

            view = get_view_path(trace)
            existing_view = trace.with_suffix(".gtkw")
            note = "" if view == existing_view else f" (your own {existing_view} is unchanged)"
            print_fields(
                {
                    "trace": f"{trace}, {trace.stat().st_size / 1e6:,.1f} MB",
                    "view": f"{view}{note}",
                    "open with": shlex.join(["gtkwave", str(view)]),
                }
            )


def _get_version(file: Path | None) -> tuple[int, int] | None:
    if file is None or not file.is_file():
        return None
    return file.stat().st_ino, file.stat().st_mtime_ns
