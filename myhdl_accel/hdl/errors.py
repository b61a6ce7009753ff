"""The error that conversion raises."""

from myhdl_accel.util.errors import ToolError


class ConversionError(ToolError):
    """The block has no equivalent in HDL."""
