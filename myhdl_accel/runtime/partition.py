"""Collects the operators of one program, while the nodes of a network translate themselves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from myhdl_accel.compiler.pipeline import check_operator
from myhdl_accel.compiler.scales import quantize_scales
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import (
    AccumulatingOperator,
    Convolution,
    MatMul,
    Operator,
    Rounding,
    TransposedConvolution,
)
from myhdl_accel.ir.reference.epilogue import scale_values
from myhdl_accel.ir.tensor import Array, Integers, Shape, Tensor
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import UnsupportedOnDeviceError


class FlushRequired(Exception):
    """The node needs a value that exists only after the partition has run."""


class ReadbackRequired(FlushRequired):
    """The host has to handle the value `name` before the node can run on the device."""

    def __init__(self, name: str, action: str, reason: str) -> None:
        """`action` and `reason` are the operator and the note of the break's row in the report."""
        super().__init__(name, action, reason)
        self.name, self.action, self.reason = name, action, reason


@dataclass(frozen=True)
class HostRescale:
    """A product whose sums the device computes, and the host scales."""

    operator: AccumulatingOperator
    sums: Tensor
    reason: str

    def scale_sums(self, sums: Integers) -> Array:
        output, (low, high) = self.operator.output, self.operator.clamp
        bias, rescale = self.operator.bias, np.asarray(self.operator.rescale)
        scaled: Array
        if self.operator.rounding is Rounding.TFLITE:
            biased = sums.astype(np.int64) + np.asarray(bias, np.int64)
            multiplier, shift = quantize_scales(rescale, Rounding.TFLITE)
            scaled = scale_values(biased, multiplier, shift, double_rounding=True)
        else:
            scaled = (sums.astype(float) + bias) * rescale
        if output.dtype.kind in "iu":
            limits = np.iinfo(output.dtype)
            scaled = np.clip(np.rint(scaled) + output.quantization.zero_point, low, high)
            scaled = np.clip(scaled, limits.min, limits.max)
        with np.errstate(over="ignore"):
            return np.asarray(scaled, output.dtype)


class PartitionBuilder:
    """What a node translates itself against. It records what the translation depends on."""

    def __init__(
        self, design: Design, values: Mapping[str, Any], static_names: Collection[str]
    ) -> None:
        """`values` has an array for each value on the host, and a Tensor for each on the device."""
        self.design = design
        self._values, self._static_names = values, static_names
        self._inputs: dict[str, Tensor] = {}
        self.operators: list[Operator] = []
        self.host_rescales: dict[Tensor, HostRescale] = {}
        """By the output that the node asked for."""
        self.model_dtypes: dict[Tensor, np.dtype] = {}
        """The model's type of each result that the device stores in a float type of its own."""
        self.shape_dependencies: set[str] = set()
        self.value_dependencies: set[str] = set()

    def is_static(self, name: str) -> bool:
        """Whether only constants and shapes determine the value."""
        return name in self._static_names

    def get_static_value(self, name: str) -> Any:
        """Returns a static value of any type, for constant folding."""
        value = self._values[name]
        return self.get_array(name) if isinstance(value, np.ndarray) else value

    def get_shape(self, name: str) -> Shape:
        value = self._values[name]
        return value.shape if isinstance(value, Tensor) else self._get_host_array(name).shape

    def get_array(self, name: str) -> Array:
        """Returns a value to compile into the program, which is compiled again if that changes."""
        if isinstance(self._values[name], Tensor):
            reason = f"it is compiled with {name}, which the previous program computes"
            raise ReadbackRequired(name, "Compile", reason)
        self.value_dependencies.add(name)
        return self._get_host_array(name)

    def get_tensor(self, name: str) -> Tensor:
        """Returns a value as an operand. `with_quantization` gives it the reader's scale."""
        value = self._values[name]
        if isinstance(value, Tensor):
            if value.root in self.host_rescales:
                raise FlushRequired
            return value
        if self.is_static(name):
            return Tensor.from_array(name, self.get_array(name))
        array = self._get_host_array(name)
        return self._inputs.setdefault(name, Tensor(name, array.shape, array.dtype))

    def get_model_dtype(self, name: str) -> np.dtype:
        value = self._values[name]
        if isinstance(value, Tensor):
            return self.model_dtypes.get(value.root, value.dtype)
        return self._get_host_array(name).dtype

    def get_float_tensor(self, name: str, dtype: np.dtype, is_readable_in_place: bool) -> Tensor:
        """Returns a value as an operand of a floating-point design, rounded to `dtype`.

        Such a design cannot copy, so the host converts a result of another type or layout.
        """
        value = self._values[name]
        if not isinstance(value, Tensor):
            shape = self._get_host_array(name).shape
            return self._inputs.setdefault(name, Tensor(name, shape, dtype))
        if not is_readable_in_place or value.dtype != dtype:
            raise ReadbackRequired(
                name, "Convert", f"the host stores {name} as an operand in {dtype}"
            )
        return value

    def add_operator(self, operator: Operator) -> None:
        """Raises UnsupportedOnDeviceError if the design cannot run `operator`.

        A product with an explicit `rescale` is accepted if the design can compute its sums, and its
        output may then be of a float type. The host scales the sums after the program.
        """
        for tensor in (*operator.inputs, operator.output):
            if not tensor.size:
                raise UnsupportedOnDeviceError(f"{tensor.name} is empty")
        try:
            if operator.output.dtype.kind not in "iu" and not self.design.float_format:
                raise UnsupportedOnDeviceError("the model keeps the result in floats")
            check_operator(self.design, operator)
        except UnsupportedOnDeviceError as error:
            if not isinstance(operator, MatMul | Convolution | TransposedConvolution):
                raise
            if operator.rescale is None:
                raise
            dtype = np.dtype(f"i{self.design.formats.sum.storage_bytes}")
            sums = Tensor(operator.output.name, operator.output.shape, dtype)
            unscaled = replace(operator, output=sums, bias=0, rescale=1.0, clamp=(None, None))
            check_operator(self.design, unscaled)
            self.host_rescales[operator.output] = HostRescale(operator, sums, str(error))
            operator = unscaled
        self.operators.append(operator)

    def build_graph(self, outputs: Mapping[str, Tensor]) -> Graph:
        operands = {tensor.root for operator in self.operators for tensor in operator.inputs}
        inputs = {name: tensor for name, tensor in self._inputs.items() if tensor in operands}
        return Graph(inputs, self.operators, outputs)

    def _get_host_array(self, name: str) -> Array:
        value = self._values[name]
        if not isinstance(value, np.ndarray):
            raise UnsupportedOnDeviceError(f"{name} is not a tensor")
        self.shape_dependencies.add(name)
        return value
