"""A multiplier for each pair of units, by Winograd's inner product."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.arithmetic.reduction import adder_tree
from myhdl_accel.rtl.arithmetic.winograd import pair_product, row_term, term_subtractor
from myhdl_accel.rtl.common.delay import delay, interface_delay, register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.engines.cube.unit import StorageControl, unit_storage
from myhdl_accel.spec.arithmetic import get_multiplier_latency, get_paired_sum_bits
from myhdl_accel.spec.engines import count_tree_levels
from myhdl_accel.spec.integers import ceil_div


@block
def paired_product(
    clk: Input,
    held: tuple[Input, ...],
    streamed: tuple[Input, ...],
    held_term: Input,
    streamed_term: Input,
    total: Output,
    arithmetic: Arithmetic,
) -> Instances:
    """The dot product of a block's held operands with its group's streamed row."""
    paired_sum = signed(get_paired_sum_bits(len(total)))
    products = tuple(like(paired_sum) for _ in held[::2])
    pairs = [
        pair_product(clk, held[unit : unit + 2], streamed[unit : unit + 2], product, arithmetic)
        for unit, product in zip(range(0, len(held) - 1, 2), products, strict=False)
    ]
    if len(held) % 2:
        unpaired_product = like(paired_sum)
        unpaired_unit = arithmetic.multiplier(clk, held[-1], streamed[-1], unpaired_product)
        pre_adder_delay = register(clk, unpaired_product, products[-1])
    tree = adder_tree(clk, products, paired_sum, arithmetic)
    subtractor = term_subtractor(clk, held_term, streamed_term, paired_sum, total)
    return instances()


def _get_term_latency(unit_count: int, target: str) -> int:
    """Cycles from a row's operands to the cycle in which `term_subtractor` takes its term."""
    return get_multiplier_latency(target) + count_tree_levels(ceil_div(unit_count, 2))


@block
def delayed_term(
    clk: Input, row: tuple[Input, ...], term: Output, arithmetic: Arithmetic
) -> Instances:
    """A row's term, aligned with the pair products of operands that come with `row`."""
    early_term = like(term)
    sum_latency = get_multiplier_latency(arithmetic.target) + count_tree_levels(len(row) // 2)
    extra_cycles = _get_term_latency(len(row), arithmetic.target) - sum_latency
    term_unit = row_term(clk, row, early_term, adder_tree, arithmetic)
    alignment = delay(clk, early_term, term, extra_cycles)
    return instances()


@block
def held_term_storage(
    clk: Input,
    control: StorageControl[Input],
    write_mask: Input,
    column: tuple[Input, ...],
    terms: tuple[Output, ...],
    arithmetic: Arithmetic,
) -> Instances:
    """Each block's term, for all groups: stored like an operand, by the same control but later."""
    term, delayed_control, delayed_mask = like(terms[0]), StorageControl(), like(write_mask)
    writes = tuple(flag() for _ in terms)
    cycles = _get_term_latency(len(column), arithmetic.target)

    term_unit = delayed_term(clk, column, term, arithmetic)
    control_delay = interface_delay(clk, control, delayed_control, cycles)
    mask_delay = delay(clk, write_mask, delayed_mask, cycles)
    unpacker = unpack(delayed_mask, writes)
    units = [
        unit_storage(clk, delayed_control, write, term, stored)
        for write, stored in zip(writes, terms, strict=True)
    ]
    return instances()
