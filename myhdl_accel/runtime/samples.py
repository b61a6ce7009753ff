"""Runs a network on many samples, with one compilation, on all cores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from myhdl_accel.ir.tensor import Array
from myhdl_accel.runtime.report import NetworkResult
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.sim.progress import Progress
from myhdl_accel.util.errors import InputError


class SampleExecutor(Protocol):
    """Runs one sample of a network or an image. Threads may share it."""

    def run(
        self,
        pool: DevicePool,
        inputs: Mapping[str, Array],
        progress: Progress | None = None,
        report_layers: bool = True,
    ) -> NetworkResult: ...


def run_samples(
    executor: SampleExecutor,
    pool: DevicePool,
    samples: Sequence[Mapping[str, Array]],
    progress: Progress | None = None,
) -> NetworkResult:
    """Returns the first sample's report, with the outputs of all along a new leading axis.

    `stats.match` and `stats.sim_seconds` cover all samples.
    """
    first = executor.run(pool, samples[0], progress)
    outputs, stats = [first.outputs], [first.stats]
    for result in pool.map(
        lambda inputs: executor.run(pool, inputs, report_layers=False),
        samples[1:],
        estimated_cycles=first.stats.cycles * (len(samples) - 1),
    ):
        outputs.append(result.outputs)
        stats.append(result.stats)
        if progress:
            progress(f"sample {len(outputs):,} of {len(samples):,}", len(outputs), len(samples))
    total = first.stats.total(first.stats.design, stats)
    return replace(
        first,
        outputs={name: _stack(name, [one[name] for one in outputs]) for name in first.outputs},
        stats=replace(first.stats, match=total.match, sim_seconds=total.sim_seconds),
        samples=len(samples),
        total_cycles=total.cycles,
    )


def _stack(name: str, values: Sequence[Any]) -> Array:
    try:
        return np.stack(values)
    except ValueError:
        raise InputError(f"the shape of the output {name} differs between samples") from None
