"""The input stage of a stand-alone engine."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.fifo import skid_register
from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.engines.ports import HeldRows, StreamedRows


@block
def input_buffer(
    clk: Input,
    reset: Input,
    source: HeldRows[Input, Output] | StreamedRows[Input, Output],
    credit_available: Input | bool,
    sink: HeldRows[Output, Input] | StreamedRows[Output, Input],
) -> Instances:
    """A ping-pong buffer. `source.ready` falls a cycle after `credit_available` does.

    The array spans the chip, so each slot's enable is a register with no logic after it: a slot
    samples in every cycle until it is full.
    """
    write_slot, read_slot = flag(), flag()
    first_enable, second_enable = flag(True), flag(False)
    full, push, pop, load_output = flag(), flag(), flag(), flag()
    outputs = get_payload(sink)

    slots = ping_pong_slots(clk, first_enable, second_enable, read_slot, source.data, sink.data)
    # The sideband controls the handshakes, so it leaves from registers.
    sideband = [
        skid_register(clk, load_output, source.ready, full, member, outputs[name])
        for name, member in get_payload(source).items()
        if name != "data"
    ]

    @always_comb
    def drive_handshake() -> None:
        push.next = source.valid and source.ready
        pop.next = sink.valid and sink.ready
        load_output.next = sink.ready or not sink.valid

    @always_seq(clk.posedge, reset)
    def update_pointers() -> None:
        full_next = bool((full or (sink.valid and push)) and not pop)
        write_slot_next = bool(write_slot != push)
        full.next = full_next
        sink.valid.next = full or push or (sink.valid and not pop)
        source.ready.next = credit_available and not full_next
        first_enable.next = not write_slot_next and not full_next
        second_enable.next = write_slot_next and not full_next
        write_slot.next = write_slot_next
        read_slot.next = read_slot != pop

    return instances()


@block
def ping_pong_slots(
    clk: Input,
    first_enable: Input,
    second_enable: Input,
    read_slot: Input,
    source: Input,
    sink: Output,
) -> Instances:
    """Two enable registers. `sink` follows the one that `read_slot` selects."""
    first, second = like(source), like(source)

    @always(clk.posedge)
    def sample_source() -> None:
        if first_enable:
            first.next = source
        if second_enable:
            second.next = source

    @always_comb
    def select_slot() -> None:
        if read_slot:
            sink.next = second
        else:
            sink.next = first

    return instances()
