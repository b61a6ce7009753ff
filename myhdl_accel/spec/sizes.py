"""Widths and capacities that follow from a design, shared by the hardware and the compiler."""

import math
import zlib
from dataclasses import dataclass

from myhdl_accel.spec.arithmetic import get_adder_latency
from myhdl_accel.spec.engines import EngineShape
from myhdl_accel.spec.formats import NumberFormats
from myhdl_accel.spec.instruction import FORMAT_VERSION, RECORD_BYTES
from myhdl_accel.spec.integers import (
    ceil_div,
    ceil_power_of_two,
    clamp,
    floor_power_of_two,
    round_up,
)
from myhdl_accel.spec.options import DesignOptions
from myhdl_accel.util.errors import InputError

MAX_MEMORY_WORDS = 1 << 15
MAX_IMAGE_BYTES = 1 << 30
RING_READ_LATENCY = 3
VECTOR_TASKS = 2
"""Tasks whose channel records and side operands the vector unit holds at once."""


@dataclass(frozen=True, slots=True)
class Sizes:
    design: DesignOptions
    shape: EngineShape
    formats: NumberFormats

    @property
    def vector_bytes(self) -> int:
        return self.shape.vector * self.formats.streamed.storage_bytes

    @property
    def bus_bytes(self) -> int:
        return self.design.bus_bits // 8

    @property
    def burst_beats(self) -> int:
        """Bursts end at multiples of this many beats, so none crosses 4 KiB."""
        return min(self.design.max_burst, 4096 // self.bus_bytes)

    @property
    def offset_bits(self) -> int:
        """An offset within a job, with its sign."""
        return min(32, self.design.address_bits + 1)

    @property
    def max_image_bytes(self) -> int:
        return min(MAX_IMAGE_BYTES, 1 << self.design.address_bits)

    @property
    def counter_bits(self) -> int:
        return min(48, self.design.address_bits + 16)

    @property
    def word_bytes(self) -> int:
        """What the DMA hands to an on-chip memory per cycle."""
        return clamp(ceil_power_of_two(self.vector_bytes), 4, self.bus_bytes)

    @property
    def words_per_vector(self) -> int:
        return ceil_div(self.vector_bytes, self.word_bytes)

    @property
    def max_chunk_slices(self) -> int:
        """Vectors of one row that a single request may bring. They must fill whole words."""
        fills_words = self.vector_bytes == ceil_power_of_two(self.vector_bytes) >= self.word_bytes
        return 16 if fills_words else 1

    @property
    def held_words(self) -> int:
        """Vectors in the first memory."""
        return self._count_memory_words(self.design.first_memory_kib, 1)

    @property
    def streamed_words(self) -> int:
        """Vectors in each bank of the second memory."""
        return self._count_memory_words(self.design.second_memory_kib, self.shape.streamed_rows)

    @property
    def third_memory_bytes(self) -> int:
        return self.design.third_memory_kib * 1024

    @property
    def min_first_memory_kib(self) -> int:
        return self._get_memory_kib(max(16, 2 * self.shape.tile_rows))

    @property
    def min_second_memory_kib(self) -> int:
        return self._get_memory_kib(16 * self.shape.streamed_rows)

    @property
    def max_task_outputs(self) -> int:
        """Held rows, and so output channels, in the largest task."""
        tile_rows = self.shape.tile_rows
        return round_up(max(64, min(2 * tile_rows, 256)), tile_rows)

    @property
    def drain_lanes(self) -> int:
        """Results that leave a ring per cycle: a power of two that divides the engine's lanes."""
        requested = self.design.vector_lanes or max(
            1, self.bus_bytes // self.formats.sum.storage_bytes
        )
        return math.gcd(requested, self.shape.lanes)

    @property
    def pool_lanes(self) -> int:
        """Channels that pass from the second memory straight to the accumulators at once."""
        return min(self.shape.vector, self.shape.lanes)

    @property
    def reduces_rows(self) -> bool:
        """Whether the accumulators have the feedback path for `Instruction.reduce_rows`."""
        design = self.design
        return design.vector_lanes > 0 and self.shape.streamed_rows == 1 and not design.float_format

    @property
    def ring_reuse_cycles(self) -> int:
        """From reading a partial sum until the new one can be read."""
        return RING_READ_LATENCY + get_adder_latency(self.design.float_encoding) + 1

    @property
    def shared_record_bytes(self) -> int:
        """What a task loads with `shared_record`: copies of the record that fill a DMA word."""
        return max(RECORD_BYTES, self.word_bytes)

    @property
    def task_queue_depth(self) -> int:
        """Tasks that the controller can be ahead of the write DMA, roughly."""
        return 8 if self.design.overlap else 4

    @property
    def side_words(self) -> int:
        """DMA words of side operands that the vector unit holds, for all its tasks."""
        shape = self.shape
        task_bytes = self.design.ring_words * shape.lanes * self.formats.streamed.storage_bytes
        row_bytes = self.max_task_outputs * self.formats.sum.storage_bytes
        return VECTOR_TASKS * ceil_power_of_two(
            ceil_div(max(task_bytes, row_bytes), self.word_bytes)
        )

    @property
    def identifier(self) -> int:
        """Equal for two designs just when each runs the other's programs. Never 0."""
        design, shape = self.design, self.shape
        parameters = (
            FORMAT_VERSION,
            design.engine,
            design.array,
            shape.lanes,
            shape.parts,
            design.bits,
            design.bus_bits,
            self.held_words,
            self.streamed_words,
            design.third_memory_kib,
            design.ring_words,
            design.vector_lanes > 0,
            self.offset_bits,
            *filter(None, [design.float_format]),
        )
        return zlib.crc32(repr(parameters).encode()) or 1

    def is_short_slice(self, pixel_groups: int, outputs: int) -> bool:
        """Whether the next slice must wait, as it could read a sum before that is written."""
        shape = self.shape
        parts = ceil_div(outputs, shape.lanes)
        # Parts come in any order, which can bring two accesses to a ring word closer together.
        return pixel_groups * parts - (min(parts, shape.parts) - 1) < self.ring_reuse_cycles

    def check_memories(self) -> None:
        design = self.design
        for name, minimum in (
            ("first_memory_kib", self.min_first_memory_kib),
            ("second_memory_kib", self.min_second_memory_kib),
        ):
            if (value := getattr(design, name)) < minimum:
                raise InputError(f"{name} must be at least {minimum} for this array, not {value}")
        if self.third_memory_bytes > 1 << design.address_bits:
            raise InputError(
                f"{design.address_bits} address bits do not reach all of a third memory of "
                f"{design.third_memory_kib} KiB"
            )

    def _count_memory_words(self, kib: int, banks: int) -> int:
        return min(floor_power_of_two(kib * 1024 // (self.vector_bytes * banks)), MAX_MEMORY_WORDS)

    def _get_memory_kib(self, vectors: int) -> int:
        return ceil_power_of_two(ceil_div(ceil_power_of_two(vectors) * self.vector_bytes, 1024))
