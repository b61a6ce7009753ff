"""Design options as text: in a TOML file, or on the command line."""

import json
import tomllib
from dataclasses import fields
from os import PathLike
from typing import Any

from myhdl_accel.spec.design import Design, normalize_option_name
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import read_bounded

MAX_FILE_BYTES = 1 << 20
_BOOLEAN_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def read_design(path: str | PathLike[str], **overrides: Any) -> Design:
    """Return the design in a TOML file, with `overrides` replacing its values."""
    options = read_options(path)
    try:
        return Design.from_options(options | overrides)
    except InputError as error:
        source = f"{path}, with {', '.join(overrides)} overridden" if overrides else path
        raise InputError(f"{source}: {error}") from None


def format_design_file(design: Design) -> str:
    """Every option, as TOML. Its strings, integers and booleans are spelt as in JSON."""
    return "".join(
        f"{name} = {json.dumps(value)}\n" for name, value in design.get_options().items()
    )


def read_options(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the options in a design file by their field names in Design, unvalidated."""
    content = read_bounded(path, MAX_FILE_BYTES)
    if not content:
        raise InputError(f"{path} is empty")
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}; lines look like array = "16x16" or depth = 2'
        ) from None
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = normalize_option_name(key)
        if name in options:
            raise InputError(f"{path}: the design key {name!r} is given twice")
        options[name] = parse_option(name, value) if isinstance(value, str) else value
    return options


def get_option_type(name: str) -> type:
    """Return bool, int or str. An unknown `name` gives str, and Design refuses it later."""
    choices = {option.name: option.metadata["choices"] for option in fields(Design)}.get(name)
    return type(choices[0]) if choices else str


def parse_option(name: str, text: str) -> Any:
    """Convert `text` to the option's type. Invalid text is returned, and Design refuses it."""
    text = text.strip()
    if get_option_type(name) is bool:
        return _BOOLEAN_WORDS.get(text.lower(), text)
    return int(text) if get_option_type(name) is int and text.isdecimal() else text
