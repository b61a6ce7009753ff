"""cocotb tests of the AXI4 manager."""

import itertools
from dataclasses import replace

import cocotb
import numpy as np

from myhdl_accel.ir.tensor import Tensor
from myhdl_accel.soak.trials import draw_layer_trial
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES
from myhdl_accel.spec.registers import Counter, ErrorCode
from tests.verification.bench.system import (
    BUS_BYTES,
    DESIGN,
    PAGE,
    Job,
    System,
    build_product,
    sample_values,
)

TOP = 1 << DESIGN.address_bits


@cocotb.test()
async def random_jobs_with_every_channel_stalling(dut):
    system = await System.power_up(dut)
    system.stall_randomly(0.3)
    for number in sample_values(range(40), 3):
        trial = draw_layer_trial(0, number, DESIGN, max_cycles=600)
        await system.run(Job(*trial.layers, base=trial.conditions.base_address))
        beats = system.monitor.transfers["m_axi_r"]
        assert await system.read(Counter.BYTES_READ.address, 8) == len(beats) * BUS_BYTES


@cocotb.test()
async def back_pressure_on_each_channel(dut):
    system, job = await System.power_up(dut), Job(build_product(4, 3, 5))
    baseline_cycles = await system.run(job)
    for name in ("ar", "r", "aw", "w", "b"):
        system.clear_stalls()
        period = 4 if name == "r" else 50
        pauses = itertools.cycle([True] * period + [False])
        system.stall_channel(f"m_axi_{name}", pauses.__next__)
        assert await system.run(job) > baseline_cycles, f"{name} did not stall"


@cocotb.test()
async def writes_back_up_into_the_core(dut):
    """A channel is stalled until every queue before it is full."""
    system, job = await System.power_up(dut), Job(build_product(48, 1, 3))
    baseline_cycles = await system.run(job)
    for name in ("m_axi_aw", "m_axi_w"):
        system.channels[name].pause = True
        await system.start(job)
        await system.wait_cycles(baseline_cycles)
        system.clear_stalls()
        await system.verify_results(job)


@cocotb.test()
async def write_address_before_and_after_its_data(dut):
    """A subordinate may wait for either, so the manager must wait for neither."""
    system, job = await System.power_up(dut), Job(build_product(3, 2, 9))
    monitor = system.monitor

    def get_address_cycles():
        return [transfer.cycle for transfer in monitor.transfers["m_axi_aw"]]

    def get_last_beat_cycles():
        return [
            transfer.cycle for transfer in monitor.transfers["m_axi_w"] if transfer.payload["last"]
        ]

    system.stall_channel(
        "m_axi_aw", lambda: len(get_last_beat_cycles()) <= len(get_address_cycles())
    )
    await system.run(job)
    assert get_address_cycles()[0] > get_last_beat_cycles()[0]
    system.clear_stalls()
    system.stall_channel(
        "m_axi_w", lambda: len(get_address_cycles()) <= len(get_last_beat_cycles())
    )
    await system.run(job)
    assert get_address_cycles()[0] < monitor.transfers["m_axi_w"][0].cycle


@cocotb.test()
async def lengths_and_offsets_around_a_page(dut):
    """The model itself fails on a burst that crosses 4 KiB, and on a misplaced WLAST."""
    system = await System.power_up(dut)
    system.stall_randomly(0.2, ["m_axi_ar", "m_axi_r", "m_axi_aw", "m_axi_w", "m_axi_b"])
    offsets = range(-2 * BUS_BYTES - 1, 2)
    for role in ("output", "streamed", "held"):
        for length, offset in sample_values(itertools.product([1, 2, 3, 8, 17], offsets), 3):
            layer = build_product(2, 2, length) if role == "output" else build_product(2, length, 2)
            await system.run(Job(layer).relocate(getattr(layer, role), 3 * PAGE + offset))


@cocotb.test()
async def the_ends_of_the_address_space(dut):
    system, job = await System.power_up(dut), Job(build_product(2, 3, 16))
    for base in (0, TOP // 2 - 300, TOP - len(job.image)):
        job.base = base
        await system.run(job)


@cocotb.test()
async def bursts_stop_at_a_page(dut):
    assert BUS_BYTES == 8
    system, layer = await System.power_up(dut), build_product(1, 1, 8)
    await system.run(Job(layer).relocate(layer.output, 0x0FF8))
    assert system.monitor.list_bursts("aw") == [(0x0FF8, 1), (0x1000, 3)]

    layer = build_product(1, 1, 16)
    await system.run(Job(layer).relocate(layer.output, 0x0FC0))
    assert system.monitor.list_bursts("aw") == [(0x0FC0, 8)]

    await system.run(Job(layer, base=0x0FF8))
    assert system.monitor.list_bursts("ar")[:3] == [(0x0FF8, 1), (0x1000, 16), (0x1080, 15)]


@cocotb.test()
async def rvalid_drops_before_each_last_beat(dut):
    system = await System.power_up(dut)
    job = Job(build_product(2, 3, 2), build_product(1, 9, 3), build_product(2, 2, 2))
    assert len(job.layers) * INSTRUCTION_BYTES > 16 * BUS_BYTES
    source = system.channels["m_axi_r"]
    send = source.send

    async def send_late(beat):
        if int(beat.rlast):
            await source.wait()
            await system.wait_cycles(2)
        await send(beat)

    source.send = send_late
    await system.run(job)
    for before, beat in itertools.pairwise(system.monitor.transfers["m_axi_r"]):
        assert not beat.payload["last"] or beat.cycle > before.cycle + 1


@cocotb.test()
async def the_interrupt_waits_for_a_late_write(dut):
    system = await System.power_up(dut)
    counting, ones = np.arange(1, 65, dtype=np.int8), np.ones(64, np.int8)
    streamed, held = (Tensor.from_array("row", row.reshape(1, 1, 64)) for row in (counting, ones))
    layer = replace(build_product(1, 64, 1), streamed=streamed, held=held)
    job = Job(layer)
    system.memory.write_cycles = 300
    await system.start(job)
    await system.wait_for_interrupt()
    assert job.program.get_values(system.memory.image, layer.output).item() == 2080
    await system.verify_results(job)


@cocotb.test()
async def an_error_in_mid_burst_stops_the_program(dut):
    system, layer = await System.power_up(dut), build_product(3, 40, 6)
    job, short = Job(layer), Job(build_product(1, 2, 2))
    cases = [
        ("read_error_address", 3 * BUS_BYTES, ErrorCode.BUS_READ),
        ("read_error_address", job.get_offset(layer.streamed) + 21, ErrorCode.BUS_READ),
        ("write_error_address", job.get_offset(layer.output) + 9, ErrorCode.BUS_WRITE),
        (
            "write_error_address",
            job.get_offset(layer.output) + 4 * layer.output.size - 1,
            ErrorCode.BUS_WRITE,
        ),
    ]
    system.stall_randomly(0.2, ["m_axi_r", "m_axi_w", "m_axi_b"])
    for kind, offset, code in cases:
        await system.start(job)
        setattr(system.memory, kind, job.base + offset)
        assert await system.wait_for_end() == code
        system.memory.check_guards()
        await system.run(short)


@cocotb.test()
async def the_memory_does_not_wrap(dut):
    """A check of the bench: the program is not found at an address that differs in the top bit."""
    system, job = await System.power_up(dut), Job(build_product(1, 1, 1))
    await system.start(job)
    system.memory.load(job.base + TOP // 2, job.image)
    assert await system.wait_for_end() == ErrorCode.BUS_READ
