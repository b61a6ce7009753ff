"""Utilisation, area and frequency of floating-point designs."""

from collections.abc import Iterator

from benchmarks._command import measure_command
from myhdl_accel.spec.formats import FLOAT_FORMATS

_CELL_COUNT = 16


def measure_figures() -> Iterator[tuple[str, str]]:
    for name in FLOAT_FORMATS:
        job = ("--random", "256x256x256", "--array", "16x16", "--backend", "verilator")
        report = measure_command("simulate", *job, "--float-format", name).report
        yield f"{name}, 256x256x256", "{cycles:,} cycles, {utilization:.1%}".format(**report)
    design = ("--target", "ecp5", "--array", "4x4", "--float-format")
    for name in FLOAT_FORMATS:
        report = measure_command("synth", "--top", "engine", "--no-route", *design, name).report
        luts, dsps = report["luts"] / _CELL_COUNT, report["dsps"] / _CELL_COUNT
        yield f"{name}, per multiply-add", f"{luts:,.0f} LUTs, {dsps:g} DSPs"
    report = measure_command("synth", *design, "bf16").report
    yield "bf16 4x4 accelerator", "{luts:,} LUTs, {dsps} DSPs, {fmax_mhz:.0f} MHz".format(**report)
