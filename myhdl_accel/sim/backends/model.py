"""The MyHDL accelerator and harness in MyHDL's simulator."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from myhdl import Simulation, delay

from myhdl_accel.hdl import internals, tops
from myhdl_accel.hdl.checks import check_wiring
from myhdl_accel.hdl.conversion import get_port_signals
from myhdl_accel.hdl.probes import list_multiplier_inputs
from myhdl_accel.rtl.common.signals import Instances, flag
from myhdl_accel.rtl.harness.harness import harness
from myhdl_accel.rtl.harness.ports import Command, MemorySettings, Response, Storage
from myhdl_accel.sim.testbench import SimulationContext, SteppedTestbench
from myhdl_accel.sim.toggles import ToggleMeter
from myhdl_accel.spec.harness import PERIOD_NS
from myhdl_accel.util.errors import HardwareError, ToolError

_kernel_lock = threading.Lock()
_kernel_owners: set[int] = set()


@contextmanager
def open_model(context: SimulationContext) -> Iterator[MyhdlTestbench]:
    """MyHDL's simulation kernel is global, so other threads wait until this model is closed."""
    owner = threading.get_ident()
    if owner in _kernel_owners:
        raise ToolError("MyHDL runs one simulation at a time; close the open simulator first")
    with _kernel_lock, internals.isolate_simulation():
        _kernel_owners.add(owner)
        try:
            yield MyhdlTestbench(context)
        finally:
            _kernel_owners.clear()


class MyhdlTestbench(SteppedTestbench):
    def __init__(self, context: SimulationContext) -> None:
        design = context.design
        super().__init__(context)
        context.progress("Elaborating the design")
        self.accelerator = tops.elaborate_accelerator(design).instance
        check_wiring(self.accelerator)
        self.after_cycle: Callable[[int], None] | None = None
        clk, *accelerator_ports = self.accelerator.args
        host_ports = flag(True), MemorySettings(), Storage(design.bus_bits), Command(), Response()
        environment = harness(clk, *host_ports, *accelerator_ports)
        self.instances: list[Instances] = [self.accelerator, environment, _drive_clock(clk)]
        """The simulation starts with the first cycle. Until then, more may be added."""
        self._ports = get_port_signals(environment)
        self._applied: dict[str, int] = {}
        self._simulation: Any = None
        counted = context.options.count_toggles
        self._meter = ToggleMeter(list_multiplier_inputs(self.accelerator) if counted else ())

    def simulate_cycle(self) -> None:
        if self._simulation is None:
            clk = self.accelerator.args[0]
            self._simulation = Simulation(internals.merge_clocked_processes(self.instances, clk))
        for name, value in self.inputs.items() - self._applied.items():
            self._ports[name].next = self._applied[name] = value
        try:
            self._simulation.run(PERIOD_NS, quiet=True)
        except (ValueError, IndexError) as error:
            raise HardwareError(f"the model failed in cycle {self.cycle}: {error}") from error
        self._meter.sample()
        if self.after_cycle:
            self.after_cycle(self.cycle)

    def read_output(self, name: str) -> int:
        return self._meter.total if name == "toggles" else int(self._ports[name])


def _drive_clock(clk: Any) -> Iterator[Any]:
    half_period = delay(PERIOD_NS // 2)
    while True:
        yield half_period
        clk.next = not clk
