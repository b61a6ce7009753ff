"""One form for an operation, however the quantiser wrote it."""

from dataclasses import dataclass

from onnx import NodeProto

from myhdl_accel.frontends.onnx.nodes import (
    DEQUANTIZE,
    QUANTIZE,
    get_attribute,
    get_input,
    get_operator,
)


@dataclass(frozen=True)
class ValueRef:
    """The names of a tensor, its scale and its zero point. Those that it lacks are empty."""

    values: str
    scale: str = ""
    zero_point: str = ""
    axis: int | None = None
    """The axis along which the scales and zero points vary."""
    block_size: int = 0
    """If not 0, the number of consecutive indices along `axis` that share a scale."""


def describe_conversion(values: str, conversion: NodeProto) -> ValueRef:
    axis, block_size = get_attribute(conversion, "axis", 1), get_attribute(conversion, "block_size")
    return ValueRef(values, conversion.input[1], get_input(conversion, 2), axis, block_size or 0)


@dataclass(frozen=True, eq=False)
class FusedOp:
    """Nodes that run as one. Only the outputs of the last are visible to other nodes."""

    nodes: tuple[NodeProto, ...]
    main_node: NodeProto
    """The node that has the operation's attributes."""
    kind: str = ""
    """Selects the translation. Without one, the nodes run on the host."""
    operands: tuple[ValueRef, ...] = ()
    output: ValueRef = ValueRef("")
    affine_nodes: tuple[tuple[NodeProto, int], ...] = ()
    """The nodes that scale and offset the result by constants, each with its variable input."""
    output_nodes: tuple[NodeProto, ...] = ()
    """The Relu and Clip nodes after those, and the QuantizeLinear that ends them."""

    @property
    def named_nodes(self) -> list[NodeProto]:
        """The nodes that a user would name, which are not the conversions around them."""
        named = [node for node in self.nodes if get_operator(node) not in (QUANTIZE, DEQUANTIZE)]
        return named or [self.nodes[-1]]
