"""The supported FPGAs, and the resources that each cell type uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from myhdl_accel.util.errors import InputError


@dataclass(frozen=True)
class Device:
    title: str
    synthesis: str
    """The Yosys command."""
    router: str | None = None
    flags: str = ""
    capacity: Mapping[str, int] = field(default_factory=dict)
    """By resource. Without DSP blocks, multipliers are made of LUTs."""
    out_of_context: bool = True
    """Whether its router can leave ports without pins."""


_NO_BYPASS = "-no-rw-check"
"""Nothing reads a word as it is written, so block RAMs need no logic around them for that case."""
_MIN_ENABLE_FANOUT = "-dffe_min_ce_use 24"
"""An iCE40's cells share an enable in eights. Many small sets make a full part unplaceable."""


def _describe_ecp5(size: int, luts: int, dsps: int, brams: int) -> Device:
    flags = f"--{size}k --package CABGA381 --speed 8 --out-of-context --freq 300"
    capacity = {"luts": luts, "ffs": luts, "dsps": dsps, "brams": brams}
    return Device(f"ECP5-{size}", f"synth_ecp5 {_NO_BYPASS}", "nextpnr-ecp5", flags, capacity)


def _describe_ice40(name: str, package: str, luts: int, dsps: int, brams: int) -> Device:
    return Device(
        f"iCE40 {name.upper()}",
        f"synth_ice40 {_NO_BYPASS} {_MIN_ENABLE_FANOUT}" + (" -dsp" if dsps else ""),
        "nextpnr-ice40",
        f"--{name} --package {package} --freq 100",
        {"luts": luts, "ffs": luts, "dsps": dsps, "brams": brams},
        out_of_context=False,
    )


DEVICES: Mapping[str, Mapping[str, Device]] = {
    "ecp5": {
        "85k": _describe_ecp5(85, 83_640, 156, 208),
        "45k": _describe_ecp5(45, 43_848, 72, 108),
        "25k": _describe_ecp5(25, 24_288, 28, 56),
    },
    "ice40": {
        "hx8k": _describe_ice40("hx8k", "ct256", 7_680, 0, 32),
        "up5k": _describe_ice40("up5k", "sg48", 5_280, 8, 30),
    },
    "xilinx": {"xc7": Device("Xilinx 7 series", "synth_xilinx -flatten -noiopad -noclkbuf")},
}
"""By target. The first of each is the default."""

CELL_COSTS = (
    ("LUT[1-6]|SB_LUT4|INV|SRL16E|SRLC32E|RAM(32|64)X1S", "luts", 1),
    ("CCU2C|RAM(32|64)X1D|RAM128X1S", "luts", 2),
    ("RAM(32|64)M|RAM128X1D|RAM256X1S", "luts", 4),
    ("TRELLIS_DPR16X4", "luts", 6),
    ("TRELLIS_FF|SB_DFF.*|FD[CPRS]E", "ffs", 1),
    ("MULT18X18D|SB_MAC16|DSP48E1", "dsps", 1),
    ("P?DPW?16KD|SB_RAM40_4K|RAMB18E1", "brams", 1),
    ("RAMB36E1", "brams", 2),
)
"""A pattern of cell types, the resource that each takes, and how much of it."""

MEMORY_CELLS = "TRELLIS_DPR.*|SB_RAM.*|P?DPW?16KD|RAM.*"
STATEFUL_CELLS = f"{MEMORY_CELLS}|TRELLIS_FF|SB_(DFF|MAC).*|FD.E|MULT.*|DSP.*|SRL.*"

RESOURCE_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "DSP blocks", "brams": "block RAMs"}
SITE_NAMES = {
    "TRELLIS_COMB": "LUTs",
    "TRELLIS_FF": "flip-flops",
    "TRELLIS_RAMW": "LUT RAMs",
    "MULT18X18D": "DSP blocks",
    "DP16KD": "block RAMs",
    "ICESTORM_LC": "logic cells",
    "ICESTORM_DSP": "DSP blocks",
    "ICESTORM_RAM": "block RAMs",
}
"""The name in messages of each of nextpnr's site types."""


def create_fit_error(device: Device, shortages: Sequence[str]) -> InputError:
    return InputError(
        f"the design does not fit the {device.title}: it needs {' and '.join(shortages)}"
    )


def check_fit(device: Device, totals: Mapping[str, int]) -> None:
    """`totals` are those of Yosys's netlist. Packing can need more, which the router reports."""
    shortages = [
        f"{totals[resource]:,} {RESOURCE_NAMES[resource]} of {available:,}"
        for resource, available in device.capacity.items()
        if totals[resource] > available
    ]
    if shortages:
        raise create_fit_error(device, shortages)


def find_device(target: str, name: str | None) -> Device:
    if target not in DEVICES:
        raise InputError(
            f"synthesis needs a target: one of {', '.join(DEVICES)}, not {target}. "
            "For standard cells, give a Liberty file"
        )
    devices = DEVICES[target]
    if name is None:
        return next(iter(devices.values()))
    if name.lower() not in devices:
        raise InputError(f"the {target} devices are {', '.join(devices)}, not {name!r}")
    return devices[name.lower()]
