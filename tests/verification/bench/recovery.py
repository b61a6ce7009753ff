"""cocotb tests of resets, aborts and errors, after each of which the next program is correct."""

import random

import cocotb

from myhdl_accel import Design
from myhdl_accel.soak.layers import RandomLayers
from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, LAYOUT
from myhdl_accel.spec.registers import Control, ErrorCode, Register, Status
from tests.verification.bench.system import DESIGN, Job, System, build_product, sample_values

MEMORY_CHANNELS = [f"m_axi_{name}" for name in ("ar", "r", "aw", "w", "b")]
FIELDS = {field.name: field for field in LAYOUT}


def build_vector_job(*sides):
    """It passes through the vector unit, if there is one."""
    draw = RandomLayers(DESIGN, random.getrandbits(32))
    return Job(draw.add_epilogue(build_product(*sides), sides[1]))


def set_field(job, name, value):
    """Changes a field of the first instruction."""
    field, word = FIELDS[name], int.from_bytes(job.image[:INSTRUCTION_BYTES], "little")
    word = word & ~((1 << field.bits) - 1 << field.position) | value << field.position
    job.image[:INSTRUCTION_BYTES] = list(word.to_bytes(INSTRUCTION_BYTES, "little"))
    return job


@cocotb.test()
async def reset_at_any_cycle(dut):
    system = await System.power_up(dut)
    job = build_vector_job(6, 3, 7)
    next_job = build_vector_job(2, 3, 3)
    system.stall_randomly(0.2, MEMORY_CHANNELS)
    for cycle in sample_values(range(await system.run(job)), 6):
        await system.start(job)
        await system.wait_cycles(cycle)
        await system.reset()
        valid = [dut[f"m_axi_{name}valid"].value for name in ("ar", "aw", "w")]
        assert not any(valid) and not dut.irq.value
        assert await system.read(Register.CONTROL, size=28) == 0
        system.monitor.check_bus_idle()
        await system.run(next_job)


@cocotb.test()
async def abort_at_any_cycle(dut):
    system = await System.power_up(dut)
    job = build_vector_job(6, 3, 7)
    next_job = build_vector_job(2, 3, 3)
    system.stall_randomly(0.3, MEMORY_CHANNELS)
    codes = set()
    for cycle in sample_values(range(await system.run(job)), 8):
        await system.start(job)
        await system.wait_cycles(cycle)
        await system.write(Register.CONTROL, Control.ABORT)
        codes.add(await system.wait_for_end())
        system.memory.check_guards()
        await system.run(next_job)
    assert codes - {ErrorCode.NONE} == {ErrorCode.ABORTED}


@cocotb.test()
async def abort_waits_for_a_blocked_channel(dut):
    system = await System.power_up(dut)
    job = Job(build_product(30, 1, 5))
    next_job = build_vector_job(2, 3, 3)
    for name in MEMORY_CHANNELS:
        system.channels[name].pause = True
        await system.start(job)
        await system.wait_cycles(20 if name in MEMORY_CHANNELS[:2] else 350)
        await system.write(Register.CONTROL, Control.ABORT)
        await system.wait_cycles(20)
        assert await system.read(Register.STATUS) & Status.BUSY and not dut.irq.value
        system.clear_stalls()
        assert await system.wait_for_end() == ErrorCode.ABORTED
    await system.run(next_job)


@cocotb.test()
async def abort_while_paused_and_while_idle(dut):
    system, job = await System.power_up(dut), Job(build_product(1, 2, 2), build_product(2, 1, 2))
    await system.start(job, Control.START | Control.STEP)
    await system.wait_for_interrupt()
    await system.write(Register.INTERRUPT, 1)
    await system.write(Register.CONTROL, Control.ABORT)
    assert await system.wait_for_end() == ErrorCode.ABORTED
    await system.write(Register.CONTROL, Control.ABORT | Control.RESUME)
    await system.run(job)


@cocotb.test()
async def abort_with_unread_samples(dut):
    system, job = await System.power_up(dut), Job(build_product(1, 2, 2), build_product(2, 1, 2))
    cycles = await system.run(job)
    await system.start(job, Control.START | Control.PROFILE)
    await system.wait_cycles(cycles + 50)
    await system.write(Register.INTERRUPT, 1)
    await system.write(Register.CONTROL, Control.ABORT)
    assert await system.wait_for_end() == ErrorCode.ABORTED
    await system.run(job)


@cocotb.test()
async def a_start_while_busy_is_ignored(dut):
    system, job = await System.power_up(dut), Job(build_product(4, 3, 5), build_product(2, 3, 3))
    cycles = await system.run(job)
    reads = system.monitor.list_bursts("ar")
    await system.start(job)
    end = system.monitor.cycle + cycles - 40
    await system.write(Register.PROGRAM_LOW, 0)
    while system.monitor.cycle < end:
        await system.write(Register.CONTROL, Control.START | Control.STEP | Control.RESUME)
    await system.verify_results(job)
    assert system.monitor.list_bursts("ar") == reads


@cocotb.test()
async def a_program_for_another_design_is_refused(dut):
    system = await System.power_up(dut)
    foreign = Job(build_product(2, 2, 2), design=Design(array=(8, 8), bits=DESIGN.bits))
    one_bit_errors = (
        set_field(build_vector_job(1, 1, 1), "design_id", DESIGN.sizes.identifier ^ 1 << bit)
        for bit in (0, 31)
    )
    for job in (foreign, *one_bit_errors):
        await system.start(job)
        assert await system.wait_for_end() == ErrorCode.WRONG_DESIGN
        assert not system.monitor.list_bursts("aw")
    await system.run(build_vector_job(2, 3, 3))


@cocotb.test()
async def an_unknown_instruction_is_refused(dut):
    system = await System.power_up(dut)
    changes = [("opcode", 0), ("opcode", 0x81), ("combine", 15)]
    changes += [("vector", 1), ("opcode", 2)] * (not DESIGN.vector_lanes)
    changes += [("output_on_chip", 1), ("held_on_chip", 1)] * (not DESIGN.third_memory_kib)
    for change in changes:
        await system.start(set_field(build_vector_job(1, 1, 1), *change))
        assert await system.wait_for_end() == ErrorCode.UNKNOWN_INSTRUCTION, change
    await system.run(build_vector_job(2, 3, 3))
