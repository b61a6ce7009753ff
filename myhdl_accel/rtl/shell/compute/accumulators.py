"""Adds each slice's sums to a ring. When pooling, streamed rows replace the sums.

cycle   0      1      2        3     4
        read   RAM    select   add   write
"""

from myhdl import always, always_comb, always_seq, block, instances, intbv, modbv

from myhdl_accel.rtl.arithmetic.floating_point.adder import float_adder
from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.rtl.engines.ports import TAG_BITS, EngineResults, ResultSideband
from myhdl_accel.rtl.shell.compute.ring_switch import RingFill
from myhdl_accel.rtl.shell.compute.rings import RingReads, RingWrites
from myhdl_accel.rtl.shell.compute.tiles import MID_SLICE, SHORT_SLICE_END, TASK_END, TileRows
from myhdl_accel.spec.arithmetic import get_adder_latency
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.sizes import RING_READ_LATENCY

FILLED_LEAD = 2
"""The drain's first read comes three cycles after `filled`, and so after the write."""


class AccumulatorMode(Interface[Forward]):
    """With `single_part`, a pixel takes one ring word whatever the engine's parts.

    `multiplying` is the inverse of `pooling`, which keeps the lanes' fan-out off the handshakes.
    """

    def __init__(self) -> None:
        self.pooling = self.forward(flag())
        self.multiplying = self.forward(flag())
        self.maximum = self.forward(flag())
        self.single_part = self.forward(flag())
        self.reduce_rows = self.forward(flag())


class AccumulatorEnables(Interface[Forward]):
    """The clock enables of an accumulator's input register, its delay line and its adder.

    With `feedback`, the adder takes its own last total in place of the ring's partial sum.
    """

    def __init__(self) -> None:
        self.sample = self.forward(flag())
        self.shift = self.forward(flag())
        self.add = self.forward(flag())
        self.feedback = self.forward(flag())


@block
def accumulators(
    clk: Input,
    reset: Input,
    mode: AccumulatorMode[Input],
    results: EngineResults[Input],
    rows: TileRows[Input, Input],
    fill: RingFill[Output, Input],
    reads: RingReads[Output, Input],
    writes: RingWrites[Output],
    hazard_cleared: Output,
    design: Design,
) -> Instances:
    """A ring word per cycle, which never stalls. `rows` counts only with `mode.pooling`.

    `hazard_cleared` pulses once the next slice can no longer overtake a short slice's last write.
    """
    shape, operand = design.shape, design.formats.streamed
    enables = AccumulatorEnables()
    partial_sums = tuple(unsigned(design.formats.accumulator.bits) for _ in results.sums)
    totals = tuple(map(like, partial_sums))
    operands = tuple(signed(operand.bits) for _ in totals)
    adder_latency = get_adder_latency(design.float_encoding)
    write_latency = RING_READ_LATENCY + adder_latency
    pool_lanes = design.sizes.pool_lanes if design.vector_lanes and not operand.encoding else 0

    control = accumulator_control(
        clk,
        reset,
        mode,
        results.sideband,
        rows,
        fill,
        reads,
        enables,
        hazard_cleared,
        design,
    )
    valid_delay = delay(clk, enables.add, writes.valid, adder_latency, reset)
    address_delay = delay(clk, reads.address, writes.address, write_latency)
    ring_delay = delay(clk, reads.ring, writes.ring, write_latency)
    unpacker = unpack(reads.data, partial_sums)
    operand_slices, lanes = [], []
    for index, total in enumerate(totals):
        row, lane = divmod(index, shape.lanes)
        pooled = operands[index] if lane < pool_lanes else None
        if pooled is not None:
            low = (row * shape.vector + lane) * operand.bits
            operand_slices.append(extract(rows.data, low, operands[index]))
        addend = results.sums[index]
        partial_sum = partial_sums[index]
        if operand.encoding:
            lanes.append(float_accumulator(clk, addend, partial_sum, total))
        else:
            lanes.append(accumulator(clk, mode, enables, addend, pooled, partial_sum, total))
    packer = pack(totals, writes.data)
    return instances()


