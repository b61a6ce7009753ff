"""Integer arithmetic for sizes."""


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def index_bits(count: int) -> int:
    """The width of an index into `count` things, at least 1."""
    return max(1, (count - 1).bit_length())


def log2(power: int) -> int:
    return power.bit_length() - 1


def ceil_power_of_two(value: int) -> int:
    """The smallest power of two that is at least `value`."""
    return 1 << (max(value, 1) - 1).bit_length()


def floor_power_of_two(value: int) -> int:
    """The largest power of two that is at most `value`, or 0."""
    return 1 << value.bit_length() >> 1


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
