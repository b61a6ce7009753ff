"""cocotb tests of the AXI4-Lite subordinate and the interrupt."""

import itertools

import cocotb

from myhdl_accel.spec.registers import Control, Counter, Register, Status
from tests.verification.bench.system import DESIGN, Job, System, build_product

ADDRESS_MASK = (1 << DESIGN.address_bits) - 1


@cocotb.test()
async def only_the_identifier_is_set_after_reset(dut):
    system = await System.power_up(dut)
    assert await system.read(0, size=256) == DESIGN.sizes.identifier
    assert not dut.irq.value


@cocotb.test()
async def accesses_overlap_in_any_order(dut):
    """The host has several accesses outstanding, and each channel in turn is the slow one."""
    system = await System.power_up(dut)
    for index, name in enumerate(("aw", "w", "b", "ar", "r"), 1):
        system.clear_stalls()
        system.stall_channel(f"s_axil_{name}", itertools.cycle([True] * 9 + [False]).__next__)
        value = 0x0123_4567_89AB_CDEF * index
        reading = cocotb.start_soon(system.read(Register.DESIGN_ID, size=8))
        await system.write(Register.PROGRAM_LOW, value, size=8)
        assert await reading == DESIGN.sizes.identifier
        assert await system.read(Register.PROGRAM_LOW, size=8) == value & ADDRESS_MASK


@cocotb.test()
async def strobes_choose_bytes(dut):
    system = await System.power_up(dut)
    await system.write(Register.PROGRAM_LOW, 0x1122_3344)
    await system.write(Register.PROGRAM_LOW + 2, 0xFF, size=1)
    assert await system.read(Register.PROGRAM_LOW) == 0x11FF_3344
    await system.write(Register.INTERRUPT_ENABLE, 1)
    await system.write(Register.INTERRUPT_ENABLE + 1, 0, size=1)
    assert await system.read(Register.INTERRUPT_ENABLE) == 1


@cocotb.test()
async def writes_elsewhere_change_nothing(dut):
    system = await System.power_up(dut)
    writable = (
        Register.CONTROL,
        Register.INTERRUPT_ENABLE,
        Register.PROGRAM_LOW,
        Register.PROGRAM_HIGH,
        Register.WORKING_LOW,
        Register.WORKING_HIGH,
    )
    for address in sorted({*range(0, 256, 4)} - {*writable}):
        await system.write(address, 0xFFFF_FFFF)
    assert await system.read(0, size=256) == DESIGN.sizes.identifier


@cocotb.test()
async def the_interrupt_is_masked_kept_and_cleared(dut):
    system, job = await System.power_up(dut), Job(build_product(1, 2, 2))
    await system.load_job(job)
    await system.write(Register.INTERRUPT_ENABLE, 0)
    await system.write(Register.CONTROL, Control.START)
    assert await system.read(Register.STATUS) == Status.BUSY
    await system.wait_cycles(300)
    assert await system.read(Register.INTERRUPT) == 1 and not dut.irq.value
    await system.write(Register.INTERRUPT, 0)
    await system.write(Register.INTERRUPT_ENABLE, 1)
    await system.verify_results(job)
    await system.write(Register.INTERRUPT, 1)
    assert await system.read(Register.INTERRUPT) == 0 and not dut.irq.value


@cocotb.test()
async def a_step_pauses_with_the_counters_stopped(dut):
    system, job = await System.power_up(dut), Job(build_product(1, 2, 2), build_product(2, 1, 2))
    await system.start(job, Control.START | Control.STEP)
    await system.wait_for_interrupt()
    assert await system.read(Register.STATUS) == Status.BUSY | Status.PAUSED
    cycles = await system.read(Counter.CYCLES.address)
    await system.wait_cycles(100)
    assert await system.read(Counter.CYCLES.address) == cycles > 0
    await system.write(Register.CONTROL, Control.RESUME)
    await system.verify_results(job)


@cocotb.test()
async def a_start_clears_the_counters(dut):
    system, job = await System.power_up(dut), Job(build_product(2, 2, 2))
    for _ in range(2):
        observed_cycles = await system.run(job)
        assert observed_cycles - 16 < await system.read(Counter.CYCLES.address, 8) < observed_cycles
        assert (
            await system.read(Counter.BYTES_WRITTEN.address, 8)
            == 4 * DESIGN.formats.sum.storage_bytes
        )


@cocotb.test()
async def a_profiled_program_runs_on_while_its_samples_wait(dut):
    system = await System.power_up(dut)
    job = Job(*(build_product(rows, 2, 2) for rows in (1, 2, 3)))
    await system.run(job)
    total = await system.read(Counter.CYCLES.address)
    await system.start(job, Control.START | Control.PROFILE)
    await system.wait_cycles(total)
    samples = []
    for _ in range(2):
        await system.wait_for_interrupt()
        assert await system.read(Register.STATUS) == Status.BUSY | Status.PAUSED
        samples.append(await system.read(Counter.CYCLES.address))
        await system.write(Register.CONTROL, Control.RESUME)
    await system.verify_results(job)
    assert 0 < samples[0] < samples[1] < await system.read(Counter.CYCLES.address) == total
