"""Vendor primitives that synthesis uses in place of a block. Simulators run the block itself."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from myhdl_accel.rtl.common.signals import Input, Instances

type PinSource = int | tuple[Input, int]
"""A constant level, or a port of the block and the index of one of its bits."""


class Primitive(NamedTuple):
    """An instance of a vendor's cell. Output pins that are not in `pins` stay open."""

    cell: str
    parameters: Mapping[str, str | int]
    pins: Mapping[str, PinSource]


def map_bus(prefix: str, signal: Input, bits: range, first_pin: int = 0) -> dict[str, PinSource]:
    """Consecutive pins for those of `bits` that `signal` has."""
    pins = enumerate(bits, first_pin)
    return {f"{prefix}{pin}": (signal, bit) for pin, bit in pins if bit < len(signal)}


def ground_bus(prefix: str, pin_count: int) -> dict[str, PinSource]:
    return {f"{prefix}{pin}": 0 for pin in range(pin_count)}


def bind_primitives(instance: Instances, primitives: Iterable[Primitive]) -> Instances:
    """`instance` holds one other block and no process, so that all its outputs are wires."""
    instance.primitives = tuple(primitives)
    return instance
