"""Every access to MyHDL's private state. It is written against MyHDL 0.11.52.

Importing this module makes elaboration several times faster, and keeps the variables of the blocks
that are elaborated afterwards for `get_block_variables`.
"""

import ast
import functools
import importlib
import inspect
import os
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple

import myhdl

from myhdl_accel.hdl.errors import ConversionError


def _import_myhdl(name: str) -> Any:
    return importlib.import_module(f"myhdl.{name}")


_block, _instance, _simulator = (
    _import_myhdl("_block"),
    _import_myhdl("_instance"),
    _import_myhdl("_simulator"),
)
_Signal, _intbv = _import_myhdl("_Signal")._Signal, myhdl.intbv
_Always, _SliceSignal = (
    _import_myhdl("_always")._Always,
    _import_myhdl("_ShadowSignal")._SliceSignal,
)


def _get_call_info(frame: FrameType) -> Any:
    """What MyHDL's two `_getCallInfo` give, without reading the source of the whole stack."""
    if frame.f_code.co_name == "<listcomp>" and frame.f_back:
        frame = frame.f_back
    outer = frame.f_back
    return SimpleNamespace(
        name=frame.f_code.co_name,
        modctxt=outer is not None and outer.f_code is _block._Block.__init__.__code__,
        symdict={**frame.f_globals, **frame.f_locals},
        frame=frame,
    )


@functools.cache
def _read_source(code: CodeType, file: str) -> tuple[str, int]:
    """Two files can hold equal code, so the file is part of the key."""
    lines, first = inspect.getsourcelines(code)
    return textwrap.dedent("".join(lines)), first


def _parse_syntax_tree(function: Any) -> Any:
    file = function.__code__.co_filename
    text, first = _read_source(function.__code__, file)
    tree: Any = ast.parse(text)
    tree.sourcefile, tree.lineoffset = file, first - 1
    return tree


def _patch_elaboration() -> None:
    _block._getCallInfo = lambda: _get_call_info(sys._getframe(3))
    for name in ("_instance", "_always", "_always_comb", "_always_seq"):
        _import_myhdl(name)._getCallInfo = lambda: _get_call_info(sys._getframe(2))
    _instance._makeAST = _parse_syntax_tree
    # Each new bounded intbv finds its width by formatting its bounds bit by bit.
    _import_myhdl("_intbv").bin = functools.lru_cache(maxsize=1024)(myhdl.bin)
    _import_myhdl("_misc").inspect = SimpleNamespace(
        currentframe=inspect.currentframe, getouterframes=lambda frame: [[frame], [frame.f_back]]
    )


_patch_elaboration()


class FunctionSource(NamedTuple):
    node: ast.FunctionDef
    lines: list[str]
    line_offset: int
    """Added to a node's `lineno`, it gives the line in the file."""

    def get_comment(self, statement: ast.stmt) -> str:
        """The comment lines directly above `statement`."""
        above = map(str.strip, reversed(self.lines[: statement.lineno - 1]))
        comment = [line[1:].strip() for line in takewhile(lambda line: line[:1] == "#", above)]
        return "\n".join(reversed(comment))


@functools.cache
def _parse_code(code: CodeType, file: str) -> FunctionSource:
    text, first_line = _read_source(code, file)
    node: Any = ast.parse(text).body[0]
    return FunctionSource(node, text.split("\n"), first_line - 1)


def parse_function(function: Any) -> FunctionSource:
    """The syntax tree is shared, and must not be changed."""
    return _parse_code(function.__code__, function.__code__.co_filename)


get_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


class Triggers(NamedTuple):
    edges: tuple[tuple[Any, bool], ...]
    """Each signal, and whether the edge is its rising one."""
    levels: tuple[Any, ...]
    """The signals in an explicit sensitivity list."""
    has_delay: bool
    reset: Any
    """That of an `always_seq`, or None."""
    reset_level: bool


def get_triggers(process: Any) -> Triggers:
    is_combinational = isinstance(process, _import_myhdl("_always_comb")._AlwaysComb)
    events: Any = () if is_combinational else process.senslist
    edges = tuple((each.sig, each is each.sig.posedge) for each in events if hasattr(each, "sig"))
    levels = tuple(each for each in events if isinstance(each, _Signal))
    reset = getattr(process, "reset", None)
    has_delay = len(edges) + len(levels) < len(events)
    return Triggers(edges, levels, has_delay, reset, reset is not None and reset.active)


def is_block(instance: Any) -> bool:
    return isinstance(instance, _block._Block)


def is_process(instance: Any) -> bool:
    return isinstance(instance, _instance._Instantiator)


def is_always_process(instance: Any) -> bool:
    return isinstance(instance, _Always)


def is_myhdl(function: Any) -> bool:
    return function.__module__.partition(".")[0] == "myhdl"


def list_assigned_signals(process: Any) -> list[Any]:
    """The signals that the text of `process` assigns, in dead code too."""
    targets = (process.symdict[name] for name in process.outputs)
    return [s for target in targets for s in (target if isinstance(target, list) else [target])]


