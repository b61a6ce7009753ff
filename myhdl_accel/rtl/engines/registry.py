"""Finds an engine's block from its entry in `spec.engines`."""

from importlib import import_module
from typing import Any

from myhdl import block

from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.engines.ports import (
    EngineActivity,
    EngineResults,
    HeldRows,
    StreamedRows,
    WindowSettings,
)
from myhdl_accel.spec.design import Design


def get_engine_block(design: Design) -> Any:
    module = import_module(f"{__package__}.{design.engine}.engine")
    return getattr(module, f"{design.engine}_engine")


@block
def engine(
    clk: Input,
    reset: Input,
    held: HeldRows[Input, Output],
    streamed: StreamedRows[Input, Output],
    window: WindowSettings[Input] | None,
    results: EngineResults[Output],
    activity: EngineActivity[Output],
    design: Design,
) -> Instances:
    """The design's engine. `reset` is synchronous and active high."""
    return get_engine_block(design)(clk, reset, held, streamed, window, results, activity, design)
