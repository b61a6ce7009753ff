"""Errors for the optional packages."""

from collections.abc import Iterator
from contextlib import contextmanager

from myhdl_accel.util.errors import ToolError

_PYTHON_314_EXTRAS = ("onnx", "tflite")


def describe_extra_installation(extra: str) -> str:
    python = "in an environment of Python 3.14, " * (extra in _PYTHON_314_EXTRAS)
    return (
        f"{python}run pip install '.[{extra}]' in a clone, "
        f"or install the wheel or the git URL with [{extra}]"
    )


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into a ToolError that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = describe_extra_installation(extra)
        raise ToolError(f"the package {error.name} is missing; {remedy}") from None
