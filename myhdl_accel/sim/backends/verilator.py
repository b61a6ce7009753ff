"""The converted Verilog, compiled by Verilator into a library that runs in this process."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from myhdl_accel.sim.backends.converted import ensure_hdl, get_hdl_directory, load_modules
from myhdl_accel.sim.backends.verilator_variant import Variant
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.progress import Progress
from myhdl_accel.sim.testbench import (
    INPUT_NAMES,
    MAX_ACCESS_CYCLES,
    SimulationContext,
    Testbench,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.util import cache
from myhdl_accel.util.errors import InputError, ToolError

TOOLS = ("verilator", "g++")
LIBRARY = "simulator.so"
BUILD_MODES = ("optimized", "quick", "plain")
_BUILD_SOURCES = (
    "backends/verilator_*",
    "optimizer/*.py",
    "power_up.py",
)
"""The sources that determine what is built from the Verilog."""
_SIGNATURES = {
    "create_testbench": (c_void_p, c_uint64, c_uint64, c_uint64),
    "advance_testbench": (c_uint64, c_void_p, c_void_p, c_void_p, c_void_p, c_uint64),
    "take_trace": (c_char_p, c_void_p),
    "destroy_testbench": (None, c_void_p),
}


def select_variant(options: SimulationOptions) -> Variant:
    mode = os.environ.get("MYHDL_ACCEL_BUILD") or "optimized"
    if mode not in BUILD_MODES:
        raise InputError(f"MYHDL_ACCEL_BUILD must be one of {', '.join(BUILD_MODES)}, not {mode!r}")
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    extensions = {*simd.get("baseline", ()), *simd.get("found", ())}
    trace, toggles = options.vcd is not None, options.count_toggles
    # A trace needs every signal, and the optimiser removes many.
    optimized = not (trace or mode == "plain")
    avx2 = bool(extensions & {"AVX2", "X86_V3"})
    return Variant(trace, toggles, optimized, mode == "quick", avx2)


@contextmanager
def open_testbench(context: SimulationContext) -> Iterator[Testbench]:
    variant = select_variant(context.options)
    path = ensure_library(context.design, variant, context.progress)
    library = _load_library(path, ctypes.PyDLL)
    # Toggle counts start from zeros, as the MyHDL model's do.
    seed = 0 if variant.toggles else 1 + int(context.options.seed) % 0x7FFFFFFE
    handle = library.create_testbench(seed, *context.options.trace_window)
    try:
        testbench = _VerilatorTestbench(library, _load_library(path, ctypes.CDLL), handle, variant)
        if variant.trace:
            testbench.hierarchy = load_modules(ensure_hdl(context.design, "verilog"))[0].netlist
        yield testbench
    finally:
        library.destroy_testbench(handle)


class _VerilatorTestbench(Testbench):
    """Long runs call `unlocked`, which releases the GIL, so that threads simulate in parallel.

    A register access keeps the GIL, because it is over sooner than the GIL would be regained.
    """

    def __init__(
        self, library: ctypes.CDLL, unlocked: ctypes.CDLL, handle: int, variant: Variant
    ) -> None:
        super().__init__()
        self.cycles_per_call = 1 << (10 if variant.trace else 16)
        self._library, self._handle, self._is_traced = library, handle, variant.trace
        self._unlocked = unlocked
        self._trace_parts: list[bytes] = []
        self._output_indices = {name: index for index, name in enumerate(variant.output_names)}
        self._input_values = (c_uint64 * len(INPUT_NAMES))()
        self._output_values = (c_uint64 * len(self._output_indices))()

    def advance(self, max_cycles: int) -> bool:
        self._input_values[:] = list(self.inputs.values())
        ports = self._input_values, self._output_values
        memory = self.memory.ctypes.data
        library = self._unlocked if max_cycles > MAX_ACCESS_CYCLES else self._library
        self.cycle = library.advance_testbench(self._handle, *ports, memory, max_cycles)
        if self._is_traced:
            self._trace_parts.append(self._library.take_trace(self._handle))
        return bool(self.read_output("response_valid"))

    def read_output(self, name: str) -> int:
        return self._output_values[self._output_indices[name]]

    def read_trace(self) -> bytes:
        parts, self._trace_parts = self._trace_parts, []
        return b"".join(parts)


def _load_library(path: Path, loader: type[ctypes.CDLL]) -> ctypes.CDLL:
    try:
        library = loader(path)
    except OSError as error:
        raise ToolError(
            f"cannot load the simulator: {error}; set MYHDL_ACCEL_CACHE to another directory"
        ) from error
    for name, (result, *arguments) in _SIGNATURES.items():
        library_function = getattr(library, name)
        library_function.restype, library_function.argtypes = result, arguments
    return library


def is_built(design: Design, variant: Variant) -> bool:
    hdl = get_hdl_directory(design, "verilog")
    return cache.is_valid_entry(hdl) and cache.is_valid_entry(_get_build_directory(hdl, variant))


def ensure_library(design: Design, variant: Variant, progress: Progress) -> Path:
    tools = [cache.get_tool_identity(tool) for tool in TOOLS]
    hdl = ensure_hdl(design, "verilog", progress)

    def build(directory: Path) -> None:
        from myhdl_accel.sim.backends.verilator_build import build_library

        progress("Building the simulator (once per design)")
        build_library(design, hdl, directory / LIBRARY, tools, variant)

    return cache.ensure_entry(_get_build_directory(hdl, variant), build) / LIBRARY


def _get_build_directory(hdl: Path, variant: Variant) -> Path:
    """Keyed by the Verilog itself, so that a change to another engine costs no new build."""
    package = Path(__file__).parents[1]
    sources = (file for pattern in _BUILD_SOURCES for file in sorted(package.glob(pattern)))
    digest = cache.hash_files(*sorted(hdl.glob("*.v")), *sources)
    tools = [cache.get_tool_identity(tool) for tool in TOOLS]
    return cache.get_entry_path("verilator", digest, tools, variant)
