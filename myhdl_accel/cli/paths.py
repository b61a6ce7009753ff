"""The files that the running command reads and writes, so that none is overwritten by mistake."""

import os
import stat
from collections.abc import Hashable
from dataclasses import dataclass, field

import click

from myhdl_accel.util.errors import InputError

type FilePath = str | os.PathLike[str]


@dataclass
class CommandPaths:
    """Parameter types add their paths while parsing, and `Subcommand` checks them before it runs.

    A command that finds more inputs, such as a model's external data, adds them and checks again.
    """

    inputs: list[FilePath] = field(default_factory=list)
    outputs: list[tuple[str, FilePath]] = field(default_factory=list)

    def add_input(self, path: FilePath) -> None:
        self.inputs.append(path)

    def add_output(self, option: str, path: FilePath) -> None:
        self.outputs.append((option, path))

    def check_collisions(self) -> None:
        """Raise InputError if an output is the same file as an input or as another output."""
        users = {_identify_file(path): f"the input {path}" for path in self.inputs}
        for option, path in self.outputs:
            identity = _identify_file(path)
            if identity is not None and identity in users:
                raise InputError(
                    f"{option} {path} would overwrite {users[identity]}; choose another path"
                )
            users[identity] = f"the output of {option} {path}"


def get_command_paths() -> CommandPaths:
    paths: CommandPaths = click.get_current_context().meta.setdefault(__name__, CommandPaths())
    return paths


def _identify_file(path: FilePath) -> Hashable:
    """Return a key that is equal for all spellings of a file and all links to it.

    It is None for a device or a pipe, such as /dev/null, which has no content to lose.
    """
    resolved = os.path.realpath(path)
    try:
        status = os.stat(path if os.path.exists(path) else resolved)
    except OSError:
        return resolved
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
