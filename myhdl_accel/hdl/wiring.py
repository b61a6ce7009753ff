"""The HDL that connects converted top modules: wires, constants and instances.

Ports of the same name are connected.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from myhdl_accel.hdl.conversion import Port, TopModule

TEMPLATES = Path(__file__).with_name("templates")


def fill_template(template: Path, **values: object) -> str:
    """The template's text, with a value in place of each `{{name}}`."""
    return re.sub(r"\{\{(\w+)\}\}", lambda match: str(values[match[1]]), template.read_text())


def format_verilog_signal(kind: str, port: Port, prefix: str = "") -> str:
    bits = f" [{port.bits - 1}:0]" if port.vector else ""
    return f"{kind}{bits} {prefix}{port.name}"


def format_wires(ports: Iterable[Port], lang: str) -> str:
    if lang == "verilog":
        return _join_lines(format_verilog_signal("wire", port) + ";" for port in ports)
    return _join_lines(f"signal {port.name} : {_format_vhdl_type(port)};" for port in ports)


def format_constants(ports: Iterable[Port], values: Mapping[str, int], lang: str) -> str:
    """Drives each of the ports that `values` names."""

    def format_assignment(port: Port, value: int) -> str:
        if lang == "verilog":
            return f"assign {port.name} = {port.bits}'h{value:x};"
        literal = f'{port.bits}x"{value:x}"' if port.vector else f"'{value}'"
        return f"{port.name} <= {literal};"

    return _join_lines(
        format_assignment(port, values[port.name]) for port in ports if port.name in values
    )


def format_instance(module: TopModule, label: str, lang: str) -> str:
    if lang == "verilog":
        opening, pattern = f"{module.name} {label} (", "  .{0}({0}),"
    else:
        opening, pattern = f"{label} : entity work.{module.name} port map (", "  {0} => {0},"
    body = _join_lines(pattern.format(port.name) for port in module.ports).removesuffix(",")
    return _join_lines([opening, body, ");"])


def _format_vhdl_type(port: Port) -> str:
    return f"std_logic_vector({port.bits - 1} downto 0)" if port.vector else "std_logic"


def _join_lines(lines: Iterable[str]) -> str:
    return "\n  ".join(lines)
