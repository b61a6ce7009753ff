"""A fused operation, with the shapes and parameters that it has in one partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from myhdl_accel.frontends.limits import check_elements
from myhdl_accel.frontends.onnx.fused_op import FusedOp, ValueRef
from myhdl_accel.frontends.onnx.graph import OnnxGraph
from myhdl_accel.frontends.onnx.host import HostSubgraph
from myhdl_accel.frontends.onnx.nodes import get_attribute, get_input, get_label
from myhdl_accel.ir.operators import Operator
from myhdl_accel.ir.tensor import Array, Quantization, Shape, Tensor
from myhdl_accel.runtime.partition import PartitionBuilder
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_WIDENED_DTYPES = {"int4": np.int8, "uint4": np.uint8, "int2": np.int8, "uint2": np.uint8}


@dataclass(frozen=True)
class OutputFormat:
    dtype: np.dtype
    quantization: Quantization
    clamp: tuple[int | None, int | None] = (None, None)


@dataclass(frozen=True)
class TranslationContext:
    graph: OnnxGraph
    builder: PartitionBuilder
    fused_op: FusedOp

    @property
    def gives_integer_sums(self) -> bool:
        """Of a product: whether it has no scales, as MatMulInteger and ConvInteger."""
        return not self.fused_op.operands[0].scale

    def get_attribute(self, name: str, default: Any = None) -> Any:
        return get_attribute(self.fused_op.main_node, name, default)

    def get_array(self, name: str) -> Array:
        """Returns a value that is compiled into the program. 2- and 4-bit types become 8-bit."""
        value = self._get_value(name)
        return value.astype(_WIDENED_DTYPES.get(value.dtype.name, value.dtype), copy=False)

    def get_integers(self, index: int, attribute: str = "") -> Any:
        """Returns an input of the main node as a list, or None if it is omitted.

        Older opsets have `attribute` in place of that input.
        """
        if not (name := get_input(self.fused_op.main_node, index)):
            return self.get_attribute(attribute)
        if (values := self.get_array(name)).dtype.kind != "i":
            raise UnsupportedOnDeviceError(f"{name} has type {values.dtype}, not an integer type")
        return values.reshape(-1).tolist()

    def get_operand(self, index: int, as_constant: bool = False) -> Tensor:
        """With `as_constant`, the partition is compiled for the operand's present values."""
        if index >= len(self.fused_op.operands):
            raise UnsupportedOnDeviceError(f"operand {index} is missing")
        reference = self.fused_op.operands[index]
        name = reference.values
        if as_constant or name in self.graph.constants or self.builder.is_static(name):
            tensor = Tensor.from_array(name, self.get_array(name))
        else:
            tensor = self.builder.get_tensor(name)
        check_integer_type(tensor.dtype)
        if not reference.scale and not reference.zero_point:
            return tensor
        return tensor.with_quantization(self._read_quantization(reference, tensor.shape))

    def read_real_values(self, reference: ValueRef) -> Array:
        values = self.get_array(reference.values)
        quantization = self._read_quantization(reference, values.shape)
        return np.asarray((values.astype(float) - quantization.zero_point) * quantization.scale)

    def get_float_dtype(self) -> np.dtype:
        """Returns the type that the first operand is dequantised to."""
        if element_type := get_attribute(self.fused_op.nodes[0], "output_dtype"):
            return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))
        return self.get_array(self.fused_op.operands[0].scale).dtype

    def get_output_format(self) -> OutputFormat:
        """An operator that has no scales keeps its operand's type and quantisation."""
        reference = self.fused_op.output
        if not reference.scale:
            operand = self.get_operand(0)
            return OutputFormat(operand.dtype, operand.quantization)
        if any(
            self.get_array(name).size != 1
            for name in (reference.scale, reference.zero_point)
            if name
        ):
            raise UnsupportedOnDeviceError("its output is not quantised per tensor")
        quantization = self._read_quantization(reference, ())
        if self.fused_op.output_nodes:
            # These nodes are monotonic, so their results at the two infinities are their limits.
            limits = self.quantize_values([-np.inf, np.inf])
            return OutputFormat(limits.dtype, quantization, (int(limits[0]), int(limits[1])))
        typed = (
            self.get_array(reference.zero_point) if reference.zero_point else self.get_operand(0)
        )
        minimum = np.iinfo(check_integer_type(typed.dtype)).min
        # The quantiser folds a Relu into such a zero point, so negative results are not saturated.
        low = minimum if quantization.zero_point == minimum else None
        return OutputFormat(typed.dtype, quantization, (low, None))

    def get_product_format(self) -> OutputFormat:
        """A product's result stays in floats if no QuantizeLinear follows it."""
        if self.fused_op.output.scale:
            return self.get_output_format()
        return OutputFormat(self.get_float_dtype(), Quantization())

    def quantize_values(self, values: Sequence[float]) -> Array:
        """Passes real results through the activations and QuantizeLinear."""
        nodes = self.fused_op.output_nodes
        inputs = {nodes[0].input[0]: np.array(values, self.get_float_dtype())}
        integers = self.run_nodes(nodes, inputs)
        check_integer_type(integers.dtype)
        return integers

    def run_nodes(self, nodes: Sequence[NodeProto], inputs: Mapping[str, Array]) -> Array:
        """Evaluates `nodes` at compile time, with `inputs` in place of the values so named."""
        subgraph = HostSubgraph(self.graph, nodes)
        names = {*subgraph.input_names} - inputs.keys() - self.graph.constants.keys()
        return np.asarray(
            subgraph.run({name: self._get_value(name) for name in names} | {**inputs})[0]
        )

    def add_operator(
        self,
        operator_type: type[Operator],
        shape: Shape,
        *arguments: Any,
        output_format: OutputFormat | None = None,
        **keywords: Any,
    ) -> Tensor:
        """Adds an operator with an output of `shape`, and returns that output."""
        name = get_label(self.fused_op.named_nodes[0])
        check_elements(f"the output of {name}, of shape {'x'.join(map(str, shape))},", shape)
        output_format = output_format or self.get_output_format()
        dtype, quantization = output_format.dtype, output_format.quantization
        output = Tensor(self.fused_op.output.values, shape, dtype, quantization)
        self.builder.add_operator(
            operator_type(name, *arguments, output=output, clamp=output_format.clamp, **keywords)
        )
        return output

    def _get_value(self, name: str) -> Array:
        is_constant = name in self.graph.constants
        return self.graph.read_constant(name) if is_constant else self.builder.get_array(name)

    def _read_quantization(self, reference: ValueRef, shape: Shape) -> Quantization:
        scale = self.get_array(reference.scale) if reference.scale else np.ones(())
        zero_point = (
            self.get_array(reference.zero_point) if reference.zero_point else np.zeros((), int)
        )
        if scale.dtype.kind in "cO" or zero_point.dtype.kind not in "iu":
            raise UnsupportedOnDeviceError(
                f"{reference.values} has a {scale.dtype} scale and a {zero_point.dtype} zero point"
            )
        scale = scale.astype(float)
        if not (np.isfinite(scale) & (scale > 0)).all():
            raise UnsupportedOnDeviceError(f"the scale of {reference.values} is not positive")
        return Quantization(
            *(_align_axes(reference, parameter, shape) for parameter in (scale, zero_point))
        )


