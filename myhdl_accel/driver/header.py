"""The C header of the hardware: a design's sizes, the registers and the file formats."""

import struct
import textwrap
from collections.abc import Iterator
from enum import IntEnum, IntFlag

from myhdl_accel.driver.docstrings import get_member_docstrings
from myhdl_accel.spec import image_format, instruction, registers
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.formats import MAX_TERMS
from myhdl_accel.spec.instruction import MAX_GRID_SIDE

type Constant = tuple[str, object, str]
"""A name without its prefix, a value and a comment."""


def get_design_constants(design: Design) -> list[Constant]:
    shape, sizes = design.shape, design.sizes
    line_pixels = shape.window.output_columns if shape.window else 0
    return [
        ("DESIGN_ID", f"0x{sizes.identifier:08x}", "The value of the DESIGN_ID register."),
        ("ADDRESS_BITS", design.address_bits, "The address width of the AXI4 port."),
        ("BUS_BYTES", sizes.bus_bytes, "Bytes in a beat of the AXI4 port."),
        (
            "OPERAND_BYTES",
            design.formats.streamed.storage_bytes,
            "Bytes in an operand, and in a narrow result.",
        ),
        ("IS_FLOAT", int(bool(design.float_format)), "1 if operands and sums are floating-point."),
        ("SUM_BITS", design.formats.sum.bits, "A result that needs more bits is an overflow."),
        ("MAX_TERMS", MAX_TERMS, "Products in the longest sum."),
        ("VECTOR", shape.vector, "Operands in a slice of a held or streamed row."),
        ("LANES", shape.lanes, "Sums that a streamed row gives in a cycle."),
        ("PARTS", shape.parts, "Cycles that a streamed row spends on a full tile."),
        ("TILE_ROWS", shape.tile_rows, "Held rows in a full tile."),
        ("STREAMED_ROWS", shape.streamed_rows, "Streamed rows in a word of the second memory."),
        (
            "LINE_PIXELS",
            line_pixels,
            "The maximum output columns of a task; 0 for no limit.",
        ),
        ("HELD_WORDS", sizes.held_words, "Words in the first memory."),
        ("STREAMED_WORDS", sizes.streamed_words, "Words in the second memory."),
        ("THIRD_MEMORY_BYTES", sizes.third_memory_bytes, "0 if the design has no third memory."),
        ("RING_WORDS", design.ring_words, "Partial sums in each accumulator's ring."),
        ("RING_REUSE_CYCLES", design.sizes.ring_reuse_cycles, "The latency of a ring update."),
        ("MAX_TASK_OUTPUTS", sizes.max_task_outputs, "Output channels in the largest task."),
        ("MAX_TASK_SIDE", MAX_GRID_SIDE, "The maximum lines, and the maximum columns, of a task."),
        ("MAX_CHUNK_SLICES", sizes.max_chunk_slices, "Vectors in the largest `chunk_bytes`."),
        ("VECTOR_LANES", design.vector_lanes, "0 if the design has no vector unit."),
    ]


def generate_hardware_header(design: Design) -> str:
    """Names begin with `accelerator`, as in the driver's templates."""
    sections = {
        "The design": get_design_constants(design),
        "Registers: byte addresses": _get_enum_constants("REGISTER", registers.Register),
        "Bits of CONTROL": _get_enum_constants("CONTROL", registers.Control),
        "Bits of STATUS": _get_enum_constants("STATUS", registers.Status),
        "Errors: STATUS >> ACCELERATOR_ERROR_SHIFT": [
            ("ERROR_SHIFT", registers.ERROR_SHIFT, ""),
            *_get_enum_constants("ERROR", registers.ErrorCode),
        ],
        "Bits of WAITING": _get_enum_constants("WAITING", registers.Waiting),
        "Counters: the byte address of the low word": _get_enum_constants(
            "COUNTER", registers.Counter
        ),
        "Instructions": _get_instruction_constants(),
        "Fields of an instruction: word, lowest bit, bits, and 1 if it is signed": [
            (f"FIELD_{field.name.upper()}", _format_field(field), field.help)
            for field in instruction.LAYOUT
        ],
        "Images: byte offsets in the header, its extension and an entry": _get_image_constants(),
    }
    lines = ["#ifndef ACCELERATOR_HARDWARE_H", "#define ACCELERATOR_HARDWARE_H", ""]
    lines += ["#include <stdint.h>", "", *_get_typedefs(design)]
    for heading, constants in sections.items():
        lines += ["", f"/* ---- {heading} ---- */", ""]
        for name, value, comment in constants:
            lines += [*format_c_comment(comment), f"#define ACCELERATOR_{name} {value}"]
    return "\n".join([*lines, "", "#endif", ""])


