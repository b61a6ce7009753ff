"""The container of an image file: header, tensor table and checksums. See `spec.image_format`."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from myhdl_accel.compiler.image_tensor import ImageTensor, Memory
from myhdl_accel.spec.image_format import (
    ENTRY,
    EXTENSION,
    HEADER,
    IMAGE_ALIGNMENT,
    IMAGE_VERSION,
    MAGIC,
    MAX_RANK,
    Encoding,
    Record,
    Role,
)
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES
from myhdl_accel.spec.integers import round_up
from myhdl_accel.util.errors import InputError

_TYPE_NAMES: dict[tuple[int, int], str] = {
    **{(Encoding.UNSIGNED, size): f"uint{8 * size}" for size in (1, 2, 4, 8)},
    **{(Encoding.SIGNED, size): f"int{8 * size}" for size in (1, 2, 4, 8)},
    **{(Encoding.FLOAT, size): f"float{8 * size}" for size in (2, 4)},
    (Encoding.BFLOAT, 2): "bfloat16",
}
"""By the encoding and the bytes of an element."""
_TYPE_CODES = {name: code for code, name in _TYPE_NAMES.items()}

_EXTENSION_OFFSET = HEADER.dtype.itemsize
_TABLE_OFFSET = _EXTENSION_OFFSET + EXTENSION.dtype.itemsize
_CHECKSUM_OFFSET = _EXTENSION_OFFSET + EXTENSION.get_offset("checksum")


@dataclass(frozen=True)
class ImageSections:
    """The contents of an image file."""

    design_id: int
    constants: Memory
    working_area: Memory
    tensors: Sequence[ImageTensor]
    metadata: dict[str, Any] | None
    """None in format 1."""


def encode_prefix(sections: ImageSections) -> bytes:
    """The bytes of the file that precede `constants` and `working_area`."""
    tensors = sections.tensors
    names = [tensor.name.replace("\0", " ").encode(errors="replace") + b"\0" for tensor in tensors]
    model_types = [
        [tensor.model_dtype, tensor.model_shape, tensor.rounding, tensor.quantized_dtype]
        for tensor in tensors
    ]
    fields = {**(sections.metadata or {}), "model_types": model_types}
    metadata = json.dumps(fields, separators=(",", ":")).encode()
    table_end = _TABLE_OFFSET + len(tensors) * ENTRY.dtype.itemsize
    *name_offsets, metadata_offset = accumulate(map(len, names), initial=table_end)
    program_offset = round_up(metadata_offset + len(metadata), IMAGE_ALIGNMENT)
    working_offset = program_offset + len(sections.constants)
    size = working_offset + len(sections.working_area)

    header = MAGIC, IMAGE_VERSION, sections.design_id, size, program_offset, len(tensors)
    entries = [
        _encode_entry(tensor, name_offset, working_offset)
        for tensor, name_offset in zip(tensors, name_offsets, strict=True)
    ]
    extension = working_offset, metadata_offset, len(metadata), zlib.crc32(sections.working_area)
    parts = [_encode_record(HEADER, header), _encode_record(EXTENSION, (*extension, 0, 0))]
    prefix = bytearray(b"".join([*parts, *entries, *names, metadata]).ljust(program_offset, b"\0"))
    checksum = zlib.crc32(sections.constants, _compute_checksum(memoryview(prefix)))
    prefix[_CHECKSUM_OFFSET : _CHECKSUM_OFFSET + 4] = checksum.to_bytes(4, "little")
    return bytes(prefix)


def decode_sections(data: Memory) -> ImageSections:
    """Raises InputError with a cause that follows the file's name, or ValueError if malformed."""
    if data[: len(MAGIC)].tobytes() != MAGIC:
        raise InputError(f"is not an image: it does not start with {MAGIC.decode()}")
    if len(data) < _TABLE_OFFSET:
        raise ValueError(f"it has {len(data)} bytes, fewer than its header")
    _, version, design_id, size, program_offset, tensor_count = _decode_record(HEADER, data, 0)
    if not 1 <= version <= IMAGE_VERSION:
        raise InputError(
            f"is an image of format {version}; this release reads formats 1 to {IMAGE_VERSION}"
        )
    if size != len(data):
        raise ValueError(f"it has {len(data):,} bytes, but its header says {size:,}")
    if version == 1:
        table_offset, working_offset, metadata = _EXTENSION_OFFSET, program_offset, None
    else:
        table_offset, (working_offset, metadata) = _TABLE_OFFSET, _decode_extension(data)
    table_end = table_offset + tensor_count * ENTRY.dtype.itemsize
    if not table_end <= program_offset <= min(working_offset, size - INSTRUCTION_BYTES):
        raise ValueError("its tensor table or its program lies outside the file")
    names = data[:program_offset].tobytes()
    entries = np.frombuffer(data, ENTRY.dtype, tensor_count, table_offset)
    model_types = metadata.pop("model_types") if metadata else [None] * tensor_count
    tensors = [
        _decode_entry(entry, names, working_offset, size, model_type)
        for entry, model_type in zip(entries, model_types, strict=True)
    ]
    constants, working_area = data[program_offset:working_offset], data[working_offset:]
    return ImageSections(design_id, constants, working_area, tensors, metadata)


