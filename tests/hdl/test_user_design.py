"""`convert` on a MyHDL design that is not ours, against MyHDL's own simulator."""

import random
import re

import pytest
from myhdl import ResetSignal, Signal, Simulation, StopSimulation, delay, intbv

from myhdl_accel import convert
from myhdl_accel.hdl.conversion import get_port_signals
from myhdl_accel.hdl.internals import isolate_simulation
from tests.hdl.serial_link import Channel, Statistics, serial_link
from tests.support.linters import check_lint, run_command

INPUTS = ("reset", "source_valid", "source_data")
CYCLE_COUNT = 150


def create_link():
    reset = ResetSignal(True, active=False, isasync=True)
    digits = tuple(Signal(intbv(0)[7:]) for _ in range(2))
    return serial_link(Signal(False), reset, Channel(), Signal(True), digits, Statistics())


def format_bits(signal):
    return f"{int(signal) % (1 << len(signal)):0{len(signal)}b}"


@pytest.fixture(scope="module")
def recording():
    """The ports, and their values before each rising edge. Resets start between edges."""
    rng, cycles = random.Random(0), []
    with isolate_simulation():
        link = create_link()
        ports = get_port_signals(link)
        clk = ports.pop("clk")

        def drive():
            for _ in range(CYCLE_COUNT):
                clk.next = False
                ports["reset"].next = rng.random() > 0.02
                ports["source_valid"].next = rng.random() > 0.7
                ports["source_data"].next = rng.choice([0, 128, 255, *rng.randbytes(6)])
                yield delay(1)
                cycles.append({name: format_bits(signal) for name, signal in ports.items()})
                clk.next = True
                yield delay(1)
            raise StopSimulation

        Simulation(link, drive()).run(quiet=True)
    assert {cycle["reset"] for cycle in cycles} == {cycle["line"] for cycle in cycles} == {"0", "1"}
    return cycles


def format_verilog_bench(cycles):
    lines = ["`timescale 1ns/10ps", "module bench; reg clk = 0;"]
    for name, bits in cycles[0].items():
        lines.append(f"{'reg' if name in INPUTS else 'wire'} [{len(bits) - 1}:0] {name};")
    lines.append("serial_link link(.*); initial begin")
    for index, cycle in enumerate(cycles):
        lines += ["clk = 0;", *(f"{name} = 'b{cycle[name]};" for name in INPUTS), "#1;"]
        lines += (f'if ({n} !== \'b{bits}) $fatal(1, "{n} {index}");' for n, bits in cycle.items())
        lines.append("clk = 1; #1;")
    return "\n".join([*lines, '$display("PASS"); end endmodule'])


def format_vhdl_bench(cycles):
    def quote(bits):
        return f"'{bits}'" if len(bits) == 1 else f'"{bits}"'

    lines = ["library ieee; use ieee.std_logic_1164.all; entity bench is end;"]
    lines.append("architecture test of bench is signal clk : std_logic := '0';")
    for name, bits in cycles[0].items():
        suffix = f"_vector({len(bits) - 1} downto 0)" * (len(bits) > 1)
        lines.append(f"signal {name} : std_logic{suffix};")
    connections = ", ".join(f"{name} => {name}" for name in ["clk", *cycles[0]])
    lines.append(f"begin link : entity work.serial_link port map ({connections}); process begin")
    for index, cycle in enumerate(cycles):
        lines += ["clk <= '0';", *(f"{name} <= {quote(cycle[name])};" for name in INPUTS)]
        lines.append("wait for 1 ns;")
        for name, bits in cycle.items():
            lines.append(f'assert {name} = {quote(bits)} report "{name} {index}" severity failure;')
        lines.append("clk <= '1'; wait for 1 ns;")
    return "\n".join([*lines, 'report "PASS"; wait; end process; end;'])


def test_the_verilog_matches_myhdl(recording, tmp_path):
    convert(create_link(), tmp_path, lang="verilog", split=True)
    (tmp_path / "bench.sv").write_text(format_verilog_bench(recording))
    command = "iverilog -g2012 -c serial_link.f bench.sv && vvp -n a.out"
    assert "PASS" in run_command(command, tmp_path)


def test_the_vhdl_matches_myhdl(recording, tmp_path):
    convert(create_link(), tmp_path, lang="vhdl", split=True)
    (tmp_path / "bench.vhd").write_text(format_vhdl_bench(recording))
    command = "ghdl -c --std=08 $(cat serial_link_vhdl.f) bench.vhd -r bench"
    assert "PASS" in run_command(command, tmp_path)


def test_the_linters_are_silent(tmp_path):
    convert(create_link(), tmp_path)
    check_lint(tmp_path, "serial_link")


def test_modules_instances_states_and_comments_keep_their_names(tmp_path):
    result = convert(create_link(), tmp_path, name="link")
    verilog, vhdl = ((tmp_path / name).read_text() for name in ("link.v", "link.vhd"))

    modules = ["link_ring_buffer", "link_transmitter", "link_display", "link_monitor", "link"]
    assert re.findall(r"^module (\w+)", verilog, re.MULTILINE) == modules
    assert re.findall(r"^entity (\w+)", vhdl, re.MULTILINE) == modules
    instances = ["first", "second", "sender", "displays_0", "displays_1", "observer"]
    assert re.findall(r"^  link_\w+ (\w+) \(", verilog, re.MULTILINE) == instances
    assert "// A hexadecimal digit on seven segments.\nmodule link_display" in verilog
    assert "-- A hexadecimal digit on seven segments.\nentity link_display" in vhdl
    for text in (verilog, vhdl):
        assert "The least significant bit goes first." in text
        assert "LAST_BIT" in text and "WAIT_CODE" in text
    ((module, words, bits, paths),) = (vars(memory).values() for memory in result.memories)
    assert (module, words, bits, paths) == ("link_ring_buffer", 4, 8, ("first", "second"))
