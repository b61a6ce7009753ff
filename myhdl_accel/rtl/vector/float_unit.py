"""The vector unit of a floating-point design: a bias, ReLU, and rounding to the operand format."""

from myhdl import always, always_comb, block, instances

from myhdl_accel.rtl.arithmetic.floating_point.adder import float_adder
from myhdl_accel.rtl.arithmetic.floating_point.fields import is_nan, is_negative
from myhdl_accel.rtl.arithmetic.floating_point.narrower import float_narrower, get_narrower_latency
from myhdl_accel.rtl.common.channels import DmaReadData, ResultGroups
from myhdl_accel.rtl.common.delay import delay, interface_delay
from myhdl_accel.rtl.common.fifo import fifo
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed, unsigned
from myhdl_accel.rtl.common.wiring import connect, extract, pack, tie_low, unpack
from myhdl_accel.rtl.vector.controls import GroupSideband
from myhdl_accel.rtl.vector.fields import VectorFields
from myhdl_accel.rtl.vector.records import RECORD_BITS, record_store
from myhdl_accel.rtl.vector.unit import QUEUE_HEADROOM, bypass_mux
from myhdl_accel.spec.arithmetic import FLOAT_ADDER_LATENCY
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.formats import BINARY32, FloatFormat

RECORD_LATENCY = 2


def _get_rounding_latency(encoding: FloatFormat) -> int:
    return 0 if encoding == BINARY32 else get_narrower_latency(encoding)


@block
def float_vector_unit(
    clk: Input,
    reset: Input,
    fields: VectorFields[Input],
    words: DmaReadData[Input],
    source: ResultGroups[Input, Output],
    sink: ResultGroups[Output, Input],
    task_done: Output,
    overflow: Output,
    design: Design,
) -> Instances:
    """Takes a group per cycle once its records have arrived and the queue has space for it.

    `task_done` pulses when a task's records may be replaced. `overflow` is never high.
    """
    encoding, lane_count = design.formats.output.encoding, design.sizes.drain_lanes
    assert encoding
    latency = RECORD_LATENCY + FLOAT_ADDER_LATENCY + 1 + _get_rounding_latency(encoding)
    has_records, can_issue, task_issued = flag(), flag(), flag()
    issued, finished = GroupSideband(design), GroupSideband(design)
    results, queued = ResultGroups(design), ResultGroups(design)
    records = unsigned(lane_count * RECORD_BITS)
    sums, biases, values = (
        tuple(signed(BINARY32.bits) for _ in range(lane_count)) for _ in range(3)
    )

    record_memory = record_store(
        clk,
        reset,
        fields.vector,
        words,
        fields.shared_record,
        task_issued,
        has_records,
        issued.valid,
        issued,
        records,
        task_done,
        design,
    )
    unpacker = unpack(source.data, sums)
    bias_fields = [extract(records, n * RECORD_BITS, bias) for n, bias in enumerate(biases)]
    lanes = [
        float_lane(clk, fields.clamp_low, fields.narrow_output, *operands, encoding)
        for operands in zip(sums, biases, values, strict=True)
    ]
    packer = pack(values, results.data)
    sideband_delay = interface_delay(clk, issued, finished, latency, reset)
    sideband = [connect(member, getattr(results, name)) for name, member in vars(finished).items()]
    margin = latency + 1
    queue = fifo(clk, reset, results, queued, margin + QUEUE_HEADROOM, margin, design.target)
    bypass = bypass_mux(fields.vector, can_issue, source, queued, sink)
    no_overflow = tie_low(clk, overflow)

    @always_comb
    def drive_issue() -> None:
        admitted = fields.vector and has_records and results.ready
        can_issue.next = admitted
        task_issued.next = admitted and source.valid and source.task_end
        issued.valid.next = admitted and source.valid
        issued.count.next = source.count
        issued.row_end.next = source.row_end
        issued.task_end.next = source.task_end

    return instances()


@block
def float_lane(
    clk: Input,
    relu: Input,
    narrow: Input,
    total: Input,
    bias: Input,
    result: Output,
    encoding: FloatFormat,
) -> Instances:
    """`bias` follows `total` by two cycles. With `narrow`, `result` has `encoding` in its low bits.

    The latency is that of the bias, an adder, a cycle for ReLU and the rounding. ReLU keeps a NaN.
    """
    delayed_total, biased = like(total), like(total)
    rectified = result if encoding == BINARY32 else like(total)

    total_delay = delay(clk, total, delayed_total, RECORD_LATENCY)
    bias_adder = float_adder(clk, delayed_total, bias, biased)

    @always(clk.posedge)
    def rectify_sum() -> None:
        if relu and is_negative(biased, BINARY32) and not is_nan(biased, BINARY32):
            rectified.next = 0
        else:
            rectified.next = biased

    if encoding != BINARY32:
        wide_result, narrow_result = like(total), signed(encoding.bits)
        narrower = float_narrower(clk, rectified, narrow_result, encoding)
        wide_delay = delay(clk, rectified, wide_result, _get_rounding_latency(encoding))

        @always_comb
        def select_result() -> None:
            result.next = narrow_result if narrow else wide_result

    return instances()
