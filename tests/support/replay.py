"""Run a bench on a block in MyHDL, then check that its Verilog and VHDL give the same outputs.

    def bench(ports):
        ports.source.valid.next = True
        yield  # a clock edge; afterwards every signal still reads as it did at that edge
        assert ports.source.ready

    device = Device(
        ports=lambda: SimpleNamespace(source=ByteStream(), sink=ByteStream()),
        build=lambda clk, reset, ports: fifo(clk, reset, ports.source, ports.sink, 8),
        inputs=("source.valid", "source.data", "sink.ready"),
    )
    record(device, bench, when={"sink.data": "sink.valid"}).replay(tmp_path)

One cycle of reset comes before the bench. The HDL starts from X or U, so state that needs a reset
and lacks one gives a mismatch.
"""

import inspect
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from myhdl import ResetSignal, SignalType, Simulation, StopSimulation, block, delay, instance
from pywellen import Waveform

from myhdl_accel.hdl import netlist
from myhdl_accel.hdl.checks import check_wiring
from myhdl_accel.hdl.conversion import translate_block, write_module
from myhdl_accel.hdl.internals import isolate_simulation
from myhdl_accel.rtl.common.signals import flag, unsigned
from myhdl_accel.rtl.common.wiring import pack, unpack

RESET = "reset"
"""A bench yields this for an edge with the reset high."""

SUPPORT_DIRECTORY = Path(__file__).parent
LANGUAGES = ("verilog", "vhdl")
EDGE_TICKS = 200
"""The clock period of replay.v, in its time unit."""


@dataclass(frozen=True)
class Device:
    ports: Callable
    """Creates new signals, in any nesting of interfaces, dataclasses, tuples and dicts."""
    build: Callable
    """`build(clk, reset, ports)` gives the block instance."""
    inputs: tuple[str, ...]
    """Patterns for the dotted names that the bench drives. Every other signal is an output."""

    def split(self, ports):
        """The inputs and the outputs, by name."""
        signals = get_named_signals(ports)
        driven = {name for pattern in self.inputs for name in _filter_names(signals, pattern)}
        inputs = {name: signal for name, signal in signals.items() if name in driven}
        return inputs, {name: signal for name, signal in signals.items() if name not in driven}


@block
def tested(clk, reset, ports, device):
    if inspect.unwrap(device.build).__name__ != "<lambda>":
        return block(inspect.unwrap(device.build))(clk, reset, ports)
    instances = device.build(clk, reset, ports)
    for part in instances if isinstance(instances, tuple | list) else [instances]:
        part.modctxt = True  # MyHDL accepts only what a block makes itself.
    return instances


def get_named_signals(container, prefix=""):
    """Every signal in `container`, under a name such as `held.valid` or `sums.3`."""
    if isinstance(container, SignalType):
        return {prefix[:-1]: container}
    if isinstance(container, tuple | list):
        container = dict(enumerate(container))
    signals = {}
    for name, member in (container if isinstance(container, dict) else vars(container)).items():
        signals |= get_named_signals(member, f"{prefix}{name}.")
    return signals


def _filter_names(names, pattern):
    matches = [name for name in names if fnmatchcase(name, pattern)]
    assert matches, f"{pattern!r} matches none of {list(names)}"
    return matches


def _pack_values(members, values):
    """The concatenated values, the first in the lowest bits."""
    word = low = 0
    for signal, value in zip(members, values, strict=True):
        word |= (int(value) & (1 << len(signal)) - 1) << low
        low += len(signal)
    return word


@isolate_simulation()
def record(device, bench, when=None, max_cycles=100_000):
    """Simulate in MyHDL until the generator `bench(ports)` ends.

    Outputs are compared in every cycle, but those that a pattern in `when` matches. Its value is
    the name of a flag, or a function `(ports, name)` that gives a bool or a mask of the bits to
    compare. That is called once the bench has seen the edge, so it may use what the bench learnt.
    """
    clk, reset, ports = flag(), ResetSignal(True, active=True, isasync=False), device.ports()
    inputs, outputs = device.split(ports)
    signals, driven = inputs | outputs, (reset, *inputs.values())
    rules = {
        name: rule
        for pattern, rule in (when or {}).items()
        for name in _filter_names(outputs, pattern)
    }
    cycles = []

    def get_care_mask(name):
        rule = rules.get(name)
        if rule is None:
            return -1
        is_relevant = bool(signals[rule]) if isinstance(rule, str) else rule(ports, name)
        return -is_relevant if isinstance(is_relevant, bool) else is_relevant

    @block
    def recorder():
        @instance
        def drive():
            steps, running = bench(ports), True
            while running:
                assert len(cycles) < max_cycles, f"the bench still runs after {max_cycles} cycles"
                clk.next = False
                yield delay(5)
                clk.next = True
                yield clk.posedge
                step = next(steps, StopIteration)
                running = step is not StopIteration
                reset.next = step is RESET
                members = outputs.values()
                care = _pack_values(members, map(get_care_mask, outputs)) if cycles else 0
                cycles.append((_pack_values(driven, driven), _pack_values(members, members), care))
                yield delay(5)
            raise StopSimulation

        return tested(clk, reset, ports, device), drive

    Simulation(recorder()).run(quiet=1)
    widths = {name: len(signal) for name, signal in outputs.items()}
    return Recording(device, sum(map(len, driven)), widths, cycles)


