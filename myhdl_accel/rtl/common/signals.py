"""Signal constructors, and the types that give a block's parameters their directions."""

from typing import TYPE_CHECKING, Any

from myhdl import ResetSignal, Signal, SignalType, intbv, modbv

type Instances = Any
"""What a block returns."""


class Input:
    """The type of a signal that a block may only read. mypy rejects an assignment to `next`."""

    if TYPE_CHECKING:
        val: Any
        min: int
        max: int
        posedge: Any

        def signed(self) -> Any: ...
        def __len__(self) -> int: ...
        def __index__(self) -> int: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __invert__(self) -> Any: ...
        def __neg__(self) -> Any: ...
        def __add__(self, other: Any) -> Any: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
        __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__


class Output(Input):
    """The type of a signal that a block drives, and may also read."""

    if TYPE_CHECKING:
        next: Any


class KeptSignal(SignalType):
    """A signal that has Yosys's `keep` attribute in the Verilog. Other tools do not see that."""

    __slots__ = ()


def flag(initial: bool = False) -> Output:
    """A one-bit signal."""
    return Signal(initial)


def unsigned(bits: int, initial: int = 0) -> Output:
    """An unsigned signal that wraps, as the converted HDL does."""
    return Signal(modbv(initial)[bits:])


def signed(bits: int) -> Output:
    """A signed signal. It never wraps: narrow a value with `t[bits:].signed()` first."""
    return Signal(intbv(0, min=-(1 << bits - 1), max=1 << bits - 1))


def synchronous_reset(initial: bool = True) -> Output:
    """An active-high reset signal for `always_seq`."""
    return ResetSignal(initial, active=True, isasync=False)


def like(model: Input) -> Output:
    """A new signal of the same type as `model`, with the initial value 0."""
    if isinstance(model.val, bool):
        return flag()
    return signed(len(model)) if model.min < 0 else unsigned(len(model))