@block
def accumulator_control(
    clk: Input,
    reset: Input,
    mode: AccumulatorMode[Input],
    results: ResultSideband[Input],
    rows: TileRows[Input, Input],
    fill: RingFill[Output, Input],
    reads: RingReads[Output, Input],
    enables: AccumulatorEnables[Output],
    hazard_cleared: Output,
    design: Design,
) -> Instances:
    """A ring is read a cycle after a result. `enables.add` comes with the read's data."""
    row_start, first_slice = like(reads.address), flag(True)
    pooled, ram_stage, select_stage = flag(), flag(), flag()
    address_bits, continues_task = len(row_start), flag()
    feedback = flag()

    feedback_delay = delay(clk, feedback, enables.feedback, RING_READ_LATENCY)
    parts, short_slice_end = design.shape.parts, flag()
    adder_latency = get_adder_latency(design.float_encoding)

    filled_delay = delay(
        clk, fill.input_done, fill.filled, RING_READ_LATENCY + adder_latency - FILLED_LEAD, reset
    )
    hazard_delay = delay(clk, short_slice_end, hazard_cleared, adder_latency - 1, reset)

    @always_comb
    def drive_enables() -> None:
        pooled.next = rows.valid and mode.pooling
        enables.sample.next = results.valid or (rows.valid and mode.pooling)
        enables.shift.next = reads.valid or ram_stage or select_stage
        reads.ring.next = fill.ring

    @always_seq(clk.posedge, reset)
    def update_address() -> None:
        tag = modbv(0)[TAG_BITS:]
        part = modbv(0)[address_bits:]
        reads.valid.next = enables.sample
        ram_stage.next = reads.valid
        select_stage.next = ram_stage
        enables.add.next = select_stage

        tag[:] = MID_SLICE
        part[:] = 0
        if results.valid:
            part[:] = results.part
            if results.last:
                tag[:] = results.tag
        elif pooled and rows.last:
            tag[:] = rows.tag
        fill.input_done.next = tag == TASK_END
        short_slice_end.next = tag == SHORT_SLICE_END
        reads.address.next = row_start + part
        reads.zero.next = first_slice
        feedback.next = continues_task
        if enables.sample:
            continues_task.next = mode.reduce_rows and tag != TASK_END
        if tag != MID_SLICE or (enables.sample and mode.reduce_rows):
            row_start.next = 0
            first_slice.next = tag == TASK_END
        elif pooled or (results.valid and results.row_end):
            if mode.single_part:
                row_start.next = row_start + 1
            else:
                row_start.next = row_start + parts

    return instances()


@block
def accumulator(
    clk: Input,
    mode: AccumulatorMode[Input],
    enables: AccumulatorEnables[Input],
    engine_sum: Input,
    pooled: Input | None,
    partial_sum: Input,
    total: Output,
) -> Instances:
    """`total` is the addend of five cycles ago plus the `partial_sum` of one cycle ago.

    A lane that has a `pooled` operand can also keep the larger one, and add to its own `total`.
    A maximum is never negative.
    """
    bits, pools = len(total), pooled is not None
    operand = engine_sum if pooled is None else pooled
    bound, magnitude_bits = 1 << bits, len(operand) - 1
    sampled, ram_stage, select_stage, addend = (like(engine_sum) for _ in range(4))

    @always(clk.posedge)
    def accumulate_sum() -> None:
        extended = intbv(0, min=-bound, max=bound)
        previous = modbv(0)[bits:]
        if enables.sample:
            if pools and not mode.multiplying:
                sampled.next = operand
            else:
                sampled.next = engine_sum
        if enables.shift:
            ram_stage.next = sampled
            select_stage.next = ram_stage
            addend.next = select_stage
        if enables.add:
            extended[:] = addend
            if pools and enables.feedback:
                previous[:] = total
            else:
                previous[:] = partial_sum
            if not (pools and mode.maximum):
                total.next = previous + extended[bits:]
            elif addend[magnitude_bits:] > previous[magnitude_bits:]:
                total.next = addend[magnitude_bits:]
            else:
                total.next = previous[magnitude_bits:]

    return accumulate_sum


@block
def float_accumulator(
    clk: Input, engine_sum: Input, partial_sum: Input, total: Output
) -> Instances:
    """`total` follows `partial_sum` by the adder's latency. `engine_sum` is four cycles earlier."""
    addend = like(engine_sum)
    addend_delay = delay(clk, engine_sum, addend, 1 + RING_READ_LATENCY)
    adder = float_adder(clk, partial_sum, addend, total)
    return instances()
