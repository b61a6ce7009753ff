"""The accelerator and the harness as HDL, kept in the cache."""

from __future__ import annotations

import pickle
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from myhdl_accel.sim.progress import Progress, ignore_progress
from myhdl_accel.spec.design import Design
from myhdl_accel.util import cache

if TYPE_CHECKING:
    from myhdl_accel.hdl.conversion import Port, TopModule

_MODULES = "modules.pickle"


def get_hdl_directory(design: Design, lang: str) -> Path:
    return cache.get_entry_path(lang, design.get_options(), cache.hash_hdl_sources())


def ensure_hdl(design: Design, lang: str, progress: Progress = ignore_progress) -> Path:
    """Return a directory with the modules `accelerator` and `harness`."""

    def build(directory: Path) -> None:
        from myhdl_accel.hdl.conversion import convert_top
        from myhdl_accel.hdl.tops import elaborate_accelerator, elaborate_harness

        progress("Converting the design")
        tops = {"accelerator": elaborate_accelerator, "harness": elaborate_harness}
        converted = [convert_top(top, design, lang, directory, name) for name, top in tops.items()]
        (directory / _MODULES).write_bytes(pickle.dumps(converted))

    return cache.ensure_entry(get_hdl_directory(design, lang), build)


def load_modules(directory: Path) -> list[TopModule]:
    """The accelerator and the harness."""
    return [
        replace(module, files=tuple(directory / file.name for file in module.files))
        for module in pickle.loads((directory / _MODULES).read_bytes())
    ]


def list_host_ports(accelerator: TopModule, harness: TopModule) -> list[Port]:
    """The harness's ports that do not connect to the accelerator. The clock is not among them."""
    shared = {port.name for port in accelerator.ports}
    return [port for port in harness.ports if port.name not in shared]
