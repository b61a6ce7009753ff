"""The translation for each kind of fused operation."""

from collections.abc import Callable, Mapping

import numpy as np

from myhdl_accel.frontends.onnx.operators import BINARY, NORMALIZATIONS, REDUCTIONS, SELECTIONS
from myhdl_accel.frontends.onnx.translation import copies, elementwise, products, reductions, views
from myhdl_accel.frontends.onnx.translation.affine import translate_affine
from myhdl_accel.frontends.onnx.translation.context import TranslationContext
from myhdl_accel.frontends.onnx.translation.normalizations import (
    translate_normalization,
    translate_softmax,
)
from myhdl_accel.ir.tensor import Array, Tensor


def _translate_shape(context: TranslationContext) -> Array:
    """A shape is known before the values are, so Shape does not end a program."""
    name, constants = context.fused_op.main_node.input[0], context.graph.constants
    shape = tuple(constants[name].dims) if name in constants else context.builder.get_shape(name)
    return np.array(shape[context.get_attribute("start") : context.get_attribute("end")], np.int64)


TRANSLATIONS: Mapping[str, Callable[[TranslationContext], Tensor | Array | list[Tensor]]] = {
    **dict.fromkeys(("MatMul", "Gemm"), products.translate_matmul),
    **dict.fromkeys(("Conv", "ConvTranspose"), products.translate_convolution),
    **dict.fromkeys(("MaxPool", "AveragePool"), reductions.translate_pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), reductions.translate_global_pool),
    **dict.fromkeys(REDUCTIONS, reductions.translate_reduction),
    **dict.fromkeys(BINARY, elementwise.translate_binary),
    "PRelu": elementwise.translate_prelu,
    "Lookup": elementwise.translate_lookup,
    "Affine": translate_affine,
    **dict.fromkeys(SELECTIONS, views.translate_view),
    "Split": views.translate_split,
    "Concat": copies.translate_concat,
    "Pad": copies.translate_pad,
    "Gather": copies.translate_gather,
    "Resize": copies.translate_resize,
    "Softmax": translate_softmax,
    **dict.fromkeys(NORMALIZATIONS, translate_normalization),
    "Shape": _translate_shape,
}
