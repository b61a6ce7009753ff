"""The files that `convert` writes, before they are written."""

from dataclasses import dataclass

from myhdl_accel.hdl.conversion import TopModule


@dataclass(frozen=True)
class File:
    name: str
    purpose: str
    text: str


@dataclass(frozen=True)
class Sources:
    """One language's files, each list in the order in which to compile it."""

    module: TopModule
    design: list[File]
    bench: list[File]
