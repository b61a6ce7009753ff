"""RAMs with one write port and one read port."""

from typing import Any

from myhdl import always, block, instances

from myhdl_accel.rtl.common.delay import enable_register
from myhdl_accel.rtl.common.ecp5_ram import list_block_rams, uses_block_ram
from myhdl_accel.rtl.common.interfaces import check_widths
from myhdl_accel.rtl.common.primitives import bind_primitives
from myhdl_accel.rtl.common.signals import Input, Instances, Output, like
from myhdl_accel.rtl.common.wiring import connect


class LazyMemory(list[Output]):
    """A list of signals for clocked processes to index, each created on first access.

    Conversion needs only the length and one word, so a large RAM elaborates in constant time.
    An `always_comb` is not sensitive to its words.
    """

    def __init__(self, model: Input, word_count: int) -> None:
        super().__init__([like(model)])
        self._word_count = word_count
        self._words = dict(enumerate(self))

    def __len__(self) -> int:
        return self._word_count

    def __getitem__(self, address: Any) -> Any:
        index = int(address)
        if index not in self._words:
            if not 0 <= index < self._word_count:
                raise IndexError(f"address {index} is outside a memory of {self._word_count} words")
            self._words[index] = like(self._words[0])
        return self._words[index]


@block
def ram(
    clk: Input,
    write: Input,
    write_address: Input,
    write_data: Input,
    read: Input,
    read_address: Input,
    read_data: Output,
    words: int,
) -> Instances:
    """`read_data` changes a cycle after `read`, and holds otherwise.

    Reading a word in the cycle in which it is written gives an undefined value. A block RAM's
    output is slow, so a large memory is a `registered_ram`.
    """
    check_widths("read_data", read_data, write_data)
    # A signal that is passed twice would be one port, and all RAM modules need the same ports.
    if read is write:
        enable = like(read)
        memory = ram(clk, write, write_address, write_data, enable, read_address, read_data, words)
        return connect(read, enable), memory
    if read_address is write_address:
        address = like(read_address)
        memory = ram(clk, write, write_address, write_data, read, address, read_data, words)
        return connect(read_address, address), memory
    contents = LazyMemory(write_data, words)

    @always(clk.posedge)
    def access_memory() -> None:
        if read:
            read_data.next = contents[read_address]
        if write:
            contents[write_address].next = write_data

    return access_memory


@block
def registered_ram(
    clk: Input,
    write: Input,
    write_address: Input,
    write_data: Input,
    read: Input,
    read_address: Input,
    load: Input,
    data: Output,
    words: int,
    target: str,
) -> Instances:
    """A `ram` and its output register: with `load`, `data` takes the word of the last `read`."""
    ports = clk, write, write_address, write_data, read, read_address, load, data, words
    if target == "ecp5" and uses_block_ram(words, len(data)):
        return bind_primitives(ecp5_block_ram(*ports), list_block_rams(*ports))
    return inferred_registered_ram(*ports)


@block
def ecp5_block_ram(
    clk: Input,
    write: Input,
    write_address: Input,
    write_data: Input,
    read: Input,
    read_address: Input,
    load: Input,
    data: Output,
    words: int,
) -> Instances:
    """DP16KD blocks with their output registers on."""
    ports = clk, write, write_address, write_data, read, read_address, load, data
    model = inferred_registered_ram(*ports, words)
    return instances()


@block
def inferred_registered_ram(
    clk: Input,
    write: Input,
    write_address: Input,
    write_data: Input,
    read: Input,
    read_address: Input,
    load: Input,
    data: Output,
    words: int,
) -> Instances:
    read_data = like(data)
    memory = ram(clk, write, write_address, write_data, read, read_address, read_data, words)
    output_register = enable_register(clk, load, read_data, data)
    return instances()
