"""The instructions that the C driver builds, run on the simulated hardware."""

import cffi
import numpy as np
import pytest

from myhdl_accel import Design
from myhdl_accel.spec.registers import ERROR_SHIFT, Control, Counter, ErrorCode, Register, Status
from tests.driver.board import Board
from tests.driver.jobs import JobChecker
from tests.support.designs import EVERY_ENGINE, PRELOAD, SIXTEEN_BITS, TINY

DESIGNS = {**EVERY_ENGINE, "16 bits": SIXTEEN_BITS, "tiny": TINY}
every_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


@every_design
def test_random_jobs_are_exact(design):
    for seed in range(16):
        board = Board(
            design,
            0x8000_0000 + 4 * 1021 * seed,
            10,
            stall=seed % 2 * 0.2,
            seed=seed,
            evicts=seed % 3 > 0,
        )
        checker = JobChecker(board, seed)
        checker.check_random_matmul() if seed < 6 else checker.check_random_conv()


@every_design
def test_jobs_beyond_the_memories_are_exact(design):
    JobChecker(Board(design), 0).check_matmul(1, 1, 1)
    JobChecker(Board(design), 1).check_matmul(601, 3, 19)
    JobChecker(Board(design), 2).check_matmul(3, 2500, 5)
    JobChecker(Board(design), 3).check_conv((1, 1, 1031, 2), 3, (1, 3), padding=(0, 1, 0, 1))
    JobChecker(Board(design), 4).check_conv((1, 5, 5, 40), 40, (3, 3), padding=(1,) * 4, groups=40)


def test_padding_before_the_input_is_not_read():
    """The input is the first buffer, and starts a beat. Reading the beat before it would fail."""
    board = Board(PRELOAD, read_error_at=1023)
    board.used_bytes = 1023 - 63
    JobChecker(board, 0, plain=True).check_conv((1, 4, 4, 3), 2, (5, 5), padding=(4,) * 4)


def create_matmul(board, **changes):
    """The fields of a 2x3x2 product."""
    a, b, c = (board.allocate(*spec) for spec in ((6, "i1"), (6, "i1"), (4, "i4")))
    data = [{"data": board.get_pointer(array)} for array in (a, b, c)]
    fields = dict(zip(("a", "b_transposed", "c"), data, strict=True)) | {"m": 2, "k": 3, "n": 2}
    return merge_fields(fields, changes)


def create_conv(board, **changes):
    x, w, y = (board.allocate(*spec) for spec in ((32, "i1"), (72, "i1"), (16, "i4")))
    data = [{"data": board.get_pointer(array)} for array in (x, w, y)]
    fields = dict(zip(("input", "weights", "output"), data, strict=True))
    sizes = {"images": 1, "height": 4, "width": 4, "channels": 2, "filters": 4, "kernel": (3, 3)}
    return merge_fields(fields | sizes, changes)


def merge_fields(fields, changes):
    merged = {key: fields[key] | new for key, new in changes.items() if isinstance(new, dict)}
    return fields | changes | merged


UINT32_MAX = 2**32 - 1
NULL = cffi.FFI().NULL


@pytest.mark.parametrize(
    ("job", "changes", "error"),
    [
        (create_matmul, {"m": 0}, "ARGUMENT"),
        (create_matmul, {"a_pitch": 2}, "ARGUMENT"),
        (create_matmul, {"a": {"data": NULL}}, "ARGUMENT"),
        (create_matmul, {"a": {"zero_point": 128}}, "ARGUMENT"),
        (create_matmul, {"a": {"zero_point": -1, "is_unsigned": True}}, "ARGUMENT"),
        (create_matmul, {"c": {"relu": True}}, "ARGUMENT"),
        (create_matmul, {"k": 2**23 + 1}, "TOO_LARGE"),
        (create_matmul, {"m": 2**29}, "TOO_LARGE"),
        (create_matmul, dict.fromkeys(("m", "k", "n"), UINT32_MAX), "TOO_LARGE"),
        (create_conv, {"kernel": (5, 3)}, "ARGUMENT"),
        (create_conv, {"kernel": (3, 0)}, "ARGUMENT"),
        (create_conv, {"dilation": (1, UINT32_MAX)}, "ARGUMENT"),
        (create_conv, {"groups": 4}, "ARGUMENT"),
        (create_conv, {"stride": (UINT32_MAX, 1)}, "TOO_LARGE"),
        (create_conv, {"padding": (2**30, 0, 0, 0), "stride": (60000, 1)}, "TOO_LARGE"),
        (create_conv, {"kernel": (70000, 1), "padding": (70000, 0, 0, 0)}, "TOO_LARGE"),
        (
            create_conv,
            dict.fromkeys(("images", "height", "width", "channels"), UINT32_MAX),
            "TOO_LARGE",
        ),
        (create_conv, {"groups": 3, "channels": 3, "filters": 30}, "NO_ROOM"),
    ],
)
def test_bad_job_is_refused_and_does_not_start(job, changes, error):
    board = Board(PRELOAD, size=1 << 22)
    function = "run_matmul" if job is create_matmul else "run_conv"
    assert board.call_with_job(function, **job(board, **changes)) == board.get_error_code(error)
    assert board.commands == []