def _compute_checksum(read_only: memoryview) -> int:
    return zlib.crc32(read_only[_TABLE_OFFSET:], zlib.crc32(read_only[:_CHECKSUM_OFFSET]))


def _encode_record(record: Record, values: tuple[Any, ...]) -> bytes:
    return np.array(values, record.dtype).tobytes()


def _decode_record(record: Record, data: Memory, offset: int) -> tuple[Any, ...]:
    return tuple(np.frombuffer(data, record.dtype, 1, offset)[0].item())


def _decode_extension(data: Memory) -> tuple[int, dict[str, Any]]:
    """Verify both checksums. Returns the working area's offset, and the metadata."""
    fields = _decode_record(EXTENSION, data, _EXTENSION_OFFSET)
    working_offset, metadata_offset, metadata_bytes, working_checksum, checksum, verified = fields
    if verified or _compute_checksum(data[:working_offset].data) != checksum:
        raise ValueError("the checksum of its instructions and constants does not match")
    if zlib.crc32(data[working_offset:]) != working_checksum:
        raise ValueError("the checksum of its working area does not match")
    return working_offset, json.loads(data[metadata_offset:][:metadata_bytes].tobytes())


def _encode_entry(tensor: ImageTensor, name_offset: int, working_offset: int) -> bytes:
    entry, rank = np.zeros((), ENTRY.dtype), len(tensor.shape)
    entry["name"], entry["role"] = name_offset, Role[tensor.role.upper()]
    entry["offset"], entry["rank"] = working_offset + tensor.offset, rank
    entry["encoding"], entry["element_bytes"] = _TYPE_CODES[tensor.dtype]
    entry["scale"], entry["zero_point"] = tensor.scale, tensor.zero_point
    entry["shape"][:rank], entry["strides"][:rank] = tensor.shape, tensor.strides
    return entry.tobytes()


def _decode_entry(
    entry: np.void, names: bytes, working_offset: int, size: int, model_type: list[Any] | None
) -> ImageTensor:
    """Format 1 records no `model_type`: its users give and get the integers that are in memory."""
    name_offset, role, offset, element_bytes, encoding, scale, zero_point, rank, *_ = entry.item()
    shape, strides = (tuple(entry[field][:rank].tolist()) for field in ("shape", "strides"))
    extent = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    dtype = _TYPE_NAMES.get((encoding, element_bytes), "")
    is_valid = role in Role and dtype and rank <= MAX_RANK and all(shape)
    is_inside = working_offset <= offset <= size - extent - element_bytes
    if not (is_valid and is_inside and np.prod(shape, dtype=float) <= size):
        raise ValueError("an entry of its tensor table is invalid")
    model_dtype, model_shape, *quantization = model_type or (dtype, shape)
    return ImageTensor(
        names[name_offset:].partition(b"\0")[0].decode(errors="replace"),
        "input" if role == Role.INPUT else "output",
        offset - working_offset,
        dtype,
        shape,
        strides,
        scale,
        zero_point,
        model_dtype,
        tuple(model_shape),
        *quantization,
    )
