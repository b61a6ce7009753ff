"""Conversion of a block to hierarchical Verilog or VHDL-2008."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from myhdl import SignalType

from myhdl_accel.hdl import netlist
from myhdl_accel.hdl.checks import check_wiring
from myhdl_accel.hdl.errors import ConversionError
from myhdl_accel.hdl.hierarchy import Scope, build_hierarchy
from myhdl_accel.hdl.identifiers import MemberIndex
from myhdl_accel.hdl.probes import list_multiplier_inputs
from myhdl_accel.hdl.sources import format_sources
from myhdl_accel.rtl.common.signals import Instances
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import AcceleratorError
from myhdl_accel.util.files import replace_file


@dataclass(frozen=True)
class Port:
    name: str
    bits: int
    output: bool
    signed: bool
    vector: bool
    """False for a flag, which is a `std_logic` in VHDL."""


@dataclass(frozen=True)
class TopModule:
    """A translated top-level block."""

    name: str
    ports: tuple[Port, ...]
    netlist: netlist.Module
    multiplier_inputs: tuple[Port, ...]
    """Each name is a dotted path below the top."""
    files: tuple[Path, ...] = ()
    """Empty until it is written."""


@dataclass(frozen=True)
class Top:
    instance: Instances
    outputs: Collection[str] | None = None
    """See `translate_block`."""


def translate_block(
    instance: Instances,
    name: str,
    outputs: Collection[str] | None = None,
    initial_values: bool = False,
) -> TopModule:
    """Translate an elaborated block. If `outputs` is given, it must drive exactly those ports."""
    scope = build_hierarchy(instance, name, initial_values)
    ports = tuple(_create_port(net.name, net.type, output) for net, output in scope.module.ports)
    driven = {port.name for port in ports if port.output}
    if outputs is not None and (wrong := sorted(driven ^ {*outputs})):
        raise ConversionError(f"these ports of {name} have the wrong direction: {', '.join(wrong)}")
    return TopModule(
        name, ports, scope.module, _locate_signals(scope, list_multiplier_inputs(instance))
    )


def translate_top(top: Callable[[Design], Top], design: Design, name: str) -> TopModule:
    """Elaborate and translate in a new process. MyHDL's global state is not thread-safe, and it
    never frees a signal.

    `top` is a function of an importable module, such as those of `hdl.tops`.
    """
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    finished = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve_request; _serve_request()"],
        input=pickle.dumps((top, design.get_options(), name)),
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
    )
    if finished.returncode:
        details = finished.stderr.decode(errors="replace").strip() or "the process was killed"
        error = ConversionError(f"converting {name} failed: {details.splitlines()[-1].strip()}")
        error.add_note(details)
        raise error
    result = pickle.loads(finished.stdout)
    if isinstance(result, Exception):
        raise result
    return result


def write_module(module: TopModule, lang: str, directory: Path | str) -> TopModule:
    """Write all of the hierarchy to `NAME.v` or `NAME.vhd`."""
    ((file_name, text),) = format_sources(module.netlist, lang).items()
    with replace_file(path := Path(directory, file_name)) as partial:
        partial.write_bytes(text.encode())
    return replace(module, files=(path,))


def convert_block(
    instance: Instances,
    lang: str,
    directory: Path | str,
    name: str,
    outputs: Collection[str] | None = None,
) -> TopModule:
    check_wiring(instance)
    return write_module(translate_block(instance, name, outputs), lang, directory)


def convert_top(
    top: Callable[[Design], Top], design: Design, lang: str, directory: Path | str, name: str
) -> TopModule:
    return write_module(translate_top(top, design, name), lang, directory)


def get_port_signals(instance: Instances) -> dict[str, Any]:
    """The signals among a block's arguments, by the names that they have as ports."""
    members = MemberIndex().name_arguments(instance).values()
    return {name: member for name, member in members if isinstance(member, SignalType)}


def _create_port(name: str, size: netlist.Type, output: bool) -> Port:
    return Port(name, size.width, output, size.signed, size.vector)


def _locate_signals(top: Scope, signals: list[Any]) -> tuple[Port, ...]:
    located = dict.fromkeys(map(id, signals), Port("", 0, False, False, False))
    for path, scope in top.walk() if signals else ():
        for net in scope.module.all_nets:
            identity = id(scope.signals.get(net.name))
            if identity in located and not located[identity].name:
                located[identity] = _create_port(".".join([*path, net.name]), net.type, False)
    return tuple(located[id(signal)] for signal in signals)


def _serve_request() -> None:
    """The child process of `translate_top`."""
    gc.disable()
    top, options, name = pickle.load(sys.stdin.buffer)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    result: Any
    try:
        built = top(Design(**options))
        check_wiring(built.instance)
        result = translate_block(built.instance, name, built.outputs)
    except AcceleratorError as error:
        result = error
    pickle.dump(result, replies)
    replies.flush()
    os._exit(0)  # Freeing a large design's objects one by one takes seconds.
