"""An engine alone, for systems with their own data movers: three streams, and all can stall.

Operands have their stored width, with the first in the lowest bits: two's complement, or unsigned
where the transfer has `is_unsigned`. Each sum is sign-extended to its stored width. The sideband is
that of `ports`.
"""

from typing import Any

from myhdl import always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import (
    Backward,
    Forward,
    Stream,
    clone_interface,
    get_payload,
)
from myhdl_accel.rtl.common.signals import (
    Input,
    Instances,
    Output,
    flag,
    signed,
    synchronous_reset,
    unsigned,
)
from myhdl_accel.rtl.common.wiring import connect, pack, unpack
from myhdl_accel.rtl.engines.corners import corner_detector
from myhdl_accel.rtl.engines.input_buffer import input_buffer
from myhdl_accel.rtl.engines.ports import (
    TAG_BITS,
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.registry import engine
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.formats import NumberFormat
from myhdl_accel.spec.integers import ceil_power_of_two, index_bits

SIDEBAND_NAMES = ("part", "row_end", "last", "tag")
STANDALONE_OUTPUTS = (
    "held_ready",
    "streamed_ready",
    *(f"results_{name}" for name in ("valid", "data", *SIDEBAND_NAMES)),
)
QUEUE_CYCLES = 6
"""What the input register, the FIFO and the counter add to a credit's round trip."""
LATE_TRANSFERS = 3
"""Transfers that can still come while `credit_available` propagates to `ready`."""


class OperandStream(Stream[Forward, Backward]):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.data = self.forward(unsigned(bits))
        self.is_unsigned = self.forward(flag())
        self.last = self.forward(flag())


class TaggedOperandStream(OperandStream[Forward, Backward]):
    def __init__(self, bits: int) -> None:
        super().__init__(bits)
        self.tag = self.forward(unsigned(TAG_BITS))


class ResultStream(Stream[Forward, Backward]):
    def __init__(self, design: Design) -> None:
        super().__init__()
        sum_count = design.shape.streamed_rows * design.shape.lanes
        self.data = self.forward(unsigned(sum_count * design.formats.engine_sum.storage_bits))
        self.part = self.forward(unsigned(index_bits(design.shape.parts)))
        self.row_end = self.forward(flag())
        self.last = self.forward(flag())
        self.tag = self.forward(unsigned(TAG_BITS))


class WordStream(Stream[Forward, Backward]):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.data = self.forward(unsigned(bits))


def standalone_ports(design: Design) -> dict[str, Any]:
    """The arguments of `standalone_engine` but the design. Only some engines have a `window`."""
    shape, formats = design.shape, design.formats
    streamed_count = shape.streamed_rows * shape.vector
    return {
        "clk": flag(),
        "rst": flag(design.reset_active_low),
        "held": OperandStream(shape.vector * formats.held.storage_bits),
        "streamed": TaggedOperandStream(streamed_count * formats.streamed.storage_bits),
        "results": ResultStream(design),
        "window": WindowSettings() if shape.window else None,
    }


def get_queue_depth(design: Design) -> int:
    """Enough results that full tiles never wait for a credit while the sink is ready."""
    shape = design.shape
    # One line of windows loads, a second is computed and a third drains.
    line_words = 3 * shape.window.output_columns if shape.window else 0
    credit_words = (3 + LATE_TRANSFERS) * shape.parts
    return ceil_power_of_two(shape.latency + QUEUE_CYCLES + credit_words + line_words)


@block
def standalone_engine(
    clk: Input,
    rst: Input,
    held: OperandStream[Input, Output],
    streamed: TaggedOperandStream[Input, Output],
    results: ResultStream[Output, Input],
    window: WindowSettings[Input] | None,
    design: Design,
) -> Instances:
    """An engine between input buffers and a result FIFO. Every output is a register.

    `rst` is synchronous, with the design's polarity.
    """
    reset, active_low = synchronous_reset(False), design.reset_active_low
    held_rows, streamed_rows = HeldRows(design), StreamedRows(design)
    sums, activity = EngineResults(design), EngineActivity()
    credit_available, accepted, consume, release = flag(), flag(), flag(), flag()
    depth, formats, limits = get_queue_depth(design), design.formats, design.shape.window
    gives_result: Any = flag() if window else True

    held_input = operand_input(clk, reset, held, True, held_rows, formats.held)
    streamed_input = operand_input(
        clk, reset, streamed, credit_available, streamed_rows, formats.streamed
    )
    core = engine(clk, reset, held_rows, streamed_rows, window, sums, activity, design)
    queue = result_queue(clk, reset, sums, results, depth)
    credits = result_credit_counter(
        clk, reset, consume, release, credit_available, depth // design.shape.parts
    )
    if window and limits:
        corners = corner_detector(
            clk, reset, window, accepted, streamed.last, gives_result, limits.max_input_columns
        )

    @always_comb
    def drive_reset() -> None:
        reset.next = rst != active_low

    @always_comb
    def drive_accepted() -> None:
        accepted.next = streamed.valid and streamed.ready

    @always_seq(clk.posedge, reset)
    def count_transfers() -> None:
        consume.next = accepted and gives_result
        release.next = results.valid and results.ready and results.row_end

    return instances()


@block
def operand_input(
    clk: Input,
    reset: Input,
    source: OperandStream[Input, Output],
    credit_available: Input | bool,
    sink: HeldRows[Output, Input] | StreamedRows[Output, Input],
    operand_format: NumberFormat,
) -> Instances:
    """Extends the operands to the engine's format, and buffers them while a credit is available."""
    extended, operand_bits = clone_interface(sink), operand_format.storage_bits
    operands = tuple(unsigned(operand_bits) for _ in range(len(source.data) // operand_bits))
    signs = tuple(flag() for _ in operands)

    unpacker = unpack(source.data, operands)
    sign_bits = [
        extension_bit(operand, source.is_unsigned, sign, bool(operand_format.encoding))
        for operand, sign in zip(operands, signs, strict=True)
    ]
    packer = pack(sum(zip(operands, signs, strict=True), ()), extended.data)
    sideband = [
        connect(getattr(source, name), member)
        for name, member in get_payload(extended).items()
        if name != "data"
    ]
    handshake = connect(source.valid, extended.valid), connect(extended.ready, source.ready)
    buffer = input_buffer(clk, reset, extended, credit_available, sink)
    return instances()


@block
def extension_bit(operand: Input, is_unsigned: Input, sign: Output, is_float: bool) -> Instances:
    """`sign` is the bit that extends `operand`. That of a float marks it as present."""
    top = len(operand) - 1

    @always_comb
    def drive_sign() -> None:
        sign.next = is_float or (operand[top] and not is_unsigned)

    return drive_sign


@block
def result_credit_counter(
    clk: Input, reset: Input, consume: Input, release: Input, credit_available: Output, total: int
) -> Instances:
    """`credit_available` is high while more credits remain than transfers can still come."""
    count = unsigned(total.bit_length(), total)

    @always_seq(clk.posedge, reset)
    def update_count() -> None:
        credit_available.next = count > LATE_TRANSFERS
        if consume and not release:
            count.next = count - 1
        elif release and not consume:
            count.next = count + 1

    return update_count


@block
def result_queue(
    clk: Input,
    reset: Input,
    source: EngineResults[Input],
    sink: ResultStream[Output, Input],
    depth: int,
) -> Instances:
    """A FIFO for the sideband and one for each sum, in lockstep. The caller prevents overflow.

    Narrow FIFOs keep each control signal's fanout small, and synthesis builds them from LUT RAM
    rather than block RAM, whose output is too slow for these arrays.
    """
    valid, stored_bits = source.sideband.valid, len(sink.data) // len(source.sums)
    inputs = tuple(getattr(source.sideband, name) for name in SIDEBAND_NAMES)
    outputs = tuple(getattr(sink, name) for name in SIDEBAND_NAMES)
    sideband_in, sideband_out = (WordStream(sum(map(len, inputs))) for _ in range(2))
    sums = tuple(signed(stored_bits) for _ in source.sums)

    sideband_input = connect(valid, sideband_in.valid), pack(inputs, sideband_in.data)
    sideband_fifo = fifo(clk, reset, sideband_in, sideband_out, depth, almost_full_margin=1)
    sideband_output = unpack(sideband_out.data, outputs)
    handshake = connect(sideband_out.valid, sink.valid), connect(sink.ready, sideband_out.ready)
    lanes = [
        sum_queue(clk, reset, valid, lane_in, sink.ready, lane_out, depth)
        for lane_in, lane_out in zip(source.sums, sums, strict=True)
    ]
    packer = pack(sums, sink.data)
    return instances()


@block
def sum_queue(
    clk: Input, reset: Input, valid: Input, source: Input, ready: Input, sink: Output, depth: int
) -> Instances:
    """One lane of the result queue. `sink` is the oldest sum, sign-extended."""
    lane_in, lane_out = WordStream(len(source)), WordStream(len(source))
    bits = len(source)
    queue = fifo(clk, reset, lane_in, lane_out, depth, almost_full_margin=1)

    @always_comb
    def drive_lane() -> None:
        lane_in.valid.next = valid
        lane_in.data.next = source[bits:]
        lane_out.ready.next = ready
        sink.next = lane_out.data.signed()

    return instances()
