"""cocotb tests of invalid programs. They may read RAM that was never written."""

import random

import cocotb
import numpy as np

from myhdl_accel.spec.instruction import INSTRUCTION_BYTES, LAYOUT, Opcode
from myhdl_accel.spec.registers import Control, ErrorCode, Register
from tests.verification.bench.recovery import MEMORY_CHANNELS, build_vector_job, set_field
from tests.verification.bench.system import DESIGN, System, sample_values


async def abort_and_recover(system, job, cycles):
    """Loops may have billions of trips, so the host aborts after `cycles`."""
    await system.start(job)
    await system.wait_cycles(cycles)
    await system.write(Register.CONTROL, Control.ABORT)
    code = await system.wait_for_end()
    await system.run(build_vector_job(2, 3, 3))
    return code


def build_random_job():
    job = build_vector_job(1, 1, 1)
    job.image[:] = np.frombuffer(random.randbytes(len(job.image)), np.uint8)
    return job


@cocotb.test()
async def random_bytes_are_refused(dut):
    system = await System.power_up(dut)
    for _ in sample_values(range(20), 2):
        code = await abort_and_recover(system, build_random_job(), INSTRUCTION_BYTES // 2 + 40)
        assert code in (ErrorCode.UNKNOWN_INSTRUCTION, ErrorCode.WRONG_DESIGN)


@cocotb.test()
async def random_bytes_that_pass_the_decoder(dut):
    system = await System.power_up(dut)
    system.memory.unbounded = True
    header = {"design_id": DESIGN.sizes.identifier, "opcode": Opcode.MULTIPLY, "combine": 0}
    header |= {"depthwise": 0, "row_operation": 0}
    if not DESIGN.vector_lanes:
        header |= {"vector": 0, "reduce_rows": 0}
    if not DESIGN.third_memory_kib:
        header |= {field.name: 0 for field in LAYOUT if field.name.endswith("on_chip")}
    for _ in sample_values(range(40), 2):
        job = build_random_job()
        for name, value in header.items():
            set_field(job, name, value)
        assert await abort_and_recover(system, job, 300) in (ErrorCode.ABORTED, ErrorCode.OVERFLOW)


@cocotb.test()
async def a_program_with_a_few_wrong_fields(dut):
    system = await System.power_up(dut)
    system.stall_randomly(0.2, MEMORY_CHANNELS)
    for _ in sample_values(range(200), 4):
        job = build_vector_job(4, 3, 5)
        for field in random.sample(LAYOUT[2:], 6):
            set_field(job, field.name, random.getrandbits(random.randint(1, field.bits)))
        await abort_and_recover(system, job, 400)
