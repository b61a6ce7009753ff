"""Random expressions have the same values in Verilog and VHDL as in Python."""

import random
import runpy
from types import SimpleNamespace

import pytest
from myhdl import Signal, modbv

from myhdl_accel import convert
from myhdl_accel.rtl.common.signals import flag, signed, unsigned
from tests.support.linters import check_verilog_lint
from tests.support.replay import Device, record

INPUTS = {
    **{f"u{bits}": (unsigned, bits) for bits in (1, 3, 8, 13, 40)},
    **{f"s{bits}": (signed, bits) for bits in (1, 4, 9, 34)},
}
FLAGS = ("p", "q")
CONSTANTS = (0, 1, 2, 3, 8, 100, 255, -1, -128, 2**31, 2**40 + 1, -(2**33))
EXPRESSION_COUNT, CYCLE_COUNT = 150, 60

SOURCE = """
from myhdl import always, always_comb, block, concat

@block
def expressions(clk, inputs, outputs):
    {names} = inputs

    @always_comb
    def compute():
{combinational}

    @always(clk.posedge)
    def sample():
{clocked}

    return compute, sample
"""


def generate_sized(rng):
    """An expression that has a bit width, as `concat` and `~` need."""
    name = rng.choice([*INPUTS])
    high = rng.randint(1, INPUTS[name][1] + 2)
    part = f"{name}[{high}:{rng.randrange(high)}]"
    return rng.choice([name, part, f"concat({part}, {rng.choice([*INPUTS, *FLAGS])})"])


def generate_expression(rng, depth):
    if depth == 0:
        leaves = [
            rng.choice([*INPUTS]),
            rng.choice([*INPUTS]),
            rng.choice(FLAGS),
            f"({rng.choice(CONSTANTS)})",
            generate_sized(rng),
            f"{generate_sized(rng)}.signed()",
            f"(~{generate_sized(rng)})",
            f"{rng.choice(['u8', 'u13', 's4', 's9'])}[{rng.choice(['0', '3', '12', 'u3', 'u1'])}]",
        ]
        return f"int({rng.choice(leaves)})"
    a, b, c = (generate_expression(rng, rng.randrange(depth)) for _ in range(3))
    forms = [
        f"({a} {rng.choice('+-*')} {b})",
        f"({a} {rng.choice('+-*')} {b})",
        f"({a} {rng.choice('&|^')} {b})",
        f"({a} {rng.choice(['<<', '>>'])} {rng.choice(['1', '5', '50', 'int(u3)', '(u3 * 3)'])})",
        f"({a} {rng.choice(['==', '!=', '<', '<=', '>', '>='])} {b})",
        f"({a} {rng.choice(['and', 'or'])} {b})",
        f"({rng.choice(['-', 'not ', '~int'])}({a}))",
        f"({a} if {b} else {c})",
        f"{rng.choice(['min', 'max'])}({a}, {b})",
        f"{rng.choice(['abs', 'bool'])}({a})",
        f"({a} {rng.choice(['//', '%'])} {rng.choice([1, 4, 1024])})",
        f"(({a} & 1023) {rng.choice(['//', '%'])} {rng.choice([3, 10, 5000])})",
        f"(3, -7, 100, 0, 9, 2**35, 1, 5)[{a} & 7]",
    ]
    return rng.choice(forms)


def generate_narrow_expression(rng, depth):
    """Mixes flags with vectors of one bit, between which a conversion prints nothing."""
    if depth == 0:
        return rng.choice([*FLAGS, "int(u1)", "int(s1)", "u3[1]", "int(u3[2:1])", "(u3 < s4)"])
    a, b, c = (generate_narrow_expression(rng, rng.randrange(depth)) for _ in range(3))
    symbol = rng.choice([*"+-*&|^<", "==", "!=", "and", "or"])
    others = [f"(not {a})", f"(-{a})", f"({a} if {b} else {c})", f"({a} & 1)", f"({a} << u1)"]
    return rng.choice([f"({a} {symbol} {b})", rng.choice(others)])


def create_output(bits, is_signed):
    limit = 1 << bits - 1
    return Signal(modbv(0, min=-limit, max=limit)) if is_signed else unsigned(bits)


WIDE = generate_expression, (2, 5, 8, 17, 33, 70)
NARROW = generate_narrow_expression, (1, 1, 2)


@pytest.mark.parametrize(
    ("seed", "generate", "widths"), [(0, *WIDE), (1, *WIDE), (2, *WIDE), (3, *NARROW), (4, *NARROW)]
)
def test_expressions_have_python_semantics_and_pass_lint(seed, generate, widths, tmp_path):
    rng = random.Random(seed)
    lines = [
        f"        outputs.y{index}.next = {generate(rng, rng.randint(1, 3))}"
        for index in range(EXPRESSION_COUNT)
    ]
    source = SOURCE.format(
        names=", ".join([*INPUTS, *FLAGS]),
        combinational="\n".join(lines[::2]),
        clocked="\n".join(lines[1::2]),
    )
    (tmp_path / "design.py").write_text(source)
    expressions = runpy.run_path(tmp_path / "design.py")["expressions"]
    output_types = [(rng.choice(widths), rng.random() < 0.5) for _ in lines]

    def create_ports():
        inputs = (*(create(bits) for create, bits in INPUTS.values()), *(flag() for _ in FLAGS))
        outputs = {
            f"y{index}": create_output(*output_type)
            for index, output_type in enumerate(output_types)
        }
        return SimpleNamespace(inputs=inputs, outputs=SimpleNamespace(**outputs))

    def bench(ports):
        for _ in range(CYCLE_COUNT):
            for signal in ports.inputs:
                low, high = signal.min or 0, (signal.max or 2) - 1
                signal.next = rng.choice([low, high, 0, *(rng.randint(low, high) for _ in "123")])
            yield

    device = Device(
        create_ports,
        lambda clk, reset, ports: expressions(clk, ports.inputs, ports.outputs),
        inputs=("inputs.*",),
    )
    record(device, bench).replay(tmp_path)
    convert(device.build(flag(), None, create_ports()), tmp_path / "hdl")
    # GHDL 2.0's synthesis crashes on a product with a constant of more than 32 bits.
    check_verilog_lint(tmp_path / "hdl", "expressions")
