"""The third memory (scratchpad), which keeps results on chip for a later instruction."""

from myhdl import block, instances

from myhdl_accel.rtl.common.delay import register
from myhdl_accel.rtl.common.ram import registered_ram
from myhdl_accel.rtl.common.signals import Input, Instances, Output, flag, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack
from myhdl_accel.rtl.shell.interfaces import ThirdMemoryReads, ThirdMemoryWrites


@block
def third_memory(
    clk: Input,
    writes: ThirdMemoryWrites[Input],
    reads: ThirdMemoryReads[Input, Output],
    target: str,
) -> Instances:
    """A write and a read per cycle. Each byte of a beat has a strobe, and so a RAM of its own."""
    byte_count, beat_count = len(writes.strobes), 1 << len(reads.address)
    strobes = tuple(flag() for _ in range(byte_count))
    write_bytes, read_bytes = (tuple(unsigned(8) for _ in strobes) for _ in range(2))
    read_q = flag()

    read_register = register(clk, reads.read, read_q)
    strobe_unpacker = unpack(writes.strobes, strobes)
    data_unpacker = unpack(writes.data, write_bytes)
    byte_lanes = []
    for strobe, write_byte, read_byte in zip(strobes, write_bytes, read_bytes, strict=True):
        ports = strobe, writes.address, write_byte, reads.read, reads.address, read_q, read_byte
        byte_lanes.append(registered_ram(clk, *ports, beat_count, target))
    data_packer = pack(read_bytes, reads.data)
    return instances()