def get_block_variables(instance: Any) -> Mapping[str, Any]:
    """The local variables of a block's function when it returned."""
    frames = (getattr(sub.callinfo, "frame", None) for sub in instance.subs)
    frame = next((each for each in frames if each and each.f_code is instance.func.__code__), None)
    return frame.f_locals if frame else get_creation_variables(instance.subs[-1])


def get_creation_variables(instance: Any) -> Mapping[str, Any]:
    """The parent's local and global variables when it created a block or a process."""
    return instance.callinfo.symdict


def get_custom_code(instance: Any) -> dict[str, str]:
    """A block's `verilog_code` and `vhdl_code` templates, by language."""
    templates = {"verilog": instance.verilog_code, "vhdl": instance.vhdl_code}
    if any(type(each).__name__.endswith("Instance") for each in templates.values()):
        raise ConversionError(
            f"{instance.func.__name__} sets verilog_instance or vhdl_instance: "
            "use verilog_code and vhdl_code"
        )
    return {language: each.code for language, each in templates.items() if each}


def get_initial_value(signal: Any) -> Any:
    return signal._init


def get_enum_width(state: Any) -> int:
    return state._nrbits


def list_states(state: Any) -> tuple[tuple[str, int], ...]:
    """The name and code of each member of the enum that `state` belongs to."""
    return tuple((name, int(code, 2)) for name, code in state._type._codedict.items())


def get_shadow_definition(signal: Any) -> tuple[Sequence[Any], int] | None:
    """A shadow signal follows the concatenation of these parts, from this bit up."""
    if isinstance(signal, myhdl.ConcatSignal):
        return signal._args, 0
    if isinstance(signal, _SliceSignal):
        return [signal._sig], signal._left if signal._right is None else signal._right
    return None


@contextmanager
def _patch_attribute(owner: Any, attribute: str, value: Any) -> Iterator[None]:
    original = getattr(owner, attribute)
    setattr(owner, attribute, value)
    try:
        yield
    finally:
        setattr(owner, attribute, original)


def _set_next(signal: Any, value: Any) -> None:
    """MyHDL's setter, except that it queues no update if `value` is already pending."""
    if isinstance(value, _Signal):
        value = value._val
    if isinstance(value, _intbv):
        value = value._val
    pending = signal._next
    if value != (pending._val if signal._type is _intbv else pending):
        signal._setNextVal(value)
        _simulator._siglist.append(signal)


def merge_clocked_processes(instances: Sequence[Any], clk: Any) -> list[Any]:
    """`instances`, with one generator for all processes that wait only for the rise of `clk`.

    The scheduler takes longer to resume a process than most processes take to run.
    """
    others, by_reset = [], defaultdict(list)
    for each in _import_myhdl("_Simulation")._flatten(instances):
        if is_always_process(each) and [*map(id, each.senslist)] == [id(clk.posedge)]:
            by_reset[id(getattr(each, "reset", None))].append(each)
        else:
            others.append(each)
    return [*others, *(_run_clocked(group, clk.posedge) for group in by_reset.values())]


def _run_clocked(processes: list[Any], edge: Any) -> Iterator[Any]:
    """The `processes` have one synchronous reset, or none."""
    reset, functions = getattr(processes[0], "reset", None), [each.func for each in processes]
    was_reset = False
    while True:
        yield edge
        is_reset = reset is not None and reset == reset.active
        if not is_reset:
            for function in functions:
                function()
        elif not was_reset:
            for process in processes:
                process.reset_sigs()
                process.reset_vars()
        was_reset = is_reset


@contextmanager
def isolate_simulation() -> Iterator[None]:
    """Elaborate and simulate inside this: afterwards the signals are freed, and however the
    simulation ended, the next can start. Signals made before it take no part."""
    memories = _import_myhdl("_extractHierarchy")._memInfoMap
    earlier_signals, earlier_memories = _simulator._signals[:], dict(memories)
    _simulator._signals.clear()
    try:
        with _patch_attribute(_Signal, "next", _Signal.next.setter(_set_next)):
            yield
    finally:
        _simulator._signals[:] = earlier_signals
        memories.clear()
        memories.update(earlier_memories)
        _simulator._siglist.clear()
        _simulator._futureEvents.clear()
        _simulator._tracing = 0
        myhdl.Simulation._no_of_instances = 0


def watch_signal(signal: Any, on_change: Callable[[], None] | None) -> None:
    """Have the simulator call `on_change` after each change of the signal's value."""
    signal._tracing, signal._printVcd = on_change is not None, on_change


def end_cosimulation(cosimulation: Any) -> None:
    """Closing its pipes makes the other simulator finish, and complete its trace."""
    os.close(cosimulation._rt)
    os.close(cosimulation._wf)
    try:
        cosimulation._child.wait(timeout=5)
    except subprocess.TimeoutExpired:
        cosimulation._child.kill()
        cosimulation._child.wait()


def get_vhdl_package() -> tuple[str, str]:
    """The file name and the text of the package that MyHDL's own converter writes."""
    package = _import_myhdl("conversion._toVHDLPackage")
    return f"pck_myhdl_{package._shortversion}.vhd", package._package + "\n"
