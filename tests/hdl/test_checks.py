"""Elaboration refuses wiring that contradicts a block's annotations, and so does mypy."""

import subprocess
import sys
from pathlib import Path

import pytest
from myhdl import block

from myhdl_accel.hdl.checks import check_wiring
from myhdl_accel.rtl.common.axi import LiteReadDataChannel, ReadDataChannel
from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.fifo import fifo, skid_buffer
from myhdl_accel.rtl.common.interfaces import WiringError
from myhdl_accel.rtl.common.signals import Input, Output, flag, synchronous_reset, unsigned
from myhdl_accel.rtl.common.wiring import connect


@block
def two_drivers(source: Input, sink: Output):
    return connect(source, sink), connect(source, sink)


@block
def undriven_output(source: Input, sink: Output, forgotten: Output):
    return connect(source, sink)


@block
def reversed_buffer(
    source: LiteReadDataChannel[Input, Output], sink: LiteReadDataChannel[Output, Input]
):
    return skid_buffer(flag(), synchronous_reset(), sink, source)


@block
def driven_input(source: Input, sink: Input):
    return connect(source, sink)


@pytest.mark.parametrize(
    ("elaborate", "message"),
    [
        (lambda: two_drivers(flag(), flag()), "two_drivers.connect.* drive the same signal"),
        (lambda: undriven_output(flag(), flag(), flag()), "output forgotten of .* has no driver"),
        (lambda: driven_input(flag(), flag()), "drives input sink of driven_input"),
        (
            lambda: reversed_buffer(LiteReadDataChannel(), LiteReadDataChannel()),
            "drives input source.data of reversed_buffer",
        ),
        (lambda: register(flag(), unsigned(9), unsigned(8)), "source has 9 bits, and sink only 8"),
        (
            lambda: fifo(flag(), synchronous_reset(), ReadDataChannel(32), ReadDataChannel(64), 4),
            "sink_data has 64 bits, expected 32",
        ),
    ],
)
def test_wrong_wiring_is_refused(elaborate, message):
    with pytest.raises(WiringError, match=message):
        check_wiring(elaborate())


def test_an_interface_member_cannot_be_replaced():
    with pytest.raises(WiringError, match=r"ReadDataChannel\.data cannot be replaced"):
        ReadDataChannel(32).data = unsigned(32)


def test_mypy_refuses_a_wrong_direction_and_an_unknown_member(tmp_path):
    source = """
from myhdl_accel.rtl.common.interfaces import Stream
from myhdl_accel.rtl.common.signals import Input, Output

def sink(stream: Stream[Input, Output]) -> None:
    stream.ready.next = True
    stream.valid.next = True
    stream.vaild
"""
    command = [
        sys.executable,
        "-m",
        "mypy",
        f"--cache-dir={tmp_path}",
        "--config-file=",
        "-c",
        source,
    ]
    command.append("--ignore-missing-imports")
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    errors = [line for line in result.stdout.splitlines() if line.startswith("<string>")]
    assert [error.split(":")[1] for error in errors] == ["7", "8"], result.stdout
