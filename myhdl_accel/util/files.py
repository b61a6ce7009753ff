"""Input files of bounded size, and output files that are replaced atomically."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from myhdl_accel.util.errors import InputError

_READ_CHUNK_BYTES = 1 << 20


def read_bounded(path: str | os.PathLike[str], max_bytes: int) -> bytes:
    """Return the content of a file or a pipe. `max_bytes` is a whole number of MiB."""
    content = io.BytesIO()
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # read(max_bytes) would allocate the limit, and a pipe has no size.
            while size <= max_bytes and (chunk := file.read(_READ_CHUNK_BYTES)):
                content.write(chunk)
                size = max(size, content.tell())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes >> 20:,} MiB")
    return content.getvalue()


@contextmanager
def replace_file(path: Path | str) -> Iterator[Path]:
    """Yield a path to write to, with the same file name. It replaces `path` on success.

    Missing directories are created, a link is followed, and an existing file keeps its permissions.
    A device or a pipe, such as /dev/null, is written in place.
    """
    destination = Path(path)
    try:
        if destination.is_dir():
            raise InputError(f"cannot write {destination}: it is a directory")
        if destination.exists() and not destination.is_file():
            yield destination
            return
        target = Path(os.path.realpath(destination))
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as directory:
            partial = Path(directory, destination.name)
            yield partial
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {destination}: {error.strerror or error}") from error
