"""Runs an image on one set of inputs, and verifies the results if its graph is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, zip_longest

from numpy.typing import ArrayLike

from myhdl_accel.compiler.compilation import Compilation
from myhdl_accel.compiler.image import Image
from myhdl_accel.compiler.image_tensor import Memory
from myhdl_accel.ir.reference.layers import Evaluation
from myhdl_accel.ir.tensor import Array
from myhdl_accel.runtime.register_protocol import Counters
from myhdl_accel.runtime.results import Stats
from myhdl_accel.runtime.runner import DevicePool
from myhdl_accel.runtime.verify import GroupCheck, evaluate_reference, verify_groups
from myhdl_accel.sim.progress import Progress
from myhdl_accel.spec.registers import Counter
from myhdl_accel.util.errors import HardwareError
from myhdl_accel.util.threads import start_in_background


@dataclass(frozen=True)
class ProgramResult:
    outputs: Mapping[str, Array]
    stats: Stats
    """It has a part for each layer group if the program was stepped, and otherwise none."""
    image: Image = field(repr=False)
    """With the inputs of this run stored in it."""


def run_compilation(
    pool: DevicePool,
    compilation: Compilation,
    inputs: Mapping[str, ArrayLike],
    *,
    step: bool = False,
    strict: bool = True,
    concurrent_reference: bool = False,
    progress: Progress | None = None,
) -> ProgramResult:
    """Without `strict`, a result that differs from the reference only clears `stats.match`.

    With `concurrent_reference`, another thread evaluates the reference while the device runs.
    """
    image = compilation.image
    memory = image.create_memory(inputs)
    get_reference: Callable[[], Evaluation] = partial(evaluate_reference, compilation, memory)
    if concurrent_reference:
        get_reference = start_in_background(get_reference).result

    def verify(final_memory: Memory) -> list[GroupCheck]:
        checks = verify_groups(compilation, get_reference(), final_memory)
        for check in checks:
            if strict and check.mismatch:
                raise HardwareError(check.mismatch)
        return checks

    return run_image(pool, image, memory, step=step, progress=progress, verify=verify)


def run_image(
    pool: DevicePool,
    image: Image,
    memory: Memory,
    *,
    step: bool = False,
    progress: Progress | None = None,
    verify: Callable[[Memory], Sequence[GroupCheck]] | None = None,
) -> ProgramResult:
    """`verify` takes the memory after the run. Without it, `stats.match` is None."""
    run = pool.execute(
        memory,
        estimated_cycles=image.estimated_cycles,
        working_offset=len(image.constants),
        step=step,
        progress=progress,
    )
    checks = verify(run.memory) if verify else None

    def build_stats(counters: Counters, toggles: int | None, indices: Sequence[int]) -> Stats:
        share = counters[Counter.CYCLES] / max(1, run.counters[Counter.CYCLES])
        return Stats(
            pool.design,
            counters,
            macs=sum(image.layers[index].macs for index in indices),
            backend=run.backend,
            sim_seconds=run.sim_seconds * share,
            match=not any(checks[index].mismatch for index in indices) if checks else None,
            toggles=toggles,
            saturated=sum(checks[index].saturated_count for index in indices) if checks else 0,
        )

    readings = pairwise([dict.fromkeys(Counter, 0), *run.steps])
    step_counters = [{key: end[key] - start[key] for key in Counter} for start, end in readings]
    step_toggles = [end - start for start, end in pairwise([0, *run.step_toggles])]
    steps = enumerate(zip_longest(step_counters, step_toggles))
    layers = [build_stats(counters, toggles, [index]) for index, (counters, toggles) in steps]
    total = build_stats(run.counters, run.toggles, range(len(image.layers)))
    return ProgramResult(
        image.read_outputs(run.memory),
        replace(total, parts=layers),
        replace(image, working_area=memory[len(image.constants) :]),
    )
