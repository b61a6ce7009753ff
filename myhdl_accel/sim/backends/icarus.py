"""The converted Verilog in Icarus, in lockstep with the MyHDL model."""

import importlib.metadata
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from myhdl import Cosimulation, CosimulationError

from myhdl_accel.hdl import internals, wiring
from myhdl_accel.hdl.conversion import Port, TopModule, get_port_signals
from myhdl_accel.rtl.common.signals import unsigned
from myhdl_accel.sim.backends.converted import ensure_hdl, load_modules
from myhdl_accel.sim.backends.model import MyhdlTestbench, open_model
from myhdl_accel.sim.testbench import SimulationContext, Testbench
from myhdl_accel.spec.harness import PERIOD_NS, RESET_CYCLES
from myhdl_accel.util import cache
from myhdl_accel.util.errors import HardwareError, ToolError
from myhdl_accel.util.processes import find_tool, run_tool

TOOLS = ("iverilog", "vvp", "iverilog-vpi", "cc")
_MODEL = "model_"
"""The prefix of the signal that carries the model's value of an output."""
_REDIRECTED = ("/bin/sh", "-c", 'cd "$0" && exec "$@" </dev/null >vvp.log 2>&1')
"""Cosimulation cannot set a working directory, or keep vvp off our standard output."""


@contextmanager
def open_testbench(context: SimulationContext) -> Iterator[Testbench]:
    vpi, directory, trace = _ensure_vpi_module(), context.directory, context.trace_file
    accelerator, _ = load_modules(ensure_hdl(context.design, "verilog", context.progress))
    (directory / "lockstep.v").write_text(_format_wrapper(accelerator, trace))
    context.progress("Compiling the Verilog")
    run_tool(["iverilog", "-o", "lockstep.vvp", "lockstep.v", *accelerator.files], directory)
    command = [*_REDIRECTED, str(directory), find_tool("vvp"), "-n", "-M", str(vpi)]
    command += ["-m", "myhdl", "lockstep.vvp"]
    if trace:
        first_cycle, last_cycle = context.options.trace_window
        command += [f"+first={first_cycle}", f"+last={last_cycle}"]
    try:
        with open_model(context) as model, _attach_verilog(model, command, accelerator):
            model.hierarchy = accelerator.netlist
            yield model
    except (CosimulationError, BrokenPipeError) as error:
        log = (directory / "vvp.log").read_text().strip() or str(error)
        raise ToolError(f"vvp ended early: {log.splitlines()[-1]}") from error


@contextmanager
def _attach_verilog(
    model: MyhdlTestbench, command: list[str], accelerator: TopModule
) -> Iterator[None]:
    outputs = [port.name for port in accelerator.ports if port.output]
    differs, signals = unsigned(len(outputs)), get_port_signals(model.accelerator)
    shared = {_MODEL * port.output + port.name: signals[port.name] for port in accelerator.ports}

    def compare_outputs(cycle: int) -> None:
        if differs and cycle + 1 >= RESET_CYCLES:
            names = ", ".join(name for bit, name in enumerate(outputs) if differs[bit])
            raise HardwareError(f"in cycle {cycle} the Verilog differs from the model at {names}")

    cosimulation = Cosimulation(command, differs=differs, **shared)
    model.instances.append(cosimulation)
    model.after_cycle = compare_outputs
    try:
        yield
    finally:
        internals.end_cosimulation(cosimulation)


def _format_wrapper(accelerator: TopModule, trace: Path | None) -> str:
    outputs = [port for port in accelerator.ports if port.output]
    driven = [(_MODEL * port.output, port) for port in accelerator.ports]
    return wiring.fill_template(
        Path(__file__).with_name("icarus_lockstep.v"),
        from_model="\n  ".join(
            wiring.format_verilog_signal("reg", port, prefix) + " = 0;" for prefix, port in driven
        ),
        from_model_names=", ".join(prefix + port.name for prefix, port in driven),
        outputs=wiring.format_wires(outputs, "verilog"),
        count=len(outputs),
        accelerator=wiring.format_instance(accelerator, "accelerator", "verilog"),
        comparisons="\n  ".join(
            f"assign differs[{bit}] = {_format_comparison(port)};"
            for bit, port in enumerate(outputs)
        ),
        trace=trace.name if trace else "",
        period=PERIOD_NS,
    )


def _format_comparison(port: Port) -> str:
    """A payload counts only with its channel's `valid`, and write data only with its strobes."""
    name = port.name
    unequal = f"{name} !== {_MODEL}{name}"
    if name == "m_axi_wdata":
        lanes = ((index, f"[{8 * index}+:8]") for index in range(port.bits // 8))
        unequal = " || ".join(
            f"({_MODEL}m_axi_wstrb[{index}] && {name}{bits} !== {_MODEL}{name}{bits})"
            for index, bits in lanes
        )
    channel = re.fullmatch("((?:m_axi|s_axil)_(?:ar|aw|w|r|b))(?!valid|ready).+", name)
    return f"{_MODEL}{channel[1]}valid && ({unequal})" if channel else unequal


def _ensure_vpi_module() -> Path:
    """Holds MyHDL's side of the link, compiled from the sources that MyHDL installs."""

    def build(directory: Path) -> None:
        sources = ("myhdl.c", "myhdl_table.c")
        for file in importlib.metadata.files("myhdl") or ():
            if file.parent.name == "icarus" and file.name in sources:
                shutil.copy(file.locate(), directory)
        run_tool(["iverilog-vpi", *sources], directory)

    tools = [cache.get_tool_identity(tool) for tool in TOOLS]
    return cache.ensure_entry(
        cache.get_entry_path("vpi", tools, importlib.metadata.version("myhdl")), build
    )
