"""The cells. Each adds its product to a partial sum in every cycle, and has no valid bit."""

from myhdl import block, instances

from myhdl_accel.rtl.arithmetic.interface import Arithmetic
from myhdl_accel.rtl.arithmetic.winograd import pair_product
from myhdl_accel.rtl.common.ram import ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like
from myhdl_accel.rtl.engines.preload.interfaces import BANKS, RamPorts


@block
def tile_ram(
    clk: Input, write: Input, ports: RamPorts[Input], held: Output, depth: int
) -> Instances:
    """Two banks with a word for each part of a tile. `held` follows a read by a cycle."""
    return ram(
        clk,
        write,
        ports.write_address,
        ports.write_data,
        ports.read,
        ports.read_address,
        held,
        BANKS * depth,
    )


@block
def preload_cell(
    clk: Input,
    write: Input,
    ram_ports: RamPorts[Input],
    streamed: Input,
    sum_in: Input,
    sum_out: Output,
    depth: int,
    arithmetic: Arithmetic,
) -> Instances:
    """A RAM, a multiplier and an adder: `sum_out` is `sum_in + held * streamed`.

    `streamed` comes a cycle after the RAM read, with `held`. `sum_in` follows it by the
    multiplier's latency, and `sum_out` by the adder's.
    """
    held, product = arithmetic.make_held_signal(), like(sum_out)
    held_ram = tile_ram(clk, write, ram_ports, held, depth)
    multiplier = arithmetic.multiplier(clk, held, streamed, product)
    adder = arithmetic.adder(clk, sum_in, product, sum_out)
    return instances()


@block
def pair_cell(
    clk: Input,
    write: Input,
    ram_ports: tuple[RamPorts[Input], ...],
    streamed: tuple[Input, ...],
    sum_in: Input,
    sum_out: Output,
    depth: int,
    arithmetic: Arithmetic,
) -> Instances:
    """Two adjacent cells that share a multiplier and an adder. Their pre-adders take a cycle."""
    held, product = tuple(arithmetic.make_held_signal() for _ in ram_ports), like(sum_out)
    held_rams = [
        tile_ram(clk, write, ports, operand, depth)
        for ports, operand in zip(ram_ports, held, strict=True)
    ]
    multiplier = pair_product(clk, held, streamed, product, arithmetic)
    adder = arithmetic.adder(clk, sum_in, product, sum_out)
    return instances()
