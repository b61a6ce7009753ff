"""Cycles of the whole accelerator around each engine."""

from collections.abc import Iterator

from benchmarks._command import measure_command

CUBE = "--engine cube --array"
RUNS = (
    ("256x256x256", "--engine preload --array 16x16 --bus-bits 128"),
    ("256x256x256", "--engine systolic --array 16x16 --bus-bits 128"),
    ("256x256x256", f"{CUBE} 4x8x8 --bus-bits 128"),
    ("256x256x256", f"{CUBE} 4x8x8 --bus-bits 128 --circuits 2"),
    ("256x256x256", "--engine rowconv --array 16x16 --bus-bits 128"),
    ("512x512x512", f"{CUBE} 16x16x16 --bus-bits 512"),
)


def measure_figures() -> Iterator[tuple[str, str]]:
    for shape, design in RUNS:
        arguments = ("--random", shape, "--backend", "verilator", *design.split())
        measurement = measure_command("simulate", *arguments)
        cycles = "{cycles:,} cycles, {utilization:.1%}".format(**measurement.report)
        yield f"{shape} {design}", f"{cycles}; {measurement.cost}"
