"""Keeps streamed tiles back until their sums can be accumulated, as results cannot be stalled."""

from myhdl import always, always_comb, always_seq, block, instances, modbv

from myhdl_accel.rtl.common.interfaces import get_payload
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.shell.compute.ring_switch import RingAllocation
from myhdl_accel.rtl.shell.compute.tiles import SHORT_SLICE_END, TASK_END, Tiles
from myhdl_accel.rtl.shell.fields import ComputeFields
from myhdl_accel.rtl.shell.interfaces import Tasks
from myhdl_accel.rtl.shell.wiring import connect_by_name
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.integers import ceil_div


@block
def short_slice_detector(
    clk: Input,
    fields: ComputeFields[Input],
    task: Tasks[Input, Input],
    short: Output,
    design: Design,
) -> Instances:
    """From two cycles after `task.valid`, `short` says that its slices have a hazard.

    That is so if a slice could return to a ring word before the word's sum has been written.
    """
    shape, sizes = design.shape, design.sizes

    def get_max_short_outputs(ring_tile_words: int) -> int:
        groups = ceil_div(ring_tile_words, shape.parts)
        counts = range(1, sizes.max_task_outputs + 1)
        return max((count for count in counts if sizes.is_short_slice(groups, count)), default=0)

    table_size = min((sizes.ring_reuse_cycles - 1) * shape.parts + 1, fields.ring_tile_words.max)
    max_short_outputs = tuple(map(get_max_short_outputs, range(table_size)))
    last_index, word_bits = table_size - 1, len(fields.ring_tile_words)
    outputs, limit = like(fields.outputs), unsigned(len(fields.outputs))

    @always(clk.posedge)
    def compare_sizes() -> None:
        ring_tile_words = modbv(0)[word_bits:]
        if task.valid:
            if task.last_lines:
                ring_tile_words[:] = fields.last_ring_tile_words
            else:
                ring_tile_words[:] = fields.ring_tile_words
            if ring_tile_words <= last_index:
                limit.next = max_short_outputs[int(ring_tile_words)]
            else:
                limit.next = 0
            if task.last_outputs:
                outputs.next = fields.last_outputs
            else:
                outputs.next = fields.outputs
            short.next = outputs <= limit and not fields.reduce_rows

    return compare_sizes


@block
def accumulator_interlock(
    clk: Input,
    reset: Input,
    source: Tiles[Input, Output],
    sink: Tiles[Output, Input],
    ring: RingAllocation[Output, Input],
    hazard_cleared: Input,
    hazard_stall: Output,
) -> Instances:
    """Passes a tile in the same cycle, if a ring is free and no read-after-write hazard is open.

    A short slice opens one, until `hazard_cleared`. Tiles come at most every other cycle, so
    `ring.allocate` may be a cycle late.
    """
    payload = connect_by_name(get_payload(source), get_payload(sink))
    transfer = flag()

    @always_comb
    def drive_handshake() -> None:
        admits = bool(ring.available and not hazard_stall)
        source.ready.next = sink.ready and admits
        sink.valid.next = source.valid and admits
        transfer.next = source.valid and sink.ready and admits

    @always_seq(clk.posedge, reset)
    def update_hazard() -> None:
        ring.allocate.next = transfer and source.tag == TASK_END
        hazard_stall.next = (hazard_stall and not hazard_cleared) or (
            transfer and source.tag == SHORT_SLICE_END
        )

    return instances()
