"""The edges of the grid: feeders above it, the skew to its left and the write-back below it."""

from myhdl import always, always_seq, block, instances

from myhdl_accel.rtl.common.delay import delay, enable_register, register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like
from myhdl_accel.rtl.common.wiring import connect, extract, unpack

FEED_CYCLES = 2
"""From a handshake to the edge at which the top left cell takes the operand, for both streams."""


@block
def column_feeder(
    clk: Input, reset: Input, load: Input, held_row: Input, head: Output, shift_mask: Output
) -> Instances:
    """Serialises a held row into the top of a column, an operand per cycle, the bottom one first.

    Each row starts to shift a cycle after the one above, directly behind the wavefront, and all
    stop together when the first operand reaches the bottom.
    """
    lane_bits, bottom = len(head), len(shift_mask) - 1
    serialiser = like(held_row)
    output = extract(serialiser, bottom * lane_bits, head)

    @always(clk.posedge)
    def shift_row() -> None:
        if load:
            serialiser.next = held_row
        elif shift_mask[0]:
            serialiser.next = serialiser << lane_bits

    @always_seq(clk.posedge, reset)
    def update_mask() -> None:
        if load:
            shift_mask.next = 1
        elif shift_mask[bottom]:
            shift_mask.next = 0
        elif shift_mask[0]:
            shift_mask.next = shift_mask << 1
            shift_mask.next[0] = 1

    return instances()


@block
def stream_skew(
    clk: Input, accepted: Input, data: Input, operands: tuple[Output, ...], row_cycles: int
) -> Instances:
    """Each operand comes `row_cycles` after the one above. In a break they hold their values."""
    sampled, aligned = like(data), like(data)
    lanes = tuple(map(like, operands))
    input_register = enable_register(clk, accepted, data, sampled)
    alignment = delay(clk, sampled, aligned, FEED_CYCLES - 1)
    unpacker = unpack(aligned, lanes)
    skew = [
        delay(clk, lanes[row], operand, row * row_cycles) for row, operand in enumerate(operands)
    ]
    return instances()


@block
def write_back(
    clk: Input,
    reset: Input,
    first_valid: Input,
    partial_sums: tuple[Input, ...],
    last_valid: Output,
    sums: tuple[Output, ...],
) -> Instances:
    """Captures the bottom row's valid sums, and aligns them with that of its last cell.

    The grid's only valid bit passes through here, from the first column to the last.
    """
    delayed_valid = tuple(flag() for _ in sums[1:])
    valid, captured = (first_valid, *delayed_valid), tuple(map(like, sums[1:]))
    stages = [connect(partial_sums[-1], sums[-1]), connect(valid[-1], last_valid)]
    for column, value in enumerate(captured):
        stages.append(register(clk, valid[column], delayed_valid[column], reset))
        stages.append(enable_register(clk, valid[column], partial_sums[column], value))
        stages.append(delay(clk, value, sums[column], len(sums) - column - 2))
    return stages
