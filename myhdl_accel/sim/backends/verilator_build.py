"""From Verilog to a shared library. It calls the compiler itself: Verilator's makefiles refuse a
path with a space, and would compile the runtime library again for every design."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from myhdl_accel.sim.backends.converted import load_modules
from myhdl_accel.sim.backends.verilator_sources import TOP, format_verilog_sources
from myhdl_accel.sim.backends.verilator_variant import Variant
from myhdl_accel.sim.testbench import INPUT_NAMES
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import PERIOD_NS, RESET_CYCLES
from myhdl_accel.util import cache
from myhdl_accel.util.processes import run_tool, run_tools

TESTBENCH = Path(__file__).with_name("verilator_testbench.cpp")
MAX_JOBS = 4
VERILATOR_FLAGS = (
    f"--cc -O3 --top-module {TOP} --prefix Model --Mdir . --x-assign fast --x-initial 0 "
    "-Wno-fatal -Wno-lint -Wno-style --output-split 10000 --output-split-cfuncs 2000 "
    "--unroll-count 1 --reloop-limit 4"
).split()
TRACE_FLAGS = "--trace --trace-max-array 1 --trace-max-width 65536 --no-trace-params".split()
OPTIMIZED_FLAGS = ["-fno-split", "-fno-reorder", "-fno-merge-cond"]
"""The first two passes take half a minute on one large process, which is in order already. The
third would put branches back into the loops."""
FAST_FLAGS = ["-O3", "-fno-tree-loop-distribute-patterns"]
"""The loops that copy and clear are too short for calls of `memmove` and `memset`."""
COMPILER = "g++ -std=gnu++17 -w -pipe -pthread -fno-stack-protector -fPIC -fvisibility=hidden"


def build_library(
    design: Design, hdl_directory: Path, target: Path, tools: object, variant: Variant
) -> None:
    work = target.with_name("work")
    work.mkdir()
    include = _find_include_directory(work)
    compiler = [*COMPILER.split(), f"-I{include}", f"-I{include / 'vltstd'}"]
    runtime = ["verilated", "verilated_threads", *["verilated_vcd_c"] * variant.trace]
    with ThreadPoolExecutor(1) as executor:
        objects = executor.map(
            lambda name: _compile_runtime(include / f"{name}.cpp", compiler, tools), runtime
        )
        accelerator, harness = load_modules(hdl_directory)
        sources = format_verilog_sources(design, accelerator, harness, variant)
        for name, text in sources.items():
            (work / name).write_text(text)
        flags = VERILATOR_FLAGS + TRACE_FLAGS * variant.trace + OPTIMIZED_FLAGS * variant.optimized
        run_tool(["verilator", *flags, *sources], work)

        commands: list[list[str | Path]] = []
        for index, (files, optimization) in enumerate(_split_units(work, variant)):
            includes = "".join(f'#include "{file.name}"\n' for file in files)
            (work / f"unit{index}.cc").write_text(_format_definitions(variant) + includes)
            header = _precompile_header([*compiler, *optimization], tools)
            commands.append([*compiler, *optimization, "-include", header, "-c", f"unit{index}.cc"])
        run_tools(commands, work)
        linker: list[str | Path] = ["g++", "-shared", "-pthread", "-s", "-o", target]
        run_tool([*linker, *sorted(work.glob("*.o")), *objects], work)
    shutil.rmtree(work)


def _split_units(work: Path, variant: Variant) -> list[tuple[list[Path], list[str]]]:
    """The files of each translation unit, with its optimisation flags."""
    shutil.copy(TESTBENCH, work)
    files = sorted(work.glob("*.cpp"), key=lambda file: (-file.stat().st_size, file.name))
    if variant.quick:
        return [(files, ["-O0"])]
    run_once = [file for file in files if "__Slow" in file.name]
    units: list[list[Path]] = [[] for _ in range(min(MAX_JOBS, os.process_cpu_count() or 1))]
    for file in files:
        if file not in run_once:
            min(units, key=lambda unit: sum(other.stat().st_size for other in unit)).append(file)
    # A tracing build spends its time on output, so more optimisation would only delay it.
    flags = ["-O1"] if variant.trace else [*FAST_FLAGS, *["-mavx2"] * variant.avx2]
    return [(run_once, ["-O0"]), *((unit, flags) for unit in units if unit)]


def _find_include_directory(work: Path) -> Path:
    lines: list[str] = []
    run_tool(["verilator", "--getenv", "VERILATOR_ROOT"], work, lines.append)
    return Path(lines[-1], "include")


def _compile_runtime(source: Path, compiler: Sequence[str], tools: object) -> Path:
    """A part of Verilator's library, which every design shares."""

    def build(directory: Path) -> None:
        run_tool([*compiler, "-O1", "-c", source, "-o", "runtime.o"], directory)

    entry = cache.get_entry_path("runtime", str(source), compiler, tools)
    return cache.ensure_entry(entry, build) / "runtime.o"


def _precompile_header(compiler: Sequence[str], tools: object) -> Path:
    """Verilator's headers, which otherwise take a second to parse in each translation unit."""

    def build(directory: Path) -> None:
        (directory / "runtime.h").write_text('#include "verilated.h"\n')
        run_tool([*compiler, "-x", "c++-header", "runtime.h"], directory)

    entry = cache.get_entry_path("runtime", "runtime.h", compiler, tools)
    return cache.ensure_entry(entry, build) / "runtime.h"


def _format_definitions(variant: Variant) -> str:
    macros = {
        "EACH_INPUT(ACTION)": " ".join(f"ACTION({name})" for name in INPUT_NAMES),
        "EACH_OUTPUT(ACTION)": " ".join(f"ACTION({name})" for name in variant.output_names),
        "RESET_CYCLES": RESET_CYCLES,
        "PERIOD_NS": PERIOD_NS,
        "TRACING": int(variant.trace),
        "OPTIMIZED": int(variant.optimized),
    }
    definitions = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return definitions + "uint64_t get_power_up_bits(uint32_t key, uint32_t word);\n"
