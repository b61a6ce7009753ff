"""What the translation of one operator reads: its operands, its options and TFLite's arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from myhdl_accel.frontends.tflite.model_file import ModelOperator, ModelTensor
from myhdl_accel.ir.operators import Operator, Rounding
from myhdl_accel.ir.tensor import Array, Quantization, Shape, Tensor
from myhdl_accel.runtime.partition import PartitionBuilder
from myhdl_accel.util.errors import UnsupportedOnDeviceError

type Translation = Callable[[TranslationContext], Tensor | list[Tensor]]

_ACTIVATION_RANGES = {
    schema.ActivationFunctionType.NONE: (None, None),
    schema.ActivationFunctionType.RELU: (0, None),
    schema.ActivationFunctionType.RELU_N1_TO_1: (-1, 1),
    schema.ActivationFunctionType.RELU6: (0, 6),
}


@dataclass(frozen=True)
class TranslationContext:
    builder: PartitionBuilder
    operator: ModelOperator

    @property
    def options(self) -> Any:
        return self.operator.table.builtinOptions

    @property
    def output_shape(self) -> Shape:
        return self.operator.outputs[0].shape

    @property
    def output_quantization(self) -> Quantization:
        return _get_quantization(self.operator.outputs[0])

    def has_input(self, index: int) -> bool:
        return any(self.operator.inputs[index : index + 1])

    def get_operand(self, index: int = 0) -> Tensor:
        """Return the input at `index`, with the quantisation that the model gives it."""
        source = self._get_input(index)
        quantization = _get_quantization(source)
        if source.is_stored:
            return Tensor.from_array(source.name, self.get_parameter(index), quantization)
        tensor = self.builder.get_tensor(source.name)
        if tensor.shape != source.shape:
            raise UnsupportedOnDeviceError(
                f"{source.name} has the shape {tensor.shape}, but the file says {source.shape}"
            )
        return tensor.with_quantization(quantization)

    def get_raw_operand(self, index: int = 0) -> Tensor:
        """For kernels that copy or select integers, whatever the scales in the file."""
        return self.get_operand(index).with_quantization(self.output_quantization)

    def get_parameter(self, index: int) -> Array:
        """Return the values of an input that is compiled into the program."""
        source = self._get_input(index)
        if not source.is_stored:
            return self.builder.get_array(source.name)
        if source.data is None:
            raise UnsupportedOnDeviceError(f"{source.name} is sparse, packed or a variable")
        return source.data

    def get_clamp(self) -> tuple[int | None, int | None]:
        """Return the fused activation as limits on the output's integers."""
        activation = getattr(self.options, "fusedActivationFunction", 0)
        if activation not in _ACTIVATION_RANGES:
            raise UnsupportedOnDeviceError("its fused activation is not a ReLU")
        low, high = (
            None if limit is None else quantize_value(limit, self.output_quantization)
            for limit in _ACTIVATION_RANGES[activation]
        )
        return low, high

    def add_operator(
        self,
        operator_type: Callable[..., Operator],
        shape: Shape | None = None,
        quantization: Quantization | None = None,
        **fields: Any,
    ) -> Tensor:
        """Return the output, which `shape` and `quantization` describe to the operator only."""
        target = self.operator.outputs[0]
        assert target.dtype is not None
        output = Tensor(
            target.name,
            target.shape if shape is None else shape,
            target.dtype,
            quantization or self.output_quantization,
        )
        fields = {"clamp": self.get_clamp(), "rounding": Rounding.TFLITE} | fields
        self.builder.add_operator(operator_type(self.operator.name, output=output, **fields))
        return self.reshape_output(output).with_quantization(self.output_quantization)

    def reshape_output(self, tensor: Tensor, index: int = 0) -> Tensor:
        target = self.operator.outputs[index]
        if tensor.size != target.size:
            raise UnsupportedOnDeviceError(f"{target.name} does not have the shape in the file")
        return tensor if tensor.shape == target.shape else tensor.reshape(*target.shape)

    def _get_input(self, index: int) -> ModelTensor:
        source = self.operator.inputs[index]
        assert source is not None
        return source


def _get_quantization(tensor: ModelTensor) -> Quantization:
    if tensor.quantization is None or str(tensor.dtype) not in ("int8", "uint8"):
        raise UnsupportedOnDeviceError(f"{tensor.name} is not a quantised 8-bit tensor")
    return tensor.quantization


def round_half_away(values: ArrayLike) -> Array:
    wide = np.asarray(values, np.float64)
    return np.asarray(np.trunc(wide + np.copysign(0.5, wide)))


def quantize_value(value: float, quantization: Quantization) -> int:
    """Return the int8 nearest to `value`. TFLite divides in float32."""
    steps = round_half_away(np.float32(value) / np.float32(quantization.scale))
    return int(np.clip(steps + quantization.zero_point, -128, 127))
