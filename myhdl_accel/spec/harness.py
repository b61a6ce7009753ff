"""The test harness's settings, commands and faults, which are the same in every simulator."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag

MIN_LATENCY = 3
"""The depth of the memory's pipeline. A smaller latency acts as this."""
MAX_LATENCY = 10_000
MAX_OUTSTANDING_BURSTS = 64
MAX_OUTSTANDING_WRITE_BEATS = 1024
STALL_BITS = 12
MAX_STALL = 0.99
XORSHIFT_DISTANCES = (13, 7, 17)
"""The stall generator shifts its 64 bits left, right and left by these."""
_WARM_UP_STEPS = 17
NO_WORD = (1 << 32) - 1
RESET_CYCLES = 2
"""Clock edges from power-up until the harness and the accelerator have been reset."""
PERIOD_NS = 10
"""Rising edge n, counted from 0, is at n times this plus half of it."""


@dataclass(frozen=True)
class Settings:
    """The harness's inputs that are constant while a program runs. A word is a beat of the bus."""

    base_address: int
    """An address in the memory's first word."""
    word_count: int
    latency: int
    stall_threshold: int
    """The probability that a channel stalls in a cycle, times 2 ** STALL_BITS."""
    stall_state: int
    """The state of the stall generator when a program starts."""
    read_error_word: int = NO_WORD
    """The index of the word whose reads get an error response."""
    write_error_word: int = NO_WORD


def compute_stall_threshold(probability: float) -> int:
    return max(probability > 0, round(probability * (1 << STALL_BITS)))


def compute_stall_state(seed: int) -> int:
    """A well-mixed, nonzero state, so that adjacent seeds stall differently at once."""
    state = int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=8).digest()) | 1
    first, second, third = XORSHIFT_DISTANCES
    for _ in range(_WARM_UP_STEPS):
        state = (state ^ state << first) % (1 << 64)
        state ^= state >> second
        state = (state ^ state << third) % (1 << 64)
    return state


class Operation(IntEnum):
    """What a command tells the harness to do."""

    NONE = 0
    READ_REGISTER = 1
    WRITE_REGISTER = 2
    WAIT_FOR_INTERRUPT = 3


class Fault(IntFlag):
    """The violations of the bus protocols that the harness detects."""

    READ_ADDRESS_CHANGED = 1 << 0
    READ_BURST_ILLEGAL = 1 << 1
    READ_CROSSES_PAGE = 1 << 2
    WRITE_ADDRESS_CHANGED = 1 << 3
    WRITE_BURST_ILLEGAL = 1 << 4
    WRITE_CROSSES_PAGE = 1 << 5
    WRITE_DATA_CHANGED = 1 << 6
    WRONG_LAST = 1 << 7
    EARLY_INTERRUPT = 1 << 8
    READS_OUTSTANDING = 1 << 9
    REGISTER_ACCESS_FAILED = 1 << 10
