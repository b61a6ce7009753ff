"""A client of `litex_server`, which reads and writes a LiteX system's bus.

LiteX's own client returns zeros after a timeout, and reads any `csr.csv` in the working directory.
"""

import re
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from myhdl_accel.util.errors import HardwareError, InputError, ToolError

WORD_BYTES = 4
MAX_WORDS = 255
"""An Etherbone record counts its reads and its writes in a byte each."""
TIMEOUT_SECONDS = 20.0
_PACKET_HEADER = bytes.fromhex("4e6f 10 44 00000000")
"""Etherbone's magic number, version 1, 32-bit addresses and data, and padding."""
_RECORD_HEADER = struct.Struct(">BBBB")
"""Flags, byte enables, the number of writes and the number of reads."""
_ALL_BYTES = 0x0F
_GREETING_PREFIX = b"Comm"
_MAX_GREETING_BYTES = 128


def parse_address(text: str) -> tuple[str, int]:
    match = isinstance(text, str) and re.fullmatch(
        r"([\w-]{1,63}(?:\.[\w-]{1,63})*):([0-9]{1,5})", text
    )
    if not (match and 0 < int(match[2]) < 1 << 16):
        raise InputError(f"connect must be HOST:PORT, such as localhost:1234, not {text!r}")
    return match[1], int(match[2])


class Bridge:
    """One connection. Addresses are multiples of 4, and every access waits for its response."""

    def __init__(self, address: str, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        self._address, self._timeout_seconds = address, timeout_seconds
        try:
            self._socket = socket.create_connection(parse_address(address), timeout_seconds)
        except OSError as error:
            raise ToolError(
                f"cannot connect to {address}: {error.strerror or error}; "
                "start litex_server or myhdl-accel litex-sim"
            ) from None
        try:
            with self._translate_errors():
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if not self._receive_some(_MAX_GREETING_BYTES).startswith(_GREETING_PREFIX):
                    raise ToolError(f"the server at {address} is not litex_server")
        except BaseException:
            self._socket.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def read_words(self, addresses: Sequence[int]) -> tuple[int, ...]:
        return self._exchange(0, (), addresses)

    def write_words(self, address: int, words: Sequence[int], check_address: int) -> int:
        """The server acknowledges only reads, so this then returns the word at `check_address`."""
        return self._exchange(address, words, [check_address])[0]

    def read_bytes(self, address: int, size: int) -> bytes:
        addresses, data = range(address, address + size, WORD_BYTES), bytearray()
        for start in range(0, len(addresses), MAX_WORDS):
            words = self.read_words(addresses[start : start + MAX_WORDS])
            data += struct.pack(f"<{len(words)}I", *words)
        return bytes(data[:size])

    def _exchange(
        self, write_address: int, words: Sequence[int], read_addresses: Sequence[int]
    ) -> tuple[int, ...]:
        """Writes, and then reads. Each list is preceded by a base address."""
        fields = [*([write_address, *words] if words else []), 0, *read_addresses]
        record = _RECORD_HEADER.pack(0, _ALL_BYTES, len(words), len(read_addresses))
        prefix_bytes = len(_PACKET_HEADER) + _RECORD_HEADER.size + WORD_BYTES
        response_bytes, response = prefix_bytes + WORD_BYTES * len(read_addresses), b""
        with self._translate_errors():
            self._socket.sendall(_PACKET_HEADER + record + struct.pack(f">{len(fields)}I", *fields))
            while len(response) < response_bytes:
                response += self._receive_some(response_bytes - len(response))
        return struct.unpack_from(f">{len(read_addresses)}I", response, prefix_bytes)

    def _receive_some(self, max_bytes: int) -> bytes:
        if data := self._socket.recv(max_bytes):
            return data
        raise ConnectionError("the server closed it")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise HardwareError(
                f"no response from {self._address} in {self._timeout_seconds:g} s: check that the "
                "bitstream is loaded, and restart litex_server with the right port and baud rate"
            ) from None
        except OSError as error:
            raise ToolError(
                f"the connection to {self._address} was lost: {error.strerror or error}"
            ) from None
