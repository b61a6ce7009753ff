"""An operand memory's words are reserved again only after their last use.

A whole job seldom shows a word that is free a little early, as a load takes longer than that.
"""

import random

from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.rtl.shell.control.chunks import operand_credit_counter
from tests.support.replay import Device, record

CAPACITY = 64


def make_ports():
    return {
        "reserve": flag(),
        "slices": unsigned(5),
        "pitch": unsigned(7),
        "freed": flag(),
        "freed_pitch": unsigned(7),
        "available": flag(),
    }


def test_a_chunk_is_available_once_all_its_words_are_free(tmp_path):
    def bench(ports):
        rng, stored_pitches, stall_count = random.Random(0), [], 0
        for _ in range(80):
            slices = rng.randint(1, 16)
            pitch = rng.randint(1, CAPACITY // slices)
            ports["slices"].next, ports["pitch"].next = slices, pitch
            ports["reserve"].next, ports["freed"].next = True, False
            yield
            ports["reserve"].next = False
            stall_count += sum(stored_pitches) + slices * pitch > CAPACITY
            for cycle in range(400):
                fits = sum(stored_pitches) + slices * pitch <= CAPACITY
                ports["freed"].next = freed = bool(stored_pitches) and rng.random() < 0.3
                if freed:
                    ports["freed_pitch"].next = stored_pitches.pop(0)
                yield
                assert ports["available"] == (fits and cycle >= slices.bit_length())
                if ports["available"]:
                    break
            stored_pitches += [pitch] * slices
        assert stall_count > 10

    device = Device(
        make_ports,
        lambda clk, reset, ports: operand_credit_counter(clk, reset, *ports.values(), CAPACITY),
        inputs=("reserve", "slices", "pitch", "freed", "freed_pitch"),
    )
    record(device, bench).replay(tmp_path)
