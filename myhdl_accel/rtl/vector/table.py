"""The lookup table. Each lane reads its own copy, and all copies are written at once."""

from myhdl import always_comb, always_seq, block, concat, instances

from myhdl_accel.rtl.common.channels import DmaReadData, LoadDestination
from myhdl_accel.rtl.common.delay import gated_shift_register
from myhdl_accel.rtl.common.interfaces import Backward, Forward, Interface, Stream
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import extract, tie_low
from myhdl_accel.rtl.vector.timing import TABLE_LATENCY
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import TABLE_ENTRIES
from myhdl_accel.spec.integers import index_bits, log2

TABLE = int(LoadDestination.TABLE)
TABLE_WORD_BITS = 32


class RowWords(Stream[Forward, Backward]):
    """Words of the read DMA, with the ends of its rows."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.data = self.forward(unsigned(8 * design.sizes.word_bytes))
        self.row_end = self.forward(flag())


class TableWrites(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        entry_bits = TABLE_WORD_BITS if design.row_unit else design.formats.output.bits
        word_count = TABLE_ENTRIES * entry_bits // TABLE_WORD_BITS
        self.valid = self.forward(flag())
        self.address = self.forward(unsigned(index_bits(word_count)))
        self.data = self.forward(unsigned(TABLE_WORD_BITS))


class TableControl(Interface[Forward]):
    def __init__(self, design: Design) -> None:
        self.use_table = self.forward(flag())
        self.use_words = self.forward(flag())
        self.writes: TableWrites[Forward] = TableWrites(design)


@block
def table_loader(
    clk: Input,
    reset: Input,
    words: DmaReadData[Input],
    queued: RowWords[Input, Output],
    writes: TableWrites[Output],
    loading: Output,
) -> Instances:
    """Writes the table from `queued`, TABLE_WORD_BITS per cycle.

    `loading` rises a cycle after the table's first word is in `words`, and falls with the last
    write. In that time every word in `queued` is the table's.
    """
    last_index = len(queued.data) // TABLE_WORD_BITS - 1
    index, address, accept = unsigned(index_bits(last_index + 1)), like(writes.address), flag()

    selector = word_mux(clk, accept, queued.data, index, writes.data)

    @always_comb
    def drive_handshake() -> None:
        accept.next = loading and queued.valid
        queued.ready.next = loading and index == last_index

    @always_seq(clk.posedge, reset)
    def update_address() -> None:
        writes.valid.next = accept
        if words.valid and words.destination == TABLE:
            loading.next = True
        if accept:
            writes.address.next = address
            address.next = address + 1
            index.next = index + 1
            if index == last_index:
                index.next = 0
                if queued.row_end:
                    address.next = 0
                    loading.next = False

    return instances()


@block
def lookup_table(
    clk: Input,
    enable: Input,
    control: TableControl[Input],
    word_index: Input,
    exponential: Output,
    value: Input,
    output_value: Output,
    design: Design,
) -> Instances:
    """With `use_table`, the low bits of `output_value` are the entry for the low byte of `value`.

    That follows by TABLE_LATENCY cycles, and the other bits are undefined. Otherwise `output_value`
    is `value`. With `use_words`, `exponential` is the word at `word_index`, two cycles later.
    """
    writes, entry = control.writes, unsigned(design.formats.output.bits)
    entry_bits, output_bits, address_bits = len(entry), len(output_value), len(writes.address)
    subword_bits = log2(TABLE_WORD_BITS // entry_bits)
    address, word = like(writes.address), like(writes.data)
    early_index, index = unsigned(subword_bits), unsigned(subword_bits)
    value_bits, has_row_unit = index_bits(TABLE_ENTRIES), design.row_unit

    ports = writes.valid, writes.address, writes.data, enable, address, enable, word
    memory = registered_ram(clk, *ports, 1 << address_bits, design.target)
    index_field = extract(value, 0, early_index)
    index_delay = gated_shift_register(clk, enable, early_index, index, TABLE_LATENCY - 1)
    selector = word_mux(clk, enable, word, index, entry)
    exponential_field = extract(word, 0, exponential) if has_row_unit else tie_low(clk, exponential)

    @always_comb
    def drive_address() -> None:
        if has_row_unit and control.use_words:
            address.next = word_index[address_bits:]
        else:
            address.next = value[value_bits:subword_bits]

    @always_comb
    def drive_output() -> None:
        if control.use_table:
            output_value.next = concat(value[output_bits:entry_bits], entry)
        else:
            output_value.next = value[output_bits:]

    return instances()
