"""Allocation by liveness: buffers share the third memory and the working area."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.image_format import IMAGE_ALIGNMENT
from myhdl_accel.spec.integers import round_up

type Lifetime = tuple[int, int]
"""The indices of the first and the last layer for which a buffer holds values."""


@dataclass(frozen=True)
class Allocation:
    """Byte offsets by buffer. Constants are absent."""

    on_chip_offsets: dict[Tensor, int]
    working_offsets: dict[Tensor, int]
    working_bytes: int
    overwritten: frozenset[Tensor]
    """The buffers of the working area that a later one overlaps."""


def get_read_margin(design: Design) -> int:
    """A row that starts with padding is read from up to this many bytes before its buffer."""
    return design.sizes.max_chunk_slices * design.sizes.vector_bytes


def get_byte_count(tensor: Tensor) -> int:
    return tensor.size * tensor.dtype.itemsize


def allocate_buffers(
    design: Design,
    layers: Sequence[Layer],
    inputs: Sequence[Tensor],
    outputs: Collection[Tensor],
    preserve_inputs: bool,
) -> Allocation:
    """`inputs` and `outputs` are buffers. Any other goes to the third memory if it fits there."""
    lifetimes = _find_lifetimes(layers)
    for buffer in inputs:
        last_use = len(layers) if preserve_inputs else lifetimes.get(buffer, (0, 0))[1]
        lifetimes[buffer] = -1, last_use
    for buffer in outputs:
        lifetimes[buffer] = lifetimes[buffer][0], len(layers)

    third_memory = _Arena(lifetimes, 0, design.sizes.bus_bytes)
    for buffer, (first, last) in lifetimes.items():
        if 0 <= first and last < len(layers):
            third_memory.allocate(buffer, design.sizes.third_memory_bytes)

    def get_priority(buffer: Tensor) -> float:
        """Buffers that share with none come first, and then large ones, which pack worst."""
        is_permanent = lifetimes[buffer] == (-1, len(layers))
        return -float("inf") if is_permanent else -get_byte_count(buffer)

    working_area = _Arena(lifetimes, get_read_margin(design), IMAGE_ALIGNMENT)
    for buffer in sorted(lifetimes, key=get_priority):
        if buffer not in third_memory.spans:
            working_area.allocate(buffer)
    return Allocation(
        third_memory.get_offsets(),
        working_area.get_offsets(),
        max(stop for _, stop in working_area.spans.values()),
        working_area.find_overwritten(),
    )


def _find_lifetimes(layers: Sequence[Layer]) -> dict[Tensor, Lifetime]:
    """In the order of first use. A buffer that is read before it is written starts at -1."""
    lifetimes: dict[Tensor, Lifetime] = {}
    for index, layer in enumerate(layers):
        for tensor, first in (*((x, -1) for x in layer.inputs), (layer.output, index)):
            if not tensor.is_constant:
                lifetimes[tensor.root] = lifetimes.get(tensor.root, (first,))[0], index
    return lifetimes


class _Arena:
    """First-fit allocation among the buffers whose lifetimes overlap."""

    def __init__(self, lifetimes: dict[Tensor, Lifetime], start: int, alignment: int) -> None:
        self._lifetimes, self._alignment = lifetimes, alignment
        self._start = round_up(start, alignment)
        self.spans: dict[Tensor, tuple[int, int]] = {}

    def allocate(self, buffer: Tensor, capacity: float = float("inf")) -> None:
        """Leaves `buffer` out if it would end past `capacity`."""
        size, (first, last) = (
            round_up(get_byte_count(buffer), self._alignment),
            self._lifetimes[buffer],
        )
        live_spans = [
            span
            for other, span in self.spans.items()
            if self._lifetimes[other][0] <= last and first <= self._lifetimes[other][1]
        ]
        offset = self._start
        for start, stop in sorted(live_spans):
            if offset + size <= start:
                break
            offset = max(offset, stop)
        if offset + size <= capacity:
            self.spans[buffer] = offset, offset + size

    def get_offsets(self) -> dict[Tensor, int]:
        return {buffer: start for buffer, (start, _) in self.spans.items()}

    def find_overwritten(self) -> frozenset[Tensor]:
        return frozenset(
            buffer
            for buffer, (start, stop) in self.spans.items()
            for other, (other_start, other_stop) in self.spans.items()
            if start < other_stop
            and other_start < stop
            and self._lifetimes[other][0] > self._lifetimes[buffer][1]
        )
