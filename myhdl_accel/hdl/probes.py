"""The signals inside a design whose switching is counted."""

from collections.abc import Iterator

from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.signals import Input, Instances
from myhdl_accel.rtl.engines.registry import engine


def list_multiplier_inputs(instance: Instances) -> list[Input]:
    """Both operands of each of the engine's multipliers. One that is shared is listed for each."""
    units = (
        unit for each in _find_blocks(instance, engine) for unit in _find_blocks(each, multiplier)
    )
    return [operand for unit in units for operand in unit.args[1:3]]


def _find_blocks(instance: Instances, kind: Instances) -> Iterator[Instances]:
    if getattr(instance, "func", None) is kind.func:
        yield instance
    else:
        for sub in getattr(instance, "subs", ()):
            yield from _find_blocks(sub, kind)
