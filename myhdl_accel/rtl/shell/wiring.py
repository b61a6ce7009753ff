"""Connections between streams whose handshakes differ."""

from myhdl import block

from myhdl_accel.rtl.common.signals import Input, Instances, Output
from myhdl_accel.rtl.common.wiring import connect, extract


@block
def connect_by_name(sources: dict[str, Input], sinks: dict[str, Output]) -> Instances:
    """Each of `sinks` follows the source of the same name, or its low bits if that is wider."""
    connections = []
    for name, sink in sinks.items():
        source = sources[name]
        truncates = len(source) > len(sink)
        connections.append(extract(source, 0, sink) if truncates else connect(source, sink))
    return connections