@block
def replayed(clk, stimulus, response, device):
    """The device with all its inputs in one port and all its outputs in another."""
    reset, ports = ResetSignal(False, active=True, isasync=False), device.ports()
    inputs, outputs = device.split(ports)
    return (
        unpack(stimulus, (reset, *inputs.values())),
        tested(clk, reset, ports, device),
        pack(tuple(outputs.values()), response),
    )


@dataclass(frozen=True)
class Recording:
    device: Device
    input_bits: int
    output_widths: dict[str, int]
    cycles: list[tuple[int, int, int]]
    """At each edge: the inputs, the outputs, and the mask of output bits to compare."""

    @cached_property
    def module(self):
        with isolate_simulation():
            stimulus = unsigned(self.input_bits)
            response = unsigned(sum(self.output_widths.values()))
            top = replayed(flag(), stimulus, response, self.device)
            check_wiring(top)
            return translate_block(top, "replayed", ["response"])

    def count_multipliers(self):
        modules = (module for _, module in netlist.walk_instances(self.module.netlist))
        bodies = (process.body for module in modules for process in module.processes)
        roots = (root for body in bodies for root in netlist.walk_read_expressions(body))
        nodes = (node for root in roots for node in netlist.walk_expression(root))
        return sum(isinstance(node, netlist.Multiply) for node in nodes)

    def replay(self, directory, languages=LANGUAGES):
        """Fail unless each converted form matches in every compared output bit."""
        lines = (f"{stimulus:0{self.input_bits}b}\n" for stimulus, _, _ in self.cycles)
        (directory / "stimulus.txt").write_text("".join(lines))
        output_bits = sum(self.output_widths.values())
        for language in languages:
            files = write_module(self.module, language, directory).files
            for command in _list_commands(language, files, self.input_bits, output_bits):
                completed = subprocess.run(
                    command, cwd=directory, capture_output=True, text=True, timeout=600
                )
                assert completed.returncode == 0, (
                    f"{command[0]}: {completed.stdout}{completed.stderr}"
                )
            self._compare(language, (directory / f"{language}.txt").read_text().split())

    def trace(self, directory):
        """Each signal of the converted Verilog at every edge, from a VCD. An X makes it text.

        A signal is listed where it is declared, with the instance names and its own joined by `_`.
        """
        self.replay(directory, ["verilog"])
        subprocess.run(
            ["vvp", "-n", "replay.vvp", "+trace"], cwd=directory, check=True, timeout=600
        )
        times = range(EDGE_TICKS - 1, EDGE_TICKS * len(self.cycles), EDGE_TICKS)
        declared = {
            ".".join(["replay.device", *path, net.name]): _join_names(*path, net.name)
            for path, module in netlist.walk_instances(self.module.netlist)
            for net in module.nets
        }
        return {
            declared[variable.full_name]: list(map(variable.signal.value_at, times))
            for variable in Waveform(str(directory / "dump.vcd")).all_vars()
            if variable.full_name in declared
        }

    def _compare(self, language, lines):
        assert len(lines) == len(self.cycles), f"{language} stopped after {len(lines)} cycles"
        for cycle, (line, (_, expected, care)) in enumerate(zip(lines, self.cycles, strict=True)):
            ones = int(line.translate(_ONES), 2)
            unknown = int(line.translate(_UNKNOWN), 2)
            mismatches, low = (ones ^ expected | unknown) & care, 0
            for name, width in self.output_widths.items() if mismatches else ():
                field = (1 << width) - 1
                assert not mismatches >> low & field, (
                    f"{language}, cycle {cycle}: {name} is {line[::-1][low : low + width][::-1]}, "
                    f"but {expected >> low & field:0{width}b} in MyHDL"
                )
                low += width


def _join_names(*names):
    """An instance whose name is a keyword has the suffix `_inst`."""
    return "_".join(name.removesuffix("_inst") for name in names).removeprefix("tested_")


_ONES = str.maketrans("xzXZUWLH-", "000000000")
_UNKNOWN = str.maketrans("1xzXZUWLH-", "0111111111")


def _list_commands(language, files, input_bits, output_bits):
    sizes = (f"INPUT_BITS={input_bits}", f"OUTPUT_BITS={output_bits}")
    if language == "verilog":
        parameters = [f"-Preplay.{size}" for size in sizes]
        return (
            ["iverilog", "-o", "replay.vvp", *parameters, SUPPORT_DIRECTORY / "replay.v", *files],
            ["vvp", "-n", "replay.vvp"],
        )
    generics = [f"-g{size}" for size in sizes]
    return (
        ["ghdl", "-a", "--std=08", *files, SUPPORT_DIRECTORY / "replay.vhd"],
        ["ghdl", "--elab-run", "--std=08", "replay", *generics, "--ieee-asserts=disable"],
    )
