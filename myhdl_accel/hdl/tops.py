"""The blocks that are converted as modules of their own, each with the ports it must drive."""

import re
from collections.abc import Callable, Mapping

from myhdl_accel.hdl.conversion import Top, get_port_signals
from myhdl_accel.rtl.common.axi import axi4, axi4_lite
from myhdl_accel.rtl.common.signals import Instances, flag
from myhdl_accel.rtl.engines.standalone import (
    STANDALONE_OUTPUTS,
    standalone_engine,
    standalone_ports,
)
from myhdl_accel.rtl.harness.harness import harness
from myhdl_accel.rtl.harness.ports import Command, MemorySettings, Response, Storage
from myhdl_accel.spec.design import Design

_FROM_MANAGER = "(?:(?:aw|ar|w)(?!ready).*|[br]ready)"
"""The members of an AXI bus that its manager drives."""
_FROM_ACCELERATOR = re.compile(f"m_axi_{_FROM_MANAGER}|s_axil_(?!{_FROM_MANAGER}).*|irq")
_INTO_HARNESS = re.compile(
    f"clk|power_up|settings_.*|command_.*|storage_read_data|{_FROM_ACCELERATOR.pattern}"
)


def elaborate_accelerator(design: Design) -> Top:
    from myhdl_accel.rtl.accelerator import accelerator

    return elaborate_manager(accelerator, design)


def elaborate_manager(manager: Callable[..., Instances], design: Design, **options: object) -> Top:
    """Any block with the accelerator's ports."""
    instance = manager(flag(), flag(), axi4(design), axi4_lite(), flag(), design, **options)
    return Top(instance, [*filter(_FROM_ACCELERATOR.fullmatch, get_port_signals(instance))])


def elaborate_engine(design: Design) -> Top:
    return Top(standalone_engine(**standalone_ports(design), design=design), STANDALONE_OUTPUTS)


def elaborate_harness(design: Design) -> Top:
    outside = MemorySettings(), Storage(design.bus_bits), Command(), Response()
    inside = flag(), axi4(design), axi4_lite(), flag()
    instance = harness(flag(), flag(), *outside, *inside, design)
    return Top(instance, [p for p in get_port_signals(instance) if not _INTO_HARNESS.fullmatch(p)])


TOPS: Mapping[str, Callable[[Design], Top]] = {
    "accelerator": elaborate_accelerator,
    "engine": elaborate_engine,
}
