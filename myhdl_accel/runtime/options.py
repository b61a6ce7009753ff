"""Where and how a program runs."""

from dataclasses import dataclass, fields

from myhdl_accel.runtime.device import Device
from myhdl_accel.sim.options import BACKENDS, SimulationOptions
from myhdl_accel.util.errors import InputError


@dataclass(frozen=True)
class RunOptions(SimulationOptions):
    backend: str | Device = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.backend, Device):
            self._check_device_options()
        elif not isinstance(self.backend, str) or self.backend not in BACKENDS:
            raise InputError(
                f"backend must be one of {', '.join(BACKENDS)}, litex or a Device, "
                f"not {self.backend!r}"
            )
        elif self.count_toggles and self.backend == "ghdl":
            raise InputError("the ghdl back end cannot count toggles")

    def _check_device_options(self) -> None:
        """`seed` is allowed, because it also seeds random inputs."""
        for option in fields(SimulationOptions):
            if option.name != "seed" and getattr(self, option.name) != option.default:
                raise InputError(
                    f"{option.name} configures a simulator, so it cannot be set when backend is "
                    "litex or a Device"
                )
