"""A run after which every byte of memory is compared with the reference."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from myhdl_accel.compiler.compilation import Compilation
from myhdl_accel.compiler.image_tensor import Memory
from myhdl_accel.compiler.pipeline import compile_graph, compile_layers
from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.tensor import Array, Tensor
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.runner import ExecutionResult, execute_program
from myhdl_accel.runtime.verify import evaluate_reference, verify_groups
from myhdl_accel.sim.progress import Progress
from myhdl_accel.soak.graphs import GraphCase
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.registers import Counter
from myhdl_accel.util.errors import HardwareError

STALE_BYTE = 0xAA
_CYCLE_COUNTERS = [counter for counter in Counter if counter.name.startswith(("BUSY", "IDLE"))]


def run_and_verify(
    design: Design, layers: Sequence[Layer], outputs: Sequence[Tensor] | None = None, **options: Any
) -> ExecutionResult:
    """Raises HardwareError unless the results are right, and nothing else has changed."""
    return _run_compilation(design, compile_layers(design, layers, outputs), {}, **options)


def run_graph_and_verify(design: Design, case: GraphCase, **options: Any) -> ExecutionResult:
    """As `run_and_verify`, and the outputs must equal the case's."""
    compilation = compile_graph(design, case.graph, preserve_inputs=False)
    run = _run_compilation(design, compilation, case.inputs, **options)
    for name, values in compilation.image.read_outputs(run.memory).items():
        if count := np.count_nonzero(values != case.expected[name]):
            raise HardwareError(
                f"{count:,} of {values.size:,} values of {name} differ from NumPy's"
            )
    return run


def create_stale_memory(
    compilation: Compilation, inputs: Mapping[str, Array] | None = None
) -> Memory:
    """Memory with no zeros where results go, so that one which is never written shows."""
    image = compilation.image
    memory = image.create_memory()
    memory[_get_write_mask(compilation, len(memory))] = STALE_BYTE
    for tensor in image.tensors:
        if inputs and tensor.role == "input":
            tensor.write_values(memory[len(image.constants) :], inputs[tensor.name])
    return memory


def check_memory(compilation: Compilation, initial_memory: Memory, final_memory: Memory) -> None:
    reference = evaluate_reference(compilation, initial_memory)
    for check in verify_groups(compilation, reference, final_memory):
        if check.mismatch:
            raise HardwareError(check.mismatch)
    changed = (final_memory != initial_memory) & ~_get_write_mask(compilation, len(final_memory))
    if (addresses := np.flatnonzero(changed)).size:
        raise HardwareError(
            f"{addresses.size:,} bytes outside the results changed; "
            f"the first is at {addresses[0]:#x}"
        )


def _run_compilation(
    design: Design,
    compilation: Compilation,
    inputs: Mapping[str, Array],
    *,
    step: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> ExecutionResult:
    memory = create_stale_memory(compilation, inputs)
    run = execute_program(
        design,
        memory,
        RunOptions(**options),
        step=step,
        estimated_cycles=compilation.image.estimated_cycles,
        working_offset=len(compilation.image.constants),
        progress=progress,
    )
    check_memory(compilation, memory, run.memory)
    cycles = run.counters[Counter.CYCLES]
    if (total := sum(run.counters[counter] for counter in _CYCLE_COUNTERS)) != cycles:
        raise HardwareError(f"busy and idle cycles add up to {total:,}, not {cycles:,}")
    result_bytes = sum(tensor.size * tensor.dtype.itemsize for tensor in compilation.writes)
    if (written := run.counters[Counter.BYTES_WRITTEN]) != result_bytes:
        raise HardwareError(f"{written:,} bytes were written for {result_bytes:,} bytes of results")
    if step and len(run.steps) != len(compilation.groups):
        raise HardwareError(f"{len(compilation.groups)} layers took {len(run.steps)} steps")
    return run


def _get_write_mask(compilation: Compilation, byte_count: int) -> Array:
    mask = np.zeros(byte_count, np.uint8)
    for tensor in compilation.writes:
        compilation.get_values(mask, tensor)[..., None].view(np.uint8)[...] = 1
    return mask.astype(bool)
