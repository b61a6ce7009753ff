"""Writes a LiteX system's sources, without running any tool."""

import contextlib
import io
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def silence_litex() -> Iterator[None]:
    """LiteX logs every step of an elaboration."""
    logging.disable(logging.INFO)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def write_gateware(soc: Any, directory: Path, top: str, **build_options: object) -> list[str]:
    """Write `TOP.v` and the files that it needs. Returns the names of the other Verilog files.

    No file holds a path, as YoWASP's tools see only the working directory.
    """
    soc.platform.output_dir = str(directory)
    soc.finalize()
    names = [Path(shutil.copy(path, directory)).name for path, *_ in soc.platform.sources]
    soc.platform.sources = [(name, "verilog", "work") for name in names]
    # LiteX changes the working directory, and does not restore it after an error.
    with contextlib.chdir(directory):
        soc.build(build_dir=str(directory), build_name=top, run=False, **build_options)
    return names
