"""The size past which a network is refused, before any memory is taken for it."""

import math
from collections.abc import Sequence

from myhdl_accel.util.errors import InputError

MAX_ELEMENTS = 1 << 29


def check_elements(description: str, *shapes: Sequence[int]) -> None:
    if (elements := sum(map(math.prod, shapes))) > MAX_ELEMENTS:
        raise InputError(
            f"{description} would have {elements:,} elements; the limit is {MAX_ELEMENTS:,}"
        )
