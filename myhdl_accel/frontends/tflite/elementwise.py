"""Translates the element-wise operators that are not table look-ups, and Softmax."""

import numpy as np

from myhdl_accel.frontends.tflite.context import Translation, TranslationContext, quantize_value
from myhdl_accel.ir.operators import Elementwise, ParametricRelu, Rescale, Softmax
from myhdl_accel.ir.tensor import Quantization, Tensor

_ARITHMETIC_OPERATIONS = {"ADD": "add", "SUB": "subtract", "MUL": "multiply"}


def translate_arithmetic(context: TranslationContext) -> Tensor:
    a, b = context.get_operand(0), context.get_operand(1)
    operation = _ARITHMETIC_OPERATIONS[context.operator.type]
    shape = np.broadcast_shapes(a.shape, b.shape)
    return context.add_operator(Elementwise, shape, operation=operation, a=a, b=b)


def translate_selection(context: TranslationContext) -> Tensor:
    a, b = context.get_raw_operand(0), context.get_raw_operand(1)
    shape = np.broadcast_shapes(a.shape, b.shape)
    return context.add_operator(
        Elementwise, shape, operation=context.operator.type.lower(), a=a, b=b
    )


def translate_prelu(context: TranslationContext) -> Tensor:
    slope = context.get_operand(1)
    slope = Tensor.from_array(slope.name, context.get_parameter(1), slope.quantization)
    return context.add_operator(ParametricRelu, input=context.get_operand(), slope=slope)


def translate_requantization(context: TranslationContext) -> Tensor:
    return context.add_operator(Rescale, input=context.get_operand())


def translate_relu(context: TranslationContext) -> Tensor:
    operand, output = context.get_operand(), context.output_quantization
    rescale = float(np.float32(operand.quantization.scale) / np.float32(output.scale))
    clamp = quantize_value(0, output), None
    return context.add_operator(Rescale, input=operand, rescale=rescale, clamp=clamp)


def translate_softmax(context: TranslationContext) -> Tensor:
    logits = context.get_operand()
    scale, zero_point = logits.quantization.scale, logits.quantization.zero_point
    quantization = Quantization(scale * context.options.beta, zero_point)
    return context.add_operator(Softmax, input=logits.with_quantization(quantization))


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(_ARITHMETIC_OPERATIONS, translate_arithmetic),
    "MAXIMUM": translate_selection,
    "MINIMUM": translate_selection,
    "PRELU": translate_prelu,
    "QUANTIZE": translate_requantization,
    "RELU": translate_relu,
    "SOFTMAX": translate_softmax,
}
