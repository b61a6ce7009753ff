"""The rows of a waveform view. Each engine lists its own in `rtl/engines/NAME/view.py`."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple


class Role(Enum):
    """What a signal carries, which selects its colour."""

    CONTROL = auto()
    HELD = auto()
    STREAMED = auto()
    RESULT = auto()


class Row(NamedTuple):
    label: str
    block: str
    """The name of a block function. The row shows a signal of its first instance."""
    signal: str
    role: Role = Role.CONTROL
    bits: range | None = None
    """A field of the signal. One that holds an operand starts at bit 0."""


type View = Mapping[str, Sequence[Row]]
"""The rows under each heading."""
