"""`myhdl-accel soak`"""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from myhdl_accel.cli.options import json_option, subcommand
from myhdl_accel.cli.printing import print_fields, print_json, print_line
from myhdl_accel.cli.progress import get_progress_line
from myhdl_accel.cli.tracing import report_trace
from myhdl_accel.cli.values import INPUT_FILE, TRACE_FILE, IntegerTuple
from myhdl_accel.files.designs import read_design
from myhdl_accel.sim.options import BACKENDS
from myhdl_accel.util.errors import HardwareError, InputError

if TYPE_CHECKING:
    from myhdl_accel.soak.campaign import TrialResult

COUNT = click.IntRange(min=1)


@subcommand
@click.option("--jobs", type=COUNT, default=200, metavar="N", help="In all. Default: 200.")
@click.option("--designs", type=COUNT, default=4, metavar="N", help="Default: 4.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The first design's seed; the others count up from it. Default: 0.",
)
@click.option(
    "--design",
    "design_file",
    type=INPUT_FILE,
    metavar="FILE.toml",
    help="Run every job on this design, not on random ones.",
)
@click.option(
    "--backend",
    type=click.Choice(BACKENDS, case_sensitive=False),
    default="auto",
    help="The simulator. Default: verilator if it is installed.",
)
@click.option(
    "--rerun",
    type=IntegerTuple("DESIGN:JOB", (2,), minimum=0),
    help="Describe and run only the job with this seed.",
)
@click.option("--vcd", type=TRACE_FILE, help="With --rerun: write a trace.")
@json_option
def command(
    jobs: int,
    designs: int,
    seed: int,
    design_file: Path | None,
    backend: str,
    rerun: tuple[int, int] | None,
    vcd: Path | None,
    as_json: bool,
) -> None:
    """Run random jobs on random designs, under random stalls, latencies and base addresses.

    After each job, every byte of memory is compared with the reference. A job that fails
    is printed with its seed, and the rest go on.
    """
    from myhdl_accel.sim.selection import has_verilator
    from myhdl_accel.soak.campaign import iterate_trial_seeds
    from myhdl_accel.soak.trials import draw_trial

    # One simulator for all jobs, so that a rerun has the same power-up state as the failure had.
    if backend == "auto" and has_verilator():
        backend = "verilator"
    if vcd and not rerun:
        raise InputError("--vcd traces one job; choose it with --rerun DESIGN:JOB")
    design = read_design(design_file) if design_file else None
    if rerun:
        jobs, designs = 1, 1
        if not as_json:
            print_fields(draw_trial(*rerun, design).describe())
    designs = 1 if design else min(designs, jobs)
    seeds = [rerun] if rerun else iterate_trial_seeds(seed, designs, jobs)
    with report_trace(vcd, as_json):
        cycles, failed = _run(seeds, jobs, quiet=as_json, design=design, backend=backend, vcd=vcd)

    if as_json:
        failures = {each.seed: each.failure for each in failed}
        print_json({"jobs": jobs, "designs": designs, "cycles": cycles, "failures": failures})
    else:
        counts = {"jobs": jobs, "designs": designs, "cycles": cycles, "failures": len(failed)}
        print_fields({label: f"{count:,}" for label, count in counts.items()})
    if failed:
        words = ["--rerun", failed[0].seed, "--backend", backend]
        words += ["--design", str(design_file)] if design_file else []
        raise HardwareError(
            f"{len(failed):,} of {jobs:,} jobs failed; "
            f"repeat the first with: myhdl-accel soak {shlex.join(words)}"
        )


def _run(
    seeds: Iterable[tuple[int, int]], jobs: int, quiet: bool, **settings: Any
) -> tuple[int, list[TrialResult]]:
    """The cycles of the jobs that passed, and those that failed."""
    from myhdl_accel.soak.campaign import run_trial

    cycles, failed = 0, []
    for done, pair in enumerate(seeds):
        get_progress_line()(f"Running jobs on design {pair[0]}", done, jobs)
        result = run_trial(pair, **settings)
        cycles += result.cycles
        if result.failure:
            failed.append(result)
            if not quiet:
                print_line(f"seed {result.seed} failed: {result.failure}")
    return cycles, failed
