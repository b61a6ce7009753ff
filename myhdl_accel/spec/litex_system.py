"""What a LiteX system tells its host about itself, in a ROM after the accelerator's registers."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

DEFAULT_ORIGIN = 0xA000_0000
"""The address of the registers. It is in the uncached region of LiteX's RISC-V processors."""
REGION_BYTES = 0x800
"""Of the registers' region, and of the ROM that follows it."""
DESCRIPTION_MAGIC = int.from_bytes(b"MHA1", "little")
"""The ROM's first word. The second is the number of bytes of JSON that follow."""
DESCRIPTION_HEADER_BYTES = 8
LOOPBACK_HOST, DEFAULT_PORT = "127.0.0.1", 1234
"""Where `litex_server` listens by default."""


@dataclass(frozen=True)
class SystemDescription:
    design_options: dict[str, Any]
    owner_address: int
    """Of a register that is 0 after a reset. A host writes a token to it, to detect other hosts."""
    cycles_address: int
    """Of a free-running 32-bit counter."""
    irq_address: int
    memory_address: int
    """Of the DRAM, on the system's bus."""
    memory_bus_address: int
    """Of the same DRAM, on the accelerator's AXI4 port."""
    memory_bytes: int
    """As much as the accelerator can address."""
    cache_bytes: int
    """Of the direct-mapped L2 cache, which the host uses and the accelerator bypasses."""
    dram_init_writes: list[tuple[int, int]]
    """Addresses and values that the host must write after a reset, if there is no BIOS."""

    def encode(self) -> bytes:
        text = json.dumps(asdict(self), separators=(",", ":")).encode()
        assert DESCRIPTION_HEADER_BYTES + len(text) <= REGION_BYTES
        return DESCRIPTION_MAGIC.to_bytes(4, "little") + len(text).to_bytes(4, "little") + text

    @classmethod
    def decode(cls, text: bytes) -> Self:
        """`text` is the ROM after its header."""
        return cls(**json.loads(text))
