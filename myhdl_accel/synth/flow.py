"""From a design to its area and frequency."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from myhdl_accel.hdl.conversion import translate_top
from myhdl_accel.hdl.integration import format_design_sources
from myhdl_accel.hdl.netlist import Module
from myhdl_accel.hdl.output_directory import SYNTHESIS_STEM, OutputDirectory, read_text
from myhdl_accel.hdl.tops import TOPS
from myhdl_accel.spec.design import Design
from myhdl_accel.synth import standard_cells
from myhdl_accel.synth.devices import Device, check_fit, create_fit_error, find_device
from myhdl_accel.synth.netlist import Netlist
from myhdl_accel.synth.programs import find_program
from myhdl_accel.synth.report import Synthesis
from myhdl_accel.synth.routing import FitCheck, list_placer_flags, read_timing
from myhdl_accel.synth.standard_cells import CellSynthesis
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.processes import run_tool

MAX_SEED = 2**31 - 1
SCRIPT, NETLIST, VERILOG_NETLIST, REPORT = "synth.ys", "netlist.json", "netlist.v", "nextpnr.json"
YOSYS_LOG, NEXTPNR_LOG, LIBERTY = "yosys.log", "nextpnr.log", "cells.lib"


def synthesize(
    design: Design,
    top: str = "accelerator",
    *,
    device: str | None = None,
    route: bool = True,
    seed: int = 1,
    tools: str | None = None,
    directory: Path | str | None = None,
    liberty: Path | str | None = None,
    progress: Callable[[str], None] | None = None,
) -> Synthesis | CellSynthesis:
    """Synthesise for `design.target`, and route unless that is Xilinx or `route` is false.

    Ports get no pins, so the frequency is that of the paths between the design's own registers.
    With `liberty`, map to the cells of that library instead, and return a `CellSynthesis`.
    `directory` keeps the Verilog, the script, the netlists and the logs.
    """
    if top not in TOPS:
        raise InputError(f"the top must be {' or '.join(TOPS)}, not {top!r}")
    if not 1 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be from 1 to {MAX_SEED}, not {seed}")
    if liberty is None:
        part = find_device(design.target, device)
        flow = _Flow(design, top, tools, directory, progress)
        return flow.map_to_device(part, seed, route)
    if design.target != "generic" or device is not None:
        raise InputError("liberty needs the target generic and no device")
    library = standard_cells.read_library(liberty)
    return _Flow(design, top, tools, directory, progress).map_to_library(library)


class _Flow:
    def __init__(
        self,
        design: Design,
        top: str,
        tools: str | None,
        output_directory: Path | str | None,
        progress: Callable[[str], None] | None,
    ) -> None:
        self.design, self.top, self.tools = design, top, tools
        self.report_progress = progress or (lambda activity: None)
        self.yosys = find_program("yosys", tools)
        self.output_names = (
            *(f"{top}.v", SCRIPT, NETLIST, VERILOG_NETLIST),
            *(REPORT, YOSYS_LOG, NEXTPNR_LOG),
        )
        self.output = None
        if output_directory is not None:
            self.output = OutputDirectory(
                Path(output_directory), SYNTHESIS_STEM, self._list_released_files
            )

    def map_to_device(self, device: Device, seed: int, route: bool) -> Synthesis:
        router = find_program(device.router, self.tools) if route and device.router else None
        check_multipliers(self.design, device)
        commands = [f"{device.synthesis} -top {self.top}"]
        final_commands = []
        if not device.out_of_context:
            final_commands = [
                "# There are more ports than pins: leave all but the clock as internal wires.",
                f"delete -port {self.top}/x:* {self.top}/clk %d",
            ]
        module, sources = self._convert()
        with self._open_work_directory(sources) as directory:
            self._run_yosys(directory, commands, final_commands)
            netlist, timing = Netlist(directory / NETLIST, module), None
            areas = netlist.sum_areas()
            totals = sum(areas.values(), Counter[str]())
            check_fit(device, totals)
            if router:
                self.report_progress("placing and routing")
                files = ["--json", NETLIST, "--report", REPORT, "--log", NEXTPNR_LOG]
                flags = [*device.flags.split(), "--timing-allow-fail", "--detailed-timing-report"]
                flags += list_placer_flags(totals["dsps"])
                command = [router, *flags, "--seed", str(seed), *files]
                run_tool(command, directory, FitCheck(device), _get_environment(directory))
                timing = read_timing(directory / REPORT, netlist)
        return Synthesis(self.design, self.top, device.title, areas, timing)

    def map_to_library(self, library: standard_cells.Library) -> CellSynthesis:
        module, sources = self._convert()
        with self._open_work_directory(sources) as directory:
            # YoWASP's tools see few directories, and a script cannot hold every path.
            (directory / LIBERTY).write_bytes(library.content)
            self._run_yosys(directory, standard_cells.list_commands(module, LIBERTY))
            return standard_cells.read_cell_areas(directory / NETLIST, library, self.design, module)

    def _convert(self) -> tuple[Module, dict[str, bytes]]:
        """The Verilog has the same bytes as that of `convert`, so both can share a directory."""
        self.report_progress("converting")
        module = translate_top(TOPS[self.top], self.design, self.top).netlist
        texts = format_design_sources(self.design, self.top, module, "verilog")
        return module, {name: text.encode() for name, text in texts.items()}

    def _run_yosys(
        self, directory: Path, commands: Sequence[str], final_commands: Sequence[str] = ()
    ) -> None:
        self.report_progress("synthesising")
        lines = [f"read_verilog {self.top}.v", *commands]
        if self.output:
            lines.append(f"write_verilog -noattr {VERILOG_NETLIST}")
        lines += [*final_commands, f"write_json {NETLIST}", ""]
        (directory / SCRIPT).write_text("\n".join(lines))
        command = [self.yosys, "-q", "-l", YOSYS_LOG, SCRIPT]
        run_tool(command, directory, environment=_get_environment(directory))

    @contextmanager
    def _open_work_directory(self, sources: dict[str, bytes]) -> Iterator[Path]:
        """The files reach the output directory even if a tool fails, since its log says why."""
        if self.output:
            self.output.check_replaceable(self.output_names, sources)
        with tempfile.TemporaryDirectory(prefix="myhdl-accel-") as name:
            directory = Path(name)
            for file_name, content in sources.items():
                (directory / file_name).write_bytes(content)
            try:
                yield directory
            finally:
                if self.output:
                    paths = filter(Path.is_file, map(directory.joinpath, self.output_names))
                    self.output.write({path.name: path.read_bytes() for path in paths})

    def _list_released_files(self, directory: Path) -> Sequence[str]:
        is_released = f"-- Executing script file `{SCRIPT}'" in read_text(directory / YOSYS_LOG)
        return self.output_names if is_released else ()


def _get_environment(directory: Path) -> dict[str, str]:
    """A tool that is killed then leaves no temporary directory behind."""
    return {**os.environ, "TMPDIR": str(directory)}


def check_multipliers(design: Design, device: Device) -> None:
    """Refuse at once an array that the tools would take minutes to find too large."""
    minimum = design.peak_macs_per_cycle // (2 if design.inner_product == "winograd" else 1)
    available = device.capacity.get("dsps")
    if available and minimum > available:
        raise create_fit_error(device, [f"at least {minimum:,} DSP blocks of {available:,}"])
