"""Counts the bits that change at the engine's multipliers in the MyHDL model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from myhdl_accel.rtl.common.signals import Input


class ToggleMeter:
    def __init__(self, signals: Sequence[Input]) -> None:
        self.total = 0
        self._signals = signals
        self._masks = [(1 << len(signal)) - 1 for signal in signals]
        self._values = [*map(int, signals)]

    def sample(self) -> None:
        before, self._values = self._values, [*map(int, self._signals)]
        changes = zip(before, self._values, self._masks, strict=True)
        self.total += sum(((old ^ new) & mask).bit_count() for old, new, mask in changes)
