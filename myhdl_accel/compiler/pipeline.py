"""The compiler: the passes from a graph to an image, in their order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np

from myhdl_accel.compiler.compilation import Compilation, LayerGroup
from myhdl_accel.compiler.image import Image, ImageLayer
from myhdl_accel.compiler.image_tensor import ImageTensor
from myhdl_accel.compiler.passes.allocation import allocate_buffers
from myhdl_accel.compiler.passes.copy_elision import elide_copies
from myhdl_accel.compiler.passes.decomposition.registry import decompose_operators
from myhdl_accel.compiler.passes.encoding import encode_program
from myhdl_accel.compiler.passes.floating_point import check_float_operators
from myhdl_accel.compiler.passes.fusion import FusedOperator, fuse_operators
from myhdl_accel.compiler.passes.grouping import Group, group_layers
from myhdl_accel.compiler.passes.held_operand import choose_held_operands
from myhdl_accel.compiler.passes.layout import IoBinding, assign_layouts
from myhdl_accel.compiler.passes.limits import check_layer_limits
from myhdl_accel.compiler.passes.lowering import lower_to_layer
from myhdl_accel.compiler.passes.scheduling import count_cycles, schedule_layer
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.ir.views import make_strided_view, merge_axes
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.image_format import MAX_RANK


def compile_graph(design: Design, graph: Graph, preserve_inputs: bool = True) -> Compilation:
    """Without `preserve_inputs`, results may overwrite an input after its last use."""
    layers = _lower_graph(design, graph, partial(_estimate_cycles, design))
    layers, outputs = elide_copies(layers, graph.outputs)
    laid_out = assign_layouts(design, layers, graph.inputs, outputs)
    groups = group_layers(graph.operators, laid_out.layers)
    return _assemble(design, groups, laid_out.inputs, laid_out.outputs, preserve_inputs)


def check_operator(design: Design, operator: Operator) -> None:
    """Raises UnsupportedOnDeviceError, with the reason, if `design` cannot run `operator`."""
    graph = Graph({}, [operator], {"output": operator.output})
    for layer in _lower_graph(design, graph, lambda _: 0):
        check_layer_limits(design, layer)


def compile_layers(
    design: Design, layers: Sequence[Layer], outputs: Sequence[Tensor] | None = None
) -> Compilation:
    """Compiles layers that are already laid out, as hardware tests give them.

    Each is a group, and by default each one's output is an output of the image.
    """
    tensors = [layer.output for layer in layers] if outputs is None else outputs
    bindings = [IoBinding(tensor.name, tensor, tensor) for tensor in tensors]
    return _assemble(design, [([], [layer]) for layer in layers], [], bindings, True)


def _lower_graph(
    design: Design, graph: Graph, estimate_cycles: Callable[[FusedOperator], int]
) -> list[Layer]:
    if design.float_format:
        check_float_operators(graph)
    primitives = decompose_operators(graph)
    fused_operators = fuse_operators(primitives, list(graph.outputs.values()))
    fused_operators = choose_held_operands(fused_operators, estimate_cycles)
    return [lower_to_layer(design, fused) for fused in fused_operators]


def _estimate_cycles(design: Design, fused: FusedOperator) -> int:
    layers = assign_layouts(design, [lower_to_layer(design, fused)], {}, {}).layers
    return sum(count_cycles(schedule_layer(design, layer)) for layer in layers)


def _assemble(
    design: Design,
    groups: Sequence[Group],
    inputs: Sequence[IoBinding],
    outputs: Sequence[IoBinding],
    preserve_inputs: bool,
) -> Compilation:
    schedules = [
        [schedule for layer in layers for schedule in schedule_layer(design, layer)]
        for _, layers in groups
    ]
    scheduled_layers = [schedule.layer for group in schedules for schedule in group]
    input_buffers, output_buffers = ([b.storage.root for b in each] for each in (inputs, outputs))
    allocation = allocate_buffers(
        design, scheduled_layers, input_buffers, output_buffers, preserve_inputs
    )
    program = encode_program(design, schedules, allocation)

    working_offsets = allocation.working_offsets
    layer_groups = _describe_groups(groups, [count_cycles(group) for group in schedules])
    image = Image(
        design.sizes.identifier,
        program.constants,
        np.zeros(allocation.working_bytes, np.uint8),
        [
            *(_describe_tensor(binding, "input", working_offsets) for binding in inputs),
            *(_describe_tensor(binding, "output", working_offsets) for binding in outputs),
        ],
        sum(group.estimated_cycles for group in layer_groups),
        [_describe_layer(group) for group in layer_groups],
        design.get_options(),
    )
    writes = [layer.output for layer in scheduled_layers if layer.output.root in working_offsets]
    offsets = program.constant_offsets | {
        buffer: len(program.constants) + offset for buffer, offset in working_offsets.items()
    }
    return Compilation(image, layer_groups, offsets, allocation.overwritten, writes)


def _describe_groups(groups: Sequence[Group], cycles: Sequence[int]) -> list[LayerGroup]:
    """An operator that spans several groups counts its multiply-adds in the first."""
    counted: set[Operator] = set()
    layer_groups = []
    for (operators, layers), estimated_cycles in zip(groups, cycles, strict=True):
        macs = sum(operator.macs for operator in operators if operator not in counted)
        counted.update(operators)
        layer_groups.append(LayerGroup(operators, layers, macs, estimated_cycles))
    return layer_groups


def _describe_layer(group: LayerGroup) -> ImageLayer:
    first = group.operators[0] if group.operators else group.layers[0]
    return ImageLayer(first.name, type(first).__name__, group.macs)


def _describe_tensor(
    binding: IoBinding, role: Literal["input", "output"], offsets: Mapping[Tensor, int]
) -> ImageTensor:
    storage, tensor = binding.storage, binding.tensor
    if storage.ndim > MAX_RANK:
        axes = merge_axes(storage.shape, storage.strides)
        storage = make_strided_view(storage, [n for n, _ in axes], [step for _, (step,) in axes])
    element_bytes = storage.dtype.itemsize
    steps = zip(storage.shape, storage.strides, strict=True)
    return ImageTensor(
        binding.name,
        role,
        offsets[storage.root] + storage.offset * element_bytes,
        storage.dtype.name,
        storage.shape,
        tuple(stride * element_bytes * (length > 1) for length, stride in steps),
        scale=0.0,
        zero_point=0,
        model_dtype=tensor.dtype.name,
        model_shape=tensor.shape,
    )
