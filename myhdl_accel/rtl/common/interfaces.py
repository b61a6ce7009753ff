"""Base classes of the interfaces between blocks: named signals, each with a direction.

A subclass declares each member once, in its constructor. That gives the Python type, the HDL ports
(`rows.valid` is the port `rows_valid`) and the names in a trace:

    class Rows(Stream[Forward, Backward]):
        def __init__(self, bits: int) -> None:
            super().__init__()
            self.data = self.forward(unsigned(bits))

A block states its side in the parameter's annotation, with the direction of the forward members
and then that of the backward members. The source takes `Rows[Output, Input]`, the sink
`Rows[Input, Output]` and a monitor `Rows[Input, Input]`. mypy checks each process against the
annotation, and `hdl.checks` checks the elaborated design.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from myhdl_accel.rtl.common.signals import Input, Output, flag, like

# Covariant, so that the block that creates an interface can pass it to either side.
Forward = TypeVar("Forward", bound=Input, covariant=True, default=Output)
Backward = TypeVar("Backward", bound=Input, covariant=True, default=Output)


class WiringError(ValueError):
    """A connection has a wrong width or direction, no driver, or two drivers."""


@dataclass(frozen=True)
class _BackwardMember:
    signal: Output


class Interface(Generic[Forward]):
    """Signals that all flow from one block to others. `vars` gives the members in order."""

    __slots__ = ("__dict__", "__orig_class__", "backward_names")
    backward_names: set[str]

    def __new__(cls, *_: Any, **__: Any) -> Any:
        interface = super().__new__(cls)
        object.__setattr__(interface, "backward_names", set())
        return interface

    def forward(self, signal: Output) -> Forward:
        """Declare a member that the source drives."""
        return cast(Forward, signal)

    def __setattr__(self, name: str, member: Any) -> None:
        if name in vars(self):
            raise WiringError(f"{type(self).__name__}.{name} cannot be replaced; use connect")
        if isinstance(member, _BackwardMember):
            self.backward_names.add(name)
            member = member.signal
        super().__setattr__(name, member)


class Duplex(Interface[Forward], Generic[Forward, Backward]):
    """An interface with members in both directions."""

    def backward(self, signal: Output) -> Backward:
        """Declare a member that the sink drives."""
        return cast(Backward, _BackwardMember(signal))


class Stream(Duplex[Forward, Backward]):
    """A payload with a handshake.

    A transfer happens at a clock edge at which `valid` and `ready` are both high. Once the source
    raises `valid`, it holds that and the payload until the transfer. `ready` may depend on `valid`,
    but `valid` never depends on `ready`.
    """

    def __init__(self) -> None:
        self.valid = self.forward(flag())
        self.ready = self.backward(flag())


def iterate_members(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each signal of an interface with its port name, through nested interfaces and tuples."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from iterate_members(item, f"{path}_{index}")
    elif hasattr(value, "__dict__") and not hasattr(value, "val"):
        for name, member in vars(value).items():
            yield from iterate_members(member, f"{path}_{name}" if path else name)
    else:
        yield path, value


def get_signals[Direction: Input](interface: Interface[Direction]) -> tuple[Direction, ...]:
    return tuple(signal for _, signal in iterate_members(interface))


def get_payload[Direction: Input](stream: Stream[Direction, Input]) -> dict[str, Direction]:
    """The members of `stream` but the handshake, by name."""
    members = iterate_members(stream)
    return {name: signal for name, signal in members if name not in ("valid", "ready")}


def clone_interface(model: Any) -> Any:
    """A new interface with the class and the widths of `model`."""
    if isinstance(model, tuple):
        return tuple(map(clone_interface, model))
    if hasattr(model, "val"):
        return like(model)
    clone = model.__new__(type(model))
    if isinstance(model, Interface):
        clone.backward_names.update(model.backward_names)
    vars(clone).update({name: clone_interface(member) for name, member in vars(model).items()})
    return clone


def check_widths(name: str, actual: Any, expected: Any) -> None:
    """Raise WiringError unless two signals or interfaces have equal members and widths."""
    actual_widths, expected_widths = (
        {path: len(signal) for path, signal in iterate_members(value, name)}
        for value in (actual, expected)
    )
    for path in actual_widths | expected_widths:
        actual_bits, expected_bits = actual_widths.get(path, 0), expected_widths.get(path, 0)
        if actual_bits != expected_bits:
            raise WiringError(f"{path} has {actual_bits} bits, expected {expected_bits}")


def check_fits(source: Input, sink: Input) -> None:
    """Raise WiringError if a copy from `source` to `sink` would truncate."""
    if len(source) > len(sink):
        raise WiringError(f"source has {len(source)} bits, and sink only {len(sink)}")
