"""The whole harness. A simulator adds a clock, an array of words and the host's commands."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.axi import Axi4, Axi4Lite
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, synchronous_reset
from myhdl_accel.rtl.common.wiring import pack
from myhdl_accel.rtl.harness.checkers import address_checker, completion_checker, write_data_checker
from myhdl_accel.rtl.harness.memory import axi_memory
from myhdl_accel.rtl.harness.ports import Command, MemorySettings, Response, Storage
from myhdl_accel.rtl.harness.register_manager import WRITE_REGISTER, register_manager
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import Fault
from myhdl_accel.spec.registers import Control, Register, Status

CONTROL, STATUS = int(Register.CONTROL), int(Register.STATUS)
START_BIT, BUSY_BIT = Control.START.bit_length() - 1, Status.BUSY.bit_length() - 1
PROFILE_BIT = Control.PROFILE.bit_length() - 1


@block
def harness(
    clk: Input,
    power_up: Input,
    settings: MemorySettings[Input],
    storage: Storage[Output, Input],
    command: Command[Input],
    response: Response[Output],
    rst: Output,
    m_axi: Axi4[Input, Output],
    s_axil: Axi4Lite[Output, Input],
    irq: Input,
    design: Design,
) -> Instances:
    """A test harness: an AXI4 memory with protocol checkers, and an AXI4-Lite manager.

    Raise `power_up` for the first clock edge. The second resets the harness and the accelerator,
    and from then on `storage` and `response` are defined. Each start of a program restarts the
    stalls, so its cycle count does not depend on what ran before.
    """
    reset, starting, stopped, done = synchronous_reset(False), flag(), flag(), flag()
    profiling = flag()
    detected = {fault: flag() for fault in Fault}
    faults = like(response.faults)
    active_low = design.reset_active_low

    memory = axi_memory(clk, reset, starting, settings, m_axi, storage, detected[Fault.WRONG_LAST])
    manager = register_manager(
        clk,
        reset,
        command,
        s_axil,
        irq,
        done,
        response.data,
        detected[Fault.REGISTER_ACCESS_FAILED],
    )
    read_checker = address_checker(
        clk,
        reset,
        m_axi.ar,
        detected[Fault.READ_ADDRESS_CHANGED],
        detected[Fault.READ_BURST_ILLEGAL],
        detected[Fault.READ_CROSSES_PAGE],
        design,
    )
    write_checker = address_checker(
        clk,
        reset,
        m_axi.aw,
        detected[Fault.WRITE_ADDRESS_CHANGED],
        detected[Fault.WRITE_BURST_ILLEGAL],
        detected[Fault.WRITE_CROSSES_PAGE],
        design,
    )
    data_checker = write_data_checker(clk, reset, m_axi.w, detected[Fault.WRITE_DATA_CHANGED])
    end_checker = completion_checker(
        clk,
        reset,
        m_axi,
        irq,
        stopped,
        profiling,
        detected[Fault.EARLY_INTERRUPT],
        detected[Fault.READS_OUTSTANDING],
    )
    fault_vector = pack(tuple(detected.values()), faults)

    @always(clk.posedge)
    def drive_resets() -> None:
        reset.next = power_up
        rst.next = power_up != active_low

    @always_comb
    def decode_accesses() -> None:
        starting.next = (
            command.operation == WRITE_REGISTER
            and command.address == CONTROL
            and command.data[START_BIT]
        )
        stopped.next = s_axil.r.valid and s_axil.ar.addr == STATUS and not s_axil.r.data[BUSY_BIT]

    @always_seq(clk.posedge, reset)
    def drive_response() -> None:
        response.valid.next = done or faults != 0
        response.faults.next = faults

    @always_seq(clk.posedge, reset)
    def sample_profiling() -> None:
        if starting:
            profiling.next = command.data[PROFILE_BIT]

    return instances()
