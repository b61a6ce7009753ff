"""A model's inputs, as `run`, `compile` and `explore` take them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli.paths import get_command_paths

if TYPE_CHECKING:
    from myhdl_accel.api.workload import Workload


def _split_argument(argument: str) -> tuple[str | None, str]:
    """Return the input's name, if `argument` has one, and its path."""
    name, separator, path = argument.partition("=")
    if not separator or os.path.exists(argument):
        return None, argument
    return name, os.path.expanduser(path)


def _add_paths(_: click.Context, __: click.Parameter, arguments: Sequence[str]) -> Sequence[str]:
    for argument in arguments:
        get_command_paths().add_input(_split_argument(argument)[1])
    return arguments


input_option = click.option(
    "-i",
    "--input",
    "inputs",
    multiple=True,
    callback=_add_paths,
    metavar="[NAME=]FILE",
    help="A .npy or text file for an input of the model. With one input, the name is optional. "
    "An .npz file without a name gives every input.",
)


def read_inputs(arguments: Sequence[str]) -> Any:
    """Return the array of a single unnamed input, or else a dictionary of arrays by name."""
    from myhdl_accel.files.arrays import read_array, read_arrays

    arrays = {}
    for name, path in map(_split_argument, arguments):
        if name is None:
            if len(arguments) > 1:
                raise click.UsageError(f"with several inputs, write NAME={path}")
            return read_arrays(path)
        if name in arrays:
            raise click.UsageError(f"the input {name} is given twice")
        arrays[name] = read_array(path)
    return arrays


def load_network(path: Path, inputs: Any, seed: int) -> Workload:
    """Load a workload, and refuse outputs that would overwrite its external data files."""
    from myhdl_accel.api.workload import ModelWorkload, load_workload

    workload = load_workload(path, inputs, seed)
    if isinstance(workload, ModelWorkload):
        for external_file in workload.model.external_files:
            get_command_paths().add_input(external_file)
        get_command_paths().check_collisions()
    return workload
