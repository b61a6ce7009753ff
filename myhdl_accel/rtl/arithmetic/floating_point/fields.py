"""The fields of an encoded number, for use inside processes."""

from typing import Any

from myhdl import concat

from myhdl_accel.spec.formats import FloatFormat


def is_negative(value: Any, encoding: FloatFormat) -> Any:
    return value[encoding.bits - 1]


def get_magnitude(value: Any, encoding: FloatFormat) -> Any:
    """The exponent and the fraction, which as one integer order the magnitudes."""
    return value[encoding.bits - 1 :]


def is_finite(value: Any, encoding: FloatFormat) -> Any:
    return _get_exponent_field(value, encoding) != encoding.max_exponent


def is_nan(value: Any, encoding: FloatFormat) -> Any:
    return not is_finite(value, encoding) and value[encoding.fraction_bits :] != 0


def get_exponent(value: Any, encoding: FloatFormat) -> Any:
    """The biased exponent. A subnormal number has that of the smallest normal one."""
    field = _get_exponent_field(value, encoding)
    return concat(field[encoding.exponent_bits : 1], field[0] or field == 0)


def get_significand(value: Any, encoding: FloatFormat) -> Any:
    """The fraction with its hidden bit."""
    return concat(_get_exponent_field(value, encoding) != 0, value[encoding.fraction_bits :])


def _get_exponent_field(value: Any, encoding: FloatFormat) -> Any:
    return value[encoding.bits - 1 : encoding.fraction_bits]
