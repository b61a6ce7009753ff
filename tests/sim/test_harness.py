"""The harness's memory, host and bus checks, in MyHDL and as converted HDL."""

import numpy as np
import pytest

from myhdl_accel import HardwareError, InputError
from myhdl_accel.sim.options import SIMULATORS
from myhdl_accel.spec.registers import Counter
from tests.sim import copier
from tests.sim.copier import BEATS, BURSTS, COPIED_BYTES, IMAGE, WORD_BYTES, Defect

pytestmark = pytest.mark.usefixtures("with_copier")
every_language = pytest.mark.parametrize("backend", ["myhdl", "ghdl", "verilator"])


def count_cycles(backend="verilator", **options):
    run = copier.run_copier(backend, **options)
    assert np.array_equal(run.memory, np.tile(IMAGE[:COPIED_BYTES], 2))
    return run.counters[Counter.CYCLES]


@pytest.mark.parametrize(
    "options", [{}, {"stall": 0.4, "seed": 5, "memory_latency": 7}, {"memory_latency": 0}]
)
def test_every_back_end_copies_in_the_same_cycles(options):
    assert len({count_cycles(backend, **options) for backend in SIMULATORS}) == 1


@pytest.mark.parametrize("latency", [3, 4, 32, 10_000])
def test_the_memory_has_its_latency_and_no_gap_between_bursts(latency):
    # A read's latency, all the beats, and the last write's latency.
    assert count_cycles(memory_latency=latency) == latency + BURSTS * BEATS + latency


def test_stalls_follow_the_seed_and_the_probability():
    light = [count_cycles(stall=0.2, seed=seed) for seed in range(12)]
    assert len(set(light)) > 3 and light[5] == count_cycles(stall=0.2, seed=5)
    assert count_cycles() < min(light) and max(light) < count_cycles(stall=0.9)


@every_language
@pytest.mark.parametrize(
    ("defect", "message"),
    [
        (Defect.DROPS_READ, "a read request changed"),
        (Defect.MOVES_READ, "a read request changed"),
        (Defect.NARROW_READ, "a read burst is too long, unaligned, narrow"),
        (Defect.LONG_READ, "a read burst is too long"),
        (Defect.DROPS_WRITE, "a write request changed"),
        (Defect.FIXED_WRITE, "a write burst is .* not INCR"),
        (Defect.CHANGES_DATA, "write data changed"),
        (Defect.NO_LAST, "WLAST does not mark"),
        (Defect.EARLY, "the interrupt came before"),
        (Defect.EXTRA_READ, "reads outstanding"),
        (Defect.BAD_REGISTER, "a register access got"),
    ],
)
def test_a_broken_manager_is_caught(backend, defect, message):
    with pytest.raises(HardwareError, match=f"broke the bus protocol: [^;]*{message}[^;]*$"):
        copier.run_copier(backend, defect, stall=0.6, memory_latency=4)


@every_language
@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (4096 - WORD_BYTES, "a read burst crosses"),
        (4096 - COPIED_BYTES - 3 * WORD_BYTES, "a write burst crosses"),
        (1, "a read burst is too long, unaligned"),
    ],
)
def test_a_misplaced_burst_is_caught(backend, offset, message):
    with pytest.raises(HardwareError, match=message):
        copier.run_copier(backend, offset=offset)


def test_a_burst_may_end_at_a_page_boundary():
    assert count_cycles(offset=4096 - BEATS * WORD_BYTES) == count_cycles()


@every_language
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"read_error_at": 9}, "a read got an error"),
        ({"write_error_at": COPIED_BYTES + 9}, "a write got an error"),
        ({"image": IMAGE[:-WORD_BYTES]}, "a write got an error"),
        ({"image": IMAGE[: COPIED_BYTES - WORD_BYTES]}, "a read got an error"),
    ],
)
def test_error_responses_reach_the_manager(backend, options, message):
    with pytest.raises(HardwareError, match=message):
        copier.run_copier(backend, **options)


def test_a_write_just_past_the_image_is_caught():
    with pytest.raises(HardwareError, match="just outside its memory image"):
        copier.run_copier("myhdl", image=IMAGE[:-1])


def test_a_hang_says_which_unit_waits():
    with pytest.raises(HardwareError, match=r"hung after .* the DMA waits for write response"):
        copier.run_copier("verilator", Defect.SILENT)


def test_a_run_that_moves_but_never_ends_is_stopped():
    with pytest.raises(HardwareError, match="was still running after"):
        copier.run_copier("verilator", Defect.ENDLESS)


def test_an_image_must_fit_the_address_space():
    with pytest.raises(InputError, match="does not fit in 64 address bits"):
        copier.run_copier("myhdl", (1 << 32) - 1, (1 << 32) - WORD_BYTES)
