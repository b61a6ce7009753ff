"""Area and routed frequency. It takes hours."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks._command import measure_command

DESIGNS = Path(__file__).parents[1] / "convert"
ECP5 = ("--target", "ecp5")
ENGINE = (*ECP5, "--top", "engine")
SEEDS = (1, 2, 3)
ONE_SEED = {
    "preload 8x8 alone": ENGINE,
    "systolic 8x8 alone": (*ENGINE, "--engine", "systolic"),
    "cube 4x4x4 alone": (*ENGINE, "--engine", "cube"),
    "cube 4x4x4 alone, Winograd": (*ENGINE, "--engine", "cube", "--inner-product", "winograd"),
    "rowconv 8x8 alone": (*ENGINE, "--engine", "rowconv"),
    "ecp5-256.toml": ("--design", DESIGNS / "ecp5-256.toml"),
    "ice40-small.toml": ("--design", DESIGNS / "ice40-small.toml"),
    "preload 16x16, Xilinx": ("--target", "xilinx", "--array", "16x16"),
    "preload 8x8 alone, Xilinx": ("--target", "xilinx", "--top", "engine"),
    "xilinx-zynq.toml": ("--design", DESIGNS / "xilinx-zynq.toml"),
}


def measure_figures() -> Iterator[tuple[str, str]]:
    winograd = (*ENGINE, "--array", "8x8", "--inner-product", "winograd")
    reports = [measure_command("synth", *winograd, "--seed", seed).report for seed in SEEDS]
    rate = median(report["million_macs_per_second_per_dsp"] for report in reports)
    clocks = ", ".join(f"{report['fmax_mhz']:.0f}" for report in reports)
    yield (
        "preload 8x8 alone, Winograd",
        f"{_format_area(reports[0])}; {clocks} MHz; median {rate:.0f} million MAC/s per DSP",
    )

    defaults = [measure_command("synth", *ECP5, "--seed", seed) for seed in SEEDS]
    for seed, default in zip(SEEDS, defaults, strict=True):
        yield f"default, seed {seed}", f"{_format_summary(default.report)}; {default.cost}"
    yield "default, the median", f"{median(each.report['fmax_mhz'] for each in defaults):.0f} MHz"
    for block, area in defaults[0].report["blocks"].items():
        yield f"  {block}", _format_area(area)

    for name, arguments in ONE_SEED.items():
        measurement = measure_command("synth", *arguments)
        yield name, f"{_format_summary(measurement.report)}; {measurement.cost}"


def _format_area(area: dict[str, Any]) -> str:
    return "{luts:,} LUTs, {ffs:,} flip-flops, {dsps} DSPs, {brams} RAMs".format(**area)


def _format_summary(report: dict[str, Any]) -> str:
    clock = f"{report['fmax_mhz']:.0f} MHz" if report["fmax_mhz"] else "not routed"
    return f"{_format_area(report)}; {clock}"
