"""Signals as exceptions, so that a command removes its temporary files and processes."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into SystemExit.

    A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    signals = [
        number
        for number in (signal.SIGTERM, signal.SIGHUP)
        if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]

    def set_handlers(handler: Any) -> None:
        for number in signals:
            signal.signal(number, handler)

    def raise_exit(number: int, _: object) -> None:
        # A closing terminal sends SIGHUP twice, and the second must not abort the clean-up.
        set_handlers(signal.SIG_IGN)
        raise SystemExit(128 + number)

    with _propagate_exits_from_finalizers():
        set_handlers(raise_exit)
        try:
            yield
        finally:
            set_handlers(signal.SIG_DFL)


@contextmanager
def _propagate_exits_from_finalizers() -> Iterator[None]:
    """Python discards the exception of a signal that interrupts a finalizer or a weak reference's
    callback. A profile function raises it again, in the next function that is called."""
    previous_hook = sys.unraisablehook

    def handle_unraisable(unraisable: Any) -> None:
        exception = unraisable.exc_value

        def raise_on_call(_frame: object, event: str, _argument: object) -> None:
            if event == "call":
                raise exception  # This also removes the profile function.

        if isinstance(exception, SystemExit | KeyboardInterrupt):
            sys.setprofile(raise_on_call)
        else:
            previous_hook(unraisable)

    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
