"""Ten million random operand pairs through the adder and each multiplier, in Verilator."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from myhdl import always_comb, block, concat

from myhdl_accel.hdl.conversion import convert_block
from myhdl_accel.hdl.internals import isolate_simulation
from myhdl_accel.rtl.arithmetic.floating_point.adder import float_adder
from myhdl_accel.rtl.arithmetic.floating_point.multiplier import float_multiplier
from myhdl_accel.rtl.common.signals import flag, signed, unsigned
from myhdl_accel.spec.arithmetic import FLOAT_ADDER_LATENCY, get_product_latency
from myhdl_accel.spec.formats import BINARY32, FLOAT_FORMATS
from tests.support.floats import decode_bits, draw_float_bits, get_canonical_bits

BATCH_SIZE, BATCH_COUNT, FLUSH_CYCLES = 1_000_000, 10, 16


@block
def top_bits_multiplier(clk, a, b, product, encoding):
    """Its operands are the top bits of `a` and `b`."""
    low = 32 - encoding.bits
    a_lane, b_lane = unsigned(encoding.bits + 1), unsigned(encoding.bits + 1)
    multiplier = float_multiplier(clk, a_lane, b_lane, product, encoding, "generic")

    @always_comb
    def drive_lanes():
        a_lane.next = concat(True, a[32:low])
        b_lane.next = concat(True, b[32:low])

    return multiplier, drive_lanes


@block
def float_operators(clk, a, b, total, products):
    multipliers = [
        top_bits_multiplier(clk, a, b, product, encoding)
        for product, encoding in zip(products, FLOAT_FORMATS.values(), strict=True)
    ]
    return multipliers, float_adder(clk, a, b, total)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ten_million_pairs_equal_numpy(tmp_path):
    with isolate_simulation():
        products = tuple(signed(32) for _ in FLOAT_FORMATS)
        top = float_operators(flag(), unsigned(32), unsigned(32), signed(32), products)
        files = convert_block(top, "verilog", tmp_path, "float_operators").files
    main = Path(__file__).with_name("float_operators.cpp")
    build = [
        "verilator",
        "--cc",
        "--exe",
        "--build",
        "--top-module",
        "float_operators",
        "-o",
        "run",
    ]
    subprocess.run([*build, *files, main], cwd=tmp_path, check=True, capture_output=True)
    rng = np.random.default_rng(0)
    for _ in range(BATCH_COUNT):
        words = draw_float_bits(rng, (BATCH_SIZE + FLUSH_CYCLES, 2), BINARY32).astype(np.uint32)
        # Half of the pairs have near magnitudes, so that their sums round or cancel.
        near = words[::2]
        shifts = rng.integers(4, 32, len(near), np.uint32)
        near[:, 1] = near[:, 0] ^ near[:, 1] >> shifts ^ near[:, 1] << 31
        output = subprocess.check_output(tmp_path / "obj_dir/run", input=words.tobytes())
        results = np.frombuffer(output, np.float32).reshape(-1, 4).T
        pairs = words[:BATCH_SIZE].T
        checks = [(np.add(*decode_bits(pairs, BINARY32)), FLOAT_ADDER_LATENCY)]
        for encoding in FLOAT_FORMATS.values():
            operands = decode_bits(pairs >> 32 - encoding.bits, encoding)
            checks.append((np.multiply(*operands), get_product_latency(encoding, "generic")))
        for actual, (expected, latency) in zip(results, checks, strict=True):
            aligned = actual[latency - 1 :][:BATCH_SIZE]
            wrong = get_canonical_bits(aligned) != get_canonical_bits(expected)
            assert not wrong.any(), [hex(word) for word in pairs[:, wrong.argmax()]]
