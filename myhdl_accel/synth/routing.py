"""nextpnr's placer, and parsers for its log and report."""

import json
import re
from pathlib import Path

from myhdl_accel.synth.devices import SITE_NAMES, Device, create_fit_error
from myhdl_accel.synth.netlist import Netlist
from myhdl_accel.synth.report import CriticalPath, Endpoint, Timing

STATIC_PLACER_DSP_COUNT = 80
"""With more, nextpnr's default placer crowds the logic around them, and routing is very slow."""
SLOWEST_ENDPOINTS = 12
_UTILISATION = re.compile(r"Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%")


def list_placer_flags(dsp_count: int) -> list[str]:
    return ["--placer", "static"] if dsp_count > STATIC_PLACER_DSP_COUNT else []


class FitCheck:
    """Called with each of nextpnr's lines, it raises when the utilisation table has a shortage."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._in_table = False
        self._shortages: list[str] = []

    def __call__(self, line: str) -> None:
        if "Device utilisation" in line:
            self._in_table = True
        elif self._in_table and (use := _UTILISATION.match(line)):
            site, needed, available = use[1], int(use[2]), int(use[3])
            if needed > available:
                resource = SITE_NAMES.get(site, site)
                self._shortages.append(f"{needed:,} {resource} of {available:,}")
        elif self._shortages:
            raise create_fit_error(self._device, self._shortages)
        else:
            self._in_table = False


def read_timing(path: Path, netlist: Netlist) -> Timing:
    report = json.loads(path.read_bytes())
    fmax = min(clock["achieved"] for clock in report["fmax"].values())
    steps = next(
        entry["path"]
        for entry in report["critical_paths"]
        if entry["from"] == entry["to"] != "<async>"
    )
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    critical = CriticalPath(
        source=netlist.get_endpoint(steps[0]["to"]["cell"]),
        sink=netlist.get_endpoint(steps[-1]["to"]["cell"]),
        logic_ns=round(sum(step["delay"] for step in steps) - routing, 2),
        routing_ns=round(routing, 2),
    )
    arrivals: dict[Endpoint, float] = {}
    for net in report["detailed_net_timings"]:
        for end in net["endpoints"]:
            endpoint = netlist.get_endpoint(end["cell"])
            arrivals[endpoint] = max(arrivals.get(endpoint, 0), round(end["delay"][-1], 2))
    slowest = sorted(arrivals.items(), key=lambda item: -item[1])[:SLOWEST_ENDPOINTS]
    return Timing(round(fmax, 2), critical, tuple(slowest))
