"""Queues between streams."""

from myhdl import always, always_comb, always_seq, block, instances

from myhdl_accel.rtl.common.counters import up_down_counter
from myhdl_accel.rtl.common.interfaces import Stream, check_widths, get_payload
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, like, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.spec.integers import index_bits


@block
def fifo(
    clk: Input,
    reset: Input,
    source: Stream[Input, Output],
    sink: Stream[Output, Input],
    depth: int,
    almost_full_margin: int = 0,
    target: str = "generic",
) -> Instances:
    """A queue in a RAM: a transfer per cycle, three cycles of latency, registered outputs.

    It holds `depth` items, rounded up to a power of two. With `almost_full_margin`, the source
    ignores the handshake: every `valid` item is written, and `ready` is high while that many more
    fit.
    """
    check_widths("sink", sink, source)
    address_bits = index_bits(depth)
    words = 1 << address_bits
    if words - almost_full_margin < 2:
        raise ValueError(f"almost_full_margin {almost_full_margin} exceeds depth {words} - 2")
    full = words - almost_full_margin
    almost_full = full - 1
    inputs, outputs = tuple(get_payload(source).values()), tuple(get_payload(sink).values())
    width = sum(map(len, inputs))
    write_data, output_data = unsigned(width), unsigned(width)
    write_address, read_address = unsigned(address_bits), unsigned(address_bits)
    # `level` counts a read a cycle late, which keeps its adder off the path from `sink.ready`.
    level, level_nonzero, read_q = unsigned(address_bits + 1), flag(), flag()
    nonempty, read_valid = flag(), flag()
    write, read, load_output = flag(), flag(), flag()
    ignores_ready = almost_full_margin > 0

    packer = pack(inputs, write_data)
    write_port, read_port = (write, write_address, write_data), (read, read_address, load_output)
    memory = registered_ram(clk, *write_port, *read_port, output_data, words, target)
    level_counter = up_down_counter(clk, reset, write, read_q, level, level_nonzero)
    unpacker = unpack(output_data, outputs)

    @always_comb
    def drive_enables() -> None:
        write.next = source.valid and (source.ready or ignores_ready)
        read.next = nonempty and (not read_valid or not sink.valid or sink.ready)
        load_output.next = read_valid and (not sink.valid or sink.ready)

    @always_seq(clk.posedge, reset)
    def update_pointers() -> None:
        if write:
            write_address.next = write_address + 1
        if read:
            read_address.next = read_address + 1
        read_q.next = read
        if read_q:
            nonempty.next = write or (nonempty and not (read and level == 2))
            source.ready.next = level < full or (level == full and not write)
        else:
            nonempty.next = write or (nonempty and not (read and level == 1))
            source.ready.next = level < almost_full or (level == almost_full and not write)
        read_valid.next = read or (read_valid and not load_output)
        sink.valid.next = load_output or (sink.valid and not sink.ready)

    return instances()


@block
def skid_buffer(
    clk: Input, reset: Input, source: Stream[Input, Output], sink: Stream[Output, Input]
) -> Instances:
    """A two-item queue in registers: a cycle of latency, and no path from one side to the other."""
    check_widths("sink", sink, source)
    skid_valid, load_output, load_skid = flag(), flag(), flag()
    outputs, registers = get_payload(sink), []
    for name, member in get_payload(source).items():
        registers.append(
            skid_register(clk, load_output, load_skid, skid_valid, member, outputs[name])
        )

    @always_comb
    def drive_enables() -> None:
        source.ready.next = not skid_valid
        load_output.next = (sink.ready or not sink.valid) and (skid_valid or source.valid)
        load_skid.next = source.valid and not skid_valid

    @always_seq(clk.posedge, reset)
    def update_valid() -> None:
        if sink.ready or not sink.valid:
            sink.valid.next = skid_valid or source.valid
            skid_valid.next = False
        elif source.valid:
            skid_valid.next = True

    return instances()


@block
def skid_register(
    clk: Input, load_output: Input, load_skid: Input, skid_valid: Input, source: Input, sink: Output
) -> Instances:
    """The output register and the skid register of one payload member."""
    skid = like(source)

    @always(clk.posedge)
    def update_registers() -> None:
        if load_output:
            if skid_valid:
                sink.next = skid
            else:
                sink.next = source
        if load_skid:
            skid.next = source

    return update_registers
