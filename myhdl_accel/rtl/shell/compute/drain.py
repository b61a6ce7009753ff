"""The drain (output circuit): it reads a full ring pixel by pixel, in groups of channels."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.channels import ResultGroups
from myhdl_accel.rtl.common.delay import delay
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.interfaces import Forward, Interface
from myhdl_accel.rtl.common.mux import word_mux
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.rtl.shell.addresses import GridCells, Grids, grid_counter
from myhdl_accel.rtl.shell.compute.ring_switch import RingDrain
from myhdl_accel.rtl.shell.compute.rings import RingReads
from myhdl_accel.rtl.shell.fields import DrainFields
from myhdl_accel.rtl.shell.interfaces import Tasks
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.instruction import Opcode
from myhdl_accel.spec.integers import index_bits
from myhdl_accel.spec.sizes import RING_READ_LATENCY

MULTIPLY = int(Opcode.MULTIPLY)
STAGE_COUNT = RING_READ_LATENCY + 2
"""From a read to the queue: the ring, the selection of a group, and the check of its range."""
QUEUE_DEPTH = 16


class GroupSideband(Interface[Forward]):
    """Comes with a ring read: the group's index in the ring word, and its part in the task."""

    def __init__(self, design: Design) -> None:
        shape, lane_count = design.shape, design.sizes.drain_lanes
        group_count = shape.streamed_rows * shape.lanes // lane_count
        self.subword = self.forward(unsigned(index_bits(group_count)))
        self.count = self.forward(unsigned(lane_count.bit_length()))
        self.row_end = self.forward(flag())
        self.task_end = self.forward(flag())


@block
def drain(
    clk: Input,
    reset: Input,
    fields: DrainFields[Input],
    task: Tasks[Input, Output],
    ring: RingDrain[Output, Input],
    reads: RingReads[Output, Input],
    groups: ResultGroups[Output, Input],
    overflow: Output,
    design: Design,
) -> Instances:
    """A group per cycle, with no gap between pixels or tasks.

    `overflow` pulses before a group leaves with a sum that does not fit the sum format.
    """
    formats, lane_count = design.formats, design.sizes.drain_lanes
    sideband, checked = GroupSideband(design), ResultGroups(design)
    selecting, subword = flag(), like(sideband.subword)
    checking, count = flag(), like(checked.count)
    group = unsigned(lane_count * formats.accumulator.bits)
    wide_sums = tuple(unsigned(formats.accumulator.bits) for _ in range(lane_count))
    sums = tuple(unsigned(formats.sum.bits) for _ in wide_sums)
    lane_flags, lane_mask = tuple(flag() for _ in sums), unsigned(lane_count)
    lane_overflows, overflow_mask = tuple(flag() for _ in sums), unsigned(lane_count)

    reader = ring_reader(clk, reset, fields, task, ring, checked.ready, reads, sideband, design)
    sideband_delays = [
        delay(clk, reads.valid, selecting, RING_READ_LATENCY, reset),
        delay(clk, selecting, checking, 1, reset),
        delay(clk, checking, checked.valid, 1, reset),
        delay(clk, sideband.subword, subword, RING_READ_LATENCY),
        delay(clk, sideband.count, count, RING_READ_LATENCY),
        delay(clk, count, checked.count, STAGE_COUNT - RING_READ_LATENCY),
        delay(clk, sideband.row_end, checked.row_end, STAGE_COUNT),
        delay(clk, sideband.task_end, checked.task_end, STAGE_COUNT),
    ]
    group_mux = word_mux(clk, selecting, reads.data, subword, group)
    unpacker = unpack(group, wide_sums)
    mask_unpacker = unpack(lane_mask, lane_flags)
    lanes = []
    for index, wide_sum in enumerate(wide_sums):
        outputs = sums[index], lane_overflows[index]
        lanes.append(range_checker(clk, checking, lane_flags[index], wide_sum, *outputs))
    sum_packer = pack(sums, checked.data)
    overflow_packer = pack(lane_overflows, overflow_mask)
    queue = fifo(clk, reset, checked, groups, QUEUE_DEPTH, almost_full_margin=STAGE_COUNT + 2)

    @always(clk.posedge)
    def decode_count() -> None:
        if selecting:
            for lane in range(lane_count):
                lane_mask.next[lane] = count > lane

    @always_seq(clk.posedge, reset)
    def report_overflow() -> None:
        overflow.next = checked.valid and overflow_mask != 0

    return instances()


