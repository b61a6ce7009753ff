"""Turns the beats of each row, from the bus or the third memory, into words that start with it.

A row is a series of commands. A command may fetch an aligned source word, and outputs a word of the
row, cut from that source word and the one before it. An unaligned row of several source words
starts with a command that only fetches.
"""

from myhdl import always, always_comb, always_seq, block, concat, instances, modbv

from myhdl_accel.rtl.common.channels import DESTINATION_BITS, DmaReadData
from myhdl_accel.rtl.common.delay import gated_bundle_delay
from myhdl_accel.rtl.common.interfaces import Forward, Interface, get_signals
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.interfaces import ThirdMemoryReads
from myhdl_accel.rtl.shell.read.port import ReadBeats
from myhdl_accel.rtl.shell.read.rows import RowDescriptors
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import index_bits, log2


class AlignerCommand(Interface[Forward]):
    """With `aligned`, the output word comes from one source word: `subword` of its beat."""

    def __init__(self, design: Design) -> None:
        sizes = design.sizes
        self.output_valid = self.forward(flag())
        self.needs_beat = self.forward(flag())
        self.ends_beat = self.forward(flag())
        self.on_chip = self.forward(flag())
        self.aligned = self.forward(flag())
        self.subword = self.forward(unsigned(index_bits(sizes.bus_bytes // sizes.word_bytes)))
        self.shift = self.forward(unsigned(log2(sizes.word_bytes)))
        self.destination = self.forward(unsigned(DESTINATION_BITS))
        self.instruction_parity = self.forward(flag())
        self.row_end = self.forward(flag())
        self.line_end = self.forward(flag())
        self.load_end = self.forward(flag())


@block
def aligner(
    clk: Input,
    reset: Input,
    rows: RowDescriptors[Input, Output],
    beats: ReadBeats[Input, Output],
    third: ThirdMemoryReads[Output, Input],
    words: DmaReadData[Output],
    instruction_switch: Output,
    active: Output,
    destination: Output,
    design: Design,
) -> Instances:
    """A command per cycle, in five stages. Stages 1 to 3 stall while stage 3 has no bus beat.

    `instruction_switch` pulses a cycle before the first word with a new `instruction_parity`.
    """
    advance, parity = flag(), flag()
    issued, command = AlignerCommand(design), AlignerCommand(design)
    valid_start, valid_end = like(rows.valid_start), like(rows.valid_end)
    byte_valid = like(words.byte_valid)

    control = aligner_control(
        clk, reset, advance, rows, issued, valid_start, valid_end, third, design
    )
    command_delay = gated_bundle_delay(
        clk, advance, get_signals(issued), get_signals(command), 2, reset
    )
    mask = byte_mask_generator(clk, advance, valid_start, valid_end, byte_valid)
    shifter = funnel_shifter(
        clk, reset, advance, command, byte_valid, beats.data, third.data, words
    )

    @always_comb
    def drive_handshake() -> None:
        advance.next = beats.valid or not command.needs_beat
        beats.ready.next = command.needs_beat and command.ends_beat
        active.next = command.output_valid or command.needs_beat
        destination.next = command.destination

    @always_seq(clk.posedge, reset)
    def detect_switch() -> None:
        instruction_switch.next = False
        if advance and command.output_valid:
            parity.next = command.instruction_parity
            instruction_switch.next = command.instruction_parity != parity

    return instances()


@block
def aligner_control(
    clk: Input,
    reset: Input,
    advance: Input,
    rows: RowDescriptors[Input, Output],
    command: AlignerCommand[Output],
    valid_start: Output,
    valid_end: Output,
    third: ThirdMemoryReads[Output, Input],
    design: Design,
) -> Instances:
    """A command per cycle of `advance`. The two bounds count from the start of its output word."""
    word_bytes = design.sizes.word_bytes
    word_shift, subword_shift = log2(word_bytes), log2(design.sizes.bus_bytes // word_bytes)
    subword_mask, subword_bits = (1 << subword_shift) - 1, len(command.subword)
    address_bits, size_bits, count_bits = len(rows.address), len(valid_end), len(rows.source_words)
    loads_row, aligned = flag(True), flag()
    active, priming, last_word, fetches, line_end, load_end = (flag() for _ in range(6))
    extra_words, source_words = like(rows.extra_words), like(rows.source_words)
    source_address = unsigned(address_bits - word_shift)

    @always_comb
    def drive_command() -> None:
        subword = modbv(0)[subword_bits:]
        subword[:] = source_address[subword_bits:] & subword_mask
        rows.ready.next = advance and loads_row
        aligned.next = rows.address[word_shift:] == 0 or rows.source_words[count_bits:1] == 0
        command.output_valid.next = active and not priming
        command.needs_beat.next = active and fetches and not command.on_chip
        command.ends_beat.next = source_words == 1 or subword == subword_mask
        command.subword.next = subword
        command.row_end.next = last_word
        command.line_end.next = last_word and line_end
        command.load_end.next = last_word and load_end
        third.read.next = advance and active and fetches and command.on_chip
        third.address.next = source_address >> subword_shift

    @always_seq(clk.posedge, reset)
    def update_handshake() -> None:
        if advance:
            if loads_row:
                active.next = rows.valid
                loads_row.next = not rows.valid or (aligned and rows.extra_words == 0)
            elif priming:
                loads_row.next = last_word
            else:
                loads_row.next = extra_words == 1

    @always(clk.posedge)
    def update_position() -> None:
        if advance:
            if loads_row:
                priming.next = not aligned
                command.aligned.next = aligned
                command.shift.next = rows.address[word_shift:]
                command.on_chip.next = rows.on_chip
                command.destination.next = rows.destination
                command.instruction_parity.next = rows.instruction_parity
                line_end.next = rows.line_end
                load_end.next = rows.load_end
                source_address.next = rows.address[address_bits:word_shift]
                source_words.next = rows.source_words
                fetches.next = rows.source_words != 0
                extra_words.next = rows.extra_words
                last_word.next = rows.extra_words == 0
                valid_start.next = rows.valid_start
                valid_end.next = rows.valid_end
            else:
                priming.next = False
                source_address.next = source_address + 1
                source_words.next = source_words - 1
                fetches.next = fetches and source_words != 1
                if not priming:
                    extra_words.next = extra_words - 1
                    last_word.next = extra_words == 1
                    if valid_start[size_bits:word_shift] != 0:
                        valid_start.next = valid_start - word_bytes
                    else:
                        valid_start.next = 0
                    if valid_end[size_bits:word_shift] != 0:
                        valid_end.next = valid_end - word_bytes
                    else:
                        valid_end.next = 0

    return instances()


@block
def byte_mask_generator(
    clk: Input, advance: Input, valid_start: Input, valid_end: Input, byte_valid: Output
) -> Instances:
    """After two cycles of `advance`, bits `valid_start` up to `valid_end` are set."""
    word_bytes, size_bits = len(byte_valid), len(valid_start)
    word_shift = log2(word_bytes)
    clamped_start, clamped_end = (unsigned(word_bytes.bit_length()) for _ in range(2))

    @always(clk.posedge)
    def update_mask() -> None:
        from_start = modbv(0)[word_bytes:]
        from_end = modbv(0)[word_bytes:]
        if advance:
            if valid_start[size_bits:word_shift] != 0:
                clamped_start.next = word_bytes
            else:
                clamped_start.next = valid_start
            if valid_end[size_bits:word_shift] != 0:
                clamped_end.next = word_bytes
            else:
                clamped_end.next = valid_end
            from_end[:] = 0
            from_end[:] = ~from_end
            from_start[:] = from_end << clamped_start
            from_end[:] = from_end << clamped_end
            byte_valid.next = from_start & ~from_end

    return update_mask


@block
def funnel_shifter(
    clk: Input,
    reset: Input,
    advance: Input,
    command: AlignerCommand[Input],
    byte_valid: Input,
    bus_beat: Input,
    third_beat: Input,
    words: DmaReadData[Output],
) -> Instances:
    """A command's word comes two cycles after `advance`. Neither stage stalls."""
    word_bits, beat_bits = len(words.data), len(bus_beat)
    previous_word, current_word = like(words.data), like(words.data)
    valid, shift, byte_mask = flag(), like(command.shift), like(byte_valid)
    destination, row_end, line_end, load_end = like(command.destination), flag(), flag(), flag()

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        valid.next = advance and command.output_valid
        words.valid.next = valid

    @always(clk.posedge)
    def fetch_source() -> None:
        beat = modbv(0)[beat_bits:]
        if advance and (command.output_valid or command.needs_beat or command.on_chip):
            if command.on_chip:
                beat[:] = third_beat
            else:
                beat[:] = bus_beat
            if beat_bits > word_bits:
                beat[:] = beat >> int(command.subword) * word_bits
            current_word.next = beat[word_bits:]
            if command.aligned:
                previous_word.next = beat[word_bits:]
            else:
                previous_word.next = current_word
            shift.next = command.shift
            byte_mask.next = byte_valid
            destination.next = command.destination
            row_end.next = command.row_end
            line_end.next = command.line_end
            load_end.next = command.load_end

    @always(clk.posedge)
    def shift_word() -> None:
        pair = modbv(0)[2 * word_bits :]
        if valid:
            pair[:] = concat(current_word, previous_word)
            pair[:] = pair >> int(shift) * 8
            words.data.next = pair[word_bits:]
            words.byte_valid.next = byte_mask
            words.destination.next = destination
            words.row_end.next = row_end
            words.line_end.next = line_end
            words.load_end.next = load_end

    return instances()
