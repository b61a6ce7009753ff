"""The lanes side by side."""

from myhdl import always, always_seq, block, instances

from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.rtl.vector.controls import GroupSideband, LaneControl
from myhdl_accel.rtl.vector.lane import LaneOperands, lane
from myhdl_accel.rtl.vector.records import RECORD_BITS, record_fields
from myhdl_accel.rtl.vector.side import SideGroups
from myhdl_accel.rtl.vector.table import TableControl
from myhdl_accel.rtl.vector.timing import get_value_bits
from myhdl_accel.spec.design import Design


@block
def datapath(
    clk: Input,
    reset: Input,
    enable: Input,
    control: LaneControl[Input],
    sums: Input,
    side: SideGroups[Input],
    records: Input,
    table_control: TableControl[Input],
    returned: GroupSideband[Input],
    results: Output,
    output_values: Output,
    overflow: Output,
    design: Design,
) -> Instances:
    """Each lane takes its part of `sums`, `side` and `records`, in the cycles of `LaneOperands`.

    `returned` describes a group a pass after its entry, and `results` is valid two cycles later.
    So is `output_values`, unless it comes from the table. `overflow` pulses a cycle after that.
    """
    lane_count, sum_bits = design.sizes.drain_lanes, design.formats.sum.bits
    operands = tuple(LaneOperands(design) for _ in range(lane_count))
    values = tuple(signed(get_value_bits(design)) for _ in operands)
    low_values, outputs = (tuple(unsigned(sum_bits) for _ in operands) for _ in range(2))
    actives, overflows = (tuple(flag() for _ in operands) for _ in range(2))
    active_bits, overflow_bits = unsigned(lane_count), unsigned(lane_count)
    clamping, checked = flag(), flag()

    active_unpacker = unpack(active_bits, actives)
    slices, lanes, truncations = [], [], []
    for index, value in enumerate(values):
        slices.append(lane_slice(sums, side, records, index, operands[index], design))
        inputs = control, operands[index], table_control, actives[index]
        lanes.append(lane(clk, enable, *inputs, value, outputs[index], overflows[index], design))
        truncations.append(extract(value, 0, low_values[index]))
    result_packer = pack(low_values, results)
    output_packer = pack(outputs, output_values)
    overflow_packer = pack(overflows, overflow_bits)

    @always(clk.posedge)
    def decode_count() -> None:
        if enable:
            for lane_index in range(lane_count):
                active_bits.next[lane_index] = returned.count > lane_index

    @always_seq(clk.posedge, reset)
    def report_overflow() -> None:
        clamping.next = returned.valid
        checked.next = clamping
        overflow.next = checked and overflow_bits != 0

    return instances()


@block
def lane_slice(
    sums: Input,
    side: SideGroups[Input],
    records: Input,
    index: int,
    operands: LaneOperands[Output],
    design: Design,
) -> Instances:
    """`operands` follows lane `index` of the packed inputs."""
    sum_format, record_word = design.formats.sum, unsigned(RECORD_BITS)
    sum_field = extract(sums, index * sum_format.bits, operands.sum)
    narrow_field = extract(side.narrow, index * len(operands.narrow_side), operands.narrow_side)
    wide_field = extract(side.wide, index * sum_format.storage_bits, operands.wide_side)
    record_field = extract(records, index * RECORD_BITS, record_word)
    record = record_fields(record_word, operands.record)
    return instances()