def _get_typedefs(design: Design) -> list[str]:
    if design.float_format:
        storage = "float" if design.bits == 32 else "uint16_t"
        return [
            *format_c_comment(f"Holds the bits of an operand in {design.float_format}."),
            f"typedef {storage} accelerator_float;",
            "typedef float accelerator_sum;",
        ]
    return [
        f"typedef int{design.bits}_t accelerator_signed;",
        f"typedef uint{design.bits}_t accelerator_unsigned;",
        f"typedef int{design.formats.sum.storage_bits}_t accelerator_sum;",
    ]


def format_c_comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(text, 94)
    return ("/* " + "\n * ".join(wrapped) + " */").splitlines() if wrapped else []


def _get_enum_constants(
    prefix: str, enumeration: type[IntEnum] | type[IntFlag]
) -> Iterator[Constant]:
    for name, member in enumeration.__members__.items():
        value = member.address if isinstance(member, registers.Counter) else member.value
        yield f"{prefix}_{name}", f"{value:#x}", get_member_docstrings(enumeration).get(name, "")


def _format_field(field: instruction.FieldLayout) -> str:
    return f"{field.position // 32}, {field.position % 32}, {field.bits}, {field.signed:d}"


def _get_instruction_constants() -> Iterator[Constant]:
    for name in ("INSTRUCTION_BYTES", "RECORD_BYTES", "MAX_SHIFT", "TABLE_ENTRIES"):
        yield name, getattr(instruction, name), get_member_docstrings(instruction).get(name, "")
    yield from _get_enum_constants("OPCODE", instruction.Opcode)
    yield from _get_enum_constants("COMBINE", instruction.Combine)
    yield from _get_enum_constants("ROW", instruction.RowOperation)
    blank = instruction.Instruction().encode()
    words = ", ".join(f"{word:#x}" for (word,) in struct.iter_unpack("<I", blank))
    lines = textwrap.wrap(f"{{{words}}}", 92)
    yield "BLANK_INSTRUCTION", " \\\n    ".join(["", *lines]).lstrip(), "Counts are 1, the rest 0."


def _get_image_constants() -> Iterator[Constant]:
    yield "IMAGE_MAGIC", f'"{image_format.MAGIC.decode()}"', ""
    yield "IMAGE_VERSION", image_format.IMAGE_VERSION, ""
    yield "IMAGE_MAX_RANK", image_format.MAX_RANK, ""
    yield from _get_enum_constants("ROLE", image_format.Role)
    yield from _get_enum_constants("ENCODING", image_format.Encoding)
    for record in image_format.RECORDS:
        prefix = f"IMAGE_{record.name.upper()}"
        yield f"{prefix}_BYTES", record.dtype.itemsize, f"The size of the {record.name}."
        for name, _, description in record.fields:
            yield f"{prefix}_{name.upper()}", record.get_offset(name), description
    encoding_offset = image_format.ENTRY.get_offset("encoding")
    yield "IMAGE_ENTRY_IS_SIGNED", encoding_offset, "An integer's `encoding` is 1 if it is signed."
