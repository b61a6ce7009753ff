"""Types of option values. Those that name a file add it to the command's paths."""

import os
import re
from pathlib import Path
from typing import Any

import click

from myhdl_accel.cli.paths import get_command_paths


class IntegerTuple(click.ParamType):
    """Integers such as 1,2 or 64x32x8. Their count must be one of `lengths`."""

    def __init__(self, metavar: str, lengths: tuple[int, ...], minimum: int) -> None:
        self.name, self.lengths, self.minimum = metavar, lengths, minimum

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        parts = [part.strip() for part in re.split("[,:xX\u00d7*]", value.strip("()[] "))]
        if len(parts) not in self.lengths or not all(part.isdecimal() for part in parts):
            self.fail(f"write it as {self.name} with integers, not {value!r}", param, ctx)
        numbers = tuple(map(int, parts))
        if min(numbers) < self.minimum:
            self.fail(f"each integer must be at least {self.minimum}, not {value!r}", param, ctx)
        return numbers


class _NumberList(click.ParamType):
    """One number, a list of numbers, or a file with one row or column of numbers."""

    name = "VALUES"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return [float(part) for part in value.split(",")]
        except ValueError:
            if not os.path.exists(value):
                self.fail(f"{value!r} is neither numbers nor a file", param, ctx)
        from myhdl_accel.files.arrays import read_array

        get_command_paths().add_input(value)
        return read_array(value).squeeze()


class InputFile(click.Path):
    def __init__(self) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        get_command_paths().add_input(value)
        return super().convert(value, param, ctx)


class _OutputFile(click.Path):
    """Checked while parsing, so that a long simulation does not end at an unwritable path."""

    def __init__(self, sidecar_suffix: str | None = None) -> None:
        super().__init__(dir_okay=False, writable=True, readable=False)
        self.sidecar_suffix = sidecar_suffix

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if not path.name:
            self.fail("the path has no file name", param, ctx)
        directory = next(parent for parent in path.parents if parent.exists())
        if not path.exists() and not (directory.is_dir() and os.access(directory, os.W_OK)):
            self.fail(f"{directory} is not a writable directory", param, ctx)
        option = param.opts[0] if param else ""
        get_command_paths().add_output(option, path)
        if self.sidecar_suffix and path.suffix != self.sidecar_suffix:
            get_command_paths().add_output(f"{option}'s", path.with_suffix(self.sidecar_suffix))
        return path


INPUT_FILE = InputFile()
OUTPUT_FILE = _OutputFile()
TRACE_FILE = _OutputFile(sidecar_suffix=".gtkw")
NUMBERS = _NumberList()
CYCLE_RANGE = IntegerTuple("FROM:TO", (2,), minimum=0)
PRODUCT_SHAPE = IntegerTuple("MxKxN", (3,), minimum=1)
