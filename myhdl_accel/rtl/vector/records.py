"""The channel records of the current task and of the next."""

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination
from myhdl_accel.rtl.common.counters import credit_counter
from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.ram import ram, registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.rtl.vector.controls import GroupSideband
from myhdl_accel.rtl.vector.shifter import AMOUNT_BITS
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import MULTIPLIER_BITS, RECORD_BYTES
from myhdl_accel.spec.integers import ceil_div, index_bits, log2
from myhdl_accel.spec.sizes import VECTOR_TASKS

RECORDS = int(LoadDestination.RECORDS)
RECORD_BITS = 8 * RECORD_BYTES
MULTIPLIER_POSITION = 64
SHIFT_POSITION = MULTIPLIER_POSITION + MULTIPLIER_BITS


class Record(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.bias = self.forward(signed(design.formats.sum.bits))
        self.multiplier = self.forward(signed(MULTIPLIER_BITS))
        self.shift = self.forward(unsigned(AMOUNT_BITS))


class RecordWrites(Interface[Forward]):
    """With `broadcast`, the word belongs to a load's first record, and goes to every lane."""

    def __init__(self, word_bits: int, word_count: int) -> None:
        self.valid = self.forward(flag())
        self.broadcast = self.forward(flag())
        self.address = self.forward(unsigned(index_bits(word_count)))
        self.data = self.forward(unsigned(word_bits))


@block
def record_fields(word: Input, record: Record[Output]) -> Instances:
    """`record` follows the fields of `word`."""
    bias = extract(word, 0, record.bias)
    multiplier = extract(word, MULTIPLIER_POSITION, record.multiplier)
    shift = extract(word, SHIFT_POSITION, record.shift)
    return instances()


@block
def record_store(
    clk: Input,
    reset: Input,
    enable: Input,
    words: DmaReadData[Input],
    shared_record: Input,
    task_issued: Input,
    available: Output,
    read: Input,
    group: GroupSideband[Input],
    group_records: Output,
    task_done: Output,
    design: Design,
) -> Instances:
    """Two cycles after `read`, `group_records` has a record for each lane of `group`.

    `available` is high while a task's records have arrived and `task_issued` has not pulsed for it.
    `task_done` pulses a cycle after a task's last read, and its slot may then be loaded again.
    With `shared_record`, every group reads the first record of its task.
    """
    sizes, word_bits = design.sizes, len(words.data)
    # A slot holds at least one word.
    slot_groups = max(
        ceil_div(sizes.max_task_outputs, sizes.drain_lanes), word_bits // len(group_records)
    )
    group_bits = index_bits(slot_groups)
    group_count = VECTOR_TASKS << group_bits
    group_mask = (1 << group_bits) - 1
    slot_mask = group_count - 1 - group_mask
    writes = RecordWrites(word_bits, group_count * len(group_records) // word_bits)
    address, loaded = unsigned(index_bits(group_count)), flag()

    writer = record_writer(clk, reset, words, writes, loaded)
    task_counter = credit_counter(clk, reset, loaded, task_issued, available, VECTOR_TASKS)
    if len(group_records) < word_bits:
        memory = subword_memory(clk, enable, writes, address, group_records)
    else:
        memory = banked_memory(clk, enable, writes, address, group_records, design.target)

    @always_seq(clk.posedge, reset)
    def update_address() -> None:
        task_done.next = read and group.task_end
        if read:
            if group.task_end:
                address.next = (address | group_mask) + 1
            elif group.row_end or shared_record:
                address.next = address & slot_mask
            else:
                address.next = address + 1

    return instances()


@block
def record_writer(
    clk: Input,
    reset: Input,
    words: DmaReadData[Input],
    writes: RecordWrites[Output],
    loaded: Output,
) -> Instances:
    """Writes each load to the next slot, a cycle late. `loaded` pulses with its last write.

    A load of padding leaves the slot as it is.
    """
    address, accept = like(writes.address), flag()
    offset_mask = (1 << len(address)) // VECTOR_TASKS - 1
    record_words = ceil_div(RECORD_BITS, len(words.data))

    data_register = enable_register(clk, accept, words.data, writes.data)

    @always_comb
    def drive_accept() -> None:
        accept.next = words.valid and words.destination == RECORDS

    @always_seq(clk.posedge, reset)
    def update_address() -> None:
        writes.valid.next = accept and words.byte_valid[0]
        loaded.next = accept and words.load_end
        if accept:
            writes.address.next = address
            writes.broadcast.next = (address & offset_mask) < record_words
            if words.load_end:
                address.next = (address | offset_mask) + 1
            else:
                address.next = address + 1

    return instances()


@block
def subword_memory(
    clk: Input, enable: Input, writes: RecordWrites[Input], address: Input, item: Output
) -> Instances:
    """`item` is narrower than a word, and follows `address` by two enabled cycles."""
    index_width = log2(len(writes.data) // len(item))
    word_address, word = like(writes.address), like(writes.data)
    early_index, index = unsigned(index_width), unsigned(index_width)

    word_bits = extract(address, index_width, word_address)
    index_field = extract(address, 0, early_index)
    index_delay = enable_register(clk, enable, early_index, index)
    word_count = 1 << len(word_address)
    memory = ram(
        clk, writes.valid, writes.address, writes.data, enable, word_address, word, word_count
    )
    selector = word_mux(clk, enable, word, index, item)
    return instances()


@block
def banked_memory(
    clk: Input,
    enable: Input,
    writes: RecordWrites[Input],
    address: Input,
    item: Output,
    target: str,
) -> Instances:
    """Consecutive words go to consecutive banks. `item` follows `address` by two enabled cycles."""
    bank_words = tuple(like(writes.data) for _ in range(len(item) // len(writes.data)))
    bank_count, record_words = len(bank_words), ceil_div(RECORD_BITS, len(writes.data))
    bank_mask, record_mask = bank_count - 1, record_words - 1
    selects, select_bits = tuple(flag() for _ in bank_words), unsigned(bank_count)
    write_address = like(address)

    address_field = extract(writes.address, log2(bank_count), write_address)
    unpacker = unpack(select_bits, selects)
    banks = []
    for select, word in zip(selects, bank_words, strict=True):
        ports = select, write_address, writes.data, enable, address, enable, word
        banks.append(registered_ram(clk, *ports, 1 << len(address), target))
    packer = pack(bank_words, item)

    @always_comb
    def drive_selects() -> None:
        record_word = int(writes.address & record_mask)
        addressed_bank = int(writes.address & bank_mask)
        for bank in range(bank_count):
            if writes.broadcast:
                select_bits.next[bank] = writes.valid and record_word == bank % record_words
            else:
                select_bits.next[bank] = writes.valid and addressed_bank == bank

    return instances()
