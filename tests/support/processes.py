"""Waits for what other processes do."""

import time

import psutil


def wait_until(condition, timeout_seconds=300):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_exits(processes):
    """A killed orphan ends a little after its parent, and may remain a zombie.

    The timeout is short, so that a worker that was not killed cannot finish its task in it.
    """
    wait_until(lambda: all(map(_has_exited, processes)), timeout_seconds=1)


def _has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
