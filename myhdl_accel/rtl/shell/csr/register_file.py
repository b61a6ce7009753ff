"""The AXI4-Lite subordinate. `spec.registers` has the map."""

from myhdl import Signal, always, always_comb, always_seq, block, concat, enum, instances, modbv

from myhdl_accel.rtl.common.axi import (
    LITE_DATA_BITS,
    LiteAddressChannel,
    LiteReadDataChannel,
    LiteWriteDataChannel,
    LiteWriteResponseChannel,
)
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.shell.csr.counters import COUNTER_WORD_COUNT, CounterReads
from myhdl_accel.rtl.shell.csr.supervisor import CsrCommand, ProgramStatus
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.registers import (
    COUNTERS_ADDRESS,
    ERROR_SHIFT,
    REGISTER_ADDRESS_BITS,
    Control,
    Register,
)

DESIGN_ID, CONTROL, STATUS, INTERRUPT_ENABLE, INTERRUPT, WAITING, *_BASES = (
    register // 4 for register in Register
)
PROGRAM_LOW, PROGRAM_HIGH, WORKING_LOW, WORKING_HIGH = _BASES
START, STEP, RESUME, ABORT, PROFILE = (bit.bit_length() - 1 for bit in Control)
FIRST_COUNTER = COUNTERS_ADDRESS // 4
INDEX_BITS = REGISTER_ADDRESS_BITS - 2
LOW_INDEX_BITS = (max(Register) // 4).bit_length()

ReadState = enum("IDLE", "SELECT_WORD", "LOAD_DATA", "RESPOND")


@block
def register_writer(
    clk: Input,
    reset: Input,
    aw: LiteAddressChannel[Input, Output],
    w: LiteWriteDataChannel[Input, Output],
    b: LiteWriteResponseChannel[Output, Input],
    command: CsrCommand[Output],
) -> Instances:
    """Waits for both the address and the data, as AXI allows, and accepts them a cycle later."""
    accepting, index = flag(), unsigned(INDEX_BITS)

    program = address_register(
        clk, reset, accepting, index, w, command.bases.program, PROGRAM_LOW, PROGRAM_HIGH
    )
    working = address_register(
        clk, reset, accepting, index, w, command.bases.working, WORKING_LOW, WORKING_HIGH
    )

    @always_comb
    def drive_ready() -> None:
        aw.ready.next = accepting
        w.ready.next = accepting
        index.next = aw.addr[REGISTER_ADDRESS_BITS:2]

    @always_seq(clk.posedge, reset)
    def write_registers() -> None:
        accepting.next = aw.valid and w.valid and not accepting and not b.valid
        b.valid.next = accepting or (b.valid and not b.ready)
        b.resp.next = 0
        command.start.next = False
        command.resume.next = False
        command.abort.next = False
        command.acknowledge.next = False
        if accepting and w.strb[0]:
            if index == CONTROL:
                command.start.next = w.data[START]
                command.step.next = w.data[STEP]
                command.profile.next = w.data[PROFILE]
                command.resume.next = w.data[RESUME]
                command.abort.next = w.data[ABORT]
            if index == INTERRUPT_ENABLE:
                command.interrupt_enable.next = w.data[0]
            if index == INTERRUPT:
                command.acknowledge.next = w.data[0]

    return instances()


@block
def address_register(
    clk: Input,
    reset: Input,
    write: Input,
    index: Input,
    w: LiteWriteDataChannel[Input, Input],
    address: Output,
    low_index: int,
    high_index: int,
) -> Instances:
    """An address in two registers with byte strobes. It changes a cycle after `write`."""
    address_bits = len(address)
    low, high = unsigned(LITE_DATA_BITS), unsigned(LITE_DATA_BITS)

    @always_comb
    def drive_address() -> None:
        joined = modbv(0)[2 * LITE_DATA_BITS :]
        joined[:] = concat(high, low)
        address.next = joined[address_bits:]

    @always_seq(clk.posedge, reset)
    def write_bytes() -> None:
        if write:
            for position in range(LITE_DATA_BITS):
                if w.strb[position // 8]:
                    if index == low_index:
                        low.next[position] = w.data[position]
                    if index == high_index:
                        high.next[position] = w.data[position]

    return instances()


@block
def register_reader(
    clk: Input,
    reset: Input,
    ar: LiteAddressChannel[Input, Output],
    r: LiteReadDataChannel[Output, Input],
    command: CsrCommand[Input],
    status: ProgramStatus[Input],
    counters: CounterReads[Output, Input],
    design: Design,
) -> Instances:
    """One read at a time. Its data is valid three cycles after its address is accepted."""
    identifier_high, identifier_low = divmod(design.sizes.identifier, 1 << 16)
    counters_end, counter_bits = FIRST_COUNTER + COUNTER_WORD_COUNT, len(counters.index)
    state, index = Signal(ReadState.IDLE), unsigned(INDEX_BITS)
    is_register, is_counter, register_word = flag(), flag(), unsigned(LITE_DATA_BITS)

    @always_comb
    def drive_handshake() -> None:
        ar.ready.next = state == ReadState.IDLE and counters.ready
        r.valid.next = state == ReadState.RESPOND
        r.resp.next = 0
        counters.read.next = state == ReadState.IDLE and counters.ready and ar.valid
        counters.index.next = ar.addr[counter_bits + 2 : 2]

    @always_seq(clk.posedge, reset)
    def read_fsm() -> None:
        if state == ReadState.IDLE:
            if counters.read:
                state.next = ReadState.SELECT_WORD
        elif state == ReadState.SELECT_WORD:
            state.next = ReadState.LOAD_DATA
        elif state == ReadState.LOAD_DATA:
            state.next = ReadState.RESPOND
        elif r.ready:
            state.next = ReadState.IDLE

    @always(clk.posedge)
    def select_word() -> None:
        word = modbv(0)[2 * LITE_DATA_BITS :]
        if counters.read:
            index.next = ar.addr[REGISTER_ADDRESS_BITS:2]
        if state == ReadState.SELECT_WORD:
            is_counter.next = index >= FIRST_COUNTER and index < counters_end
            is_register.next = index >> LOW_INDEX_BITS == 0
            word[:] = 0
            if index[LOW_INDEX_BITS:] == DESIGN_ID:
                word[32:16] = identifier_high
                word[16:] = identifier_low
            elif index[LOW_INDEX_BITS:] == STATUS:
                word[:] = status.error
                word[:] = word << ERROR_SHIFT
                word[0] = status.busy
                word[1] = status.paused
            elif index[LOW_INDEX_BITS:] == INTERRUPT_ENABLE:
                word[0] = command.interrupt_enable
            elif index[LOW_INDEX_BITS:] == INTERRUPT:
                word[0] = status.interrupt
            elif index[LOW_INDEX_BITS:] == WAITING:
                word[:] = status.waiting
            elif index[LOW_INDEX_BITS:] == PROGRAM_LOW:
                word[:] = command.bases.program
            elif index[LOW_INDEX_BITS:] == PROGRAM_HIGH:
                word[:] = command.bases.program
                word[:] = word >> LITE_DATA_BITS
            elif index[LOW_INDEX_BITS:] == WORKING_LOW:
                word[:] = command.bases.working
            elif index[LOW_INDEX_BITS:] == WORKING_HIGH:
                word[:] = command.bases.working
                word[:] = word >> LITE_DATA_BITS
            register_word.next = word[LITE_DATA_BITS:]
        if state == ReadState.LOAD_DATA:
            if is_counter:
                r.data.next = counters.data
            elif is_register:
                r.data.next = register_word
            else:
                r.data.next = 0

    return instances()
