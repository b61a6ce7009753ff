"""GTKWave views: the signals to look at first, in groups, with labels and colours."""

import io
import itertools
import os
import zlib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from vcd.gtkw import GTKWColor, GTKWSave

from myhdl_accel.hdl.netlist import Module, Net, walk_instances
from myhdl_accel.rtl.engines.registry import get_engine_block
from myhdl_accel.sim.tracing.decoding import REAL_SUFFIX, Decoder, create_real_decoder
from myhdl_accel.sim.tracing.vcd import TOP_SCOPE, format_name
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.formats import FloatFormat
from myhdl_accel.spec.harness import PERIOD_NS
from myhdl_accel.spec.waveforms import Role, Row, View
from myhdl_accel.util.files import replace_file

_COLORS = {
    Role.CONTROL: GTKWColor.normal,
    Role.HELD: GTKWColor.orange,
    Role.STREAMED: GTKWColor.violet,
    Role.RESULT: GTKWColor.yellow,
}
_MAX_DECIMAL_BITS = 16
_ZOOM = -5.0
_LEAD_CYCLES = 4
_TOP = "accelerator"
_SHELL_VIEW: View = {
    "Control": [
        Row("filling ring", "ring_switch", "fill_ring"),
        Row("ring filled", "ring_switch", "fill_filled"),
        Row("ring drained", "ring_switch", "drain_drained"),
        Row("supervisor", "supervisor", "state"),
        Row("load sequencer", "load_sequencer", "state"),
    ],
    "Bus": [
        Row("read request", _TOP, "m_axi_arvalid"),
        Row("read address", _TOP, "m_axi_araddr"),
        Row("read beat", _TOP, "m_axi_rvalid"),
        Row("write request", _TOP, "m_axi_awvalid"),
        Row("write address", _TOP, "m_axi_awaddr"),
        Row("write beat", _TOP, "m_axi_wvalid"),
        Row("interrupt", _TOP, "irq"),
    ],
}


def create_view(design: Design) -> View:
    engine_view = import_module(f"myhdl_accel.rtl.engines.{design.engine}.view").create_view(design)
    clock = [Row("clock", _TOP, "clk"), _create_busy_row(design)]
    lane = "float_accumulator" if design.float_encoding else "accumulator"
    accumulator = [
        Row("engine sum", lane, "engine_sum", Role.RESULT),
        Row("ring write", "accumulators", "writes_valid"),
        Row("ring address", "accumulators", "writes_address"),
        Row("ring total", lane, "total", Role.RESULT),
    ]
    return {"Clock": clock, **engine_view, "Accumulator": accumulator, **_SHELL_VIEW}


def _create_busy_row(design: Design) -> Row:
    return Row("multiplying", get_engine_block(design).func.__name__, "activity_busy")


def find_busy_signal(design: Design, top: Module) -> str:
    """The dotted path of the signal at whose first rise the view opens."""
    row = _create_busy_row(design)
    path, _ = locate_signals(top).get((row.block, row.signal), ((), None))
    return ".".join([*path, row.signal])


def locate_signals(top: Module) -> dict[tuple[str, str], tuple[tuple[str, ...], Net]]:
    """By a block's name and a signal's, the path of the block's first instance, and the net."""
    first_instances: dict[str, tuple[tuple[str, ...], Module]] = {}
    for path, module in walk_instances(top):
        first_instances.setdefault(module.block_name, (path, module))
    return {
        (block, net.name): (path, net)
        for block, (path, module) in first_instances.items()
        for net in module.all_nets
    }


def _get_encoding(design: Design, role: Role) -> FloatFormat | None:
    formats = design.formats
    by_role = {Role.HELD: formats.held, Role.STREAMED: formats.streamed, Role.RESULT: formats.sum}
    return by_role[role].encoding if role in by_role else None


def list_real_decoders(design: Design, top: Module) -> Iterator[tuple[str, Decoder]]:
    """For each floating-point signal of the view, with its dotted path."""
    signals = locate_signals(top)
    for row in itertools.chain(*create_view(design).values()):
        if (encoding := _get_encoding(design, row.role)) and (row.block, row.signal) in signals:
            path, net = signals[row.block, row.signal]
            yield ".".join([*path, net.name]), create_real_decoder(net, encoding)


def get_view_path(trace: Path) -> Path:
    """NAME.gtkw, unless the user has saved or edited that: then NAME.1.gtkw, and so on."""
    suffixes = itertools.chain([".gtkw"], (f".{number}.gtkw" for number in itertools.count(1)))
    paths = map(trace.with_suffix, suffixes)
    return next(path for path in paths if not os.path.lexists(path) or _is_generated(path))


def _is_generated(path: Path) -> bool:
    try:
        first_line, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return False
    return first_line == _format_signature(body)


def _format_signature(body: bytes) -> bytes:
    return b"[*] Written by myhdl-accel, and replaced unless it is edited: %08x" % zlib.crc32(body)


def save_view(
    design: Design, top: Module, trace: Path, busy_time: int | None, first_cycle: int
) -> None:
    """The view opens just before `busy_time`. It omits the signals that the design lacks."""
    path, text, start = get_view_path(trace), io.StringIO(), first_cycle * PERIOD_NS
    view = GTKWSave(text)
    if os.path.abspath(trace).isprintable():
        # With both paths, GTKWave finds the trace from any directory, even after they have moved.
        view.dumpfile(str(trace))
        view.savefile(str(path))
    view.timestart(max(start, (busy_time or 0) - _LEAD_CYCLES * PERIOD_NS))
    view.size(1600, 950)
    view.zoom_markers(_ZOOM, busy_time or start)
    view.treeopen(TOP_SCOPE)
    view.signals_width(260)
    signals = locate_signals(top)
    for heading, rows in create_view(design).items():
        view.blank(heading)
        for row in rows:
            if location := signals.get((row.block, row.signal)):
                _add_row(view, row, *location, bool(_get_encoding(design, row.role)))
    body = os.fsencode(text.getvalue())
    with replace_file(path) as partial:
        partial.write_bytes(_format_signature(body) + b"\n" + body)


def _add_row(view: GTKWSave, row: Row, path: tuple[str, ...], net: Net, is_real: bool) -> None:
    name = ".".join([TOP_SCOPE, *path, format_name(net).replace(" ", "")])
    width, color = net.type.width, _COLORS[row.role]
    if is_real:
        view.trace(".".join([TOP_SCOPE, *path, net.name + REAL_SUFFIX]), row.label, color, "real")
    elif row.bits:
        radix = "dec" if row.role is Role.CONTROL else "signed"
        # GTKWave numbers a vector's bits from the most significant.
        bits = [(width - 1 - bit, name) for bit in reversed(row.bits)]
        if len(bits) == 1:
            view.trace(f"({bits[0][0]}){name}", row.label, color, "bin")
        else:
            view.trace_combined(row.label, bits, color=color, datafmt=radix)
    else:
        radix = "dec" if width <= _MAX_DECIMAL_BITS else "hex"
        if net.type.signed or row.role is Role.RESULT:
            radix = "signed"
        view.trace(name, row.label, color, radix)
