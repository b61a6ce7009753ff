"""The DP16KD instances, against the block that Yosys infers for the same RAM."""

import json
import random
from types import SimpleNamespace

import pytest
from myhdl import block

from myhdl_accel.hdl.conversion import convert_block
from myhdl_accel.rtl.common.ecp5_ram import BLOCK_WIDTHS, list_block_rams
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.synth.programs import find_program
from tests.support.linters import run_command
from tests.support.replay import Device, record


def create_ports(address_bits, word_bits):
    return SimpleNamespace(
        write=flag(),
        write_address=unsigned(address_bits),
        write_data=unsigned(word_bits),
        read=flag(),
        read_address=unsigned(address_bits),
        load=flag(),
        data=unsigned(word_bits),
    )


@block
def memory_bank(clk, memories, target):
    return [
        registered_ram(clk, *vars(ports).values(), 1 << len(ports.read_address), target)
        for ports in memories
    ]


def synthesize_pins(shapes, target, directory):
    """Each block's parameters, and the port bit on each of its pins, in the ports' order.

    An output pin that feeds a flip-flop gets that flip-flop's port bit, and OCEB its enable.
    """
    memories = tuple(create_ports(*shape) for shape in shapes)
    directory.mkdir()
    convert_block(memory_bank(flag(), memories, target), "verilog", directory, "bank")
    script = "read_verilog bank.v; synth_ecp5 -no-rw-check -top bank -json bank.json"
    run_command([find_program("yosys", "yowasp"), "-q", "-p", script], directory)
    top = json.loads((directory / "bank.json").read_bytes())["modules"]["bank"]
    names = {"0": 0, "1": 1}
    for name, port in top["ports"].items():
        names |= {bit: (name, index) for index, bit in enumerate(port["bits"])}
    cells = [
        (c, {p: bit for p, (bit,) in c["connections"].items()})
        for c in top["cells"].values()
        if c["type"] in ("DP16KD", "TRELLIS_FF")
    ]
    registers = {pins["DI"]: pins for cell, pins in cells if cell["type"] == "TRELLIS_FF"}
    blocks = []
    for cell, pins in cells:
        if cell["type"] == "DP16KD":
            for pin in [pin for pin, bit in pins.items() if bit in registers]:
                pins["OCEB"], pins[pin] = registers[pins[pin]]["CE"], registers[pins[pin]]["Q"]
            blocks.append(
                (cell["parameters"], {p: names[b] for p, b in pins.items() if b in names})
            )
    return sorted(blocks, key=lambda ram: ram[1]["DIA0"])


def test_each_shape_has_the_pins_of_the_inferred_block_and_its_output_register(tmp_path):
    shapes = BLOCK_WIDTHS.items()
    inferred = synthesize_pins(shapes, "generic", tmp_path / "generic")
    instantiated = synthesize_pins(shapes, "ecp5", tmp_path / "ecp5")
    assert len(inferred) == len(shapes)
    for (expected_parameters, expected), (parameters, pins) in zip(
        inferred, instantiated, strict=True
    ):
        for name in "DATA_WIDTH_A", "DATA_WIDTH_B":
            assert parameters[name] == expected_parameters[name]
        output_ports = {pin[2] for pin in pins if pin.startswith("DO")}
        assert {port for port in "AB" if parameters[f"REGMODE_{port}"] == "OUTREG"} == output_ports
        if "A" in output_ports:
            expected["OCEA"] = expected["OCEB"]
        assert pins == dict.fromkeys(pins, 0) | expected


@pytest.mark.parametrize(("address_bits", "word_bits"), [(5, 73), (10, 40), (11, 72), (12, 9)])
def test_each_bit_of_a_wide_word_is_read_from_where_it_is_written(address_bits, word_bits):
    ports = create_ports(address_bits, word_bits)
    blocks = [*list_block_rams(flag(), *vars(ports).values(), 1 << address_bits)]
    width, stored_bits = BLOCK_WIDTHS[max(address_bits, 9)], []
    output_ports = {"A": "A", "B": "B"} if width == 36 else {"A": "B"}
    for pins in (ram.pins for ram in blocks):
        for pin, source in pins.items():
            if pin.startswith("DI") and source != 0:
                signal, bit = pins[f"DO{output_ports[pin[2]]}{pin[3:]}"]
                assert signal is ports.data and source[0] is ports.write_data and source[1] == bit
                stored_bits.append(bit)
    assert sorted(stored_bits) == [*range(word_bits)]
    assert len(blocks) == -(-word_bits // width)


def test_the_model_holds_its_word_until_a_load_in_both_languages(tmp_path):
    generator, contents, stages = random.Random(1), {}, [None, None]
    expected_words = [None]

    def bench(ports):
        for _ in range(400):
            write, read, load = (generator.random() < 0.6 for _ in range(3))
            write_address, read_address = generator.sample(range(32), 2)
            word = generator.choice([0, 2**40 - 1, generator.getrandbits(40)])
            ports.write.next, ports.read.next, ports.load.next = write, read, load
            ports.write_address.next, ports.read_address.next = write_address, read_address
            ports.write_data.next = word
            yield
            expected_words.append(stages[1])
            assert stages[1] in (None, int(ports.data))
            stages[:] = contents.get(read_address) if read else stages[0], stages[not load]
            if write:
                contents[write_address] = word

    device = Device(
        lambda: create_ports(5, 40),
        lambda clk, reset, ports: registered_ram(clk, *vars(ports).values(), 32, "ecp5"),
        ("write*", "read*", "load"),
    )
    record(device, bench, {"data": lambda ports, name: expected_words[-1] is not None}).replay(
        tmp_path
    )
    assert len(contents) == 32
    for name in ("replayed.v", "replayed.vhd"):
        assert "DP16KD" in (tmp_path / name).read_text()
