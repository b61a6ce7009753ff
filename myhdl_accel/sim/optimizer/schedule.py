"""Prints the whole design as one process, which runs only the regions that are awake.

A region whose run changed none of its registers would do the same again, until something that it
reads changes. So it is skipped until then. At each clock edge the process
    wakes the readers of the inputs, and of the busy region's registers, that have changed,
    runs the regions that are awake, and last the busy one,
    publishes the shared registers of the regions that moved, and wakes their readers,
    drives the outputs.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from myhdl_accel.hdl.netlist import Module, walk_instances
from myhdl_accel.hdl.verilog import format_declaration
from myhdl_accel.sim.optimizer.activity import find_busy_processes
from myhdl_accel.sim.optimizer.flattening import CLOCK, flatten, refuse_design
from myhdl_accel.sim.optimizer.folding import fold
from myhdl_accel.sim.optimizer.inlining import inline_moves
from myhdl_accel.sim.optimizer.netlist import Netlist, Signal
from myhdl_accel.sim.optimizer.printing import (
    LOOP_LABEL,
    format_copy,
    format_signal,
)
from myhdl_accel.sim.optimizer.publishing import FLAGS_PER_WORD, Update, format_publishing
from myhdl_accel.sim.optimizer.regions import Region, find_regions, list_watched_signals
from myhdl_accel.sim.optimizer.task import Task
from myhdl_accel.sim.power_up import format_power_up, list_state_elements
from myhdl_accel.spec.integers import ceil_div

FLAGS_PER_BATCH = 8


def optimize(top: Module, engine_block: str) -> str:
    """A Verilog module with the ports of `top`, which takes a step at each edge of the clock.

    `engine_block` names the engine's block function. The unit around it is busy in most cycles.
    The text uses the macros POWER_UP and UNLIKELY.
    """
    netlist, signals = flatten(top)
    netlist = inline_moves(netlist)
    engines = (path for path, module in walk_instances(top) if module.block_name == engine_block)
    design = fold(netlist, find_busy_processes(netlist, next(engines, None)))
    schedule = _Schedule(design.netlist, find_regions(design.netlist, design.busy))
    targets = {}
    for element in list_state_elements(top):
        location: Any = design.locations.get(signal := signals[element.path])
        targets[element] = (
            (location.operand.name, f"[{location.index.value}]") if location else (signal.name, "")
        )
    ports = (
        format_declaration("output reg" if output else "input", net) for net, output in top.ports
    )
    lines = [f"module {top.name} ({', '.join(ports)});", *schedule.format(format_power_up(targets))]
    numbers = itertools.count()
    return re.sub(LOOP_LABEL, lambda _: f"Loop{next(numbers)}", "\n".join([*lines, "endmodule\n"]))


class _Schedule:
    def __init__(self, netlist: Netlist, regions: list[Region]) -> None:
        self._netlist = netlist
        self._watchers: dict[Signal, list[int]] = defaultdict(list)
        sources = [netlist.find_cone(region.process.reads).sources for region in regions]
        last_readers = {s: index for index, signals in enumerate(sources) for s in signals}
        self._tasks = []
        for index, (process, skippable) in enumerate(regions):
            watched = list_watched_signals(process.body) if skippable else ()
            for signal in set(netlist.find_cone(watched).sources).difference(process.writes):
                self._watchers[signal].append(index)
        for index, region in enumerate(regions):
            writes = region.process.writes
            shared = {s for s in writes if s in self._watchers or last_readers.get(s, 0) > index}
            self._tasks.append(Task(region, netlist, shared))
        self._output_task = Task(Region(netlist.outputs, False), netlist, ())
        output_sources = netlist.find_cone(netlist.outputs.reads).sources
        for signal in output_sources:
            if signal.depth:
                refuse_design(signal.name, "an output that reads a memory combinationally")
        registers = (signal for task in self._tasks for signal in task.registers)
        state = dict.fromkeys([*registers, *last_readers, *output_sources])
        self._state = [signal for signal in state if signal not in netlist.inputs]
        changing = (*netlist.inputs, *self._tasks[-1].registers)
        self._polled = {
            s: s.add_prefix("Seen") for s in changing if s in self._watchers and not s.depth
        }

    def format(self, power_up: list[str]) -> Iterator[str]:
        tasks = self._tasks
        words = range(ceil_div(len(tasks), FLAGS_PER_WORD))
        copies = {signal: copy for task in tasks for signal, copy in task.copies.items()}
        formatted = [
            task.format(f"Region{n}", _get_flag("Moved", n)) for n, task in enumerate(tasks)
        ]
        formatted.append(self._output_task.format("DriveOutputs", ""))
        variables = (signal for _, signals in formatted for signal in signals)
        declared = (*self._state, *copies.values(), *self._polled.values(), *variables)
        yield from dict.fromkeys(map(format_signal, declared))
        yield from (
            f"reg [{FLAGS_PER_WORD - 1}:0] Awake{word} = ~0, Moved{word};" for word in words
        )
        yield from (line for lines, _ in formatted for line in lines)
        yield from self._format_publishing_tasks()

        yield "initial begin"
        yield from power_up
        yield from (line for signal, copy in copies.items() for line in format_copy(copy, signal))
        yield "end"

        yield f"always @(edge {CLOCK}) begin"
        yield "Poll;"
        yield from (f"Moved{word} = 0;" for word in words)
        calls = [f"Region{index};" for index in range(len(tasks) - 1)]
        yield from _format_batches("Awake", calls)
        yield f"Region{len(calls)};"
        yield from (f"Awake{word} = Moved{word};" for word in words)
        yield from _format_batches("Moved", [f"Publish{index};" for index in range(len(tasks))])
        yield from ("DriveOutputs;", "end")

    def _format_publishing_tasks(self) -> Iterator[str]:
        def get_watchers(signal: Signal) -> tuple[int, ...]:
            return tuple(self._watchers.get(signal, ()))

        polls = (Update(seen, s, get_watchers(s)) for s, seen in self._polled.items())
        yield from format_publishing("Poll", polls)
        for index, task in enumerate(self._tasks):
            updates = (Update(s, copy, get_watchers(s)) for s, copy in task.copies.items())
            woken = sorted(region for signal in task.deferred for region in get_watchers(signal))
            yield from format_publishing(f"Publish{index}", updates, woken)


def _get_flag(kind: str, region: int, count: int = 1) -> str:
    word, bit = divmod(region, FLAGS_PER_WORD)
    return f"{kind}{word}[{bit} +: {count}]"


def _format_batches(kind: str, calls: Sequence[str]) -> Iterator[str]:
    """Each region's call under its flag. Neighbours are often idle together, so one test skips
    a batch of them."""
    for batch in itertools.batched(enumerate(calls), FLAGS_PER_BATCH, strict=False):
        yield f"if ({_get_flag(kind, batch[0][0], FLAGS_PER_BATCH)} != 0) begin"
        yield from (f"if ({_get_flag(kind, index)}) {call}" for index, call in batch)
        yield "end"
