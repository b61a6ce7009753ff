"""Encoding: scheduled layers as instructions, beside the constants that they read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from myhdl_accel.compiler.epilogue import lower_epilogue
from myhdl_accel.compiler.image_tensor import Memory
from myhdl_accel.compiler.mappings.pooling import get_pooling_zero
from myhdl_accel.compiler.passes.allocation import Allocation, get_byte_count, get_read_margin
from myhdl_accel.compiler.passes.limits import format_size
from myhdl_accel.compiler.passes.overlap import set_overlap_fields
from myhdl_accel.compiler.passes.scheduling import Schedule, get_held_zero_points
from myhdl_accel.compiler.tiling.instruction_fields import build_loop_instruction
from myhdl_accel.compiler.tiling.tiles import get_target_parameters
from myhdl_accel.ir.layers import MatMulLayer, PoolLayer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.image_format import IMAGE_ALIGNMENT
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, RECORD_BYTES, Instruction
from myhdl_accel.spec.integers import round_up
from myhdl_accel.util.errors import ImageSizeError


@dataclass(frozen=True)
class EncodedProgram:
    constants: Memory
    """The instructions, and then the constants."""
    constant_offsets: dict[Tensor, int]


def encode_program(
    design: Design, groups: Sequence[Sequence[Schedule]], allocation: Allocation
) -> EncodedProgram:
    """The program pauses after each group."""
    schedules = [schedule for group in groups for schedule in group]
    code_bytes = INSTRUCTION_BYTES * sum(len(schedule.instructions) for schedule in schedules)
    pool = _ConstantPool(max(code_bytes, get_read_margin(design)))
    layer_fields = [_place_constants(design, schedule, pool) for schedule in schedules]
    total_bytes, limit = pool.size + allocation.working_bytes, design.sizes.max_image_bytes
    if total_bytes > limit:
        raise ImageSizeError(
            f"the job's operands and results take {format_size(total_bytes)}; "
            f"the limit is {format_size(limit)}"
        )

    addresses, remaining_fields = _AddressMap(pool, allocation), iter(layer_fields)
    instructions: list[Instruction] = []
    for group in groups:
        for schedule in group:
            instructions += _build_instructions(design, schedule, next(remaining_fields), addresses)
        instructions[-1].pause = True
    instructions[-1].last = True
    if design.overlap:
        set_overlap_fields(design, instructions)
    constants = pool.create_memory()
    code = b"".join(instruction.encode() for instruction in instructions)
    constants[:code_bytes] = np.frombuffer(code, np.uint8)
    return EncodedProgram(constants, pool.offsets)


class _ConstantPool:
    """Assigns all offsets before it copies anything, so an oversized job is refused quickly."""

    def __init__(self, reserved_bytes: int) -> None:
        self.size = round_up(reserved_bytes, IMAGE_ALIGNMENT)
        self.offsets: dict[Tensor, int] = {}
        self._getters: dict[Tensor, Callable[[], Array]] = {}
        self._array_offsets: dict[bytes, int] = {}

    def add_tensor(self, tensor: Tensor, get_values: Callable[[], Array] | None = None) -> int:
        if tensor not in self.offsets:
            self.offsets[tensor] = self.size
            self._getters[tensor] = get_values or (lambda: tensor.data)
            self.size += round_up(get_byte_count(tensor), IMAGE_ALIGNMENT)
        return self.offsets[tensor]

    def add_array(self, values: Array | None) -> int:
        """Equal arrays are stored once."""
        if values is None:
            return 0
        if (key := values.tobytes()) not in self._array_offsets:
            self._array_offsets[key] = self.add_tensor(Tensor.from_array("parameters", values))
        return self._array_offsets[key]

    def create_memory(self) -> Memory:
        memory = np.zeros(self.size, np.uint8)
        for tensor, offset in self.offsets.items():
            dtype = tensor.dtype.newbyteorder("<")
            np.ndarray(tensor.shape, dtype, memory.data, offset)[...] = self._getters[tensor]()
        return memory


class _AddressMap:
    def __init__(self, pool: _ConstantPool, allocation: Allocation) -> None:
        self._pool, self._allocation = pool, allocation

    def get_fields(self, role: str, tensor: Tensor | None, byte_offset: int) -> dict[str, int]:
        """The instruction fields that address `byte_offset` from the first element of `tensor`."""
        if tensor is None:
            return {}
        buffer, allocation = tensor.root, self._allocation
        byte_offset += tensor.offset * tensor.dtype.itemsize
        if buffer in allocation.on_chip_offsets:
            address = allocation.on_chip_offsets[buffer] + byte_offset
            return {f"{role}_address": address, f"{role}_on_chip": True}
        if buffer in allocation.working_offsets:
            address = allocation.working_offsets[buffer] + byte_offset
            return {f"{role}_address": address, f"{role}_in_working_area": True}
        return {f"{role}_address": self._pool.offsets[buffer] + byte_offset}


def _get_held_tensor(schedule: Schedule) -> Tensor | None:
    if schedule.weights:
        return schedule.weights.tensor
    return schedule.layer.held if isinstance(schedule.layer, MatMulLayer) else None


def _place_constants(design: Design, schedule: Schedule, pool: _ConstantPool) -> dict[str, int]:
    """Returns the fields that all instructions of the layer share."""
    layer, held = schedule.layer, _get_held_tensor(schedule)
    for tensor in layer.inputs:
        if tensor.is_constant:
            pool.add_tensor(tensor.root)
    extra_bias = get_pooling_zero(layer) - layer.input_zero if isinstance(layer, PoolLayer) else 0
    epilogue = lower_epilogue(
        design, layer.name, layer.epilogue, layer.output.dtype, layer.output.shape[-1], extra_bias
    )
    fields = {
        **epilogue.fields,
        "design_id": design.sizes.identifier,
        "streamed_signed": any(tensor.dtype.kind == "i" for tensor in layer.operands[:1]),
        "records_address": pool.add_array(epilogue.records),
        "table_address": pool.add_array(epilogue.table),
        "zeros_address": 0,
    }
    if schedule.weights:
        pool.add_tensor(schedule.weights.tensor, schedule.weights.pack)
    if held:
        zero_points = get_held_zero_points(layer)
        fields["held_signed"] = held.dtype.kind == "i"
        fields["held_zero"] = int(zero_points[0]) % (1 << design.bits)
        if len(zero_points) > 1:
            fields["held_zero_per_row"] = True
            fields["zeros_address"] = pool.add_array(zero_points.astype(held.dtype))
    return fields


def _build_instructions(
    design: Design, schedule: Schedule, shared_fields: dict[str, int], addresses: _AddressMap
) -> Iterator[Instruction]:
    layer, target = schedule.layer, get_target_parameters(design)
    streamed, output, side = next(iter(layer.operands), None), layer.output, layer.side
    for nest, tiling in schedule.instructions:
        fields = {
            **shared_fields,
            **addresses.get_fields(
                "held", _get_held_tensor(schedule), nest.held.offset if nest.held else 0
            ),
            **addresses.get_fields("streamed", streamed, nest.streamed.offset),
            **addresses.get_fields("output", output, nest.first_result * output.dtype.itemsize),
            **addresses.get_fields(
                "side", side, nest.first_result * (side or output).dtype.itemsize
            ),
            "streamed_zero": int(nest.streamed.zero) % (1 << design.bits),
        }
        if not fields.get("shared_record"):
            fields["records_address"] += nest.first_channel * RECORD_BYTES
        fields["zeros_address"] += nest.first_channel * target.operand_bytes
        yield replace(build_loop_instruction(target, nest, tiling), **fields)
