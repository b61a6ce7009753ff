"""The multiplier block, for every target."""

from dataclasses import dataclass
from itertools import product

import pytest

from myhdl_accel.rtl.arithmetic.multiplier import multiplier
from myhdl_accel.rtl.common.signals import flag, signed, unsigned
from myhdl_accel.spec.arithmetic import get_multiplier_latency
from tests.support.replay import Device, record


@dataclass
class MultiplierPorts:
    a: object
    b: object
    p: object


@pytest.mark.parametrize("bits", [9, 18])
@pytest.mark.parametrize("target", ["generic", "ecp5", "ice40", "xilinx"])
def test_extreme_products_come_after_the_stated_latency(target, bits, tmp_path):
    half, latency = 1 << bits - 1, get_multiplier_latency(target)
    pairs = [*product((-half, -1, 0, 1, half - 1), repeat=2)]
    actual = []

    def bench(ports):
        for ports.a.next, ports.b.next in [*pairs, *pairs[:latency]]:
            yield
            actual.append(int(ports.p))

    device = Device(
        lambda: MultiplierPorts(a=signed(bits), b=signed(bits), p=signed(2 * bits)),
        lambda clk, reset, ports: multiplier(clk, ports.a, ports.b, ports.p, target),
        ("a", "b"),
    )
    record(device, bench, {"p": lambda ports, name: len(actual) > latency}).replay(tmp_path)
    assert actual[latency:] == [a * b for a, b in pairs]
    for name in ("replayed.v", "replayed.vhd"):
        assert ("MULT18X18D" in (tmp_path / name).read_text()) == (target == "ecp5")


@pytest.mark.parametrize("operand", [unsigned(8), signed(19)], ids=["unsigned", "too wide"])
def test_an_operand_that_a_dsp_block_cannot_take_is_refused(operand):
    with pytest.raises(ValueError, match="signed and at most 18 bits wide, not from"):
        multiplier(flag(), signed(8), operand, signed(36), "generic")
