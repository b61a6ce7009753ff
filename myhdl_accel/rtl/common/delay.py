"""Registers and delay lines."""

from myhdl import always, always_seq, block, concat, instances

from myhdl_accel.rtl.common.interfaces import Interface, check_fits, check_widths, get_signals
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like, unsigned
from myhdl_accel.rtl.common.wiring import connect, extract, pack, unpack


@block
def register(clk: Input, source: Input, sink: Output, reset: Input | None = None) -> Instances:
    """One cycle of delay. Give a reset to control signals only."""
    check_fits(source, sink)

    @(always(clk.posedge) if reset is None else always_seq(clk.posedge, reset))
    def sample_source() -> None:
        sink.next = source

    return sample_source


@block
def enable_register(clk: Input, enable: Input, source: Input, sink: Output) -> Instances:
    """A register that samples only while `enable` is high."""
    check_fits(source, sink)

    @always(clk.posedge)
    def sample_source() -> None:
        if enable:
            sink.next = source

    return sample_source


@block
def delay(
    clk: Input, source: Input, sink: Output, cycles: int, reset: Input | None = None
) -> Instances:
    """`sink` is `source`, `cycles` later."""
    if cycles == 0:
        return connect(source, sink)
    taps = (*(like(sink) for _ in range(cycles - 1)), sink)
    stages = []
    for previous, tap in zip((source, *taps), taps, strict=False):
        stages.append(register(clk, previous, tap, reset))
    return stages


@block
def interface_delay(
    clk: Input,
    source: Interface[Input],
    sink: Interface[Output],
    cycles: int,
    reset: Input | None = None,
) -> Instances:
    """Each member of `sink` is that of `source`, `cycles` later."""
    check_widths("sink", sink, source)
    bits = sum(map(len, get_signals(source)))
    packed, delayed = unsigned(bits), unsigned(bits)
    packer = pack(get_signals(source), packed)
    stages = delay(clk, packed, delayed, cycles, reset)
    unpacker = unpack(delayed, get_signals(sink))
    return instances()


@block
def gated_shift_register(
    clk: Input, enable: Input, source: Input, sink: Output, cycles: int, reset: Input | None = None
) -> Instances:
    """`sink` is `source`, `cycles` enabled cycles later."""
    if cycles == 0:
        return connect(source, sink)
    if cycles == 1 and reset is None:
        return enable_register(clk, enable, source, sink)
    bits = len(source)
    shifted_bits = bits * (cycles - 1)
    stages = unsigned(bits * cycles)

    @(always(clk.posedge) if reset is None else always_seq(clk.posedge, reset))
    def shift_stages() -> None:
        if enable:
            stages.next = concat(stages[shifted_bits:], source[bits:])

    return shift_stages, extract(stages, shifted_bits, sink)


@block
def gated_bundle_delay(
    clk: Input,
    enable: Input,
    sources: tuple[Input, ...],
    sinks: tuple[Output, ...],
    cycles: int,
    reset: Input | None = None,
) -> Instances:
    """Each of `sinks` is the same element of `sources`, `cycles` enabled cycles later."""
    check_widths("sinks", sinks, sources)
    bits = sum(map(len, sources))
    packed, delayed = unsigned(bits), unsigned(bits)
    packer = pack(sources, packed)
    stages = gated_shift_register(clk, enable, packed, delayed, cycles, reset)
    unpacker = unpack(delayed, sinks)
    return instances()
