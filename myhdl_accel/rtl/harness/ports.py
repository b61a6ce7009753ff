"""The interfaces between the harness and the simulator that runs it."""

from myhdl_accel.rtl.common.axi import LITE_DATA_BITS
from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Interface
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.spec.harness import STALL_BITS, Fault, Operation
from myhdl_accel.spec.integers import index_bits
from myhdl_accel.spec.registers import REGISTER_ADDRESS_BITS

WORD_INDEX_BITS = 32


class MemorySettings(Interface[Forward]):
    """A signal for each field of `spec.harness.Settings`."""

    def __init__(self) -> None:
        self.base_address = self.forward(unsigned(64))
        self.word_count = self.forward(unsigned(WORD_INDEX_BITS))
        self.latency = self.forward(unsigned(16))
        self.stall_threshold = self.forward(unsigned(STALL_BITS))
        self.stall_state = self.forward(unsigned(64))
        self.read_error_word = self.forward(unsigned(WORD_INDEX_BITS))
        self.write_error_word = self.forward(unsigned(WORD_INDEX_BITS))


class Storage(Duplex[Forward, Backward]):
    """An array of bus words. Between two rising edges, the simulator writes and then reads."""

    def __init__(self, data_bits: int) -> None:
        self.read = self.forward(flag())
        self.read_address = self.forward(unsigned(WORD_INDEX_BITS))
        self.read_data = self.backward(unsigned(data_bits))
        self.write = self.forward(flag())
        self.write_address = self.forward(unsigned(WORD_INDEX_BITS))
        self.write_data = self.forward(unsigned(data_bits))
        self.write_strobes = self.forward(unsigned(data_bits // 8))


class Command(Interface[Forward]):
    """`operation` is an `Operation` for one cycle. `address` and `data` hold until the response."""

    def __init__(self) -> None:
        self.operation = self.forward(unsigned(index_bits(len(Operation))))
        self.address = self.forward(unsigned(REGISTER_ADDRESS_BITS))
        self.data = self.forward(unsigned(LITE_DATA_BITS))


class Response(Interface[Forward]):
    """`valid` is high for a cycle when a command completes, and while any of `faults` is set."""

    def __init__(self) -> None:
        self.valid = self.forward(flag())
        self.data = self.forward(unsigned(LITE_DATA_BITS))
        self.faults = self.forward(unsigned(len(Fault)))
