"""Which programs' constants are in a board's DRAM, and where."""

import hashlib

from myhdl_accel.util.errors import ImageSizeError

PAGE_BYTES = 4096
"""Areas start on a page, so that their bursts split as they do in a simulator."""


class MemoryMap:
    """The working area starts at offset 0, and constants are stacked downwards from the top."""

    def __init__(self, size: int) -> None:
        self._size = self._bottom = size // PAGE_BYTES * PAGE_BYTES
        self._working_bytes = 0
        self._offsets: dict[bytes, int] = {}

    def reserve_working_area(self, size: int) -> None:
        self._check_size(size)
        self._working_bytes = size
        if size > self._bottom:
            self._evict_constants()

    def find_constants(self, constants: memoryview) -> int | None:
        return self._offsets.get(hashlib.sha256(constants).digest())

    def allocate_constants(self, size: int) -> int:
        """Return an offset. If there is no room, all earlier constants are evicted."""
        size += -size % PAGE_BYTES
        self._check_size(self._working_bytes + size)
        if self._bottom - size < self._working_bytes:
            self._evict_constants()
        self._bottom -= size
        return self._bottom

    def record_constants(self, constants: memoryview, offset: int) -> None:
        """Call it once all of `constants` has been written."""
        self._offsets[hashlib.sha256(constants).digest()] = offset

    def _evict_constants(self) -> None:
        self._offsets.clear()
        self._bottom = self._size

    def _check_size(self, size: int) -> None:
        if size > self._size:
            raise ImageSizeError(
                f"the job needs {size:,} bytes of memory, and the system has {self._size:,}"
            )
