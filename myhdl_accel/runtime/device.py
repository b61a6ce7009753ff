"""The interface between the runtime and an accelerator, in a simulator or on a board."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Device(Protocol):
    """An accelerator with a memory on its AXI4 port. One thread uses it at a time."""

    def reserve_memory(self, size: int) -> int:
        """Return the bus address of `size` bytes, which replace the previous reservation."""

    def write_memory(self, address: int, data: memoryview) -> None: ...

    def read_memory(self, address: int, size: int) -> bytes: ...

    def write_register(self, offset: int, value: int) -> None: ...

    def read_register(self, offset: int) -> int: ...

    def wait_for_interrupt(self, timeout_cycles: int) -> bool:
        """Return True once `irq` is high, or False after at least `timeout_cycles` cycles."""
