"""The ECP5's block RAM with its output register, which Yosys does not infer.

Without that register, the block's access time takes two thirds of a cycle at 150 MHz. Port A
writes and port B reads, on the pins that Yosys uses for an inferred RAM.
"""

from collections.abc import Iterator

from myhdl_accel.rtl.common.primitives import PinSource, Primitive, ground_bus, map_bus
from myhdl_accel.rtl.common.signals import Input

ADDRESS_PIN_COUNT, DATA_PIN_COUNT = 14, 18
BLOCK_WIDTHS = {9: 36, 10: 18, 11: 9, 12: 4, 13: 2, 14: 1}
"""Bits of a block's word, by the bits of its address."""
MIN_WORDS, MIN_BITS = 32, 1024
"""A RAM with fewer words, or with fewer bits in total, is left to synthesis."""


def uses_block_ram(words: int, word_bits: int) -> bool:
    return MIN_WORDS <= words <= 1 << ADDRESS_PIN_COUNT and words * word_bits >= MIN_BITS


def list_block_rams(
    clk: Input,
    write: Input,
    write_address: Input,
    write_data: Input,
    read: Input,
    read_address: Input,
    load: Input,
    data: Input,
    words: int,
) -> Iterator[Primitive]:
    """DP16KD blocks side by side, each as deep as the whole RAM."""
    address_bits = max((words - 1).bit_length(), min(BLOCK_WIDTHS))
    width, first_address_pin = BLOCK_WIDTHS[address_bits], ADDRESS_PIN_COUNT - address_bits
    # A word of 36 bits takes the data pins and the output registers of both ports.
    is_wide = width > DATA_PIN_COUNT
    parameters: dict[str, str | int] = {
        "DATA_WIDTH_A": width,
        "DATA_WIDTH_B": width,
        "REGMODE_A": "OUTREG" if is_wide else "NOREG",
        "REGMODE_B": "OUTREG",
        "RESETMODE": "SYNC",
        "GSR": "DISABLED",
    }
    shared: dict[str, PinSource] = {
        "CEA": 1,
        "WEA": 1 if is_wide else (write, 0),
        "OCEA": (load, 0) if is_wide else 1,
        "CEB": (read, 0),
        "WEB": 0,
        "OCEB": (load, 0),
    }
    for port, address in ("A", write_address), ("B", read_address):
        shared |= {f"CLK{port}": (clk, 0), f"RST{port}": 0}
        shared |= ground_bus(f"CS{port}", 3)
        shared |= ground_bus(f"DI{port}", DATA_PIN_COUNT) | ground_bus(
            f"AD{port}", ADDRESS_PIN_COUNT
        )
        shared |= map_bus(f"AD{port}", address, range(address_bits), first_address_pin)
    if width >= DATA_PIN_COUNT:
        # The lowest address pins are then the write enables of 9-bit bytes.
        shared |= {f"ADA{byte}": (write, 0) for byte in range(width // 9)}
    for low in range(0, len(data), width):
        bits = range(low, low + width)
        lower, upper = bits[:DATA_PIN_COUNT], bits[DATA_PIN_COUNT:]
        inputs = map_bus("DIA", write_data, lower) | map_bus("DIB", write_data, upper)
        outputs = map_bus("DOA" if is_wide else "DOB", data, lower) | map_bus("DOB", data, upper)
        yield Primitive("DP16KD", parameters, shared | inputs | outputs)
