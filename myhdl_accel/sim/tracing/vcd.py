"""Converts a simulator's VCD, as it arrives, to one that is the same for every back end.

The result has the HDL's scopes under `accelerator`, a timescale of 1 ns, only the cycles of the
window, and each state by its name.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from myhdl_accel.hdl.netlist import Module, Net
from myhdl_accel.sim.tracing.decoding import ChangeDecoder, Decoder, format_code
from myhdl_accel.spec.harness import PERIOD_NS

TOP_SCOPE = "accelerator"
_END_OF_HEADER = re.compile(rb"\$enddefinitions\s+\$end\s")
_FEMTOSECONDS = {"fs": 1, "ps": 10**3, "ns": 10**6}
_FOUR_STATES = bytes.maketrans(b"UXWZ-LH", b"xxxzx01")


def format_name(net: Net) -> str:
    """A variable's name in the header, with its range."""
    return net.name if net.states or net.type.width == 1 else f"{net.name} [{net.type.width - 1}:0]"


def _remove_custom_contents(module: Module) -> Module:
    """The inside of a block with its own HDL text differs between the back ends."""
    return replace(module, nets=(), instances=()) if module.custom_code else module


def list_traced_paths(module: Module, prefix: str = "") -> Iterator[str]:
    """The dotted path of each signal of a trace. Memories are not traced."""
    module = _remove_custom_contents(module)
    yield from (prefix + net.name for net in module.all_nets if not net.depth)
    for instance in module.instances:
        yield from list_traced_paths(instance.module, f"{prefix}{instance.name}.")


def format_header(top: Module, codes: Mapping[str, str], decoders: Mapping[str, Decoder]) -> str:
    """`codes` has the identifier code of each signal by its dotted path below `top`."""
    decoded = {path: format_code(index) for index, path in enumerate(decoders)}

    def format_scope(name: str, module: Module, prefix: str) -> Iterator[str]:
        module = _remove_custom_contents(module)
        yield f"$scope module {name} $end"
        for net in module.all_nets:
            if net.depth or (path := prefix + net.name) not in codes:
                continue
            decoder = decoders.get(path)
            if not decoder or decoder.name != net.name:
                yield f"$var wire {net.type.width} {codes[path]} {format_name(net)} $end"
            if decoder:
                yield f"$var {decoder.declaration} {decoded[path]} {decoder.name} $end"
        for instance in module.instances:
            yield from format_scope(instance.name, instance.module, f"{prefix}{instance.name}.")
        yield "$upscope $end"

    lines = "$timescale 1ns $end", *format_scope(TOP_SCOPE, top, ""), "$enddefinitions $end\n"
    return "\n".join(lines)


class VcdConverter:
    def __init__(
        self, top: Module, decoders: Mapping[str, Decoder], first_cycle: int, last_cycle: int
    ) -> None:
        self.codes: dict[str, str] = {}
        """By dotted path. Empty until the header has arrived."""
        self._top, self._decoders = top, decoders
        self._start, self._end = first_cycle * PERIOD_NS, (last_cycle + 1) * PERIOD_NS
        self._unread = b""
        self._filter: _ChangeFilter | None = None
        self._decoder: ChangeDecoder | None = None

    def convert(self, data: bytes, is_last: bool = False) -> bytes:
        """The next part of the result, for the next part of the simulator's VCD."""
        data, header = self._unread + data, b""
        if self._decoder is None:
            if not (match := _END_OF_HEADER.search(data)):
                self._unread = data
                return b""
            header, data = self._convert_header(data[: match.start()].decode()), data[match.end() :]
        end = data.rfind(b"\n") + 1
        body, self._unread = data[:end], data[end:]
        if self._filter:
            body = self._filter.filter_changes(body, is_last)
        assert self._decoder
        return header + self._decoder.decode_changes(body)

    def _convert_header(self, raw_header: str) -> bytes:
        scopes: list[str] = []
        ticks_per_ns, raw_codes = 1, set()
        for command, body in re.findall(r"\$(\w+)\s(.*?)(?<!\S)\$end(?!\S)", raw_header, re.DOTALL):
            words = body.split()
            if command == "timescale":
                count, unit = re.findall(r"\d+|[a-z]+", body)
                ticks_per_ns = _FEMTOSECONDS["ns"] // (int(count) * _FEMTOSECONDS[unit])
            elif command == "scope":
                scopes.append(words[1])
            elif command == "upscope":
                scopes.pop()
            elif command == "var":
                raw_codes.add(words[2].encode())
                if TOP_SCOPE in scopes:
                    path = *scopes[scopes.index(TOP_SCOPE) + 1 :], words[3].partition("[")[0]
                    self.codes[".".join(path)] = words[2]
        header = format_header(self._top, self.codes, self._decoders).encode()
        declared = set(re.findall(rb"^\$var \w+ \d+ (\S+)", header, re.MULTILINE))
        self._decoder = ChangeDecoder(self._decoders, self.codes, declared)
        # MyHDL and Verilator write only the window, in nanoseconds, so their lines pass unparsed.
        traced_codes = declared | self._decoder.variables.keys()
        if ticks_per_ns != 1 or not raw_codes <= traced_codes:
            self._filter = _ChangeFilter(traced_codes, ticks_per_ns, self._start, self._end)
        return header


class _ChangeFilter:
    """Keeps the last change of each of `codes` in each nanosecond from `start` to before `end`."""

    def __init__(self, codes: set[bytes], ticks_per_ns: int, start: int, end: int) -> None:
        self._codes, self._ticks_per_ns, self._end = codes, ticks_per_ns, end
        self._start = self._time = start
        self._changes: dict[bytes, bytes] = {}

    def filter_changes(self, body: bytes, is_last: bool) -> bytes:
        lines: list[bytes] = []
        for line in body.splitlines():
            if line.startswith(b"#"):
                if (time := int(line[1:]) // self._ticks_per_ns) > self._time:
                    lines += self._take_changes()
                    self._time = time
            elif line and not line.startswith(b"$"):
                value, code = line.split() if line.startswith(b"b") else (line[:1], line[1:])
                if code in self._codes:
                    separator = b" " * (len(value) > 1)
                    self._changes[code] = value.translate(_FOUR_STATES) + separator + code
        if is_last and self._time > self._start:
            lines += self._take_changes()
        return b"".join(line + b"\n" for line in lines)

    def _take_changes(self) -> list[bytes]:
        changes, self._changes = self._changes, {}
        return [b"#%d" % self._time, *changes.values()] if self._time < self._end else []
