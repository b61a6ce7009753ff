"""A generator of matrix-multiply and convolution accelerators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from myhdl_accel.util.version import VERSION

if TYPE_CHECKING:
    from myhdl_accel.api.accelerator import Accelerator as Accelerator
    from myhdl_accel.api.convert import convert as convert
    from myhdl_accel.compiler.image import Image as Image
    from myhdl_accel.explore.points import Sweep as Sweep
    from myhdl_accel.explore.sweep import sweep as sweep
    from myhdl_accel.files.designs import read_design as read_design
    from myhdl_accel.frontends.arrays.elementwise import Elementwise as Elementwise
    from myhdl_accel.runtime.device import Device as Device
    from myhdl_accel.runtime.litex.device import LitexDevice as LitexDevice
    from myhdl_accel.runtime.results import Result as Result
    from myhdl_accel.runtime.results import Stats as Stats
    from myhdl_accel.spec.design import Design as Design
    from myhdl_accel.synth.flow import synthesize as synthesize
    from myhdl_accel.util.errors import AcceleratorError as AcceleratorError
    from myhdl_accel.util.errors import HardwareError as HardwareError
    from myhdl_accel.util.errors import InputError as InputError
    from myhdl_accel.util.errors import SumOverflowError as SumOverflowError
    from myhdl_accel.util.errors import ToolError as ToolError

__version__ = VERSION

# Names load on first use, so that `--help` does not wait for NumPy.
_MODULES = {
    "Accelerator": "api.accelerator",
    "AcceleratorError": "util.errors",
    "Design": "spec.design",
    "Device": "runtime.device",
    "Elementwise": "frontends.arrays.elementwise",
    "HardwareError": "util.errors",
    "Image": "compiler.image",
    "InputError": "util.errors",
    "LitexDevice": "runtime.litex.device",
    "Result": "runtime.results",
    "Stats": "runtime.results",
    "SumOverflowError": "util.errors",
    "Sweep": "explore.points",
    "ToolError": "util.errors",
    "convert": "api.convert",
    "read_design": "files.designs",
    "sweep": "explore.sweep",
    "synthesize": "synth.flow",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
