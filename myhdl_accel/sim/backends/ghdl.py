"""The converted VHDL in GHDL, which exchanges a line of port values with Python in every cycle."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from myhdl_accel.hdl import wiring
from myhdl_accel.hdl.conversion import Port, TopModule
from myhdl_accel.sim.backends.converted import ensure_hdl, list_host_ports, load_modules
from myhdl_accel.sim.testbench import SimulationContext, SteppedTestbench, Testbench
from myhdl_accel.spec.harness import PERIOD_NS
from myhdl_accel.util.errors import HardwareError, ToolError
from myhdl_accel.util.processes import create_process_group, find_tool, run_tool

_STANDARD = "--std=08"
_TRACED_SIGNALS = "$ version 1.1\n/testbench/accelerator/*\n/testbench/accelerator/**/*\n"
_OUTPUT_PREFIX = "outputs "


@contextmanager
def open_testbench(context: SimulationContext) -> Iterator[Testbench]:
    ghdl, directory = find_tool("ghdl"), context.directory
    accelerator, harness = load_modules(ensure_hdl(context.design, "vhdl", context.progress))
    ports = list_host_ports(accelerator, harness)
    # GHDL refuses most paths that are not ASCII, so it gets copies under relative names.
    sources = [*accelerator.files, harness.files[-1]]
    for source in sources:
        shutil.copy(source, directory)
    (directory / "testbench.vhd").write_text(_format_testbench(accelerator, harness, ports))
    context.progress("Analysing the VHDL")
    run_tool([ghdl, "-a", _STANDARD, *(file.name for file in sources), "testbench.vhd"], directory)

    # Registers without a reset start undefined, and each sum of them would print a warning.
    command = [ghdl, "--elab-run", _STANDARD, "testbench", "--ieee-asserts=disable"]
    if context.trace_file:
        (directory / "traced.txt").write_text(_TRACED_SIGNALS)
        command += [f"--vcd={context.trace_file.name}", "--read-wave-opt=traced.txt"]
    with create_process_group() as group:
        process = subprocess.Popen(
            command,
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=group,
        )
        assert process.stdin and process.stdout
        try:
            testbench = _GhdlTestbench(context, ports, process.stdin, process.stdout)
            testbench.hierarchy = accelerator.netlist
            yield testbench
        finally:
            with suppress(BrokenPipeError):
                process.communicate()  # End-of-file makes GHDL complete its trace and exit.


class _GhdlTestbench(SteppedTestbench):
    def __init__(
        self, context: SimulationContext, ports: list[Port], requests: IO[str], replies: IO[str]
    ) -> None:
        super().__init__(context)
        self._requests, self._replies = requests, replies
        self._input_ports = [port for port in ports if not port.output]
        self._output_names = [port.name for port in ports if port.output]
        self._outputs: dict[str, str] = {}

    def simulate_cycle(self) -> None:
        values = (f"{self.inputs[port.name]:0{port.bits}b}" for port in self._input_ports)
        with suppress(BrokenPipeError):
            print(*values, file=self._requests, flush=True)
        messages = []
        for line in self._replies:
            if line.startswith(_OUTPUT_PREFIX):
                self._outputs = dict(zip(self._output_names, line.split()[1:], strict=True))
                return
            messages.append(line.strip())
        raise ToolError(f"ghdl ended in cycle {self.cycle}: {'; '.join(messages[:2])}")

    def read_output(self, name: str) -> int:
        return self._parse_bits(name, self._outputs[name])

    def read_write_data(self, index: int) -> int:
        bits = self._outputs["storage_write_data"]
        end = len(bits) - 8 * index
        return self._parse_bits("storage_write_data", bits[end - 8 : end])

    def _parse_bits(self, name: str, bits: str) -> int:
        try:
            return int(bits, 2)
        except ValueError:
            raise HardwareError(
                f"in cycle {self.cycle} the VHDL drives undefined bits on {name}: {bits}"
            ) from None


def _format_testbench(accelerator: TopModule, harness: TopModule, ports: list[Port]) -> str:
    inputs = [port for port in ports if not port.output]
    variables = wiring.format_wires(inputs, "vhdl").replace("signal ", "variable next_")
    return wiring.fill_template(
        Path(__file__).with_name("ghdl_testbench.vhd"),
        wires=wiring.format_wires((port for port in harness.ports if port.name != "clk"), "vhdl"),
        accelerator=wiring.format_instance(accelerator, "accelerator", "vhdl"),
        harness=wiring.format_instance(harness, "harness", "vhdl"),
        variables=variables,
        read_inputs="\n".join(
            f"read(request, next_{port.name}); {port.name} <= next_{port.name};" for port in inputs
        ),
        prefix=_OUTPUT_PREFIX,
        outputs=' & " " & '.join(f"to_string({port.name})" for port in ports if port.output),
        half_period=PERIOD_NS // 2,
    )
