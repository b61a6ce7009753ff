"""The arithmetic from which every engine builds its dot products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from myhdl_accel.rtl.arithmetic.adder import adder
from myhdl_accel.rtl.arithmetic.floating_point.adder import float_adder
from myhdl_accel.rtl.arithmetic.floating_point.multiplier import float_multiplier
from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.signals import Input, Instances, Output, signed
from myhdl_accel.spec.arithmetic import get_adder_latency
from myhdl_accel.spec.formats import NumberFormats

type BinaryOperator = Callable[[Input, Input, Input, Output], Instances]
"""A pipelined block `(clk, a, b, result)` that never stalls."""


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """The signals and the operators of a design's number formats, on its target.

    Every signal is signed. That of a float only carries its bits.
    """

    formats: NumberFormats
    target: str

    def make_held_signal(self) -> Output:
        return signed(self.formats.held.bits)

    def make_streamed_signal(self) -> Output:
        return signed(self.formats.streamed.bits)

    def make_sum_signal(self) -> Output:
        """A signal for a product, or for a sum of a tile's products."""
        return signed(self.formats.engine_sum.bits)

    @property
    def multiplier(self) -> BinaryOperator:
        if encoding := self.formats.held.encoding:
            return partial(float_multiplier, encoding=encoding, target=self.target)
        return partial(multiplier, target=self.target)

    @property
    def adder(self) -> BinaryOperator:
        return float_adder if self.formats.engine_sum.encoding else adder

    @property
    def adder_latency(self) -> int:
        return get_adder_latency(self.formats.engine_sum.encoding)
