"""From a design to a bitstream for a board, with DRAM and a serial bridge to the host."""

import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from myhdl_accel.files.designs import format_design_file
from myhdl_accel.hdl.output_directory import OutputDirectory
from myhdl_accel.litex.boards import L2_CACHE_BYTES, Board
from myhdl_accel.litex.core import add_accelerator
from myhdl_accel.litex.gateware import silence_litex, write_gateware
from myhdl_accel.spec.design import Design
from myhdl_accel.synth.devices import SITE_NAMES, find_device
from myhdl_accel.synth.flow import check_multipliers
from myhdl_accel.synth.programs import find_program
from myhdl_accel.synth.routing import FitCheck, list_placer_flags
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.processes import run_tool

TOP = "system"
BITSTREAM, DESIGN_FILE = f"{TOP}.bit", "design.toml"
_YOSYS_LOG, _NEXTPNR_LOG, _REPORT = "system_yosys.log", "system_nextpnr.log", "system_nextpnr.json"
_OUTPUT_NAMES = (BITSTREAM, DESIGN_FILE, _YOSYS_LOG, _NEXTPNR_LOG)
_STEP_COUNT = 5


@dataclass(frozen=True)
class Bitstream:
    path: Path
    design_path: Path
    clock_mhz: float
    fmax_mhz: float
    resources: dict[str, tuple[int, int]]
    """How many are used, and how many the FPGA has."""


def create_soc(design: Design, board: Board, clock_mhz: float) -> Any:
    """The board's own LiteX target with no processor, so that building it needs no C compiler."""
    soc = import_module(f"litex_boards.targets.{board.target}").BaseSoC(
        sys_clk_freq=round(clock_mhz * 1e6),
        cpu_type=None,
        integrated_sram_size=0,
        with_uart=False,
        with_timer=False,
        l2_size=L2_CACHE_BYTES,
        **board.target_options,
    )
    soc.add_uartbone(baudrate=board.baud_rate)
    add_accelerator(soc, design, initialize_dram=True)
    return soc


def build_bitstream(
    design: Design,
    board: Board,
    output_directory: Path,
    *,
    clock_mhz: float,
    seed: int = 1,
    tools: str | None = None,
    progress: Callable[[str], None] = lambda activity: None,
) -> Bitstream:
    """If a tool fails, `output_directory` gets only the logs. An earlier bitstream stays."""
    if design.target not in ("generic", "ecp5"):
        raise InputError(f"the {board.title} needs the target ecp5 or generic, not {design.target}")
    design = replace(design, target="ecp5")
    device = replace(find_device("ecp5", board.device), title=board.title)
    check_multipliers(design, device)
    yosys, nextpnr, ecppack = (find_program(n, tools) for n in ("yosys", "nextpnr-ecp5", "ecppack"))
    output = OutputDirectory(output_directory, BITSTREAM, lambda _: ())
    output.check_replaceable(_OUTPUT_NAMES)

    def report_step(number: int, activity: str) -> None:
        progress(f"step {number} of {_STEP_COUNT}, {activity}")

    def follow_nextpnr(line: str) -> None:
        check_fit(line)
        if line.startswith("Info: Routing"):
            report_step(4, "routing")

    with tempfile.TemporaryDirectory(prefix="myhdl-accel-") as name:
        directory, check_fit = Path(name), FitCheck(device)
        environment = {**os.environ, "TMPDIR": name}
        report_step(1, "generating the system")
        router_flags = _write_sources(design, board, clock_mhz, directory)
        output_names = [_YOSYS_LOG, _NEXTPNR_LOG]
        try:
            report_step(2, "synthesising")
            run_tool([yosys, "-q", "-l", _YOSYS_LOG, f"{TOP}.ys"], directory, None, environment)
            report_step(3, "placing")
            router_flags += list_placer_flags(_count_dsps(directory / f"{TOP}.json"))
            command = [nextpnr, *router_flags, "--seed", str(seed), "--timing-allow-fail"]
            command += ["--json", f"{TOP}.json", "--lpf", f"{TOP}.lpf"]
            command += ["--textcfg", f"{TOP}.config", "--report", _REPORT, "--log", _NEXTPNR_LOG]
            run_tool(command, directory, follow_nextpnr, environment)
            report = json.loads((directory / _REPORT).read_bytes())
            actual_mhz, fmax_mhz = _check_timing(report, output_directory / _NEXTPNR_LOG)
            report_step(5, "packing")
            command = [ecppack, "--compress", f"{TOP}.config", "--bit", BITSTREAM]
            run_tool(command, directory, None, environment)
            (directory / DESIGN_FILE).write_text(format_design_file(design))
            output_names += [BITSTREAM, DESIGN_FILE]
        finally:
            paths = filter(Path.is_file, (directory / each for each in output_names))
            output.write({path.name: path.read_bytes() for path in paths}, (BITSTREAM, DESIGN_FILE))
    resources = {
        SITE_NAMES[site]: (count["used"], count["available"])
        for site in ("TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D", "DP16KD")
        if (count := report["utilization"][site])
    }
    files = output_directory / BITSTREAM, output_directory / DESIGN_FILE
    return Bitstream(*files, actual_mhz, fmax_mhz, resources)


def _write_sources(design: Design, board: Board, clock_mhz: float, directory: Path) -> list[str]:
    """Returns nextpnr's flags for the board's FPGA."""
    with silence_litex():
        soc = create_soc(design, board, clock_mhz)
        try:
            (accelerator_file,) = write_gateware(soc, directory, TOP)
        except ValueError as error:
            if "PLL" not in str(error):
                raise
            raise InputError(
                f"the {board.title} has no PLL setting for {clock_mhz:g} MHz"
            ) from None
    script = [
        f"read_verilog {accelerator_file}",
        "# The accelerator never reads a word as it is written. LiteX's memories do.",
        "setattr -set no_rw_check 1 m:*",
        f"read_verilog {TOP}.v",
        f"synth_ecp5 -top {TOP} -json {TOP}.json",
    ]
    (directory / f"{TOP}.ys").write_text("\n".join([*script, ""]))
    _, _, speed, package = soc.platform.toolchain.nextpnr_ecp5_parse_device(soc.platform.device)
    return [f"--{board.device}", "--package", package, "--speed", speed]


def _count_dsps(netlist_path: Path) -> int:
    cells = json.loads(netlist_path.read_bytes())["modules"][TOP]["cells"]
    return sum(cell["type"] == "MULT18X18D" for cell in cells.values())


def _check_timing(report: dict[str, Any], log: Path) -> tuple[float, float]:
    """Return the frequency of the clock with the least margin, and the highest that it allows."""
    clock = min(report["fmax"].values(), key=lambda each: each["achieved"] / each["constraint"])
    clock_mhz, fmax_mhz = clock["constraint"], clock["achieved"]
    if fmax_mhz < clock_mhz:
        raise InputError(
            f"the system reaches {fmax_mhz:.1f} MHz, and its clock is {clock_mhz:.1f} MHz: "
            f"lower --clock-mhz or try another --seed; {log} has the critical path"
        )
    return clock_mhz, fmax_mhz
