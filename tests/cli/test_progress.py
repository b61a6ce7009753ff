import io
import sys
import time

import pytest

from myhdl_accel.cli import progress
from tests.support.processes import wait_until


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(params=[io.StringIO, Terminal])
def stream(request, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    return request.param()


def test_a_long_job_shows_its_progress_on_standard_error(monkeypatch, stream):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.01)
    line = progress.ProgressLine()
    line("Layer [/bold]", 1, 4)
    wait_until(lambda: "25%" in stream.getvalue(), timeout_seconds=30)
    line.hide()
    assert "Layer [/bold]" in stream.getvalue() and "25%" in stream.getvalue()


def test_a_quick_job_shows_nothing(monkeypatch, stream):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 600)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 600)
    line = progress.ProgressLine()
    line("Simulating")
    time.sleep(0.1)
    line.hide()
    assert stream.getvalue() == ""
