"""The source of the test benches. `bench_data` makes the files that they read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from myhdl_accel.hdl import wiring
from myhdl_accel.hdl.conversion import TopModule
from myhdl_accel.hdl.sources import SUFFIXES
from myhdl_accel.spec.design import Design
from myhdl_accel.spec.harness import PERIOD_NS, RESET_CYCLES, Operation, Settings
from myhdl_accel.spec.registers import Counter, Register

_DRIVEN_BY_BENCH = re.compile("clk|power_up|storage_read_data|command_")
_REGISTER_WRITES = {
    "verilog": "execute(WRITE_REGISTER, {0.value}, 32'h{1:08x});  // {0.name}",
    "vhdl": 'execute(WRITE_REGISTER, {0.value}, x"{1:08x}");  -- {0.name}',
}
_DRIVEN_BY_ENGINE_BENCH = ("clk", "rst", "held_valid", "streamed_valid", "results_ready")


@dataclass(frozen=True)
class BenchProgram:
    """What the accelerator's bench needs to run the program in its image."""

    settings: Settings
    start_writes: Sequence[tuple[Register, int]]
    cycle_limit: int


def format_accelerator_bench(
    design: Design, lang: str, accelerator: TopModule, harness: TopModule, program: BenchProgram
) -> str:
    """`NAME_tb`: the harness, a clock and a memory around the accelerator."""
    values = {f"settings_{name}": value for name, value in asdict(program.settings).items()}
    write = _REGISTER_WRITES[lang].format
    return wiring.fill_template(
        wiring.TEMPLATES / f"accelerator_tb{SUFFIXES[lang]}",
        name=accelerator.name,
        words=program.settings.word_count,
        word_bytes=design.sizes.bus_bytes,
        wires=wiring.format_wires(
            (p for p in harness.ports if not _DRIVEN_BY_BENCH.match(p.name)), lang
        ),
        settings=wiring.format_constants(harness.ports, values, lang),
        accelerator=wiring.format_instance(accelerator, "accelerator", lang),
        harness=wiring.format_instance(harness, "harness", lang),
        half_period=PERIOD_NS // 2,
        reset_cycles=RESET_CYCLES,
        cycle_limit=program.cycle_limit,
        start_writes="\n    ".join(write(*pair) for pair in program.start_writes),
        cycles_address=Counter.CYCLES.address,
        status_address=Register.STATUS.value,
        **{operation.name.lower(): operation.value for operation in Operation},
    )


def format_engine_bench(
    design: Design, lang: str, engine: TopModule, lines: Mapping[str, list[str]]
) -> str:
    """`NAME_tb`, which sends an engine the `held` and `streamed` lines."""
    shape, ports = design.shape, engine.ports
    held, streamed = len(lines["held"]), len(lines["streamed"])
    window = {port.name: 0 for port in ports if port.name.startswith("window_")}
    # A 1x1 window, with which an engine that slides windows multiplies matrices.
    for name in ("lines", "columns", "line_stride", "column_stride"):
        window[f"window_window_{name}"] = 1
    window["window_input_columns"] = window["window_output_columns"] = 1
    window["window_window_channels"] = shape.vector
    return wiring.fill_template(
        wiring.TEMPLATES / f"engine_tb{SUFFIXES[lang]}",
        name=engine.name,
        held=held,
        streamed=streamed,
        parts=shape.parts,
        **{p.name.replace("_data", "_bits"): p.bits for p in ports if p.name.endswith("_data")},
        reset_level=int(not design.reset_active_low),
        wires=wiring.format_wires(
            (p for p in ports if p.name not in _DRIVEN_BY_ENGINE_BENCH), lang
        ),
        window=wiring.format_constants(ports, window, lang),
        engine=wiring.format_instance(engine, "engine", lang),
        half_period=PERIOD_NS // 2,
        limit=4 * (held + streamed) * (shape.parts + shape.latency),
    )


def format_hex_words(data: bytes, word_bytes: int) -> str:
    """A line for each little-endian word. The last is filled with zeros."""
    words = (data[start : start + word_bytes] for start in range(0, len(data), word_bytes))
    return "".join(word.ljust(word_bytes, b"\0")[::-1].hex() + "\n" for word in words)