@pytest.mark.parametrize(
    ("a_offset", "pitches", "error"),
    [
        (0, {}, "ARGUMENT"),
        (15, {}, "ARGUMENT"),
        (-5, {}, "ARGUMENT"),
        (0, {"c_pitch": 3}, "ARGUMENT"),
        (16, {}, None),
        (-6, {}, None),
        (8, {"a_pitch": 12, "c_pitch": 3}, None),
    ],
)
def test_output_must_not_overlap_an_operand(a_offset, pitches, error):
    board = Board(PRELOAD)
    board.start = lambda: None
    c = board.allocate(64, "i1")
    a_fields, c_fields = ({"data": board.get_pointer(c[16 + n :])} for n in (a_offset, 0))
    fields = create_matmul(board, a=a_fields, c=c_fields, **pitches)
    result = board.call_with_job("start_matmul", **fields)
    assert result == (board.get_error_code(error) if error else 0)


def test_scaling_is_checked():
    def run_scaled(design, shift, bias=0):
        board = Board(design)
        records = board.store(np.array([bias, 1 | shift << 32] * 2), alignment=8)
        return board.call_with_job(
            "run_matmul", **create_matmul(board, c={"channels": board.get_pointer(records)})
        )

    refused = Board(PRELOAD).get_error_code("ARGUMENT")
    assert run_scaled(PRELOAD, shift=63) == 0
    assert run_scaled(PRELOAD, shift=64) == refused
    assert run_scaled(PRELOAD, shift=9, bias=2**31) == refused
    assert run_scaled(TINY, 0) == ErrorCode.UNKNOWN_INSTRUCTION


class ReleasedBoard(Board):
    """The registers of version 0.1.0, where the later addresses read as 0."""

    def write_register(self, address, value):
        if address <= Register.PROGRAM_HIGH:
            super().write_register(address, value)


def test_older_hdl_with_the_same_identifier_is_not_started():
    board = ReleasedBoard(PRELOAD)
    assert board.call_with_job("run_matmul", **create_matmul(board)) == ErrorCode.WRONG_DESIGN
    assert board.commands == []


def test_another_design_is_not_started():
    board = Board(PRELOAD)
    board.registers[Register.DESIGN_ID] = TINY.sizes.identifier
    assert board.call_with_job("run_matmul", **create_matmul(board)) == ErrorCode.WRONG_DESIGN
    assert board.commands == []


@pytest.mark.parametrize(
    ("address_bits", "base", "distance", "is_reachable"),
    [
        (32, 2**32 - 620, 0, False),
        (32, 0, 2**31 + 2**30, True),
        (40, 2**39, 2**31 - 4096, True),
        (40, 2**39, -(2**31), True),
        (40, 2**39, 2**31, False),
        (40, 2**40, 0, False),
    ],
)
def test_buffers_must_be_in_reach(address_bits, base, distance, is_reachable):
    board = Board(Design(array=(2, 2), address_bits=address_bits), base)
    board.start, board.device.clean = lambda: None, NULL
    distant = board.ffi.cast("void *", board.cache.cached.ctypes.data + 1024 + distance)
    result = board.call_with_job("start_matmul", **create_matmul(board, a={"data": distant}))
    assert result == (0 if is_reachable else board.get_error_code("OUT_OF_REACH"))
    assert board.registers[Register.PROGRAM_HIGH] == is_reachable * (base >> 32)


class HangingBoard(Board):
    """A job that never ends by itself. Each idle call takes 100 cycles."""

    def __init__(self, can_abort):
        super().__init__(PRELOAD)
        self.can_abort = can_abort
        self.idle = self.ffi.callback("void(void *)", self.advance_cycles)
        self.device.idle, self.device.timeout_cycles = self.idle, 1000

    def start(self):
        self.registers[Register.STATUS] = Status.BUSY

    def advance_cycles(self, _):
        self.registers[Counter.CYCLES.address] += 100

    def write_register(self, address, value):
        super().write_register(address, value)
        if self.can_abort and (address, value) == (Register.CONTROL, Control.ABORT):
            self.registers[Register.STATUS] = ErrorCode.ABORTED << ERROR_SHIFT


@pytest.mark.parametrize(("can_abort", "error"), [(True, "TIMEOUT"), (False, "BUS_HUNG")])
def test_job_that_does_not_end_is_aborted(can_abort, error):
    board = HangingBoard(can_abort)
    assert board.call_with_job("run_matmul", **create_matmul(board)) == board.get_error_code(error)
    assert board.commands == [Control.START, Control.ABORT]
    assert board.call("read_counter", Counter.CYCLES.address) == 1100
    assert board.call_with_job("start_matmul", **create_matmul(board)) == (
        0 if can_abort else board.get_error_code("BUSY")
    )


def test_start_while_busy_does_not_write_the_workspace():
    board = HangingBoard(True)
    assert board.call_with_job("start_matmul", **create_matmul(board)) == 0
    before = board.cache.cached.copy()
    assert board.call_with_job("start_conv", **create_conv(board)) == board.get_error_code("BUSY")
    assert np.array_equal(board.cache.cached, before) and board.commands == [Control.START]


def test_reset_in_mid_job_is_an_error():
    board = HangingBoard(True)
    assert board.call("wait") == board.get_error_code("NOT_RUN")
    assert board.call_with_job("start_matmul", **create_matmul(board)) == 0
    board.registers[Register.STATUS] = 0
    assert board.call("wait") == board.get_error_code("NOT_RUN")


def test_hardware_error_is_returned():
    board = Board(PRELOAD)
    row = {
        "data": board.get_pointer(board.store(np.full(40_000, 255, np.uint8))),
        "is_unsigned": True,
    }
    fields = create_matmul(board, a=row, b_transposed=row, m=1, k=40_000, n=1)
    assert board.call_with_job("run_matmul", **fields) == ErrorCode.OVERFLOW
