"""The callback through which a long operation reports its progress."""

from collections.abc import Callable

type Progress = Callable[..., None]
"""Called as `progress(activity, done=0, total=None)`."""


def ignore_progress(*_: object) -> None:
    pass
