"""Every rewrite of a layer. The scheduler keeps one only if it saves estimated cycles."""

from collections.abc import Callable, Iterator

from myhdl_accel.compiler.mappings.depthwise import expand_channel_multiplier
from myhdl_accel.compiler.rewrites.banded_weights import pack_pixels_as_channels
from myhdl_accel.compiler.rewrites.batch_as_columns import use_batch_as_columns
from myhdl_accel.compiler.rewrites.channel_blocks import use_channel_blocks_as_lines
from myhdl_accel.compiler.rewrites.kernel_rows import gather_kernel_rows
from myhdl_accel.compiler.rewrites.long_maximum import split_long_maximum
from myhdl_accel.compiler.rewrites.narrow_pooling import pool_whole_lines, sum_on_engine
from myhdl_accel.compiler.rewrites.repeated_rows import repeat_broadcast_row
from myhdl_accel.compiler.rewrites.separable_maximum import separate_maximum
from myhdl_accel.compiler.rewrites.wide_rows import reshape_to_wide_rows
from myhdl_accel.ir.layers import Layer
from myhdl_accel.spec.design import Design

type Rewrite = Callable[[Design, Layer], Iterator[list[Layer]]]
"""Yields lists of layers that write the same results. Later rewrites apply to those in turn."""

REWRITES: list[Rewrite] = [
    reshape_to_wide_rows,
    repeat_broadcast_row,
    split_long_maximum,
    separate_maximum,
    pool_whole_lines,
    use_channel_blocks_as_lines,
    sum_on_engine,
    expand_channel_multiplier,
    use_batch_as_columns,
    gather_kernel_rows,
    pack_pixels_as_channels,
]
