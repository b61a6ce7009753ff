"""Writes a trace as VCD or FST while the simulation runs, and then its view."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from myhdl_accel.hdl.netlist import Module
from myhdl_accel.sim.options import SimulationOptions
from myhdl_accel.sim.tracing.decoding import list_state_decoders
from myhdl_accel.sim.tracing.vcd import VcdConverter
from myhdl_accel.sim.tracing.view import find_busy_signal, list_real_decoders, save_view
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import InputError, ToolError
from myhdl_accel.util.files import replace_file
from myhdl_accel.util.processes import create_process_group, find_tool

MAX_TRACE_BYTES = 1 << 30
"""Of a trace without a window."""
_SAMPLE_FRACTION = 1 / 32
"""The trace's final size is extrapolated once it has reached this part of the limit."""


@contextmanager
def open_trace(
    design: Design, options: SimulationOptions, estimated_cycles: int
) -> Iterator[TraceWriter]:
    """The trace and its view replace their files on a normal exit."""
    assert options.vcd
    target = Path(options.vcd)
    with replace_file(target) as partial:
        with _open_fst(partial) if _is_fst(target) else partial.open("wb") as stream:
            writer = TraceWriter(design, options, estimated_cycles, stream, partial)
            yield writer
        if writer.time is None:
            first_cycle, _ = options.trace_window
            raise InputError(
                f"the run ended before cycle {first_cycle}, where the trace would start"
            )
    if target.is_file():
        save_view(design, writer.hierarchy, target, writer.busy_time, options.trace_window[0])


def _is_fst(path: Path) -> bool:
    return path.suffix.lower() == ".fst"


@contextmanager
def _open_fst(path: Path) -> Iterator[IO[bytes]]:
    """A stream of VCD into GTKWave's converter."""
    command = [find_tool("vcd2fst"), "--vcdname=-", f"--fstname={path}"]
    with create_process_group() as group:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=group,
        )
        assert process.stdin
        with process:
            yield process.stdin
    if process.returncode:
        raise ToolError(
            f"vcd2fst failed with status {process.returncode} while writing {path.name}"
        )


class TraceWriter:
    def __init__(
        self,
        design: Design,
        options: SimulationOptions,
        estimated_cycles: int,
        stream: IO[bytes],
        file: Path,
    ) -> None:
        self._design, self._options, self._estimated_cycles = design, options, estimated_cycles
        self._stream, self._file = stream, file
        self.time: int | None = None
        """The last time that was written."""
        self.busy_time: int | None = None
        """When the engine first multiplied."""

    def start(self, hierarchy: Module) -> None:
        self.hierarchy = hierarchy
        decoders = dict(
            [*list_state_decoders(hierarchy), *list_real_decoders(self._design, hierarchy)]
        )
        self._converter = VcdConverter(hierarchy, decoders, *self._options.trace_window)
        self._busy_signal = find_busy_signal(self._design, hierarchy)

    def write(self, data: bytes, cycle: int, is_last: bool = False) -> None:
        """Take the simulator's next part of its VCD, which goes up to `cycle`."""
        text = self._converter.convert(data, is_last)
        self._stream.write(text)
        self._stream.flush()
        if self.busy_time is None and (code := self._converter.codes.get(self._busy_signal)):
            if (position := (b"\n" + text).find(f"\n1{code}\n".encode())) >= 0:
                self.busy_time = self._find_last_time(text[:position])
        self.time = self._find_last_time(text)
        if self._options.vcd_cycles is None and self._file.exists():
            self._check_size(self._file.stat().st_size, cycle, is_last)

    def _find_last_time(self, text: bytes) -> int | None:
        start = text.rfind(b"\n#") + 1
        if not text.startswith(b"#", start):
            return self.time
        return int(text[start + 1 : text.index(b"\n", start)])

    def _check_size(self, size: int, cycle: int, is_last: bool) -> None:
        cycle_count = cycle if is_last else max(cycle, self._estimated_cycles)
        final_size = size * cycle_count / max(1, cycle)
        if size > MAX_TRACE_BYTES * _SAMPLE_FRACTION and final_size > MAX_TRACE_BYTES:
            fst = "" if _is_fst(self._file) else ", or write FST by ending the name in .fst"
            raise InputError(
                f"a trace of {cycle_count:,} cycles would take about {final_size / 2**30:.1f} GiB, "
                f"and the limit is {MAX_TRACE_BYTES / 2**30:g} GiB; choose a window with "
                f"--vcd-cycles FROM:TO{fst}"
            )
