"""Builds LiteX's Verilator simulation of the accelerator with LiteDRAM's SDRAM model."""

import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.build.sim.config import SimConfig
from litex.build.sim.verilator import core_directory
from litex.soc.cores.uart import RS232PHYModel, UARTBone
from litex.soc.integration import export
from litex.soc.integration.soc_core import SoCCore
from migen import Display, If, Signal

from myhdl_accel.litex.boards import DEFAULT_CLOCK_MHZ, L2_CACHE_BYTES
from myhdl_accel.litex.core import add_accelerator
from myhdl_accel.litex.gateware import silence_litex, write_gateware
from myhdl_accel.sim.progress import Progress, ignore_progress
from myhdl_accel.spec.design import Design
from myhdl_accel.util import cache
from myhdl_accel.util.errors import ToolError
from myhdl_accel.util.processes import run_tool

EXECUTABLE, CSR_MAP = "Vsim", "csr.json"
READY_MESSAGE = "the system is out of reset"
"""The last line that the simulation prints. After it, its standard streams are the serial port."""
_CLOCK_HZ = DEFAULT_CLOCK_MHZ * 1_000_000
_SOURCE_MODULES = ("boards", "core", "dram_port", "gateware", "registers", "simulation")
_MODULES = ("clocker", "serial2console")
"""LiteX's `serial2tcp` would listen on every network interface."""
_SERIAL_PINS = [
    Subsignal(f"{side}_{name}", Pins(bits))
    for side in ("source", "sink")
    for name, bits in (("valid", 1), ("ready", 1), ("data", 8))
]
_HEADER_PACKAGES = {"event2/": "libevent-dev", "json-c/": "libjson-c-dev", "zlib.h": "zlib1g-dev"}


class SimulatedSoc(SoCCore):
    """A board's system, and a VexRiscv that stays in reset until the host has loaded firmware."""

    def __init__(self, design: Design, dram_bits: int) -> None:
        platform = SimPlatform("SIM", [("sys_clk", 0, Pins(1)), ("serial", 0, *_SERIAL_PINS)])
        self.crg = CRG(platform.request("sys_clk"))
        super().__init__(
            platform,
            _CLOCK_HZ,
            cpu_type="vexriscv",
            cpu_reset_address=self.mem_map["main_ram"],
            uart_name="crossover",
        )
        self.ctrl._reset.storage.reset = 1 << self.ctrl._reset.fields.cpu_rst.offset

        self.uartbone = UARTBone(RS232PHYModel(platform.request("serial")), _CLOCK_HZ)
        self.bus.add_master("uartbone", self.uartbone.wishbone)
        is_started = Signal()
        self.sync += If(~is_started, Display(READY_MESSAGE), is_started.eq(1))

        module = MT48LC16M16(_CLOCK_HZ, "1:1")
        self.sdrphy = SDRAMPHYModel(module, data_width=dram_bits, clk_freq=_CLOCK_HZ)
        self.add_sdram(phy=self.sdrphy, module=module, l2_cache_size=L2_CACHE_BYTES)
        # The model needs no initialisation. This disconnects it until the host has done one.
        self.sdram.dfii._control.storage.reset = 0
        add_accelerator(self, design, initialize_dram=True)


def ensure_simulation(design: Design, dram_bits: int, progress: Progress = ignore_progress) -> Path:
    """Return a directory of the build cache with the executable, and headers for firmware."""
    optimization = "-O0" if os.environ.get("MYHDL_ACCEL_BUILD") == "quick" else "-O1"

    def build(entry: Path) -> None:
        # Verilator's makefiles cannot handle a path with a space, as that of the cache may have.
        with tempfile.TemporaryDirectory(prefix="myhdl-accel-") as name:
            directory = Path(name)
            progress("Generating the LiteX system")
            sources = _write_sources(design, dram_bits, directory, entry)
            progress("Building the LiteX simulation (once per design)")
            _compile(directory, sources, optimization)
            (entry / "modules").mkdir()
            for pattern in "modules/*.so", "*.init", "sim_config.js":
                for path in directory.glob(pattern):
                    shutil.copy(path, entry / path.relative_to(directory))
            shutil.copy(directory / "obj_dir" / EXECUTABLE, entry)

    own_sources = (Path(__file__).with_name(f"{name}.py") for name in _SOURCE_MODULES)
    key = (
        *(design.get_options(), dram_bits, optimization),
        *(cache.hash_hdl_sources(), cache.hash_files(*own_sources)),
        *map(version, ("litex", "litedram", "migen")),
        cache.get_tool_identity("verilator"),
    )
    return cache.ensure_entry(cache.get_entry_path("litex-sim", *key), build)


def _write_sources(design: Design, dram_bits: int, directory: Path, entry: Path) -> list[str]:
    with silence_litex():
        soc, config = SimulatedSoc(design, dram_bits), SimConfig()
        config.add_clocker("sys_clk", freq_hz=1_000_000)
        config.add_module("serial2console", "serial")
        sources = write_gateware(soc, directory, "sim", sim_config=config)
        regions, constants = soc.csr_regions, soc.constants
        texts = {
            CSR_MAP: export.get_csr_json(regions, constants, soc.mem_regions),
            "generated/csr.h": export.get_csr_header(
                regions, constants, soc.mem_regions["csr"].origin
            ),
            "generated/mem.h": export.get_mem_header(soc.mem_regions),
            "generated/soc.h": export.get_soc_header(constants),
            "generated/regions.ld": export.get_linker_regions(soc.mem_regions),
        }
    (entry / "generated").mkdir()
    for name, text in texts.items():
        (entry / name).write_text(text)
    return [*sources, "sim.v"]


def _compile(directory: Path, sources: list[str], optimization: str) -> None:
    """Runs LiteX's makefile, without its debug information, traces and unused modules."""
    (directory / "no_trace.vlt").write_text('`verilator_config\ntracing_off -file "*"\n')
    make: list[str | Path] = ["make", "-f", Path(core_directory, "Makefile")]
    verilator_arguments = " ".join(["--cc", "no_trace.vlt", *sources])
    variables = [f"CC_SRCS={verilator_arguments}", f"JOBS={os.process_cpu_count() or 1}"]
    variables += ["CFLAGS=-w", f"OPT_FAST={optimization}", "OPT_GLOBAL=-O0"]
    # One translation unit, since each would parse Verilator's headers again.
    variables.append("VM_PARALLEL_BUILDS=0")
    try:
        run_tool([*make, "modules", f"MODULES={' '.join(_MODULES)}"], directory)
        run_tool([*make, "sim", *variables], directory)
    except ToolError as error:
        if not any(header in str(error) for header in _HEADER_PACKAGES):
            raise
        raise ToolError(
            "LiteX's simulation needs C libraries; on Debian or Ubuntu: "
            f"apt install {' '.join(_HEADER_PACKAGES.values())}"
        ) from None
