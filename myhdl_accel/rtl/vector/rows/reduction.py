"""From the lanes' results to the statistics of their rows."""

from myhdl import always, always_comb, always_seq, block, instances, intbv, modbv

from myhdl_accel.rtl.common.delay import interface_delay
from myhdl_accel.rtl.common.interfaces import Forward, Interface, clone_interface, get_signals
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, signed, unsigned
from myhdl_accel.rtl.common.wiring import extract, pack, unpack
from myhdl_accel.spec.integers import index_bits, log2
from myhdl_accel.spec.microcode import MOMENT_SHIFT
from myhdl_accel.spec.row_operations import MAX_TASK_ROWS, ROW_SUM_BITS, TOTAL_BITS

MAXIMUM_BITS = 8
PACKED_MOMENT_BITS = MOMENT_SHIFT + 10
ACCUMULATOR_LATENCY = 3
ACCUMULATOR_REUSE_CYCLES = 4
"""From a row's last group in one task to its first in the next."""


class RowSideband(Interface[Forward]):
    """A group of a sweep that collects statistics. `first_task` starts the rows of that sweep."""

    def __init__(self) -> None:
        self.valid = self.forward(flag())
        self.row = self.forward(unsigned(index_bits(MAX_TASK_ROWS)))
        self.row_end = self.forward(flag())
        self.first_task = self.forward(flag())
        self.first_sweep = self.forward(flag())


class RowStatistics(Interface[Forward]):
    """`total` sums exponentials or squares. `center` is the maximum, the plain sum, or 0."""

    def __init__(self) -> None:
        self.total = self.forward(unsigned(TOTAL_BITS))
        self.center = self.forward(signed(ROW_SUM_BITS))


class Reduction(Interface[Forward]):
    """The sum of some lanes' results, and the maximum of their low bytes."""

    def __init__(self, lane_count: int) -> None:
        self.sum = self.forward(signed(PACKED_MOMENT_BITS + log2(lane_count)))
        self.maximum = self.forward(unsigned(MAXIMUM_BITS))


@block
def reduction_tree(clk: Input, enable: Input, values: Input, root: Reduction[Output]) -> Instances:
    """`root` follows `values` by a cycle for each level of the tree. `values` packs the lanes."""
    lane_count = 1 << len(root.sum) - PACKED_MOMENT_BITS
    if lane_count == 1:
        return extract(values, 0, root.sum), extract(values, 0, root.maximum)
    low_values, high_values = unsigned(len(values) // 2), unsigned(len(values) // 2)
    low, high = Reduction(lane_count // 2), Reduction(lane_count // 2)

    unpacker = unpack(values, (low_values, high_values))
    low_tree = reduction_tree(clk, enable, low_values, low)
    high_tree = reduction_tree(clk, enable, high_values, high)

    @always(clk.posedge)
    def reduce_halves() -> None:
        if enable:
            root.sum.next = low.sum + high.sum
            if low.maximum > high.maximum:
                root.maximum.next = low.maximum
            else:
                root.maximum.next = high.maximum

    return instances()


@block
def row_accumulator(
    clk: Input,
    reset: Input,
    enable: Input,
    is_softmax: Input,
    subtracts_mean: Input,
    early: RowSideband[Input],
    reduction: Reduction[Input],
    updated: RowSideband[Output],
    statistics: RowStatistics[Output],
    target: str,
) -> Instances:
    """Adds each group's `reduction`, which follows `early` by a cycle, to its row's statistics.

    `statistics` and `updated` follow `early` by ACCUMULATOR_LATENCY cycles. Between tasks the
    statistics wait in a RAM, so a row must not return within ACCUMULATOR_REUSE_CYCLES.
    """
    reduced, adding = RowSideband(), RowSideband()
    part, stored = RowStatistics(), clone_interface(statistics)
    bits = sum(map(len, get_signals(statistics)))
    write_data, stored_data = unsigned(bits), unsigned(bits)
    write, within_row = flag(), flag()
    sum_bits, center_limit = len(reduction.sum), 1 << ROW_SUM_BITS
    exponential_bits = min(sum_bits, TOTAL_BITS)

    reduced_delay = interface_delay(clk, early, reduced, 1, reset)
    adding_delay = interface_delay(clk, reduced, adding, 1, reset)
    updated_delay = interface_delay(clk, adding, updated, 1, reset)
    packer = pack(get_signals(statistics), write_data)
    ports = write, updated.row, write_data, enable, early.row, enable, stored_data
    memory = registered_ram(clk, *ports, MAX_TASK_ROWS, target)
    unpacker = unpack(stored_data, get_signals(stored))

    @always_comb
    def drive_write() -> None:
        write.next = updated.valid and updated.row_end

    @always_seq(clk.posedge, reset)
    def update_within_row() -> None:
        if adding.valid:
            within_row.next = not adding.row_end

    @always(clk.posedge)
    def select_parts() -> None:
        if enable:
            part.center.next = 0
            if is_softmax:
                part.total.next = reduction.sum[exponential_bits:]
                if reduced.first_sweep:
                    part.center.next = reduction.maximum
            else:
                part.total.next = reduction.sum[MOMENT_SHIFT:]
                if subtracts_mean:
                    part.center.next = reduction.sum[sum_bits:MOMENT_SHIFT].signed()

    @always(clk.posedge)
    def accumulate_parts() -> None:
        total = modbv(0)[TOTAL_BITS:]
        center = intbv(0, min=-center_limit, max=center_limit)
        if adding.valid:
            if within_row:
                total[:] = statistics.total
                center[:] = statistics.center
            elif adding.first_task:
                total[:] = 0
                center[:] = 0
            else:
                total[:] = stored.total
                center[:] = stored.center
            statistics.total.next = total + part.total
            if not is_softmax:
                center[:] = center + part.center
            elif part.center[MAXIMUM_BITS:] > center[MAXIMUM_BITS:]:
                center[MAXIMUM_BITS:] = part.center[MAXIMUM_BITS:]
            statistics.center.next = center[ROW_SUM_BITS:].signed()

    return instances()
