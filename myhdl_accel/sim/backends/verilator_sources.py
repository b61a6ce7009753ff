"""The Verilog that Verilator compiles: the accelerator and the harness under one top module."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from myhdl_accel.hdl import netlist, verilog
from myhdl_accel.hdl.conversion import TopModule
from myhdl_accel.rtl.engines.registry import get_engine_block
from myhdl_accel.sim.backends.verilator_variant import Variant
from myhdl_accel.sim.optimizer.schedule import optimize
from myhdl_accel.sim.power_up import MACRO, format_power_up, list_state_elements
from myhdl_accel.spec.design import Design

TOP = "top"
_UNLIKELY_MACRO = '`define UNLIKELY(condition) $c1("VL_UNLIKELY(", condition, ")")\n'
_PROCESS_VARIABLES = re.compile(r"begin : \w+\n((?: *reg .*\n)+)")


def format_verilog_sources(
    design: Design, accelerator: TopModule, harness: TopModule, variant: Variant
) -> dict[str, str]:
    """The text of each file by its name. Unless optimised, the delivered files are unchanged."""
    top = connect_modules(accelerator, harness)
    if variant.toggles:
        top = _add_toggle_counter(top, accelerator)
    if variant.optimized:
        optimized = optimize(top, get_engine_block(design).func.__name__)
        return {"top.v": MACRO + _UNLIKELY_MACRO + optimized}
    sources = {m.files[-1].name: m.files[-1].read_text() for m in (accelerator, harness)}
    targets = {element: (element.path, "") for element in list_state_elements(top)}
    additions = ["initial", *format_power_up(targets)]
    text = verilog.format_module(top).rpartition("endmodule")[0]
    text = "\n".join(["`timescale 1ns/1ns", MACRO, text, *additions, "endmodule\n"])
    configuration = "\n".join(_format_trace_filter(accelerator, harness))
    return {"trace.vlt": configuration, "top.v": text, **sources}


def connect_modules(accelerator: TopModule, harness: TopModule) -> netlist.Module:
    """Ports of the same name are connected. The clock and the harness's others are the top's."""
    shared = {net.name: net for net, _ in accelerator.netlist.ports if net.name != "clk"}
    ports = tuple(port for port in harness.netlist.ports if port.net.name not in shared)
    nets = shared | {net.name: net for net, _ in ports}
    instances = tuple(
        netlist.Instance(name, module, tuple(nets[net.name] for net, _ in module.ports))
        for name, module in (("accelerator", accelerator.netlist), ("harness", harness.netlist))
    )
    return netlist.Module(TOP, TOP, "", ports, tuple(shared.values()), (), instances)


def _add_toggle_counter(top: netlist.Module, accelerator: TopModule) -> netlist.Module:
    """After an edge, the output `toggles` counts the changes up to the edge before."""
    size = netlist.Type(64)
    toggles, total = netlist.Net("toggles", size), netlist.Net("total", size, variable=True)
    body, samples = [netlist.Assign(total, toggles)], []
    for index, (port, count) in enumerate(Counter(accelerator.multiplier_inputs).items()):
        operand = netlist.Net(f"accelerator.{port.name}", netlist.Type(port.bits, port.signed))
        samples.append(sample := netlist.Net(f"sample_{index}", operand.type))
        changes = netlist.Unary(
            size, "$countones", netlist.Binary(sample.type, "^", sample, operand)
        )
        weighted = netlist.Multiply(size, netlist.Constant(size, count), changes)
        body.append(netlist.Assign(total, netlist.Binary(size, "+", total, weighted)))
        body.append(netlist.Assign(sample, operand))
    body.append(netlist.Assign(toggles, total))
    clock = netlist.Edge(netlist.Net("clk", netlist.BIT), rising=True)
    return replace(
        top,
        ports=(*top.ports, netlist.ModulePort(toggles, output=True)),
        nets=(*top.nets, *samples),
        processes=(netlist.Process("count_toggles", tuple(body), clock),),
    )


def _format_trace_filter(accelerator: TopModule, harness: TopModule) -> Iterator[str]:
    """A trace has neither the harness nor the variables of processes."""
    yield "`verilator_config"
    yield f'tracing_off -file "{harness.files[-1].name}"'
    file = accelerator.files[-1]
    text, line, position = file.read_text(), 1, 0
    for match in _PROCESS_VARIABLES.finditer(text):
        line, position = line + text.count("\n", position, match.start(1)), match.start(1)
        yield f'tracing_off -file "{file.name}" -lines {line}-{line + match[1].count("\n") - 1}'
    yield ""
