"""The boards of `bitstream`: ECP5 targets of litex-boards with SDR SDRAM and a serial port."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_CLOCK_MHZ = 75
DEFAULT_SIMULATED_DRAM_BITS = 32
"""As in LiteX's own `litex_sim`."""
L2_CACHE_BYTES = 256
"""Small, because the host reads as many bytes before each job to flush it."""


@dataclass(frozen=True)
class Board:
    title: str
    target: str
    """The module in `litex_boards.targets`."""
    device: str
    """The key in `synth.devices.DEVICES["ecp5"]`."""
    loader_flags: str
    """For openFPGALoader."""
    serial_port: str
    """Its usual name under Linux."""
    baud_rate: int
    target_options: Mapping[str, object] = field(default_factory=dict)


BOARDS = {
    "ulx3s": Board(
        "ULX3S-85F",
        target="radiona_ulx3s",
        target_options={"device": "LFE5U-85F"},
        device="85k",
        loader_flags="--board ulx3s",
        serial_port="/dev/ttyUSB0",
        baud_rate=1_000_000,
    ),
    "icesugar-pro": Board(
        "iCESugar Pro",
        target="muselab_icesugar_pro",
        device="25k",
        loader_flags="--cable cmsisdap --vid 0x1d50 --pid 0x602b",
        serial_port="/dev/ttyACM0",
        baud_rate=115_200,
    ),
}
