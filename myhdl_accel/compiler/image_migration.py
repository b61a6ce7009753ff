"""The metadata that a format-1 image lacks, recovered from its instructions."""

import math
from collections.abc import Iterator
from typing import Any

from myhdl_accel.compiler.image_file import ImageSections

_INSTRUCTION_BYTES = 256
_MULTIPLY = 1
_FIELDS = {
    "design_id": (0, 32),
    "opcode": (32, 8),
    "last": (40, 1),
    "pause": (41, 1),
    "depthwise": (51, 1),
    "batches": (64, 24),
    "line_blocks": (96, 24),
    "output_blocks": (128, 24),
    "window_lines": (152, 4),
    "window_columns": (156, 4),
    "column_blocks": (160, 24),
    "task_slices": (192, 24),
    "tap_lines": (224, 16),
    "tap_columns": (240, 16),
    "run_bytes": (256, 25),
    "outputs": (320, 12),
    "last_outputs": (332, 12),
    "tiles": (344, 8),
    "held_words": (400, 16),
    "streamed_words": (448, 16),
    "ring_tile_words": (480, 16),
    "output_lines": (556, 12),
    "last_output_lines": (576, 12),
    "output_columns": (588, 12),
}
"""The bit position and the width of fields, as format 1 defined them."""

type Fields = dict[str, int]


def recover_metadata(sections: ImageSections) -> dict[str, Any]:
    """Format 1 records neither the design's options nor its layers' names and multiply-adds."""
    # An image with a product has an input of the operand type, and no element is narrower.
    is_8_bit = any(tensor.dtype.endswith("int8") for tensor in sections.tensors)
    layers: list[tuple[str, str, int]] = []
    cycles = macs = 0
    for fields in _decode_instructions(sections):
        cycles += _estimate_cycles(fields)
        macs += _count_macs(fields, operand_bytes=1 if is_8_bit else 2)
        if fields["pause"] or fields["last"]:
            layers.append((f"layer {len(layers) + 1}", "Product" if macs else "Vector", macs))
            macs = 0
    return {"design_options": {}, "estimated_cycles": cycles, "layers": layers}


def _decode_instructions(sections: ImageSections) -> Iterator[Fields]:
    program = sections.working_area
    for offset in range(0, len(program) - _INSTRUCTION_BYTES + 1, _INSTRUCTION_BYTES):
        packed = int.from_bytes(program[offset : offset + _INSTRUCTION_BYTES].data, "little")
        fields = {name: packed >> low & (1 << bits) - 1 for name, (low, bits) in _FIELDS.items()}
        if fields["design_id"] != sections.design_id:
            break
        yield fields
        if fields["last"]:
            return
    raise ValueError("its instructions are invalid")


def _multiply_fields(fields: Fields, names: str) -> int:
    return math.prod(fields[name] for name in names.split())


def _estimate_cycles(fields: Fields) -> int:
    """A slice loads its held and its streamed words, then updates each tile's ring words."""
    slices = _multiply_fields(fields, "batches line_blocks output_blocks column_blocks task_slices")
    ring_words = fields["tiles"] * fields["ring_tile_words"]
    return slices * (fields["held_words"] + fields["streamed_words"] + ring_words)


def _count_macs(fields: Fields, operand_bytes: int) -> int:
    if fields["opcode"] != _MULTIPLY:
        return 0
    channels = (fields["output_blocks"] - 1) * fields["outputs"] + fields["last_outputs"]
    lines = (fields["line_blocks"] - 1) * fields["output_lines"] + fields["last_output_lines"]
    pixels = lines * _multiply_fields(fields, "batches column_blocks output_columns")
    taps = _multiply_fields(fields, "tap_lines tap_columns window_lines window_columns")
    tap_terms = 1 if fields["depthwise"] else fields["run_bytes"] // operand_bytes
    return channels * pixels * taps * tap_terms
