"""The replay must pass a correct block and catch HDL that differs from the model."""

from types import SimpleNamespace

import pytest
from myhdl import always, always_comb, block

from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.signals import signed, unsigned
from tests.support.replay import LANGUAGES, RESET, Device, record


@block
def lost_carry(source, sink):
    @always_comb
    def average():
        sink.next = (source + source) >> 1

    sink.driven = "wire"
    return average


lost_carry.verilog_code = "assign $sink = ($source + $source) >> 1;"
lost_carry.vhdl_code = "$sink <= shift_right($source + $source, 1);"


@block
def counter_without_reset(clk, source, sink):
    @always(clk.posedge)
    def count():
        sink.next = sink + source

    return count


def create_device(build, kind=unsigned):
    return Device(lambda: SimpleNamespace(source=kind(4), sink=kind(4)), build, ("source",))


def sweep_source(ports):
    for value in range(ports.source.min, ports.source.max):
        ports.source.next = value
        yield


def test_a_correct_block_passes(tmp_path):
    def bench(ports):
        yield from sweep_source(ports)
        assert ports.sink == 6
        yield RESET
        yield
        assert ports.sink == 0

    correct = create_device(
        lambda clk, reset, ports: register(clk, ports.source, ports.sink, reset), signed
    )
    record(correct, bench).replay(tmp_path)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_lost_carry_is_caught(language, tmp_path):
    recording = record(
        create_device(lambda _, __, ports: lost_carry(ports.source, ports.sink)), sweep_source
    )
    with pytest.raises(AssertionError, match="cycle 9: sink is 0000, but 1000"):
        recording.replay(tmp_path, [language])


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_unknown_bit_fails_only_where_it_matters(language, tmp_path):
    unknown = create_device(
        lambda clk, _, ports: counter_without_reset(clk, ports.source, ports.sink)
    )
    record(unknown, sweep_source, when={"sink": lambda ports, name: False}).replay(
        tmp_path, [language]
    )
    with pytest.raises(AssertionError, match=r"cycle 1: sink is [xXU]{4}"):
        record(unknown, sweep_source).replay(tmp_path, [language])
