"""The errors that users meet. Each message is one line that names the cause."""


class AcceleratorError(Exception):
    """Base of every error that this package raises on purpose."""

    exit_status = 2


class InputError(AcceleratorError, ValueError):
    """A design, operand, layer or file that cannot be used."""


class SumOverflowError(InputError, OverflowError):
    """The hardware found a result that does not fit the sum type."""


class ImageSizeError(InputError):
    """A job needs more memory than the design can address or the simulator holds."""


class UnsupportedOnDeviceError(InputError):
    """The design cannot run an operator. A model's executor then runs it on the host."""


class ToolError(AcceleratorError):
    """A simulator, compiler or optional package is missing or failed."""


class HardwareError(AcceleratorError):
    """The simulated hardware hung, broke the bus protocol or stopped with an error code."""

    exit_status = 1
