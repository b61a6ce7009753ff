"""Rewrites that bring exporters' graphs to the patterns that are translated.

None changes a value. Afterwards operators that only select elements work on integers, and
conversions are next to the arithmetic, or to the model's input or output, that needs them.
"""

import copy
from collections.abc import Sequence

from onnx import NodeProto, TensorProto, helper

from myhdl_accel.frontends.onnx.element_types import QUANTIZED_TYPES, infer_element_types
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    QUANTIZE,
    get_attribute,
    get_captured_names,
    get_input,
    get_label,
    get_operator,
)
from myhdl_accel.frontends.onnx.operators import PERMUTATIONS, SELECTIONS


def rewrite_graph(graph: OnnxGraph) -> None:
    _remove_identities(graph)
    _sink_dequantization(graph)
    _remove_identities(graph)
    _hoist_quantization(graph)


def is_selection(node: NodeProto) -> bool:
    if get_operator(node) == "Resize":
        is_cropping = get_attribute(node, "coordinate_transformation_mode") == "tf_crop_and_resize"
        return get_attribute(node, "mode", "nearest") == "nearest" and not is_cropping
    return get_operator(node) in SELECTIONS


def _remove_identities(graph: OnnxGraph) -> None:
    """Readers of a value that equals an earlier one read the earlier one."""
    types = infer_element_types(graph)
    pinned = {name for node in graph.nodes for name in get_captured_names(node)}
    pinned.update(graph.output_names)
    aliases: dict[str, str] = {}
    nodes = []
    for node in graph.nodes:
        if source := _find_equal_value(graph, node, types):
            aliases[node.output[0]] = source = aliases.get(source, source)
            if node.output[0] in pinned:
                nodes.append(helper.make_node("Identity", [source], node.output[:1], node.name))
        elif aliases.keys().isdisjoint(node.input):
            nodes.append(node)
        else:
            nodes.append(_rewire(node, [aliases.get(name, name) for name in node.input]))
    graph.set_nodes(nodes)


def _find_equal_value(graph: OnnxGraph, node: NodeProto, types: dict[str, int]) -> str | None:
    operator, source = get_operator(node), get_input(node, 0)
    if operator == "Identity":
        return source
    if operator == "Dropout" and not (get_input(node, 2) or any(node.output[1:])):
        return source
    if operator == "Cast" and types[source] == get_attribute(node, "to"):
        return source
    dequantize = graph.find_dequantize(source)
    if operator != QUANTIZE or not dequantize or types[source] != TensorProto.FLOAT:
        return None
    integers = dequantize.input[0]
    parameters = graph.read_scalar_parameters(node)
    is_inverse = parameters and parameters == graph.read_scalar_parameters(dequantize)
    is_same_type = types[integers] == types[node.output[0]] and types[integers] in QUANTIZED_TYPES
    return (
        integers if is_inverse and is_same_type and not get_attribute(node, "precision") else None
    )


def _sink_dequantization(graph: OnnxGraph) -> None:
    """Turns select(dequantize(x)) into dequantize(select(x)), and Shape's input into x."""
    nodes: list[NodeProto] = []
    for node in graph.nodes:
        dequantize = graph.find_dequantize(get_input(node, 0))
        if dequantize and get_operator(node) == "Shape":
            nodes.append(_rewire(node, dequantize.input[:1]))
        elif dequantize and (moved := _move_dequantize(graph, dequantize, node)):
            outputs = [_create_name(graph, name) for name in node.output]
            inputs = [dequantize.input[0], *node.input[1:]]
            if get_operator(node) == "Pad":
                inputs[2:3] = [get_input(dequantize, 2)]
            nodes.append(_rewire(node, inputs, outputs))
            for integers, name in zip(outputs, node.output, strict=True):
                nodes.append(_rewire(moved, [integers, *moved.input[1:]], [name]))
                nodes[-1].name = f"{name}/{DEQUANTIZE}"
                graph.producers[name] = nodes[-1]
        else:
            nodes.append(node)
    graph.set_nodes(nodes)


def _move_dequantize(graph: OnnxGraph, dequantize: NodeProto, node: NodeProto) -> NodeProto | None:
    """Returns the DequantizeLinear that would follow `node`, if the two commute."""
    if not (is_selection(node) or _is_zero_padding(graph, node)):
        return None
    if graph.read_scalar_parameters(dequantize):
        return dequantize
    if get_operator(node) != "Transpose" or get_attribute(dequantize, "block_size"):
        return None
    axis, order = get_attribute(dequantize, "axis", 1), get_attribute(node, "perm")
    if order and axis % len(order) not in order:
        return None
    moved = copy.deepcopy(dequantize)
    other_attributes = [entry for entry in dequantize.attribute if entry.name != "axis"]
    del moved.attribute[:]
    # Without `perm` the axes are reversed.
    moved_axis = order.index(axis % len(order)) if order else -1 - axis
    moved.attribute.extend([*other_attributes, helper.make_attribute("axis", moved_axis)])
    return moved


def _is_zero_padding(graph: OnnxGraph, node: NodeProto) -> bool:
    """Before opset 11, Pad has attributes in place of inputs, and takes only floats."""
    if get_operator(node) != "Pad" or not get_input(node, 1):
        return False
    value = get_input(node, 2)
    return not value or (graph.is_scalar_constant(value) and not graph.read_constant(value).any())


def _hoist_quantization(graph: OnnxGraph) -> None:
    """Turns quantize(permute(x)) into permute(quantize(x)), and likewise for a slice."""
    replacements: dict[int, list[NodeProto]] = {}
    for quantize in graph.nodes:
        if get_operator(quantize) != QUANTIZE or not graph.read_scalar_parameters(quantize):
            continue
        source, output, chain = quantize.input[0], quantize.output[0], list[NodeProto]()
        while (
            (node := graph.producers.get(source))
            and get_operator(node) in (*PERMUTATIONS, "Slice")
            and graph.reader_counts[source] == 1
        ):
            integers = _create_name(graph, source)
            chain.insert(0, _rewire(node, [integers, *node.input[1:]], [output]))
            source, output = node.input[0], integers
        if chain:
            hoisted = _rewire(quantize, [source, *quantize.input[1:]], [output])
            replacements[id(quantize)] = [hoisted, *chain]
    graph.set_nodes(new for node in graph.nodes for new in replacements.get(id(node), [node]))


def _create_name(graph: OnnxGraph, name: str) -> str:
    """Reserves an unused name for the quantised form of `name`."""
    while name in graph.reader_counts or name in graph.producers or name in graph.constants:
        name += "/quantized"
    graph.reader_counts[name] = 0
    return name


def _rewire(node: NodeProto, inputs: Sequence[str], outputs: Sequence[str] = ()) -> NodeProto:
    """Returns a copy of `node` with other inputs and outputs, and the same label."""
    rewired = copy.deepcopy(node)
    rewired.name = get_label(node)
    rewired.input[:] = inputs
    rewired.output[:] = outputs or node.output
    return rewired
