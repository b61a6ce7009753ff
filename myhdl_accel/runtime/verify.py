"""Compares what the hardware wrote with the reference."""

from dataclasses import dataclass

import numpy as np

from myhdl_accel.compiler.compilation import Compilation
from myhdl_accel.compiler.image_tensor import Memory
from myhdl_accel.ir.floats import find_differences
from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.reference.layers import Evaluation, evaluate_layers


@dataclass(frozen=True)
class GroupCheck:
    mismatch: str | None
    """A description of the first wrong result, if there is one."""
    saturated_count: int


def evaluate_reference(compilation: Compilation, initial_memory: Memory) -> Evaluation:
    layers = compilation.layers
    read = {tensor.root for layer in layers for tensor in layer.inputs if not tensor.is_constant}
    input_buffers = read - {layer.output.root for layer in layers}
    inputs = {buffer: compilation.get_values(initial_memory, buffer) for buffer in input_buffers}
    return evaluate_layers(layers, inputs)


def verify_groups(
    compilation: Compilation, reference: Evaluation, final_memory: Memory
) -> list[GroupCheck]:
    """A result that stays on chip or is overwritten is checked through the layers that read it."""
    checks = []
    for group in compilation.groups:
        mismatches = (_find_mismatch(compilation, x, reference, final_memory) for x in group.layers)
        saturated_count = sum(reference.saturated_counts[layer] for layer in group.layers)
        checks.append(GroupCheck(next(filter(None, mismatches), None), saturated_count))
    return checks


def _find_mismatch(
    compilation: Compilation, layer: Layer, reference: Evaluation, memory: Memory
) -> str | None:
    buffer = layer.output.root
    if buffer not in compilation.offsets or buffer in compilation.overwritten:
        return None
    actual = compilation.get_values(memory, layer.output)
    expected = reference.get_values(layer.output)
    differs = find_differences(actual, expected) if layer.summation else actual != expected
    if not differs.any():
        return None
    first = np.unravel_index(differs.argmax(), differs.shape)
    return (
        f"the hardware's result for {layer.name} is wrong in {differs.sum():,} of "
        f"{differs.size:,} values; the first is {actual[first]}, not {expected[first]}"
    )
