"""The grid in Winograd's form: half the multipliers, and two more rows of them for the terms."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.arithmetic.reduction import adder_chain
from myhdl_accel.rtl.arithmetic.winograd import row_term, term_subtractor
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, signed
from myhdl_accel.rtl.common.wiring import extract, tie_low, unpack
from myhdl_accel.rtl.engines.preload.cell import tile_ram
from myhdl_accel.rtl.engines.preload.column import cell_column, pair_column, ram_port_wiring
from myhdl_accel.rtl.engines.preload.interfaces import HeldWrite, RamPorts, StreamedRead
from myhdl_accel.rtl.engines.preload.skew import read_stage, write_stage
from myhdl_accel.spec.arithmetic import get_multiplier_latency, get_paired_sum_bits
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import count_preload_pairs


@block
def winograd_array(
    clk: Input,
    write: HeldWrite[Input],
    read: StreamedRead[Input],
    sums: tuple[Output, ...],
    design: Design,
) -> Instances:
    """Column pair p takes `write` and `read` p cycles late, and adds to the sums of pair p - 1.

    An unpaired last column starts the chain: having no pre-adder, it is a cycle ahead. `sums`
    follow `read` by the RAM's cycle, a pair product's latency, a cycle for each pair and one more.
    """
    arithmetic, pair_count = Arithmetic(design.formats, design.target), count_preload_pairs(design)
    held_bits, streamed_bits = design.formats.held.bits, design.formats.streamed.bits
    # A row's term is complete this many stages along, and is stored there as if by one more cell.
    term_stage = pair_count + get_multiplier_latency(design.target)
    skewed_writes = tuple(HeldWrite(design) for _ in range(term_stage))
    skewed_reads = tuple(StreamedRead(design) for _ in range(term_stage))
    writes, reads = (write, *skewed_writes), (read, *skewed_reads)
    ram_ports = tuple(RamPorts(design, held_bits) for _ in range(design.shape.vector))
    streamed = tuple(arithmetic.make_streamed_signal() for _ in ram_ports)
    zero = signed(get_paired_sum_bits(len(sums[0])))
    partial_sums = tuple(tuple(like(zero) for _ in sums) for _ in ram_ports[::2])

    write_skew = [write_stage(clk, writes[n], stage) for n, stage in enumerate(skewed_writes)]
    read_skew = [read_stage(clk, reads[n], stage) for n, stage in enumerate(skewed_reads)]
    chain_start = tie_low(clk, zero)
    wiring, columns = [], []
    for index, ports in enumerate(ram_ports):
        pair = index // 2 % pair_count
        stage = writes[pair]
        wiring.append(ram_port_wiring(stage, reads[pair], stage.data, index * held_bits, ports))
        wiring.append(extract(reads[pair + 1].data, index * streamed_bits, streamed[index]))
    sums_in = (zero,) * len(sums)
    if len(ram_ports) % 2:
        unpaired_column = cell_column(
            clk,
            write.enables,
            ram_ports[-1],
            streamed[-1],
            None,
            (),
            sums_in,
            partial_sums[-1],
            design,
        )
        sums_in = partial_sums[-1]
    for pair, sums_out in enumerate(partial_sums[:pair_count]):
        lanes, enables = slice(2 * pair, 2 * pair + 2), writes[pair].enables
        columns.append(
            pair_column(clk, enables, ram_ports[lanes], streamed[lanes], sums_in, sums_out, design)
        )
        sums_in = sums_out
    held = tuple(ports.write_data for ports in ram_ports)
    correction = term_correction(clk, writes[-1], reads[-1], held, streamed, sums_in, sums, design)
    return instances()


@block
def term_correction(
    clk: Input,
    write: HeldWrite[Input],
    read: StreamedRead[Input],
    held: tuple[Input, ...],
    streamed: tuple[Input, ...],
    paired_sums: tuple[Input, ...],
    sums: tuple[Output, ...],
    design: Design,
) -> Instances:
    """Computes the terms of the skewed `held` and `streamed` rows, and subtracts them.

    `write` and `read` are the skew stage in which a term is complete. `sums` follow `paired_sums`
    by a cycle.
    """
    arithmetic = Arithmetic(design.formats, design.target)
    # A term has half the products of a sum, but it also follows the idle bus between rows.
    loading_term, streamed_term = like(sums[0]), like(sums[0])
    ram_ports = RamPorts(design, len(loading_term))
    writes, held_terms = tuple(flag() for _ in sums), tuple(map(like, sums))

    held_term_unit = row_term(clk, held, loading_term, adder_chain, arithmetic)
    streamed_term_unit = row_term(clk, streamed, streamed_term, adder_chain, arithmetic)
    wiring = ram_port_wiring(write, read, loading_term, 0, ram_ports), unpack(write.enables, writes)
    term_rams = [
        tile_ram(clk, writes[row], ram_ports, term, design.depth)
        for row, term in enumerate(held_terms)
    ]
    subtractors = [
        term_subtractor(clk, held_terms[row], streamed_term, paired_sums[row], total)
        for row, total in enumerate(sums)
    ]
    return instances()
