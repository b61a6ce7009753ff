"""Products on a floating-point design. Their shapes and attributes translate as for integers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from myhdl_accel.frontends.onnx.float_patterns import FloatProduct
from myhdl_accel.frontends.onnx.translation.context import OutputFormat, TranslationContext
from myhdl_accel.ir.floats import find_overflows, get_dtype, round_floats
from myhdl_accel.ir.operators import Convolution, Operator
from myhdl_accel.ir.tensor import Quantization, Shape, Tensor
from myhdl_accel.util.errors import UnsupportedOnDeviceError

_MODEL_DTYPES = ("float32", "float16", "bfloat16")


@dataclass(frozen=True)
class FloatContext(TranslationContext):
    fused_op: FloatProduct

    @property
    def gives_integer_sums(self) -> bool:
        return False

    def get_operand(self, index: int, as_constant: bool = False) -> Tensor:
        """A constant keeps the model's type until `add_operator` has scaled it."""
        name = self.fused_op.operands[index].values
        if (model_dtype := self._get_model_dtype(index)).name not in _MODEL_DTYPES:
            raise UnsupportedOnDeviceError(f"the accelerator has no {model_dtype} tensors")
        if as_constant or name in self.graph.constants or self.builder.is_static(name):
            return Tensor.from_array(name, self.get_array(name))
        is_chained = index == 0 and self.fused_op.is_chained_to_previous
        return self.builder.get_float_tensor(name, self._operand_dtype, is_chained)

    def get_product_format(self) -> OutputFormat:
        # A float32 model's values may overflow fp16. Between programs that is an error, not an inf.
        may_overflow = np.dtype(np.float16) == self._operand_dtype != self._get_model_dtype(0)
        is_operand = self.fused_op.is_chained_to_next and not may_overflow
        dtype = self._operand_dtype if is_operand else np.dtype(np.float32)
        return OutputFormat(
            dtype, Quantization(), (0 if self.fused_op.output_nodes else None, None)
        )

    def add_operator(
        self, operator_type: type[Operator], shape: Shape, *arguments: Any, **keywords: Any
    ) -> Tensor:
        """The hardware does not scale floats, so `rescale` is folded into constant weights."""
        first, weights, *others = arguments
        rescale = keywords.pop("rescale")
        keywords["bias"] = (keywords["bias"] * rescale).astype(np.float32)
        if (rescale != 1).any():
            if not weights.is_constant:
                raise UnsupportedOnDeviceError("it scales a product that has no constant weights")
            factors = rescale.reshape(-1, 1, 1, 1) if operator_type is Convolution else rescale
            weights = Tensor.from_array(weights.name, weights.data * factors)
        operands = self._round_constant(first), self._round_constant(weights)
        output = super().add_operator(operator_type, shape, *operands, *others, **keywords)
        self.builder.model_dtypes[output] = self._get_model_dtype(0)
        return output

    @property
    def _operand_dtype(self) -> np.dtype:
        assert self.builder.design.float_encoding
        return get_dtype(self.builder.design.float_encoding.dtype_name)

    def _get_model_dtype(self, index: int) -> np.dtype:
        name = self.fused_op.operands[index].values
        if name in self.graph.constants:
            return np.dtype(helper.tensor_dtype_to_np_dtype(self.graph.constants[name].data_type))
        return self.builder.get_model_dtype(name)

    def _round_constant(self, tensor: Tensor) -> Tensor:
        if not tensor.is_constant:
            return tensor
        rounded = round_floats(tensor.data, self._operand_dtype)
        if find_overflows(tensor.data, rounded).any():
            raise UnsupportedOnDeviceError(f"{tensor.name} is too large for {rounded.dtype}")
        return Tensor.from_array(tensor.name, rounded)
