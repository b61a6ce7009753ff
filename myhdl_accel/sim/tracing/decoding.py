"""Variables that show a signal's bits as a state's name or as a real number."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from myhdl_accel.hdl.netlist import Module, Net, walk_instances
from myhdl_accel.ir.floats import get_dtype
from myhdl_accel.spec.formats import FloatFormat

REAL_SUFFIX = "_real"


class Decoder(NamedTuple):
    declaration: str
    """The variable's type and size in a VCD header."""
    name: str
    """If it is the signal's own, the variable replaces the signal."""
    decode: Callable[[int | None], bytes]
    """A VCD value for the signal's bits, which are None if any is undefined."""


def list_state_decoders(top: Module) -> Iterator[tuple[str, Decoder]]:
    """For each state register, with its dotted path."""
    for path, module in walk_instances(top):
        for net in module.all_nets:
            if net.states and not net.depth:
                yield ".".join([*path, net.name]), _create_state_decoder(net)


def _create_state_decoder(net: Net) -> Decoder:
    names: dict[int | None, str] = {code: name for name, code in net.states}
    return Decoder("string 1", net.name, lambda bits: f"s{names.get(bits, 'undefined')}".encode())


def create_real_decoder(net: Net, encoding: FloatFormat) -> Decoder:
    """For the floating-point number in the lowest bits of `net`."""
    dtype, mask = get_dtype(encoding.dtype_name), (1 << encoding.bits) - 1

    def decode(bits: int | None) -> bytes:
        if bits is None:
            return b"rnan"
        return b"r%.9g" % float(np.array(bits & mask, f"u{dtype.itemsize}").view(dtype))

    return Decoder("real 64", net.name + REAL_SUFFIX, decode)


def format_code(index: int) -> str:
    """The identifier code of a decoder's variable. Those of simulators are shorter."""
    return f"decoded{index}"


class ChangeDecoder:
    """Adds the decoded variables' changes to the lines of a VCD."""

    def __init__(
        self, decoders: Mapping[str, Decoder], codes: Mapping[str, str], declared: Iterable[bytes]
    ) -> None:
        self._declared = set(declared)
        self.variables: dict[bytes, list[tuple[bytes, Decoder]]] = defaultdict(list)
        """By a signal's code. A simulator gives connected signals the same one."""
        for index, (path, decoder) in enumerate(decoders.items()):
            if path in codes:
                self.variables[codes[path].encode()].append((format_code(index).encode(), decoder))
        alternatives = b"|".join(map(re.escape, self.variables))
        self._change = re.compile(rb"\n(?:b(\w+) |([01xz]))(%b)(?=\n)" % alternatives)

    def decode_changes(self, body: bytes) -> bytes:
        return self._change.sub(self._decode, b"\n" + body)[1:] if self.variables else body

    def _decode(self, match: re.Match[bytes]) -> bytes:
        text, code = match[1] or match[2], match[3]
        bits = int(text, 2) if text.isdigit() else None
        lines = (b"\n%b %b" % (decoder.decode(bits), new) for new, decoder in self.variables[code])
        return match[0] * (code in self._declared) + b"".join(lines)
