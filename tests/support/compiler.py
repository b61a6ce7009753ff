"""Runs a compiled graph with no simulator, so that the compiler's tests need no build."""

from myhdl_accel.ir.reference.layers import evaluate_layers


def run_on_reference(compilation, inputs):
    """The image's outputs, with the integer reference in place of the hardware."""
    memory = compilation.image.create_memory(inputs)
    written = {layer.output.root for layer in compilation.layers}
    unwritten = compilation.offsets.keys() - written
    values = {buffer: compilation.get_values(memory, buffer).copy() for buffer in unwritten}
    reference = evaluate_layers(compilation.layers, values)
    for buffer in written & compilation.offsets.keys() - compilation.overwritten:
        compilation.get_values(memory, buffer)[...] = reference.buffers[buffer]
    return compilation.image.read_outputs(memory)