@block
def ring_reader(
    clk: Input,
    reset: Input,
    fields: DrainFields[Input],
    task: Tasks[Input, Output],
    ring: RingDrain[Output, Input],
    credit_available: Input,
    reads: RingReads[Output, Input],
    sideband: GroupSideband[Output],
    design: Design,
) -> Instances:
    """A read follows each cycle of `credit_available`. Tasks come at most every other cycle.

    A ring has the tiles in turn. A tile has a word for each part of each group of streamed rows.
    """
    shape, lane_count = design.shape, design.sizes.drain_lanes
    parts, last_part, two_groups = shape.parts, shape.parts - 1, 2 * lane_count
    groups_per_row = shape.lanes // lane_count
    last_group, last_row_subword = groups_per_row - 1, (shape.streamed_rows - 1) * groups_per_row
    grids, pixels = Grids(len(fields.output_lines)), GridCells()
    step, row_end, single_part = flag(), flag(), flag()
    task_outputs, outputs, remaining = (like(fields.outputs) for _ in range(3))
    group, part = unsigned(index_bits(groups_per_row)), unsigned(index_bits(parts))
    row_subword = like(sideband.subword)
    row_start, address, tile_step = (like(reads.address) for _ in range(3))
    address_bits = len(address)

    counter = grid_counter(clk, reset, grids, fields.output_columns, pixels)

    @always_comb
    def drive_grid() -> None:
        grids.valid.next = task.valid and ring.available
        step.next = pixels.valid and credit_available
        pixels.ready.next = credit_available and row_end
        reads.ring.next = ring.ring
        if task.last_outputs:
            task_outputs.next = fields.last_outputs
        else:
            task_outputs.next = fields.outputs
        if task.last_lines:
            grids.lines.next = fields.last_output_lines
        else:
            grids.lines.next = fields.output_lines

    @always_comb
    def drive_ready() -> None:
        task.ready.next = grids.ready and ring.available

    @always_seq(clk.posedge, reset)
    def update_handshake() -> None:
        ring.acquire.next = grids.valid and grids.ready
        ring.drained.next = step and row_end and pixels.last
        reads.valid.next = step
        reads.zero.next = False

    @always(clk.posedge)
    def issue_read() -> None:
        if step:
            reads.address.next = address
            sideband.subword.next = row_subword + group
            sideband.row_end.next = row_end
            sideband.task_end.next = row_end and pixels.last
            if row_end:
                sideband.count.next = remaining
            else:
                sideband.count.next = lane_count

    @always(clk.posedge)
    def update_position() -> None:
        next_row = modbv(0)[address_bits:]
        if grids.ready or pixels.ready:
            group.next = 0
            part.next = 0
        if grids.ready:
            outputs.next = task_outputs
            remaining.next = task_outputs
            row_end.next = task_outputs <= lane_count
            single_part.next = fields.opcode != MULTIPLY or fields.depthwise
            row_subword.next = 0
            row_start.next = 0
            address.next = 0
            if task.last_lines:
                tile_step.next = fields.last_ring_tile_words[address_bits:] - last_part
            else:
                tile_step.next = fields.ring_tile_words[address_bits:] - last_part
        elif pixels.ready:
            remaining.next = outputs
            row_end.next = outputs <= lane_count
            if row_subword != last_row_subword:
                row_subword.next = row_subword + groups_per_row
                address.next = row_start
            else:
                if single_part:
                    next_row[:] = row_start + 1
                else:
                    next_row[:] = row_start + parts
                row_subword.next = 0
                row_start.next = next_row
                address.next = next_row
        elif credit_available:
            remaining.next = remaining - lane_count
            row_end.next = remaining <= two_groups
            if group != last_group:
                group.next = group + 1
            else:
                group.next = 0
                if part != last_part:
                    part.next = part + 1
                    address.next = address + 1
                else:
                    part.next = 0
                    address.next = address + tile_step

    return instances()


@block
def range_checker(
    clk: Input,
    enable: Input,
    lane_valid: Input,
    wide_sum: Input,
    value: Output,
    overflow: Output,
) -> Instances:
    """A cycle after `enable`: drops the guard bits, which must equal the sign.

    Without `lane_valid`, the value is 0.
    """
    wide_bits, bits = len(wide_sum), len(value)
    sign = bits - 1
    all_ones = (1 << wide_bits - sign) - 1

    @always(clk.posedge)
    def check_range() -> None:
        if enable:
            if lane_valid:
                value.next = wide_sum[bits:]
                overflow.next = (
                    wide_sum[wide_bits:sign] != 0 and wide_sum[wide_bits:sign] != all_ones
                )
            else:
                value.next = 0
                overflow.next = False

    return check_range
