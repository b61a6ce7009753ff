"""The AXI4-Lite register map. Registers are 32 bits wide; reading an unused address gives 0."""

from enum import IntEnum, IntFlag

REGISTER_ADDRESS_BITS = 8
COUNTERS_ADDRESS = 0x80
LOG_ENTRIES = 16


class Register(IntEnum):
    DESIGN_ID = 0x00
    """Read only. A program runs only on the design whose identifier it carries."""
    CONTROL = 0x04
    """Write only: Control bits."""
    STATUS = 0x08
    """Read only: Status bits, and an ErrorCode from bit 8."""
    INTERRUPT_ENABLE = 0x0C
    """Bit 0 lets a pending interrupt drive the `irq` port. 0 after reset."""
    INTERRUPT = 0x10
    """Bit 0 is set when a program ends or pauses. Writing 1 clears it, as does a start."""
    WAITING = 0x14
    """Read only: Waiting bits. After an error they stay as they were when it occurred."""
    PROGRAM_LOW = 0x18
    """The low 32 bits of the program's address."""
    PROGRAM_HIGH = 0x1C
    """The rest of the program's address."""
    WORKING_LOW = 0x20
    """The low 32 bits of the working area's address. START samples it, as it does the program's."""
    WORKING_HIGH = 0x24
    """The rest of the working area's address."""


class Control(IntFlag):
    START = 1
    """Clear the counters and the error, and run the program. Ignored while busy."""
    STEP = 2
    """With START: pause after each instruction that asks for it, with the counters stopped."""
    RESUME = 4
    """Continue after a pause, and clear the interrupt."""
    ABORT = 8
    """Stop the program, as an error does."""
    PROFILE = 16
    """With START: as STEP, but the program runs on at full speed. The counters are sampled once
    each such instruction's sums are complete. While PAUSED they read as the oldest sample, which
    RESUME discards. The program waits, untimed, only if the host is 15 samples behind."""


class Status(IntFlag):
    BUSY = 1
    """A program has started and has not ended."""
    PAUSED = 2
    """It waits for RESUME."""


ERROR_SHIFT = 8


class ErrorCode(IntEnum):
    NONE = 0
    UNKNOWN_INSTRUCTION = 1
    """The opcode is unknown, or the instruction needs a unit that this design lacks."""
    WRONG_DESIGN = 2
    """The program was compiled for another design."""
    BUS_READ = 3
    """A read got an error response."""
    BUS_WRITE = 4
    """A write got an error response."""
    OVERFLOW = 5
    """A result does not fit the sum type."""
    STUCK = 6
    """Nothing moved for STUCK_CYCLES with the bus idle: the instruction contradicts itself."""
    ABORTED = 7
    """The host asked for it."""


STUCK_CYCLES = 1 << 14


class Waiting(IntFlag):
    """Which unit waits for what."""

    CONTROLLER_FOR_INSTRUCTION = 1
    CONTROLLER_FOR_ROOM = 2
    DMA_FOR_READ_ADDRESS_READY = 4
    DMA_FOR_READ_DATA = 8
    ENGINE_FOR_HELD_ROWS = 16
    ENGINE_FOR_STREAMED_ROWS = 32
    ENGINE_FOR_FREE_RING = 64
    DMA_FOR_WRITE_READY = 128
    DMA_FOR_WRITE_RESPONSE = 256


class Counter(IntEnum):
    """Two registers each, low word first. BUSY and the IDLE counters add up to CYCLES.

    A counter has 48 bits, or 16 more than an address if that is fewer.
    """

    CYCLES = 0
    """From the start to the interrupt."""
    BUSY = 1
    """Cycles in which the engine multiplies, or the accumulators pool."""
    IDLE_INSTRUCTION = 2
    """Stalled while an instruction is fetched and decoded."""
    IDLE_HELD = 3
    """Stalled on a held tile, or on its zero points or records."""
    IDLE_STREAMED = 4
    """Stalled on streamed rows, or on side operands."""
    IDLE_RING = 5
    """Stalled on the drain, the vector unit or the writes, or on a sum that is being added."""
    IDLE_FINISH = 6
    """Stalled on an instruction's last results, at the program's end or by a dependence."""
    BYTES_READ = 7
    """Whole beats read over AXI4, instructions included."""
    BYTES_WRITTEN = 8
    """Bytes written over AXI4, by their strobes."""
    RAM_READS = 9
    """Cycles in which a cell of the preload engine reads its RAM."""
    SECOND_READS = 10
    """Words read from the second memory."""

    @property
    def address(self) -> int:
        return COUNTERS_ADDRESS + 8 * self.value
