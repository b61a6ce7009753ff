"""The kernel memories: one per circuit, with slots for the tile in use and the next ones."""

from myhdl import always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.engines.loop import LoopState, loop_counter
from myhdl_accel.rtl.engines.ports import HeldRows, WindowSettings
from myhdl_accel.rtl.engines.rowconv.interfaces import (
    KERNEL_ADDRESS_BITS,
    SLOT_BITS,
    SLOTS,
    KernelRead,
    KernelWrite,
)
from myhdl_accel.spec.engines import ROWCONV_WINDOW


@block
def kernel_loader(
    clk: Input,
    reset: Input,
    window: WindowSettings[Input],
    held: HeldRows[Input, Output],
    released: Input,
    write: KernelWrite[Output],
    stored: Output,
) -> Instances:
    """`stored` pulses as a tile's final row is written, and `released` frees the oldest slot."""
    line, column = LoopState(ROWCONV_WINDOW), LoopState(ROWCONV_WINDOW)
    slot, words_per_line = unsigned(SLOT_BITS), like(window.window_columns)
    accepted, filled, line_step = flag(), flag(), flag()

    free_slots = credit_counter(clk, reset, released, filled, held.ready, SLOTS, SLOTS)
    input_register = enable_register(clk, accepted, held.data, write.row)
    columns = loop_counter(clk, reset, words_per_line, write.valid, column)
    lines = loop_counter(clk, reset, window.window_lines, line_step, line)

    @always_comb
    def drive_handshake() -> None:
        accepted.next = held.valid and held.ready
        filled.next = held.valid and held.ready and held.last
        line_step.next = write.valid and column.last
        write.address.next = concat(slot, line.index, column.index)
        if window.depthwise:
            words_per_line.next = 1
        else:
            words_per_line.next = window.window_columns

    @always_seq(clk.posedge, reset)
    def update_slot() -> None:
        write.valid.next = accepted
        stored.next = filled
        if stored:
            slot.next = slot + 1
            write.circuit.next = 0
        elif line_step and line.last:
            write.circuit.next = write.circuit + 1

    return instances()


@block
def kernel_memory(
    clk: Input,
    enable: Input,
    write: KernelWrite[Input],
    read: KernelRead[Input],
    weight: Output,
    target: str,
) -> Instances:
    """`weight` comes three cycles after a read. `enable` selects this memory for `write`."""
    word, element = like(write.row), unsigned(len(weight))

    ports = enable, write.address, write.row, read.valid, read.address, read.fetched, word
    memory = registered_ram(clk, *ports, 1 << KERNEL_ADDRESS_BITS, target)
    selector = word_mux(clk, read.select, word, read.lane, element)

    @always_comb
    def drive_weight() -> None:
        weight.next = element.signed()

    return instances()