def check_integer_type(dtype: np.dtype) -> np.dtype:
    if dtype.kind not in "iu" or dtype.itemsize > 4:
        is_quantized = dtype.itemsize == 1 and dtype.kind != "b"
        reason = f"the accelerator has no {dtype} tensors" if is_quantized else "not quantised"
        raise UnsupportedOnDeviceError(reason)
    return dtype


def normalize_axes(axes: Sequence[int], rank: int) -> list[int]:
    """Returns non-negative axes."""
    normalized = [axis + rank * (axis < 0) for axis in axes]
    if len(set(normalized)) < len(axes) or not all(0 <= axis < rank for axis in normalized):
        raise UnsupportedOnDeviceError(f"the axes {list(axes)} are invalid for rank {rank}")
    return normalized


def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise UnsupportedOnDeviceError(f"the shapes {shapes} do not broadcast") from None


def _align_axes(reference: ValueRef, parameters: Array, shape: Shape) -> Array:
    """Gives scales or zero points the rank of their tensor."""
    sizes = [1] * len(shape)
    if parameters.size == 1:
        return parameters.reshape(())
    is_one_block = reference.block_size >= max(shape[reference.axis or 0 :][:1], default=0)
    if reference.block_size > 1 and not is_one_block:
        raise UnsupportedOnDeviceError(
            f"{reference.values} has blocked scales (block_size {reference.block_size})"
        )
    if parameters.ndim == 1 and reference.axis is not None:
        sizes[normalize_axes([reference.axis], len(shape))[0]] = parameters.size
    elif parameters.ndim == len(shape):
        sizes = list(parameters.shape)
    if np.prod(sizes) != parameters.size or broadcast_shapes(tuple(sizes), shape) != shape:
        raise UnsupportedOnDeviceError(
            f"{reference.values} has shape {shape}, and scales or zero points of shape "
            f"{parameters.shape}"
        )
    return parameters.reshape(sizes)
