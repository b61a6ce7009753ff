"""What a workload needs of the `Accelerator` that runs it."""

from typing import Protocol

from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.sim.progress import Progress
from myhdl_accel.spec.design import Design


class AcceleratorSettings(Protocol):
    design: Design
    options: RunOptions
    progress: Progress | None
    strict: bool
