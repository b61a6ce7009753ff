"""Builds TFLite files from the schema, with scales that keep random activations in range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

type Pair = int | tuple[int, int]

_ACTIVATION_RMS = 50
"""Of each activation less its zero point, in quantisation steps."""
_WEIGHT_RMS = 73


@dataclass(frozen=True)
class Value:
    """A tensor of the model."""

    index: int
    shape: tuple[int, ...]
    dtype: np.dtype
    scale: Any
    zero_point: int

    @property
    def quantization(self) -> dict[str, Any]:
        return {"scale": self.scale, "zero_point": self.zero_point}


class ModelBuilder:
    """Each `add_` method appends to the model and returns the new tensor. Images are NHWC."""

    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], operators=[], name="main")
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])

    def serialize(self, *outputs: Value) -> bytes:
        self.graph.outputs = [output.index for output in outputs]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def add_tensor(
        self,
        shape: Sequence[int],
        dtype: Any = np.int8,
        scale: Any = None,
        zero_point: int | None = None,
        axis: int = 0,
    ) -> Value:
        """An 8-bit tensor gets a random scale and zero point unless they are given."""
        dtype, index = np.dtype(dtype), len(self.graph.tensors)
        if dtype.name in ("int8", "uint8"):
            scale = self.random.uniform(0.02, 0.06) if scale is None else scale
            if zero_point is None:
                zero_point = int(self.random.integers(-20, 20)) + 128 * (dtype == np.uint8)
        tensor_type = getattr(schema.TensorType, dtype.name.upper())
        tensor = schema.TensorT(list(map(int, shape)), tensor_type, name=f"t{index}")
        if scale is not None:
            scale = np.float32(scale)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scale.reshape(-1),
                zeroPoint=[zero_point or 0] * scale.size,
                quantizedDimension=axis,
            )
        self.graph.tensors.append(tensor)
        return Value(index, tuple(tensor.shape), dtype, scale, zero_point or 0)

    def add_input(self, *shape: int, **settings: Any) -> Value:
        value = self.add_tensor(shape, **settings)
        self.graph.inputs.append(value.index)
        return value

    def add_constant(self, values: Any, dtype: Any = np.int32, **settings: Any) -> Value:
        array = np.asarray(values, dtype)
        value = self.add_tensor(array.shape, dtype, **settings)
        self.graph.tensors[value.index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return value

    def add_random_constant(self, *shape: int, **settings: Any) -> Value:
        values = self.random.integers(-127, 128, shape, np.int8)
        return self.add_constant(values, np.int8, **settings)

    def add_operator(
        self,
        name: str,
        inputs: Sequence[Value | None],
        output: Value | Sequence[Value],
        options_type: str | None = None,
        **options: Any,
    ) -> Any:
        """`options` are fields of the schema's table `options_type` + "Options"."""
        code = getattr(schema.BuiltinOperator, name)
        codes = self.model.operatorCodes
        if code not in (known := [entry.builtinCode for entry in codes]):
            codes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
            known.append(code)
        operator = schema.OperatorT(
            known.index(code),
            [value.index if value else -1 for value in inputs],
            [value.index for value in ([output] if isinstance(output, Value) else output)],
        )
        if options_type:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options_type}Options")
            operator.builtinOptions = getattr(schema, f"{options_type}OptionsT")(**options)
        self.graph.operators.append(operator)
        return output

    def add_copy(
        self, name: str, inputs: Sequence[Value], shape: Sequence[int], *args: Any, **options: Any
    ) -> Value:
        """An operator whose output has the type and quantisation of its first input."""
        output = self.add_tensor(shape, inputs[0].dtype, **inputs[0].quantization)
        return self.add_operator(name, inputs, output, *args, **options)

    def add_convolution(
        self,
        x: Value,
        channels: int,
        kernel: Pair = 1,
        stride: Pair = 1,
        activation: str = "RELU",
        padding: str = "SAME",
        dilation: Pair = 1,
        groups: int = 1,
    ) -> Value:
        size, options = _describe_window(x, kernel, stride, padding, activation, dilation)
        weight_shape = (channels, *_make_pair(kernel), x.shape[-1] // groups)
        output = self._add_activation((x.shape[0], *size, channels), activation)
        parameters = self._add_parameters(x, output, weight_shape, 0)
        return self.add_operator("CONV_2D", [x, *parameters], output, "Conv2D", **options)

    def add_depthwise(
        self,
        x: Value,
        kernel: Pair = 3,
        stride: Pair = 1,
        activation: str = "RELU",
        padding: str = "SAME",
        dilation: Pair = 1,
        multiplier: int = 1,
    ) -> Value:
        size, options = _describe_window(x, kernel, stride, padding, activation, dilation)
        channels = x.shape[-1] * multiplier
        output = self._add_activation((x.shape[0], *size, channels), activation)
        inputs = [x, *self._add_parameters(x, output, (1, *_make_pair(kernel), channels), 3)]
        options["depthMultiplier"] = multiplier
        return self.add_operator("DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", **options)

    def add_transposed_convolution(
        self, x: Value, channels: int, kernel: Pair, stride: Pair, padding: str = "SAME"
    ) -> Value:
        kernel, stride = _make_pair(kernel), _make_pair(stride)
        overhang = np.maximum(np.subtract(kernel, stride), 0) * (padding == "VALID")
        size = np.multiply(x.shape[1:3], stride) + overhang
        output = self.add_tensor((x.shape[0], *size, channels))
        weights, bias = self._add_parameters(x, output, (channels, *kernel, x.shape[-1]), 0)
        inputs = [self.add_constant(output.shape), weights, x, bias]
        options = {"padding": getattr(schema.Padding, padding)}
        options |= {"strideH": stride[0], "strideW": stride[1]}
        return self.add_operator("TRANSPOSE_CONV", inputs, output, "TransposeConv", **options)

    def add_dense(
        self, x: Value, channels: int, activation: str = "NONE", per_channel: bool = False
    ) -> Value:
        output = self._add_activation((*x.shape[:-1], channels), activation)
        inputs = [x, *self._add_parameters(x, output, (channels, x.shape[-1]), 0, per_channel)]
        options = _describe_activation(activation) | {"keepNumDims": len(x.shape) > 2}
        return self.add_operator("FULLY_CONNECTED", inputs, output, "FullyConnected", **options)

    def add_pool(
        self,
        name: str,
        x: Value,
        kernel: Pair,
        stride: Pair = 1,
        padding: str = "VALID",
        activation: str = "NONE",
    ) -> Value:
        size, options = _describe_window(x, kernel, stride, padding, activation)
        options["filterHeight"], options["filterWidth"] = _make_pair(kernel)
        return self.add_copy(name, [x], (x.shape[0], *size, x.shape[-1]), "Pool2D", **options)

    def add_reduction(self, name: str, x: Value, axes: Sequence[int], keep_dims: bool) -> Value:
        shape = np.empty(x.shape, bool).any(tuple(axes), keepdims=keep_dims).shape
        inputs = [x, self.add_constant(axes)]
        if name == "REDUCE_MAX":
            return self.add_copy(name, inputs, shape, "Reducer", keepDims=keep_dims)
        count = math.prod(x.shape) // math.prod(shape)
        scale = x.scale * self.random.uniform(0.7, 1.3) * (count if name == "SUM" else 1)
        output = self.add_tensor(shape, scale=scale, zero_point=x.zero_point)
        return self.add_operator(name, inputs, output, "Reducer", keepDims=keep_dims)

    def add_binary(self, name: str, a: Value, b: Value, activation: str = "NONE") -> Value:
        """`name` is ADD, SUB or MUL."""
        scale = a.scale * b.scale * 100 if name == "MUL" else math.hypot(a.scale, b.scale)
        shape = np.broadcast_shapes(a.shape, b.shape)
        output = self._add_activation(shape, activation, scale * self.random.uniform(0.8, 1.2))
        options = _describe_activation(activation)
        return self.add_operator(name, [a, b], output, name.title(), **options)

    def add_unary(self, name: str, x: Value, *args: Any, **options: Any) -> Value:
        """The output has the quantisation that TFLite's specification fixes, if it fixes one."""
        fixed = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
        scale, zero_point = fixed.get(name, (x.scale * self.random.uniform(0.5, 1.2), None))
        output = self.add_tensor(x.shape, np.int8, scale, zero_point)
        return self.add_operator(name, [x], output, *args, **options)

    def add_softmax(self, x: Value, beta: float = 1.0) -> Value:
        return self.add_unary("SOFTMAX", x, "Softmax", beta=beta)

    def add_reshape(self, x: Value, *shape: int) -> Value:
        return self.add_copy("RESHAPE", [x, self.add_constant(shape)], shape)

    def _add_activation(self, shape: Sequence[int], activation: str, scale: Any = None) -> Value:
        is_non_negative = activation in ("RELU", "RELU6")
        return self.add_tensor(shape, np.int8, scale, -128 if is_non_negative else None)

    def _add_parameters(
        self, x: Value, output: Value, shape: Sequence[int], axis: int, per_channel: bool = True
    ) -> list[Value]:
        """Return the weights and the bias of a layer whose output channels are on `axis`."""
        channels = shape[axis]
        sum_rms = _ACTIVATION_RMS * _WEIGHT_RMS * math.sqrt(math.prod(shape) / channels)
        # A ReLU removes half of the energy.
        gain = _ACTIVATION_RMS / sum_rms * (math.sqrt(2) if output.zero_point == -128 else 1)
        spread = self.random.uniform(0.7, 1.3, channels if per_channel else None)
        scale = np.float32(gain * spread * output.scale / x.scale)
        bias = self.random.normal(0, sum_rms / 4, channels)
        return [
            self.add_random_constant(*shape, scale=scale, zero_point=0, axis=axis),
            self.add_constant(bias, scale=scale * x.scale),
        ]


def _make_pair(value: Pair) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)


def _describe_activation(activation: str) -> dict[str, Any]:
    return {"fusedActivationFunction": getattr(schema.ActivationFunctionType, activation)}


def _describe_window(
    x: Value, kernel: Pair, stride: Pair, padding: str, activation: str, dilation: Pair = 1
) -> tuple[list[int], dict[str, Any]]:
    """Return the output's height and width, and the operator's options."""
    overhang = (np.array(_make_pair(kernel)) - 1) * dilation * (padding == "VALID")
    size = -((overhang - x.shape[1:3]) // stride)
    options = _describe_activation(activation) | {"padding": getattr(schema.Padding, padding)}
    options["strideH"], options["strideW"] = _make_pair(stride)
    if dilation != 1:
        options["dilationHFactor"], options["dilationWFactor"] = _make_pair(dilation)
    return size.tolist(), options
