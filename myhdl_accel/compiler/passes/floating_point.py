"""What a floating-point design runs: products and convolutions, with a bias and ReLU."""

import numpy as np

from myhdl_accel.compiler.passes.fusion import FusedOperator
from myhdl_accel.ir.epilogue import Epilogue
from myhdl_accel.ir.floats import Summation
from myhdl_accel.ir.graph import Graph
from myhdl_accel.ir.operators import Convolution, MatMul
from myhdl_accel.ir.tensor import collapse_uniform_axes
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import UnsupportedOnDeviceError


def check_float_operators(graph: Graph) -> None:
    for operator in graph.operators:
        if not isinstance(operator, MatMul | Convolution):
            raise UnsupportedOnDeviceError("a floating-point design runs only products")
        is_scaled = operator.rescale is not None and np.any(np.not_equal(operator.rescale, 1))
        if is_scaled or operator.addend or operator.clamp not in ((None, None), (0, None)):
            raise UnsupportedOnDeviceError(
                "a floating-point design follows a product only with a bias and ReLU"
            )
        channel_count = max(operator.output.shape[-2 if isinstance(operator, MatMul) else -1 :])
        bias = collapse_uniform_axes(operator.bias)
        if bias.size > channel_count or bias.size not in (1, *bias.shape[-2:]):
            raise UnsupportedOnDeviceError(
                "a floating-point design takes a bias for each row or for each column, not both"
            )


def get_summation(design: Design) -> Summation | None:
    """None for integers, whose sums do not depend on the order."""
    shape = design.shape
    return Summation(shape.vector, shape.has_adder_tree) if design.float_format else None


def build_float_epilogue(fused: FusedOperator) -> Epilogue | None:
    """None if the sums are the result."""
    anchor = fused.anchor
    bias = collapse_uniform_axes(np.asarray(anchor.bias, np.float32)).reshape(-1)
    if not bias.any() and anchor.clamp[0] is None and fused.output.dtype == np.float32:
        return None
    return Epilogue(bias, low=anchor.clamp[0])
