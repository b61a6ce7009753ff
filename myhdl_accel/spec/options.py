"""The options of a design, with the help text and the choices of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from myhdl_accel.spec.formats import FLOAT_FORMATS, FloatFormat


def _list_powers(low: int, high: int) -> tuple[int, ...]:
    return tuple(1 << n for n in range(high.bit_length()) if 1 << n >= low)


def declare_option(text: str, choices: Sequence[object] | None, default: object = None) -> Any:
    """An option. None stands for a default that follows from the other options."""
    return field(default=default, metadata={"help": text, "choices": choices})


@dataclass(frozen=True)
class DesignOptions:
    """`Design` checks them, resolves their defaults, and adds the choices of `engine`."""

    engine: str
    array: tuple[int, ...] = declare_option(
        "The array's shape, such as 16x16: rows x columns (preload, systolic), groups x units x "
        "blocks (cube) or circuits x multiply-adders (rowconv). Default: 8x8, cube 4x4x4.",
        None,
    )
    depth: int = declare_option(
        "Elements of a tile in each cell's RAM (preload). Default: 2.", range(1, 17)
    )
    phase_shift: bool = declare_option(
        "Use the pi phase shifter (preload). Default: on.", (True, False)
    )
    circuits: int = declare_option("Multiplication circuits (cube). Default: 1.", range(1, 9))
    bits: int = declare_option(
        "Operand width; 32 only with fp32. Default: 8, or that of the float format.", (8, 16, 32)
    )
    inner_product: str = declare_option(
        "Winograd's form halves the multipliers (preload, cube). Default: direct.",
        ("direct", "winograd"),
    )
    target: str = declare_option(
        "The FPGA family; generic uses no vendor primitives.",
        ("generic", "ecp5", "ice40", "xilinx"),
        "generic",
    )
    bus_bits: int = declare_option(
        "AXI4 data width. Default: one operand vector.", _list_powers(32, 512)
    )
    address_bits: int = declare_option(
        "AXI4 address width. Below 32 it limits a job's size, and shrinks the shell.",
        range(16, 65),
        32,
    )
    max_burst: int = declare_option(
        "Beats in the longest burst; 16 suits AXI3.", _list_powers(1, 256), 16
    )
    reset_active_low: bool = declare_option(
        "Reset while the reset port is low.", (True, False), False
    )
    first_memory_kib: int = declare_option(
        "KiB of held operands on chip. Default: fits the array.", _list_powers(1, 1024)
    )
    second_memory_kib: int = declare_option(
        "KiB of streamed operands on chip. Default: fits the array.", _list_powers(1, 1024)
    )
    third_memory_kib: int = declare_option(
        "KiB for results that stay on chip; 0 leaves it out. Default: fits the array.",
        (0, *_list_powers(1, 1024)),
    )
    rings: int = declare_option("Ring memories for partial sums.", range(2, 5), 3)
    ring_words: int = declare_option(
        "Partial sums in each accumulator's ring. Default: fits the array.", _list_powers(16, 4096)
    )
    vector_lanes: int = declare_option(
        "Results that the vector unit takes per cycle; 0 leaves it out. Default: fits the bus.",
        (0, *_list_powers(1, 32)),
    )
    depthwise: bool = declare_option(
        "Line buffers for depthwise layers (preload, direct, 4 columns or more). Default: on.",
        (True, False),
    )
    overlap: bool = declare_option(
        "Load the next instruction while this one finishes. Default: on with a vector unit.",
        (True, False),
    )
    row_unit: bool = declare_option(
        "Softmax and normalisation in the vector unit. Default: on, if there is a vector unit.",
        (True, False),
    )
    float_format: str | None = declare_option(
        "Floating-point operands, with float32 sums (preload, systolic, cube). Default: integers.",
        tuple(FLOAT_FORMATS),
    )

    @property
    def array_text(self) -> str:
        return "x".join(map(str, self.array))

    @property
    def operand_text(self) -> str:
        return self.float_format or f"{self.bits}-bit"

    @property
    def float_encoding(self) -> FloatFormat | None:
        return FLOAT_FORMATS[self.float_format] if self.float_format else None
