"""The test benches' inputs, and their expected results from the reference."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from myhdl_accel.compiler.passes.floating_point import get_summation
from myhdl_accel.compiler.pipeline import compile_layers
from myhdl_accel.frontends.arrays.operands import get_sum_type
from myhdl_accel.hdl.bench import BenchProgram
from myhdl_accel.ir.floats import get_dtype
from myhdl_accel.ir.layers import MatMulLayer
from myhdl_accel.ir.reference.layers import evaluate_layers
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.runtime.register_protocol import compute_cycle_limit, get_start_writes
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import Settings, compute_stall_state, compute_stall_threshold
from myhdl_accel.spec.integers import ceil_div

LATENCY, STALL = 8, 0.2
TILE_COUNT, TRANSFER_COUNT = 4, 5
"""An engine gets a tile for each pairing of signed and unsigned operands."""


@dataclass(frozen=True)
class MemoryTest:
    program: BenchProgram
    image: bytes
    expected: bytes


def create_memory_test(design: Design) -> MemoryTest:
    """A signed matrix times an unsigned one, with full and partial tiles in each direction."""
    shape = design.shape
    terms = 2 * shape.vector + 3
    layer = _create_layer(
        design,
        _generate_operands("streamed", (4 * shape.streamed_rows + 3, terms), design, unsigned=True),
        _generate_operands("held", (shape.tile_rows + 3, terms), design, unsigned=False),
    )
    compilation = compile_layers(design, [layer])
    memory = compilation.image.create_memory()
    expected = memory.copy()
    sums = evaluate_layers([layer]).get_values(layer.output)
    compilation.get_values(expected, layer.output)[...] = sums
    settings = Settings(
        base_address=0,
        word_count=ceil_div(len(expected), design.sizes.bus_bytes),
        latency=LATENCY,
        stall_threshold=compute_stall_threshold(STALL),
        stall_state=compute_stall_state(0),
    )
    limit = compute_cycle_limit(compilation.image.estimated_cycles, LATENCY, STALL)
    program = BenchProgram(
        settings, get_start_writes(0, working_offset=len(compilation.image.constants)), limit
    )
    return MemoryTest(program, memory.tobytes(), expected.tobytes())


def create_stream_test(design: Design) -> dict[str, list[str]]:
    """Hexadecimal lines of `held`, `streamed` and `expected` transfers, for full tiles."""
    shape = design.shape
    lines: dict[str, list[str]] = {"held": [], "streamed": [], "expected": []}
    for tile in range(TILE_COUNT):
        held_unsigned, unsigned = bool(tile & 1), bool(tile & 2)
        rows = TRANSFER_COUNT * shape.streamed_rows
        held = _generate_operands(
            f"held{tile}", (shape.tile_rows, shape.vector), design, held_unsigned
        )
        streamed = _generate_operands(f"streamed{tile}", (rows, shape.vector), design, unsigned)
        layer = _create_layer(design, streamed, held)
        sums = (
            evaluate_layers([layer])
            .get_values(layer.output)
            .reshape(TRANSFER_COUNT, -1, shape.parts, shape.lanes)
        )
        for index, row in enumerate(held):
            lines["held"].append(_format_transfer(row, held_unsigned, index + 1 == len(held), 0))
        for index, transfer in enumerate(streamed.reshape(TRANSFER_COUNT, -1)):
            sideband = unsigned, index + 1 == TRANSFER_COUNT, tile
            lines["streamed"].append(_format_transfer(transfer, *sideband))
            lines["expected"] += (
                _format_transfer(part, *sideband) for part in sums[index].swapaxes(0, 1)
            )
    return lines


def _format_transfer(values: Array, unsigned: bool, last: bool, tag: int) -> str:
    data = values.tobytes()
    return f"{unsigned | last << 1 | tag << 2:x}{data[::-1].hex()}\n"


def _generate_operands(label: str, shape: tuple[int, int], design: Design, unsigned: bool) -> Array:
    """Full-range values and a row of extremes. Unlike NumPy's generators, a hash never changes."""
    dtype = np.dtype(f"<{'u' if unsigned else 'i'}{design.bits // 8}")
    data = hashlib.shake_128(label.encode()).digest(math.prod(shape) * dtype.itemsize)
    values = np.frombuffer(data, dtype).reshape(shape).copy()
    values[0] = np.iinfo(dtype).max if unsigned else np.iinfo(dtype).min
    if encoding := design.float_encoding:
        return (values * 2.0 ** (2 - design.bits)).astype(get_dtype(encoding.dtype_name))
    return values


def _create_layer(design: Design, streamed: Array, held: Array) -> MatMulLayer:
    sums = Tensor("sums", (1, len(streamed), len(held)), get_sum_type(design))
    return MatMulLayer(
        "bench",
        Tensor.from_array("streamed", streamed[None]),
        Tensor.from_array("held", held[None]),
        output=sums,
        summation=get_summation(design),
    )
