"""The width adapters, on a model of the crossbar. As there, data never waits for a handshake."""

import random
from collections import deque

import pytest
from litedram.common import LiteDRAMNativePort
from litex.soc.interconnect.axi import BURST_INCR, AXIInterface
from migen import passive, run_simulation

from myhdl_accel.litex.dram_port import DramPort

BASE_ADDRESS, MEMORY_BYTES = 0x4000_0000, 512
BURSTS = [(1, 3), (7, 1), (9, 16), (27, 2)]
"""The first beat's index, and the number of beats."""


class CrossbarModel:
    def __init__(self, data_bits, generator):
        self.memory = bytearray(generator.randbytes(MEMORY_BYTES))
        self.word_bytes, self.generator, self.ports = data_bits // 8, generator, []

    def get_port(self, mode):
        self.ports.append(LiteDRAMNativePort(mode, 16, 8 * self.word_bytes))
        return self.ports[-1]

    @passive
    def serve_port(self, port):
        """Accepts commands at random, and transfers each one's data a fixed time later."""
        pipeline = deque([None] * 3)
        while True:
            is_accepted = (yield port.cmd.valid) and (yield port.cmd.ready)
            pipeline.append((yield port.cmd.addr) * self.word_bytes if is_accepted else None)
            if is_accepted:
                assert (yield port.cmd.we) == (port.mode == "write")
            current, following = pipeline.popleft(), pipeline[0]
            if port.mode == "write":
                if current is not None:
                    data, strobes = (yield port.wdata.data), (yield port.wdata.we)
                    write_bytes(self.memory, current, data, strobes, self.word_bytes)
                yield port.wdata.ready.eq(following is not None)
            else:
                word = self.memory[following or 0 :][: self.word_bytes]
                yield port.rdata.valid.eq(following is not None)
                yield port.rdata.data.eq(int.from_bytes(word, "little"))
            yield port.cmd.ready.eq(self.generator.random() < 0.8)
            yield


def write_bytes(memory, offset, data, strobes, byte_count):
    for index in range(byte_count):
        if strobes >> index & 1:
            memory[offset + index] = data >> 8 * index & 0xFF


def send_transfer(channel, **fields):
    for name, value in (fields | {"valid": 1}).items():
        yield getattr(channel, name).eq(value)
    yield
    while not (yield channel.ready):
        yield
    yield channel.valid.eq(0)


@pytest.mark.parametrize(("bus_bits", "dram_bits"), [(64, 16), (32, 32), (32, 128)])
def test_bursts_write_and_read_the_right_bytes(bus_bits, dram_bits):
    generator, beat_bytes = random.Random(0), bus_bits // 8
    axi, crossbar = AXIInterface(data_width=bus_bits), CrossbarModel(dram_bits, generator)
    dut, expected, beats = DramPort(axi, crossbar, BASE_ADDRESS), crossbar.memory.copy(), []

    def send_address(channel, first, count):
        address, size = BASE_ADDRESS + first * beat_bytes, beat_bytes.bit_length() - 1
        yield from send_transfer(channel, addr=address, len=count - 1, size=size, burst=BURST_INCR)

    def drive_manager():
        yield axi.b.ready.eq(1)
        for first, count in BURSTS:
            yield from send_address(axi.aw, first, count)
            for index in range(count):
                data, strobes = generator.getrandbits(bus_bits), generator.getrandbits(beat_bytes)
                write_bytes(expected, (first + index) * beat_bytes, data, strobes, beat_bytes)
                yield from send_transfer(axi.w, data=data, strb=strobes, last=index == count - 1)
            while not (yield axi.b.valid):
                yield
            assert crossbar.memory == expected
        for first, count in BURSTS:
            yield from send_address(axi.ar, first, count)
        while len(beats) < sum(count for _, count in BURSTS):
            yield

    @passive
    def collect_beats():
        for _ in range(1000):
            if (yield axi.r.valid) and (yield axi.r.ready):
                beats.append(
                    ((yield axi.r.data).to_bytes(beat_bytes, "little"), (yield axi.r.last))
                )
            yield axi.r.ready.eq(generator.random() < 0.5)
            yield
        pytest.fail("the bursts did not complete")

    run_simulation(
        dut, [drive_manager(), collect_beats(), *map(crossbar.serve_port, crossbar.ports)]
    )
    assert beats == [
        (expected[(first + index) * beat_bytes :][:beat_bytes], index == count - 1)
        for first, count in BURSTS
        for index in range(count)
    ]
