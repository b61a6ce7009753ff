"""The floating-point adder and multipliers equal NumPy bit for bit, NaN payloads aside."""

import itertools
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

from myhdl_accel.rtl.arithmetic.floating_point.adder import float_adder
from myhdl_accel.rtl.arithmetic.floating_point.multiplier import float_multiplier
from myhdl_accel.rtl.common.signals import signed, unsigned
from myhdl_accel.spec.arithmetic import FLOAT_ADDER_LATENCY, get_product_latency
from myhdl_accel.spec.formats import BINARY32, FLOAT_FORMATS
from tests.support.floats import decode_bits, get_canonical_bits
from tests.support.replay import Device, record

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclass
class OperatorPorts:
    a: object
    b: object
    result: object


def list_directed_operands(encoding):
    """Zero, the subnormal boundary, ties around 1, overflow, infinity and NaN, of both signs."""
    limits, dtype = ml_dtypes.finfo(encoding.dtype_name), np.dtype(encoding.dtype_name)
    tiny, normal, epsilon = map(float, (limits.smallest_subnormal, limits.tiny, limits.eps))
    magnitudes = [0, tiny, 3 * tiny, normal - tiny, normal, epsilon / 2, 0.5, 1 - epsilon / 2, 1]
    magnitudes += [1 + epsilon, 1.5, float(limits.max) * epsilon / 4, limits.max, np.inf, np.nan]
    values = np.array([float(x) * sign for x in magnitudes for sign in (1, -1)]).astype(dtype)
    return values.view(f"u{dtype.itemsize}").tolist()


def run_operator(build, operand_bits, pairs, latency, directory):
    """The float32 result for each pair, equal in MyHDL, Verilog and VHDL."""
    results = []

    def bench(ports):
        for ports.a.next, ports.b.next in [*pairs, *pairs[:latency]]:
            yield
            results.append(int(ports.result))

    device = Device(
        lambda: OperatorPorts(unsigned(operand_bits), unsigned(operand_bits), signed(32)),
        build,
        ("a", "b"),
    )
    record(device, bench, {"result": lambda *_: len(results) > latency}).replay(directory)
    return np.array(results[latency:], np.int32).view(np.float32)


def test_directed_sums(tmp_path):
    pairs = list(itertools.product(list_directed_operands(BINARY32), repeat=2))
    actual = run_operator(
        lambda clk, reset, ports: float_adder(clk, ports.a, ports.b, ports.result),
        32,
        pairs,
        FLOAT_ADDER_LATENCY,
        tmp_path,
    )
    expected = np.add(*decode_bits(pairs, BINARY32).T)
    np.testing.assert_array_equal(get_canonical_bits(actual), get_canonical_bits(expected))


@pytest.mark.parametrize(
    ("name", "target"), [("fp16", "xilinx"), ("bf16", "ecp5"), ("fp32", "generic")]
)
def test_directed_products_and_padding(name, target, tmp_path):
    encoding = FLOAT_FORMATS[name]
    operands = list_directed_operands(encoding)
    present = [bits | 1 << encoding.bits for bits in operands]
    pairs = list(itertools.product(present, present[::3]))
    padded_pairs = [(0, bits) for bits in present[-4:]] + [(bits, 0) for bits in present[-4:]]
    actual = run_operator(
        lambda clk, reset, ports: float_multiplier(
            clk, ports.a, ports.b, ports.result, encoding, target
        ),
        encoding.bits + 1,
        pairs + padded_pairs,
        get_product_latency(encoding, target),
        tmp_path,
    )
    products = np.multiply(*decode_bits(pairs, encoding).T)
    expected = np.append(products, np.zeros(len(padded_pairs), np.float32))
    np.testing.assert_array_equal(get_canonical_bits(actual), get_canonical_bits(expected))
