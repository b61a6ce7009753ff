"""MyHDL's own simulator, which needs nothing but Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from myhdl import now

from myhdl_accel.hdl import internals
from myhdl_accel.hdl.hierarchy import Scope, build_hierarchy
from myhdl_accel.sim.backends.model import open_model
from myhdl_accel.sim.testbench import SimulationContext, Testbench
from myhdl_accel.sim.tracing.vcd import TOP_SCOPE, format_header, list_traced_paths


@contextmanager
def open_testbench(context: SimulationContext) -> Iterator[Testbench]:
    with open_model(context) as model:
        if context.trace_file is None:
            yield model
            return
        scope = build_hierarchy(model.accelerator, TOP_SCOPE)
        with context.trace_file.open("w") as file:
            model.hierarchy = scope.module
            model.after_cycle = _Recorder(scope, *context.options.trace_window, file).after_cycle
            yield model


class _Recorder:
    """Writes a VCD with the converted HDL's names. MyHDL's own has no window, lists every word of
    every RAM, and omits the signals that only an interface or a tuple holds."""

    def __init__(self, top: Scope, first_cycle: int, last_cycle: int, file: TextIO) -> None:
        self._first_cycle, self._last_cycle, self._file = first_cycle, last_cycle, file
        self._time = -1
        signals = {
            ".".join([*path, name]): signal
            for path, scope in top.walk()
            for name, signal in scope.signals.items()
        }
        traced = {path: signals[path] for path in list_traced_paths(top.module)}
        self._signals = list({id(signal): signal for signal in traced.values()}.values())
        indices = {id(signal): index for index, signal in enumerate(self._signals)}
        codes = {path: f"{indices[id(signal)]:x}" for path, signal in traced.items()}
        file.write(format_header(top.module, codes, decoders={}))
        self.after_cycle(-1)

    def after_cycle(self, cycle: int) -> None:
        self._file.flush()
        if cycle + 1 == self._first_cycle:
            for index, signal in enumerate(self._signals):
                self._watch(signal, f"{index:x}", has_started=cycle >= 0)
        elif cycle == self._last_cycle:
            for signal in self._signals:
                internals.watch_signal(signal, None)

    def _watch(self, signal: Any, code: str, has_started: bool) -> None:
        write, mask = self._file.write, (1 << len(signal)) - 1
        template = f"{{:b}}{code}\n" if len(signal) == 1 else f"b{{:b}} {code}\n"

        def record_change(time: int | None = None) -> None:
            time = now() if time is None else time
            if time != self._time:
                self._time = time
                write(f"#{time}\n")
            write(template.format(int(signal) & mask))

        record_change(None if has_started else 0)
        internals.watch_signal(signal, record_change)
