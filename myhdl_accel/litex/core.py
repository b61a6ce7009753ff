"""The accelerator as a LiteX core."""

import json
import struct
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from litex.gen import LiteXModule
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import axi, wishbone
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import ClockSignal, Instance, ResetSignal, Signal

from myhdl_accel.hdl.conversion import convert_top
from myhdl_accel.hdl.keywords import check_module_name
from myhdl_accel.hdl.tops import elaborate_accelerator
from myhdl_accel.litex.dram_port import DramPort
from myhdl_accel.litex.registers import CSR_BITS, get_csr_address, list_dram_init_writes
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.litex_system import DEFAULT_ORIGIN, REGION_BYTES, SystemDescription
from myhdl_accel.util import cache
from myhdl_accel.util.errors import InputError

_PORTS_FILE = "ports.json"


def add_accelerator(
    soc: Any,
    design: Design,
    name: str = "accelerator",
    *,
    origin: int = DEFAULT_ORIGIN,
    initialize_dram: bool = False,
) -> AcceleratorCore:
    """Add `design` to a LiteX SoC that has called `add_sdram`.

    Its registers are at `origin`, its interrupt goes to the processor if there is one, and its
    bursts go to LiteDRAM, past the L2 cache. With `initialize_dram`, which is for systems with no
    BIOS, the first host that connects initialises the SDRAM.
    """
    check_module_name(name)
    if not hasattr(soc, "sdram"):
        raise InputError("the SoC has no LiteDRAM core: call add_sdram before add_accelerator")
    if soc.csr.data_width != CSR_BITS:
        raise InputError(f"csr_data_width must be {CSR_BITS}, not {soc.csr.data_width}")
    if initialize_dram and (kind := soc.sdram.controller.settings.phy.memtype) != "SDR":
        raise InputError(f"initialize_dram needs SDR SDRAM; {kind} must be calibrated by the BIOS")
    core = AcceleratorCore(soc, design, name, initialize_dram)
    soc.add_module(name, core)
    rom_origin = origin + REGION_BYTES
    soc.bus.add_slave(name, core.registers, SoCRegion(origin, REGION_BYTES, cached=False))
    soc.bus.add_slave(
        f"{name}_description", core.rom.bus, SoCRegion(rom_origin, REGION_BYTES, "r", cached=False)
    )
    if soc.irq.enabled:
        soc.irq.add(name, use_loc_if_exists=True)
    return core


class AcceleratorCore(LiteXModule):
    """The converted accelerator, its DRAM port, and what a host needs to find and drive it."""

    autocsr_exclude = frozenset({"rom"})

    def __init__(self, soc: Any, design: Design, name: str, initialize_dram: bool) -> None:
        self.registers = axi.AXILiteInterface()
        # LiteX connects `ev.irq` to the processor. The accelerator has its own mask and pending
        # bit, so it needs no EventManager.
        self.ev = SimpleNamespace(irq=Signal())
        self.owner = CSRStorage(CSR_BITS, description="Token of the host that runs jobs.")
        self.cycles = CSRStatus(CSR_BITS, description="Free-running cycle counter.")
        self.irq = CSRStatus(description="Level of the accelerator's interrupt.")
        self.rom = wishbone.SRAM(REGION_BYTES, read_only=True)
        self.sync += self.cycles.status.eq(self.cycles.status + 1)
        self.comb += self.irq.status.eq(self.ev.irq)

        dram, address_range = soc.bus.regions["main_ram"], 1 << design.address_bits
        bus_address = dram.origin if dram.origin + dram.size <= address_range else 0
        memory = axi.AXIInterface(data_width=design.bus_bits, address_width=design.address_bits)
        self.dram_port = DramPort(memory, soc.sdram.crossbar, bus_address)
        self._add_instance(soc.platform, design, name, memory)

        def describe_system() -> SystemDescription:
            return SystemDescription(
                design_options=design.get_options(),
                owner_address=get_csr_address(soc, name, "owner"),
                cycles_address=get_csr_address(soc, name, "cycles"),
                irq_address=get_csr_address(soc, name, "irq"),
                memory_address=dram.origin,
                memory_bus_address=bus_address,
                memory_bytes=min(dram.size, address_range),
                cache_bytes=soc.constants.get("CONFIG_L2_SIZE", 0),
                dram_init_writes=list_dram_init_writes(soc) if initialize_dram else [],
            )

        self._describe_system = describe_system

    def do_finalize(self) -> None:
        """The CSRs have their addresses only now."""
        content = self._describe_system().encode().ljust(REGION_BYTES, b"\0")
        self.rom.mem.init = [word for (word,) in struct.iter_unpack("<I", content)]

    def _add_instance(self, platform: Any, design: Design, name: str, memory: Any) -> None:
        directory = _ensure_verilog(design, name)
        platform.add_source(str(directory / f"{name}.v"), copy=True)
        signals = {
            "clk": ClockSignal(),
            "rst": ~ResetSignal() if design.reset_active_low else ResetSignal(),
            "irq": self.ev.irq,
        }
        for prefix, bus in ("m_axi", memory), ("s_axil", self.registers):
            for channel_name in "aw", "w", "b", "ar", "r":
                channel = getattr(bus, channel_name)
                names = ["valid", "ready", "last"]
                names += [field for field, *_ in channel.payload.layout + channel.param.layout]
                signals |= {f"{prefix}_{channel_name}{n}": getattr(channel, n) for n in names}
        connections = []
        for port, bits, is_output in json.loads((directory / _PORTS_FILE).read_bytes()):
            # LiteX's AXI4-Lite has no AxPROT, which the accelerator ignores.
            is_unused = port.startswith("s_axil") and port.endswith("prot")
            signal = Signal(bits) if is_unused else signals[port]
            signal = signal[:bits] if len(signal) > bits else signal
            connections.append((Instance.Output if is_output else Instance.Input)(port, signal))
        self.specials += Instance(name, *connections, name=f"{name}_instance")


def _ensure_verilog(design: Design, name: str) -> Path:
    """Return a directory of the build cache with `NAME.v`, and the list of its ports."""

    def build(directory: Path) -> None:
        module = convert_top(elaborate_accelerator, design, "verilog", directory, name)
        ports = [(port.name, port.bits, port.output) for port in module.ports]
        (directory / _PORTS_FILE).write_text(json.dumps(ports))

    entry = cache.get_entry_path("litex-core", design.get_options(), name, cache.hash_hdl_sources())
    return cache.ensure_entry(entry, build)
