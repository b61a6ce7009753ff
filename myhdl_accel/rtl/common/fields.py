"""Instruction fields as interfaces, with a signal per field."""

from annotationlib import Format, get_annotations
from collections.abc import Iterable
from typing import TYPE_CHECKING

from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Output, flag, signed, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import LAYOUT, FieldLayout
from myhdl_accel.spec.integers import ceil_div


class FieldSet(Interface[Forward]):
    """The instruction fields that one unit reads. A subclass names each in an annotation:

        class ClampFields(FieldSet[Forward]):
            low: Forward
            high: Forward

    A signal has only the bits that the design can use, and the unit's counters follow its width.
    """

    def __init__(self, design: Design) -> None:
        maxima, layouts = _get_field_maxima(design), {field.name: field for field in LAYOUT}
        for name in self.get_field_names():
            setattr(self, name, _make_signal(layouts[name], maxima, design))

    @classmethod
    def get_field_names(cls) -> Iterable[str]:
        field_sets = (base for base in reversed(cls.__mro__) if issubclass(base, FieldSet))
        return [name for base in field_sets for name in get_annotations(base, format=Format.STRING)]


class InstructionFields(FieldSet[Forward]):
    """Every field of `spec.instruction.Instruction`."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Forward: ...

    @classmethod
    def get_field_names(cls) -> Iterable[str]:
        return (field.name for field in LAYOUT)


def _make_signal(field: FieldLayout, maxima: dict[str, int], design: Design) -> Output:
    if field.bits == 1:
        return flag()
    if field.is_offset:
        # Offsets wrap like addresses, so they are unsigned here.
        return unsigned(design.sizes.offset_bits)
    bits = field.bits
    if (maximum := maxima.get(field.name.removeprefix("last_"))) is not None:
        # A trip counter compares with 2, so it needs two bits.
        bits = min(bits, max(2, maximum.bit_length()))
    return signed(bits) if field.signed else unsigned(bits)


def _get_field_maxima(design: Design) -> dict[str, int]:
    """The largest value of each field that the design bounds."""
    shape, sizes = design.shape, design.sizes
    max_address = (1 << design.address_bits) - 1
    maxima = {
        "batches column_blocks line_blocks output_blocks run_bytes": max_address,
        "chunk_bytes": sizes.max_chunk_slices * sizes.vector_bytes,
        "outputs": sizes.max_task_outputs,
        "tiles": ceil_div(sizes.max_task_outputs, shape.tile_rows),
        "tile_words final_tile_words held_words": sizes.held_words,
        "streamed_words": sizes.streamed_words,
        "ring_tile_words": design.ring_words * shape.parts,
    }
    if not shape.has_windows:
        pixels = design.ring_words * shape.streamed_rows
        maxima |= {"input_lines input_columns output_lines output_columns": pixels}
    if not shape.window:
        maxima["held_taps"] = 1
    if not design.vector_lanes:
        # Without pooling, each slice has weights of its own.
        maxima["task_slices"] = max_address
    return {name: maximum for names, maximum in maxima.items() for name in names.split()}
