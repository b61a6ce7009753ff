"""The top block of the cube engine: circuits of groups of blocks of units, and their two buses."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.arithmetic.reduction import adder_tree
from myhdl_accel.rtl.common.delay import delay, enable_register, register
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import unpack
from myhdl_accel.rtl.engines.cube.paired import delayed_term, held_term_storage, paired_product
from myhdl_accel.rtl.engines.cube.sequencer import cube_sequencer
from myhdl_accel.rtl.engines.cube.unit import StorageControl, unit_storage
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.rtl.engines.single_part import sideband_pipeline
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import has_paired_units


@block
def cube_engine(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    window: WindowSettings[Input] | None,
    results: EngineResults[Output],
    activity: EngineActivity[Output],
    design: Design,
) -> Instances:
    """Each block holds a held row, and each group takes a streamed row.

    All circuits take the same streamed rows, and a tile's held rows fill one after the other. No
    cycle is idle between tiles if each has as many streamed transfers as the next has rows.
    """
    shape, arithmetic = design.shape, Arithmetic(design.formats, design.target)
    accepted, result_valid = flag(), flag()
    control, write_mask = StorageControl(), unsigned(shape.lanes)
    held_bus, streamed_bus = like(held.data), like(streamed.data)
    column = tuple(arithmetic.make_held_signal() for _ in range(shape.vector))
    rows = tuple(
        tuple(arithmetic.make_streamed_signal() for _ in column) for _ in range(shape.streamed_rows)
    )

    sequencer = cube_sequencer(clk, reset, held, streamed, accepted, write_mask, control)
    held_input = enable_register(clk, held.valid, held.data, held_bus)
    broadcast = unpack(held_bus, column)
    streamed_input = enable_register(clk, accepted, streamed.data, streamed_bus)
    operand_registers = row_registers(clk, streamed_bus, sum(rows, ()))
    array = cube_array(clk, control, write_mask, column, rows, results.sums, design)
    valid_delay = delay(clk, accepted, result_valid, shape.latency, reset)
    sideband = sideband_pipeline(
        clk,
        reset,
        accepted,
        streamed.last,
        streamed.tag,
        result_valid,
        results.sideband,
        activity,
        shape.latency,
    )
    return instances()


@block
def row_registers(clk: Input, data: Input, operands: tuple[Output, ...]) -> Instances:
    """The multipliers' streamed inputs, which change in the same cycle as their held ones."""
    lanes = tuple(map(like, operands))
    unpacker = unpack(data, lanes)
    registers = [register(clk, lane, operands[index]) for index, lane in enumerate(lanes)]
    return instances()


@block
def cube_array(
    clk: Input,
    control: StorageControl[Input],
    write_mask: Input,
    column: tuple[Input, ...],
    rows: tuple[tuple[Input, ...], ...],
    sums: tuple[Output, ...],
    design: Design,
) -> Instances:
    """`circuits[c][g][b]` is block b of group g in circuit c. It multiplies row g by its column."""
    arithmetic, block_count = Arithmetic(design.formats, design.target), design.array[2]
    writes = tuple(flag() for _ in range(len(write_mask)))
    unpacker = unpack(write_mask, writes)
    paired = has_paired_units(design)
    if paired:
        held_terms = tuple(like(sums[0]) for _ in writes)
        streamed_terms = tuple(like(sums[0]) for _ in rows)
        held_term_unit = held_term_storage(clk, control, write_mask, column, held_terms, arithmetic)
        streamed_term_units = [
            delayed_term(clk, row, streamed_terms[n], arithmetic) for n, row in enumerate(rows)
        ]
    circuits: list[list[list[Instances]]] = [[[] for _ in rows] for _ in range(design.circuits)]
    for group, row in enumerate(rows):
        for lane, write in enumerate(writes):
            total = sums[group * len(writes) + lane]
            terms = (held_terms[lane], streamed_terms[group]) if paired else ()
            circuits[lane // block_count][group].append(
                cube_block(clk, control, write, column, row, terms, total, arithmetic)
            )
    return unpacker, circuits, (held_term_unit, streamed_term_units) if paired else ()


@block
def cube_block(
    clk: Input,
    control: StorageControl[Input],
    write: Input,
    column: tuple[Input, ...],
    row: tuple[Input, ...],
    terms: tuple[Input, ...],
    total: Output,
    arithmetic: Arithmetic,
) -> Instances:
    """A unit for each operand of a row, and their adder tree. Only Winograd's form has `terms`."""
    held = tuple(map(like, column))
    units = [unit_storage(clk, control, write, column[n], value) for n, value in enumerate(held)]
    if terms:
        dot_product = paired_product(clk, held, row, terms[0], terms[1], total, arithmetic)
    else:
        products = tuple(like(total) for _ in held)
        multipliers = [
            arithmetic.multiplier(clk, held[n], row[n], product)
            for n, product in enumerate(products)
        ]
        tree = adder_tree(clk, products, total, arithmetic)
    return instances()
