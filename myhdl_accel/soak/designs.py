"""Random designs, small enough to build in seconds."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from myhdl_accel.spec.design import Design
from myhdl_accel.spec.engines import ENGINES
from myhdl_accel.spec.formats import FLOAT_FORMATS

_MAXIMA = {
    "bits": 16,
    "circuits": 3,
    "first_memory_kib": 4,
    "second_memory_kib": 4,
    "third_memory_kib": 16,
    "ring_words": 512,
    "vector_lanes": 8,
}
"""Small memories are the harder case, and many lanes only take long to build."""
_MAX_CELL_COUNT = 40
_FLOAT_PROBABILITY = 0.15


def draw_design(seed: int) -> Design:
    """Every option is drawn from its choices. Consecutive seeds take the engines in turn."""
    rng = np.random.default_rng(seed)
    engine = list(ENGINES)[seed % len(ENGINES)]
    excluded = {name for kind in ENGINES.values() for name in kind.options}
    excluded -= ENGINES[engine].options.keys()
    excluded.add("float_format")
    array = _draw_array(rng, len(ENGINES[engine].dimensions))
    options: dict[str, Any] = {"engine": engine, "array": array}
    for option in fields(Design):
        if option.name not in options and option.name not in excluded:
            options[option.name] = _draw_choice(rng, option.name, option.metadata["choices"])
    if rng.random() < 0.2:
        options["vector_lanes"] = 0
    if "float_format" in ENGINES[engine].options and rng.random() < _FLOAT_PROBABILITY:
        options["float_format"] = str(rng.choice(list(FLOAT_FORMATS)))
        options |= dict.fromkeys(["bits", "inner_product", "depthwise"])
    first, second = options.pop("first_memory_kib"), options.pop("second_memory_kib")
    design = Design.from_options(options)
    return replace(
        design,
        first_memory_kib=max(first, design.sizes.min_first_memory_kib),
        second_memory_kib=max(second, design.sizes.min_second_memory_kib),
    )


def _draw_array(rng: np.random.Generator, dimensions: int) -> tuple[int, ...]:
    """Powers of two come more often: only they fill whole words and use every vector lane."""
    while True:
        sides = rng.choice([1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 9, 16], dimensions)
        if sides.prod() <= _MAX_CELL_COUNT:
            return tuple(sides.tolist())


def _draw_choice(rng: np.random.Generator, name: str, choices: Sequence[Any]) -> Any:
    """Early choices, which are the usual or the small ones, come a little more often."""
    allowed = [choice for choice in choices if name not in _MAXIMA or choice <= _MAXIMA[name]]
    return allowed[int(len(allowed) * rng.random() ** 1.3)]
