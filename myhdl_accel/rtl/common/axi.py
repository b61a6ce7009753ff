"""AXI4 and AXI4-Lite. The manager is the source: it takes `Axi4[Output, Input]`."""

from myhdl_accel.rtl.common.interfaces import Backward, Duplex, Forward, Stream
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.registers import REGISTER_ADDRESS_BITS

INCREMENTING = 1
NORMAL_BUFFERABLE = 0b0011
"""AxCACHE for ordinary memory that is not cached."""
LITE_DATA_BITS = 32


class AddressChannel(Stream[Forward, Backward]):
    def __init__(self, address_bits: int) -> None:
        self.id = self.forward(unsigned(1))
        self.addr = self.forward(unsigned(address_bits))
        self.len = self.forward(unsigned(8))
        self.size = self.forward(unsigned(3))
        self.burst = self.forward(unsigned(2))
        self.lock = self.forward(flag())
        self.cache = self.forward(unsigned(4))
        self.prot = self.forward(unsigned(3))
        super().__init__()


class WriteDataChannel(Stream[Forward, Backward]):
    def __init__(self, data_bits: int) -> None:
        self.data = self.forward(unsigned(data_bits))
        self.strb = self.forward(unsigned(data_bits // 8))
        self.last = self.forward(flag())
        super().__init__()


class WriteResponseChannel(Stream[Forward, Backward]):
    def __init__(self) -> None:
        self.id = self.forward(unsigned(1))
        self.resp = self.forward(unsigned(2))
        super().__init__()


class ReadDataChannel(Stream[Forward, Backward]):
    def __init__(self, data_bits: int) -> None:
        self.id = self.forward(unsigned(1))
        self.data = self.forward(unsigned(data_bits))
        self.resp = self.forward(unsigned(2))
        self.last = self.forward(flag())
        super().__init__()


class LiteAddressChannel(Stream[Forward, Backward]):
    def __init__(self) -> None:
        self.addr = self.forward(unsigned(REGISTER_ADDRESS_BITS))
        self.prot = self.forward(unsigned(3))
        super().__init__()


class LiteWriteDataChannel(Stream[Forward, Backward]):
    def __init__(self) -> None:
        self.data = self.forward(unsigned(LITE_DATA_BITS))
        self.strb = self.forward(unsigned(LITE_DATA_BITS // 8))
        super().__init__()


class LiteWriteResponseChannel(Stream[Forward, Backward]):
    def __init__(self) -> None:
        self.resp = self.forward(unsigned(2))
        super().__init__()


class LiteReadDataChannel(Stream[Forward, Backward]):
    def __init__(self) -> None:
        self.data = self.forward(unsigned(LITE_DATA_BITS))
        self.resp = self.forward(unsigned(2))
        super().__init__()


class _Bus(Duplex[Forward, Backward]):
    """Five channels. Their signals are the bus's members under AXI's names: `ar.addr` is `araddr`.

    So the ports are `m_axi_araddr` and the like, and a block that uses one channel takes only that.
    """

    __slots__ = ("ar", "aw", "b", "r", "w")

    def _declare_members(self, *prefixes: str) -> None:
        for prefix in prefixes:
            stream = getattr(self, prefix)
            for name, signal in vars(stream).items():
                from_subordinate = (name in stream.backward_names) != (prefix in ("b", "r"))
                setattr(self, prefix + name, self.backward(signal) if from_subordinate else signal)


class Axi4(_Bus[Forward, Backward]):
    def __init__(self, address_bits: int, data_bits: int) -> None:
        self.aw = AddressChannel[Forward, Backward](address_bits)
        self.ar = AddressChannel[Forward, Backward](address_bits)
        self.w = WriteDataChannel[Forward, Backward](data_bits)
        self.b = WriteResponseChannel[Backward, Forward]()
        self.r = ReadDataChannel[Backward, Forward](data_bits)
        self._declare_members("aw", "ar", "w", "b", "r")


class Axi4Lite(_Bus[Forward, Backward]):
    def __init__(self) -> None:
        self.aw = LiteAddressChannel[Forward, Backward]()
        self.w = LiteWriteDataChannel[Forward, Backward]()
        self.b = LiteWriteResponseChannel[Backward, Forward]()
        self.ar = LiteAddressChannel[Forward, Backward]()
        self.r = LiteReadDataChannel[Backward, Forward]()
        self._declare_members("aw", "w", "b", "ar", "r")


def axi4(design: Design) -> Axi4:
    """The signals of the accelerator's `m_axi` port."""
    return Axi4(design.address_bits, design.bus_bits)


def axi4_lite() -> Axi4Lite:
    """The signals of the accelerator's `s_axil` port."""
    return Axi4Lite()


def get_max_outstanding_bursts(design: Design) -> int:
    """The range of a port's burst counter: more than a job or its rows in flight can have."""
    return (1 << min(20, design.address_bits)) - 1
