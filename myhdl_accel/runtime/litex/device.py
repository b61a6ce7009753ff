"""The accelerator of a LiteX system as a `Device`, through `litex_server`."""

import secrets
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from myhdl_accel.runtime.litex.bridge import (
    MAX_WORDS,
    TIMEOUT_SECONDS,
    WORD_BYTES,
    Bridge,
    parse_address,
)
from myhdl_accel.runtime.litex.memory_map import MemoryMap
from myhdl_accel.sim.progress import Progress, ignore_progress
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.litex_system import (
    DEFAULT_ORIGIN,
    DEFAULT_PORT,
    DESCRIPTION_HEADER_BYTES,
    DESCRIPTION_MAGIC,
    LOOPBACK_HOST,
    REGION_BYTES,
    SystemDescription,
)
from myhdl_accel.spec.registers import Register
from myhdl_accel.util.errors import InputError, ToolError

DEFAULT_ADDRESS = f"{LOOPBACK_HOST}:{DEFAULT_PORT}"
_WORD_RANGE = 1 << 32
_DRAM_COMMAND_SECONDS = 0.001
"""More than any delay of an SDRAM's initialisation, of which the longest is 200 microseconds."""


class LitexDevice:
    """Each job has a connection of its own, so that a failed job does not affect the next.

    Constants stay in the DRAM between jobs, until the system is reset or another host uses it.
    """

    backend = "litex"
    bridge: Bridge
    """The connection of the job that is open."""
    system: SystemDescription

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        origin: int = DEFAULT_ORIGIN,
        timeout_seconds: float = TIMEOUT_SECONDS,
    ) -> None:
        """`address` is the server's HOST:PORT, and `origin` is that of `add_accelerator`."""
        parse_address(address)
        self._address, self._origin, self._timeout_seconds = address, origin, timeout_seconds
        self._token: int | None = None
        self._is_cache_clean = False
        self._progress: Progress = ignore_progress

    @contextmanager
    def open_job(self, design: Design, progress: Progress = ignore_progress) -> Iterator[None]:
        """Connect, and check the design. The other methods work only within this context."""
        self._progress = progress
        with Bridge(self._address, self._timeout_seconds) as self.bridge:
            if self._token is None or self._read_owner() != self._token:
                self._token = None
                self.system = self._read_description()
            self._check_design(design)
            if self._token is None:
                self._take_ownership()
            yield
            self._check_owner(self._read_owner())

    def reserve_memory(self, size: int) -> int:
        self._memory_map.reserve_working_area(size)
        return self.system.memory_bus_address

    def store_constants(self, constants: memoryview) -> int:
        """Return their bus address, which is outside the reservation. They are sent only once."""
        offset = self._memory_map.find_constants(constants)
        if offset is None:
            offset = self._memory_map.allocate_constants(len(constants))
            self._send(self.system.memory_bus_address + offset, constants, "Sending the weights")
            self._memory_map.record_constants(constants, offset)
        return self.system.memory_bus_address + offset

    def write_memory(self, address: int, data: memoryview) -> None:
        """`address` is a multiple of 4. The last word is padded with zeros."""
        self._send(address, data, "Sending the inputs")

    def read_memory(self, address: int, size: int) -> bytes:
        start, chunks = self._to_system_address(address), []
        self._is_cache_clean = False
        for offset in range(0, size, MAX_WORDS * WORD_BYTES):
            self._progress("Reading the results", offset, size)
            chunk_bytes = min(size - offset, MAX_WORDS * WORD_BYTES)
            chunks.append(self.bridge.read_bytes(start + offset, chunk_bytes))
        return b"".join(chunks)

    def write_register(self, offset: int, value: int) -> None:
        if offset == Register.CONTROL:
            self._flush_cache()
        self.write_words(self._origin + offset, [value])

    def read_register(self, offset: int) -> int:
        return self.bridge.read_words([self._origin + offset])[0]

    def wait_for_interrupt(self, timeout_cycles: int) -> bool:
        addresses = self.system.owner_address, self.system.cycles_address, self.system.irq_address
        elapsed_cycles, previous = 0, None
        while True:
            owner, cycle, irq = self.bridge.read_words(addresses)
            self._check_owner(owner)
            elapsed_cycles += 0 if previous is None else (cycle - previous) % _WORD_RANGE
            if irq or elapsed_cycles >= timeout_cycles:
                return bool(irq)
            previous = cycle

    def write_words(self, address: int, words: Sequence[int]) -> None:
        """Write up to 255 words to an `address` of the system's own bus."""
        self._check_owner(self.bridge.write_words(address, words, self.system.owner_address))

    def _send(self, address: int, data: memoryview, activity: str) -> None:
        start = self._to_system_address(address)
        self._is_cache_clean = False
        for offset in range(0, len(data), MAX_WORDS * WORD_BYTES):
            self._progress(activity, offset, len(data))
            chunk = bytes(data[offset : offset + MAX_WORDS * WORD_BYTES])
            chunk += bytes(-len(chunk) % WORD_BYTES)
            self.write_words(start + offset, struct.unpack(f"<{len(chunk) // WORD_BYTES}I", chunk))

    def _to_system_address(self, bus_address: int) -> int:
        return bus_address - self.system.memory_bus_address + self.system.memory_address

    def _flush_cache(self) -> None:
        """Replace every line of the L2 cache by one from the unused end of the DRAM."""
        if not self._is_cache_clean:
            system = self.system
            end = system.memory_address + system.memory_bytes
            self.bridge.read_bytes(end - system.cache_bytes, system.cache_bytes)
            self._is_cache_clean = True

    def _read_description(self) -> SystemDescription:
        start = self._origin + REGION_BYTES
        magic, size = self.bridge.read_words([start, start + WORD_BYTES])
        if magic != DESCRIPTION_MAGIC or size > REGION_BYTES:
            raise InputError(
                f"the system at {self._address} has no accelerator at {self._origin:#x}; "
                "load a bitstream from myhdl-accel bitstream"
            )
        try:
            text = self.bridge.read_bytes(start + DESCRIPTION_HEADER_BYTES, size)
            return SystemDescription.decode(text)
        except ValueError, TypeError:
            raise ToolError(
                f"the description of the system at {self._address} is damaged; check the link"
            ) from None

    def _check_design(self, design: Design) -> None:
        if self.read_register(Register.DESIGN_ID) == design.sizes.identifier:
            return
        options = design.get_options()
        differences = ", ".join(
            f"{name}={value}" + (f" (not {options[name]})" if name in options else "")
            for name, value in self.system.design_options.items()
            if options.get(name) != value and name != "target"
        )
        raise InputError(
            f"the system at {self._address} has another design: "
            + (differences or "it was built by another version of myhdl-accel")
        )

    def _take_ownership(self) -> None:
        system = self.system
        if self._read_owner() == 0:
            for address, value in system.dram_init_writes:
                self.bridge.write_words(address, [value], system.owner_address)
                time.sleep(_DRAM_COMMAND_SECONDS)
        self._memory_map = MemoryMap(system.memory_bytes - system.cache_bytes)
        self._token = 1 + secrets.randbelow(_WORD_RANGE - 1)
        self._is_cache_clean = False
        self.write_words(system.owner_address, [self._token])

    def _read_owner(self) -> int:
        return self.bridge.read_words([self.system.owner_address])[0]

    def _check_owner(self, owner: int) -> None:
        if owner != self._token:
            cause = "taken by another host" if owner else "reset"
            raise ToolError(f"the system at {self._address} was {cause} during the job")
