"""Int8 TFLite networks at batch 1, beside Vela's estimates for Arm's Ethos-U.

The topic measures models of known shapes with random weights. To measure files, such as MLPerf
Tiny's: `python -m benchmarks.networks FILE.tflite...`. Both need the `benchmarks` extra.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks._command import measure_command
from benchmarks._vela import estimate_peer_cycles
from myhdl_accel import AcceleratorError

_ARRAYS = ((16, 16), (8, 8))


def measure_figures() -> Iterator[tuple[str, str]]:
    from benchmarks.models.mlperf_tiny import MLPERF_TINY_SHAPES
    from benchmarks.models.mobile import MOBILE_SHAPES

    with TemporaryDirectory() as directory:
        model = Path(directory, "model.tflite")
        for name, build_model in (MLPERF_TINY_SHAPES | MOBILE_SHAPES).items():
            model.write_bytes(build_model())
            for array in _ARRAYS if name in MLPERF_TINY_SHAPES else _ARRAYS[:1]:
                yield measure_model(f"{name} (random weights)", model, array)


def measure_model(name: str, model: Path, array: tuple[int, int]) -> tuple[str, str]:
    array_text = "x".join(map(str, array))
    design = ("--array", array_text, "--backend", "verilator")
    measure_command("simulate", *design)  # This builds the simulator.
    measurement = measure_command("run", model, "--random", *design)
    report, peers = measurement.report, estimate_peer_cycles(model, math.prod(array))
    best_peer = min(peers, key=peers.__getitem__)
    figures = (
        "{cycles:,} cycles, {utilization:.1%}".format(**report),
        f"{report['cycles'] / peers[best_peer]:.2f} of {best_peer}'s {peers[best_peer]:,}",
        "programs {programs}, host elements {host_elements:,}".format(**report),
        measurement.cost,
    )
    return f"{name}, {array_text}", "; ".join(figures)


@click.command()
@click.argument("models", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(models: Sequence[Path]) -> None:
    """Measure these .tflite files at 16x16 and 8x8."""
    try:
        for array in _ARRAYS:
            for model in models:
                click.echo(": ".join(measure_model(model.stem, model, array)))
    except AcceleratorError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
