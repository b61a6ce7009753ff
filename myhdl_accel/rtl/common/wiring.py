"""Connections with no logic and no delay."""

from myhdl import ConcatSignal, always, always_comb, block

from myhdl_accel.rtl.common.interfaces import WiringError, check_fits
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, unsigned


@block
def connect(source: Input, sink: Output) -> Instances:
    """`sink` follows the value of `source`."""
    check_fits(source, sink)

    @always_comb
    def drive_sink() -> None:
        sink.next = source

    return drive_sink


@block
def extract(word: Input, low: int, part: Output) -> Instances:
    """`part` follows the bits of `word` from `low` up."""
    high = low + len(part)
    if high > len(word):
        raise WiringError(f"bits {low} to {high - 1} are outside a word of {len(word)} bits")

    if isinstance(part.val, bool):

        @always_comb
        def drive_part() -> None:
            part.next = word[low]

    elif part.min < 0:

        @always_comb
        def drive_part() -> None:
            part.next = word[high:low].signed()

    else:

        @always_comb
        def drive_part() -> None:
            part.next = word[high:low]

    return drive_part


@block
def unsigned_cast(source: Input, sink: Output) -> Instances:
    """The unsigned `sink` follows the bits of the signed `source`."""
    bits = len(source)

    @always_comb
    def drive_sink() -> None:
        sink.next = source[bits:]

    return drive_sink


@block
def pack(parts: tuple[Input, ...], word: Output) -> Instances:
    """`word` follows all the parts, the first in its lowest bits.

    Blocks take tuples of signals, because MyHDL turns a list into a memory.
    """
    if (bits := sum(map(len, parts))) > len(word):
        raise WiringError(f"parts of {bits} bits do not fit in a word of {len(word)} bits")
    casts, fields = [], []
    for part in parts:
        if isinstance(part.val, bool) or part.min >= 0:
            field = like(part)
            casts.append(connect(part, field))
        else:
            field = unsigned(len(part))
            casts.append(unsigned_cast(part, field))
        fields.append(field)
    joined = ConcatSignal(*reversed(fields)) if len(fields) > 1 else fields[0]
    return casts, connect(joined, word)


@block
def unpack(word: Input, parts: tuple[Output, ...]) -> Instances:
    """The parts follow the bits of `word`, the first from its lowest bits."""
    slices, low = [], 0
    for part in parts:
        slices.append(extract(word, low, part))
        low += len(part)
    return slices


@block
def tie_low(clk: Input, sink: Output) -> Instances:
    """`sink` is 0 from the first clock edge. Synthesis reduces the register to a constant."""

    @always(clk.posedge)
    def drive_sink() -> None:
        sink.next = 0

    return drive_sink


@block
def tie_high(clk: Input, sink: Output) -> Instances:
    """The flag `sink` is high from the first clock edge."""

    @always(clk.posedge)
    def drive_sink() -> None:
        sink.next = True

    return drive_sink
