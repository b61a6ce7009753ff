"""The microcode sequencer: it sends each group round the lanes until its routine ends."""

from myhdl import always, always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.delay import (
    delay,
    gated_bundle_delay,
    gated_shift_register,
)
from myhdl_accel.rtl.common.interfaces import get_signals
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.vector.controls import GroupSideband, Microinstruction
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.timing import (
    ENTRY_CYCLE,
    FETCH_CYCLE,
    SIDE_SELECT_CYCLE,
    get_pass_cycles,
)
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Combine, get_field_bits
from myhdl_accel.spec.microcode import PASS_FIELD_NAMES, PASSES, ROUTINE_ADDRESSES

NONE, ADD = int(Combine.NONE), int(Combine.ADD)
COMBINE_ROUTINES = tuple(
    ROUTINE_ADDRESSES[Combine(code).name] if code in Combine else 0
    for code in range(1 << get_field_bits("combine"))
)
ADD_UNSCALED, PRESCALE, SCALE_TWICE, RECTIFY, RECTIFY_TWICE = (
    ROUTINE_ADDRESSES[name]
    for name in ("ADD_UNSCALED", "PRESCALE", "SCALE_TWICE", "RECTIFY", "RECTIFY_TWICE")
)


def _encode_microcode() -> tuple[int, ...]:
    """Each pass as a word with the members of `Microinstruction`, the first in the lowest bits."""
    layout, words = Microinstruction(), []
    for each in PASSES:
        word = 0
        for name in reversed(PASS_FIELD_NAMES):
            word = word << len(getattr(layout, name)) | getattr(each, name)
        words.append(int(word))
    return tuple(words)


MICROCODE = _encode_microcode()


@block
def routine_decoder(
    clk: Input,
    fields: VectorFields[Input],
    own_multiplier: Input,
    row_routine: Input,
    address: Output,
) -> Instances:
    """`address` is that of the instruction's routine in the microcode, two cycles later.

    In a row operation it follows `row_routine` by a cycle.
    """
    is_unscaled = flag()

    @always(clk.posedge)
    def decode_routine() -> None:
        if fields.vector:
            is_unscaled.next = own_multiplier == 1 and fields.inner_shift == 0
            if fields.row_operation != 0:
                address.next = row_routine
            elif fields.combine == ADD and is_unscaled:
                address.next = ADD_UNSCALED
            elif fields.combine == NONE and fields.wide_own:
                address.next = PRESCALE
            elif fields.combine == NONE and fields.rectify and fields.scale_twice:
                address.next = RECTIFY_TWICE
            elif fields.combine == NONE and fields.rectify:
                address.next = RECTIFY
            elif fields.combine == NONE and fields.scale_twice:
                address.next = SCALE_TWICE
            else:
                address.next = COMBINE_ROUTINES[int(fields.combine)]

    return decode_routine


@block
def sequencer(
    clk: Input,
    reset: Input,
    enable: Input,
    routine: Input,
    issued: GroupSideband[Input],
    recirculating: Output,
    microinstruction: Microinstruction[Output],
    entry: GroupSideband[Output],
    read_record: Output,
    returned: GroupSideband[Output],
    finished: Output,
    design: Design,
) -> Instances:
    """A group is `issued` in ENTRY_CYCLE of its first pass, and `routine` is valid in FETCH_CYCLE.

    Bit n of `recirculating` is high n + 1 cycles after the entry of a pass that is not its group's
    last. That group takes the entry slot one pass later, and none may be issued then.
    `microinstruction` is valid in SIDE_SELECT_CYCLE of each pass, `entry` and `read_record` in
    ENTRY_CYCLE, `returned` a pass later, and `finished` with the result of a last pass.
    """
    pass_cycles = get_pass_cycles(design)
    older_bits = pass_cycles - 1
    fetch_tap, entry_tap = older_bits + FETCH_CYCLE - ENTRY_CYCLE, older_bits
    word = unsigned(sum(map(len, get_signals(microinstruction))))
    address, entry_address, previous_address = (like(routine) for _ in range(3))
    reads_record, is_last, delivers = flag(), flag(), flag()
    entry_lag = ENTRY_CYCLE - SIDE_SELECT_CYCLE

    unpacker = unpack(word, get_signals(microinstruction))
    # `enable` may rise as late as a group's entry, so the stages before that run without it.
    record_delay = delay(clk, microinstruction.reads_record, reads_record, entry_lag)
    last_delay = delay(clk, microinstruction.is_last, is_last, entry_lag)
    entry_delay = delay(clk, address, entry_address, entry_lag + 1)
    address_delay = gated_shift_register(
        clk, enable, entry_address, previous_address, fetch_tap + 1
    )
    loop_delay = gated_bundle_delay(
        clk, enable, get_signals(entry), get_signals(returned), pass_cycles, reset
    )
    result_delay = delay(clk, delivers, finished, -ENTRY_CYCLE, reset)

    @always(clk.posedge)
    def fetch_microinstruction() -> None:
        address.next = previous_address + 1 if recirculating[fetch_tap] else routine
        word.next = MICROCODE[int(address)]

    @always_comb
    def drive_entry() -> None:
        entry.valid.next = recirculating[entry_tap] or issued.valid
        read_record.next = (recirculating[entry_tap] or issued.valid) and reads_record
        delivers.next = returned.valid and not recirculating[entry_tap]
        if recirculating[entry_tap]:
            entry.count.next = returned.count
            entry.row_end.next = returned.row_end
            entry.task_end.next = returned.task_end
        else:
            entry.count.next = issued.count
            entry.row_end.next = issued.row_end
            entry.task_end.next = issued.task_end

    @always_seq(clk.posedge, reset)
    def shift_recirculating() -> None:
        if enable:
            continues = entry.valid and not is_last
            recirculating.next = concat(recirculating[older_bits:], continues)

    return instances()
