"""The file format of an image.

The read-only part comes first: the header, the tensor table, the tensors' names, metadata, the
instructions and the constants. The working area follows, with the stored inputs in it.

Format 1 has no header extension, no metadata and no checksum, and its working area starts at its
first instruction. So does the working area of an image that was upgraded from format 1.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

MAGIC = b"MHDLACCL"
IMAGE_VERSION = 2
MAX_RANK = 8
IMAGE_ALIGNMENT = 64
"""Each part of an image runs at any address, but fastest at a multiple of this."""


class Role(IntEnum):
    INPUT = 1
    OUTPUT = 2


class Encoding(IntEnum):
    UNSIGNED = 0
    SIGNED = 1
    FLOAT = 2
    BFLOAT = 3


@dataclass(frozen=True)
class Record:
    """Little-endian fields with no gaps, each as its name, NumPy type and description."""

    name: str
    fields: tuple[tuple[str, str, str], ...]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype([(name, code) for name, code, _ in self.fields]).newbyteorder("<")

    def get_offset(self, field: str) -> int:
        assert self.dtype.fields
        return self.dtype.fields[field][1]


HEADER = Record(
    "header",
    (
        ("magic", f"S{len(MAGIC)}", f"`{MAGIC.decode()}`, in ASCII."),
        ("version", "u4", f"The format version: {IMAGE_VERSION}."),
        ("design_id", "u4", "The identifier of the design that runs it."),
        ("size", "u4", "Bytes in the file. It needs no other memory."),
        ("program", "u4", "The offset of the first instruction."),
        ("tensors", "u4", "Entries in the table, which follows the extension. Inputs come first."),
    ),
)
EXTENSION = Record(
    "extension",
    (
        ("working_area", "u4", "The offset of the working area, which ends with the file."),
        ("metadata", "u4", "The offset of a JSON object that only Python reads."),
        ("metadata_bytes", "u4", "The length of that object."),
        ("working_checksum", "u4", "The CRC-32 of the working area, before any run."),
        ("checksum", "u4", "The CRC-32 of the read-only part, without this field and the next."),
        ("verified", "u4", "0. In memory, the C driver marks a verified checksum here."),
    ),
)
ENTRY = Record(
    "entry",
    (
        ("name", "u4", "The offset of the tensor's name: null-terminated UTF-8."),
        ("role", "u4", ", ".join(f"{role}: {role.name.lower()}" for role in Role) + "."),
        ("offset", "u4", "The offset of its first element."),
        ("element_bytes", "u4", "The size of an element, which is little-endian."),
        ("encoding", "u4", "0: unsigned integer, 1: signed integer, 2: IEEE 754, 3: bfloat16."),
        ("scale", "f4", "A model's value is (element - zero_point) * scale. 0 if none applies."),
        ("zero_point", "i4", "See `scale`."),
        ("rank", "u4", "The number of axes."),
        ("shape", f"({MAX_RANK},)u4", "Elements along each axis."),
        ("strides", f"({MAX_RANK},)u4", "Bytes from one element to the next, along each axis."),
    ),
)
RECORDS = (HEADER, EXTENSION, ENTRY)
"""In file order."""
