"""Switching activity: what the phase shifter and the systolic array's hold save."""

from collections.abc import Iterator

from benchmarks._command import measure_command

SHAPE = "128x128x128"
SWEEPS = (
    "--vary phase-shift=on,off",
    "--engine systolic --vary stall=0,0.9",
    "--vary engine=cube,rowconv",
)


def measure_figures() -> Iterator[tuple[str, str]]:
    for arguments in SWEEPS:
        for point in measure_command("explore", SHAPE, *arguments.split()).report["points"]:
            text = "{cycles:,} cycles, {toggles_per_mac:.2f} toggles per multiply-add"
            text += ", {ram_reads:,} RAM reads" * ("ram_reads" in point)
            name = " ".join(dict.fromkeys([SHAPE, point["design"]["engine"], point["label"]]))
            yield name, text.format(**point)
