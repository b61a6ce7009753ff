"""Many trials, one after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from myhdl_accel.sim.progress import Progress
from myhdl_accel.soak.trials import draw_trial
from myhdl_accel.spec.design import Design
from myhdl_accel.util.errors import AcceleratorError, ToolError


@dataclass(frozen=True)
class TrialResult:
    seed: str
    """DESIGN:JOB"""
    cycles: int = 0
    failure: str | None = None


def iterate_trial_seeds(first_design: int, designs: int, jobs: int) -> Iterator[tuple[int, int]]:
    """`jobs` in all, shared evenly, and design by design since each costs a build."""
    for index in range(designs):
        for job in range(jobs // designs + (index < jobs % designs)):
            yield first_design + index, job


def run_trial(
    seeds: tuple[int, int],
    design: Design | None = None,
    backend: str = "auto",
    vcd: Path | None = None,
    progress: Progress | None = None,
) -> TrialResult:
    """Every trial is a valid job, so a refusal or a crash of the compiler is a failure too."""
    seed = "{}:{}".format(*seeds)
    try:
        return TrialResult(seed, draw_trial(*seeds, design).run(backend, vcd, progress))
    except ToolError as error:
        raise ToolError(f"in trial {seed}: {error}") from error
    except AcceleratorError as error:
        return TrialResult(seed, failure=str(error))
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        return TrialResult(seed, failure=repr(error))
