"""The ONNX operators that the front end translates, by class."""

from typing import NamedTuple

from myhdl_accel.frontends.onnx.nodes import DEQUANTIZE, QUANTIZE

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
BINARY = ("Add", "Sub", "Mul", "Max", "Min", "Sum")
POOLS = ("MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
REDUCTIONS = ("ReduceMean", "ReduceSum", "ReduceMax")
NORMALIZATIONS = ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
ACTIVATIONS = ("Relu", "Clip")
QLINEAR_ACTIVATIONS = ("QLinearSigmoid", "QLinearLeakyRelu")
AFFINE = ("Add", "Sub", "Mul", "Div", "BatchNormalization")
"""With one variable input, each computes x * factor + offset."""

PERMUTATIONS = (
    *("Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Identity"),
    *("DepthToSpace", "SpaceToDepth"),
)
"""The output has each element of the first input exactly once."""
SELECTIONS = (*PERMUTATIONS, "Slice", "Split", "Gather", "Expand", "Tile", "Resize")
"""Each output element is a copy of an element of the first input (Resize: in nearest mode)."""

ELEMENTWISE = frozenset(
    "Abs Add Atan Ceil Celu Clip Cos Div Elu Erf Exp FastGelu Floor Gelu HardSigmoid HardSwish "
    "LeakyRelu Log Max Min Mish Mul Neg Pow PRelu QuickGelu Reciprocal Relu Round Selu Sigmoid "
    "Sign Sin Softplus Softsign Sqrt Sub Swish Tanh ThresholdedRelu".split()
)

QDQ_OPERAND_COUNTS = {
    **dict.fromkeys(PRODUCTS, 2),
    **dict.fromkeys((*BINARY, "Concat"), None),
    **dict.fromkeys((*POOLS, *REDUCTIONS, *NORMALIZATIONS, "Softmax", "PRelu", "Pad"), 1),
}
"""Float operators that are translated between DequantizeLinear and QuantizeLinear, with the
number of leading inputs that must be dequantised (None: all). The others are parameters."""

TYPE_PRESERVING = frozenset(
    (*QDQ_OPERAND_COUNTS, *SELECTIONS, *ELEMENTWISE, "BatchNormalization", "Dropout")
)
"""The first output has the type of the first input."""

type InputIndices = tuple[int | None, int | None, int | None]
"""Of an operand's values, scale and zero point among a node's inputs."""


class Signature(NamedTuple):
    """The inputs of an operator that takes integers."""

    kind: str
    operands: tuple[InputIndices, ...]
    output: tuple[int | None, int | None] = (None, None)
    """The indices of the output's scale and zero point."""


_FIRST, _SECOND = (0, 1, 2), (3, 4, 5)
_INTEGER_PAIR = ((0, None, 2), (1, None, 3))

SIGNATURES = {
    "ConvInteger": Signature("Conv", _INTEGER_PAIR),
    "MatMulInteger": Signature("MatMul", _INTEGER_PAIR),
    "QLinearConv": Signature("Conv", (_FIRST, _SECOND, (8, None, None)), (6, 7)),
    "QLinearMatMul": Signature("MatMul", (_FIRST, _SECOND), (6, 7)),
    "QGemm": Signature("Gemm", (_FIRST, _SECOND, (6, None, None)), (7, 8)),
    "QLinearAdd": Signature("Add", (_FIRST, _SECOND), (6, 7)),
    "QLinearMul": Signature("Mul", (_FIRST, _SECOND), (6, 7)),
    "QLinearAveragePool": Signature("AveragePool", (_FIRST,), (3, 4)),
    "QLinearGlobalAveragePool": Signature("GlobalAveragePool", (_FIRST,), (3, 4)),
    "QLinearSoftmax": Signature("Softmax", (_FIRST,), (3, 4)),
    **{kind: Signature(kind, ((0, None, None),)) for kind in ("MaxPool", "Pad", *SELECTIONS)},
}

VALIDATED = frozenset(
    (*SIGNATURES, *TYPE_PRESERVING, *QLINEAR_ACTIVATIONS, QUANTIZE, DEQUANTIZE, "Cast", "Shape")
)
"""Operators whose nodes the front end inspects. onnxruntime validates the others."""
