"""Progress on standard error. Short jobs show none, and do not wait for rich to load."""

from __future__ import annotations

import sys
import threading
import time
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

_REDRAW_SECONDS = 0.5
_FIRST_LOG_SECONDS = 5
_LOG_SECONDS = 15


class ProgressLine:
    """Call it with the current activity. A terminal gets a bar, and a log a line periodically.

    A thread draws it, so that it also moves while a compiler runs.
    """

    def __init__(self) -> None:
        self._state: tuple[str, float, float | None] = ("", 0, None)
        self._hidden = threading.Event()
        self._thread: threading.Thread | None = None

    def __call__(self, activity: str, done: float = 0, total: float | None = None) -> None:
        self._state = (activity, done, total)
        if self._thread is None:
            self._hidden.clear()
            draw = self._draw_bar if sys.stderr.isatty() else self._write_log
            self._thread = threading.Thread(target=draw, daemon=True)
            self._thread.start()

    def hide(self) -> None:
        """Until the next call."""
        if self._thread is not None:
            self._hidden.set()
            self._thread.join()
            self._thread = None

    def _write_log(self) -> None:
        start, interval = time.monotonic(), _FIRST_LOG_SECONDS
        while not self._hidden.wait(interval):
            activity, done, total = self._state
            percentage = f", {min(done / total, 1):.0%}" if total else ""
            click.echo(f"{activity}{percentage} ({time.monotonic() - start:.0f} s)", err=True)
            interval = _LOG_SECONDS

    def _draw_bar(self) -> None:
        if self._hidden.wait(_REDRAW_SECONDS):
            return
        with _create_bar() as bar:
            task, shown = bar.add_task(""), None
            while not self._hidden.is_set():
                activity, done, total = self._state
                if shown != (activity, total is None):
                    bar.remove_task(task)
                    task, shown = bar.add_task(activity, total=total), (activity, total is None)
                bar.update(task, completed=done, total=total, refresh=True)
                self._hidden.wait(_REDRAW_SECONDS)


def _create_bar() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def get_progress_line() -> ProgressLine:
    """The running command's progress line. It is hidden when the command prints or ends."""
    context = click.get_current_context()
    if __name__ not in context.meta:
        context.meta[__name__] = ProgressLine()
        context.call_on_close(context.meta[__name__].hide)
    line: ProgressLine = context.meta[__name__]
    return line
