"""The nets that stand for MyHDL's signals, and for its lists of signals."""

from collections.abc import Mapping
from typing import Any

from myhdl import EnumItemType, SignalType, intbv, modbv

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.netlist import BIT, Net, Type
from myhdl_accel.rtl.common.signals import KeptSignal


def get_type(value: Any) -> Type:
    """The type of a signal's or a variable's value."""
    if isinstance(value, bool):
        return BIT
    if isinstance(value, EnumItemType):
        return Type(internals.get_enum_width(value))
    if not isinstance(value, intbv) or not len(value):
        raise ConversionError(f"{value!r} has no bit width: use a bool, an enum or a sized intbv")
    size = Type(len(value), value.min is not None and value.min < 0)
    if isinstance(value, modbv) and (value.min, value.max - 1) != (size.minimum, size.maximum):
        raise ConversionError(
            f"a modbv must span a whole number of bits, not min={value.min} to max={value.max}"
        )
    return size


def create_net(name: str, signal: Any) -> Net:
    """`signal` is a signal, or the list of a memory's words."""
    words = signal if isinstance(signal, list) else [signal]
    initial = [internals.get_initial_value(word) for word in list.__iter__(words)]
    size = get_type(initial[0])
    if any(get_type(value) != size for value in initial):
        raise ConversionError("all words of a memory must have one type")
    depth = len(words) if words is signal else 0
    states = internals.list_states(initial[0]) if isinstance(initial[0], EnumItemType) else ()
    padding = (0,) * (len(words) - len(initial))
    return Net(
        name,
        size,
        depth,
        initial=(*map(int, initial), *padding),
        states=states,
        keep=isinstance(signal, KeptSignal),
    )


def is_signal_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], SignalType)


class SignalTable:
    """Numbers the signals of one process. Each net's name is its index in `signals`."""

    def __init__(self, memories: Mapping[int, Any]) -> None:
        self.memories = memories
        self.signals: list[Any] = []
        self.nets: dict[int, Net] = {}

    def is_memory(self, value: Any) -> bool:
        return id(value) in self.memories

    def get_net(self, signal: Any) -> Net:
        if id(signal) not in self.nets:
            self.nets[id(signal)] = create_net(str(len(self.signals)), signal)
            self.signals.append(signal)
        return self.nets[id(signal)]
