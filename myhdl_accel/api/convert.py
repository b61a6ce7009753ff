"""`convert`: a design as a folder of files that need no Python."""

import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from myhdl_accel.api import bench_data
from myhdl_accel.driver.core import core_file
from myhdl_accel.driver.driver import driver_files
from myhdl_accel.driver.reference import design_reference
from myhdl_accel.driver.sources import File, Sources
from myhdl_accel.hdl import bench
from myhdl_accel.hdl.conversion import SUFFIXES, Module, convert_top
from myhdl_accel.hdl.keywords import RESERVED
from myhdl_accel.hdl.tops import TOPS, harness_top
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import replace_file

MAX_NAME = 64
_COMMENTS = {"verilog": "//", "vhdl": "--"}


@dataclass(frozen=True)
class Delivery:
    directory: Path
    files: Mapping[str, str]
    """What each file is for, by its name."""
    checks: Mapping[str, str]
    """By language, a shell command that runs the test bench in `directory`."""


def convert(
    design: Design,
    directory: str | PathLike[str],
    *,
    lang: str | None = None,
    top: str = "accelerator",
    name: str | None = None,
    progress: Callable[..., None] | None = None,
) -> Delivery:
    """Write the HDL and a self-checking test bench, in one language or, by default, both.

    A FuseSoC core comes with them, and for the whole accelerator a C driver and its reference.
    The same arguments give the same bytes. Nothing is written unless all of it converts.
    """
    if top not in TOPS:
        raise InputError(f"top must be one of {', '.join(TOPS)}, not {top!r}")
    if lang not in (None, *SUFFIXES):
        raise InputError(f"lang must be one of {', '.join(SUFFIXES)}, not {lang!r}")
    name = top if name is None else _checked_name(name)
    test = _MemoryBench(design, name) if top == "accelerator" else _StreamBench(design, name)
    sources = {}
    for language in [lang] if lang else SUFFIXES:
        if progress:
            progress(f"Converting to {language}")
        with tempfile.TemporaryDirectory() as scratch:
            module = convert_top(TOPS[top], design, language, scratch, name)
            hdl = _design_files(design, module, language, top)
            sources[language] = Sources(module, hdl, test.sources(module, language))
    files = [file for each in sources.values() for file in (*each.design, *each.bench)]
    data = test.data()
    files += [*data, core_file(design, name, sources, data)]
    if top == "accelerator":
        purpose = "the register and instruction reference"
        files += driver_files(design, name)
        files.append(File(f"{name}_reference.md", purpose, design_reference(design)))
    for file in files:
        with replace_file(Path(directory, file.name)) as partial:
            partial.write_bytes(file.text.encode())
    checks = {language: _check(design, language, each) for language, each in sources.items()}
    return Delivery(Path(directory), {file.name: file.purpose for file in files}, checks)


def _checked_name(name: str) -> str:
    """The name is written into HDL, file names and commands, so it must be a plain identifier."""
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z](_?[A-Za-z0-9])*", name)):
        raise InputError(
            f"name must be a letter, then letters, digits and single underscores, not {name!r}"
        )
    if len(name) > MAX_NAME:
        raise InputError(f"name must have at most {MAX_NAME} characters, not {len(name)}")
    if name.lower() in RESERVED or name.lower().startswith("pck_myhdl"):
        raise InputError(f"name must not be {name!r}, which Verilog or VHDL reserves")
    return name


def _design_files(design: Design, module: Module, lang: str, top: str) -> list[File]:
    *packages, main = module.files
    options = (f"  {key} = {value}" for key, value in design.options().items())
    heading = (f"The {top} that myhdl-accel generates for this design. Do not edit.", *options)
    comment = "".join(f"{_COMMENTS[lang]} {line}\n" for line in heading)
    return [
        *(File(path.name, "MyHDL's VHDL package", path.read_text()) for path in packages),
        File(main.name, f"the {top}", comment + main.read_text()),
    ]


def _check(design: Design, lang: str, sources: Sources) -> str:
    files = " ".join(file.name for file in (*sources.design, *sources.bench))
    top = f"{sources.module.name}_tb"
    if lang == "verilog":
        return f"iverilog -o {top}.vvp {files} && vvp -n {top}.vvp"
    # Only synthesis binds a vendor's primitive.
    flags = "--std=08" + " -Wno-binding" * (design.target == "ecp5")
    return f"ghdl -a {flags} {files} && ghdl --elab-run {flags} {top} --ieee-asserts=disable"


class _MemoryBench:
    def __init__(self, design: Design, name: str) -> None:
        self.design, self.name, self.test = design, name, bench_data.memory_test(design)

    def sources(self, module: Module, lang: str) -> list[File]:
        design, name = self.design, self.name
        harness = convert_top(harness_top, design, lang, module.files[0].parent, f"{name}_harness")
        path = harness.files[-1]
        text = bench.accelerator_bench(design, lang, module, harness, self.test.program)
        return [
            File(path.name, "the test bench's memory, host and bus checks", path.read_text()),
            File(f"{name}_tb{SUFFIXES[lang]}", "the test bench", text),
        ]

    def data(self) -> list[File]:
        images = self.test.image, self.test.expected
        before, after = (bench.hex_words(image, self.design.sizes.bus_bytes) for image in images)
        return [
            File(f"{self.name}_image.hex", "the memory before the test", before),
            File(f"{self.name}_expected.hex", "the memory after the test", after),
        ]


class _StreamBench:
    def __init__(self, design: Design, name: str) -> None:
        self.design, self.name, self.lines = design, name, bench_data.stream_test(design)

    def sources(self, module: Module, lang: str) -> list[File]:
        text = bench.engine_bench(self.design, lang, module, self.lines)
        return [File(f"{self.name}_tb{SUFFIXES[lang]}", "the test bench", text)]

    def data(self) -> list[File]:
        return [
            File(f"{self.name}_{stream}.hex", f"the test's {stream} transfers", "".join(lines))
            for stream, lines in self.lines.items()
        ]
