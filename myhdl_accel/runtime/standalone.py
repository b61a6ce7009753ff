"""A network as one image, for firmware that cannot run the model's operators itself."""

from collections.abc import Mapping
from dataclasses import replace

from myhdl_accel.compiler.image import Image
from myhdl_accel.compiler.image_tensor import ImageTensor
from myhdl_accel.compiler.pipeline import compile_graph
from myhdl_accel.ir.tensor import Array
from myhdl_accel.runtime.network import Conversion, Network, Node
from myhdl_accel.runtime.planning import StagePlanner
from myhdl_accel.runtime.stages import Stage
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError


def compile_standalone_image(
    network: Network, design: Design, inputs: Mapping[str, Array], preserve_inputs: bool = True
) -> Image:
    """`inputs` fix the shapes, and are stored in the image. Nothing is simulated.

    Raises InputError unless the host only quantises inputs and dequantises outputs.
    """
    planner = StagePlanner(network, design, dict(inputs), ())
    stage = planner.plan_stage(range(len(network.nodes)))
    _check_host_work(network, stage)
    quantizers = {step.node.outputs[0]: step.node for step in stage.host_steps}
    dequantizers = {node.outputs[0]: node for node in _get_remaining_nodes(network, stage)}
    sources = {
        name: quantizers[name].inputs[0] if name in quantizers else name
        for name in stage.graph.inputs
    }
    # An empty input has no elements to store.
    if unread := {name for name in inputs if inputs[name].size} - {*sources.values()}:
        raise _create_error(f"no layer reads the input {min(unread)} from memory")
    outputs = {}
    for name in network.output_names:
        source = dequantizers[name].inputs[0] if name in dequantizers else name
        if source not in stage.results:
            raise _create_error(f"no layer gives the output {name}")
        outputs[name] = stage.results[source]

    graph = replace(stage.graph, outputs=outputs)
    compilation = compile_graph(design, graph, preserve_inputs=preserve_inputs)
    image = compilation.image.with_inputs({name: planner.values[name] for name in graph.inputs})

    def describe_tensor(tensor: ImageTensor) -> ImageTensor:
        is_input = tensor.role == "input"
        if not is_input and (dtype := stage.model_dtypes.get(outputs[tensor.name].root)):
            return replace(tensor, model_dtype=dtype.name)
        node = (quantizers if is_input else dequantizers).get(tensor.name)
        tensor = replace(tensor, name=sources[tensor.name]) if is_input else tensor
        if node and node.conversion:
            return _apply_conversion(tensor, node.conversion)
        scale, zero_point = network.quantizations.get(tensor.name, (0.0, 0))
        return replace(tensor, scale=scale, zero_point=zero_point)

    layers = [
        replace(layer, op="+".join(op for _, op in stage.get_labels(group.operators)))
        for layer, group in zip(image.layers, compilation.groups, strict=True)
    ]
    tensors = [describe_tensor(tensor) for tensor in image.tensors]
    return replace(image, tensors=tensors, layers=layers)


def _get_remaining_nodes(network: Network, stage: Stage) -> list[Node]:
    return [network.nodes[index] for index in stage.remaining_nodes]


def _check_host_work(network: Network, stage: Stage) -> None:
    for rescale in stage.host_rescales.values():
        raise _create_error(f"the host rescales {rescale.operator.name} ({rescale.reason})")
    for step in stage.host_steps:
        if step.reason:
            raise _create_error(f"{_describe_node(step.node)} runs on the host: {step.reason}")
    for node in _get_remaining_nodes(network, stage):
        is_output = node.outputs[0] in network.output_names
        if not (node.conversion and node.conversion.direction == "dequantize" and is_output):
            reason = stage.deferral_reasons.get(node.outputs[0], "it follows a step on the host")
            raise _create_error(f"{_describe_node(node)} runs on the host: {reason}")
    for name, guard in stage.guards.items():
        if guard.content is not None and name not in stage.static_values:
            raise _create_error(f"the values of the input {name} are compiled into the program")


def _apply_conversion(tensor: ImageTensor, conversion: Conversion) -> ImageTensor:
    return replace(
        tensor,
        scale=conversion.scale,
        zero_point=conversion.zero_point,
        rounding=conversion.rounding,
        model_dtype=conversion.float_dtype,
        quantized_dtype=tensor.model_dtype if tensor.model_dtype != tensor.dtype else None,
    )


def _describe_node(node: Node) -> str:
    name, op = node.labels[0]
    return f"{name} ({op})"


def _create_error(cause: str) -> InputError:
    return InputError(f"the model does not run as one program of the accelerator: {cause}")
