"""Prints the tasks that copy registers to where other regions read them, and wake those regions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from myhdl_accel.sim.optimizer.netlist import Signal
from myhdl_accel.sim.optimizer.printing import LOOP_LABEL, format_copy, format_lane, format_loop

FLAGS_PER_WORD = 32


class Update(NamedTuple):
    target: Signal
    source: Signal
    watchers: tuple[int, ...]
    """The regions to wake if `target` changes."""


def format_publishing(
    name: str, updates: Iterable[Update], woken: Iterable[int] = ()
) -> Iterator[str]:
    """A task that makes `updates`, and wakes the regions `woken` in any case.

    Updates with equal watchers share one branch, because changes are hard to predict.
    """
    groups = defaultdict(list)
    for target, source, watchers in updates:
        groups[watchers].append((target, source))
    yield f"task {name}; reg Changed; begin {_format_wake(woken)}"
    for target, source in groups.pop((), []):
        yield from format_copy(target, source)
    for watchers, pairs in groups.items():
        yield "Changed = 0;"
        for target, source in pairs:
            yield from _format_detecting_copy(target, source)
        yield f"if (Changed) begin {_format_wake(watchers)} end"
    yield "end endtask"


def _format_detecting_copy(target: Signal, source: Signal) -> list[str]:
    old, new = format_lane(target), format_lane(source)
    if not target.lane_count:
        return [f"Changed |= {old} !== {new}; {old} = {new};"]
    # In this form, the loop is vectorised.
    return [
        f"begin: {LOOP_LABEL} reg [{target.type.width - 1}:0] Difference; Difference = 0;",
        *format_loop(target, [f"Difference |= {old} ^ {new}; {old} = {new};"]),
        "Changed |= Difference !== 0; end",
    ]


def _format_wake(regions: Iterable[int]) -> str:
    masks: Counter[int] = Counter()
    for word, bit in (divmod(region, FLAGS_PER_WORD) for region in regions):
        masks[word] |= 1 << bit
    return " ".join(f"Awake{word} |= 'h{mask:x};" for word, mask in masks.items())
