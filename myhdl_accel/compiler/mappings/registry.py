"""Every way to run a layer. The scheduler takes the one with the fewest estimated cycles."""

from collections.abc import Callable, Iterator

from myhdl_accel.compiler.mappings.depthwise import map_depthwise
from myhdl_accel.compiler.mappings.direct_convolution import map_direct_convolution
from myhdl_accel.compiler.mappings.implicit_im2col import map_implicit_im2col
from myhdl_accel.compiler.mappings.mapping import Mapping
from myhdl_accel.compiler.mappings.matmul import map_matmul
from myhdl_accel.compiler.mappings.pooling import map_narrow_global_sum, map_pooling
from myhdl_accel.compiler.mappings.row_sweeps import map_row_sweeps
from myhdl_accel.ir.layers import Layer
from myhdl_accel.spec.design import Design

MAPPINGS: list[Callable[[Design, Layer], Iterator[Mapping]]] = [
    map_matmul,
    map_pooling,
    map_row_sweeps,
    map_narrow_global_sum,
    map_direct_convolution,
    map_depthwise,
    map_implicit_im2col,
]
"""Each yields loop nests for the layers that it applies to. The earlier one wins a tie."""
