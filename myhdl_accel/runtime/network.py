"""A model in a format-neutral form: named values, and nodes that compute them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.runtime.partition import PartitionBuilder

type Label = tuple[str, str]
"""The name and the type of one of the model's operators."""


@dataclass(frozen=True)
class Conversion:
    """Quantisation of floats, or dequantisation to floats, with one constant scale."""

    direction: Literal["quantize", "dequantize"]
    scale: float
    zero_point: int
    float_dtype: str
    rounding: Literal["half_even", "half_away"] = "half_even"


class Node(Protocol):
    """One or more of the model's operators, which run together on the device or on the host."""

    @property
    def labels(self) -> Sequence[Label]:
        """The first names the node in the report."""

    @property
    def inputs(self) -> Sequence[str]:
        """The values that the node reads, other than the model's constants."""

    @property
    def outputs(self) -> Sequence[str]: ...

    @property
    def conversion(self) -> Conversion | None:
        """Set if the node only converts its one input. At a model's boundary, an image does so."""

    def translate(self, builder: PartitionBuilder) -> Sequence[Tensor | Any]:
        """Adds operators to `builder`, and returns a value for each output.

        That is a Tensor, or an array that only constants and shapes determine. To run on the host,
        the node raises UnsupportedOnDeviceError with the reason.
        """

    def run_on_host(self, values: Mapping[str, Any]) -> tuple[Sequence[Any], int]:
        """Returns the outputs, and the number of multiply-adds. Threads may call it at once."""


@dataclass(frozen=True)
class Network:
    nodes: Sequence[Node]
    """In topological order."""
    output_names: Sequence[str]
    constant_outputs: Mapping[str, Any] = field(default_factory=dict)
    """The outputs that no node computes, because they are constants of the model."""
    quantizations: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """The scale and the zero point of each integer input or output that has one of each."""
