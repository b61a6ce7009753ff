"""The C driver with a write-back cache that the accelerator does not snoop, and its barriers."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.driver.board import LINE_BYTES, Board, write_driver
from tests.support.designs import PRELOAD


@pytest.mark.parametrize("evicts", [True, False])
def test_output_may_share_a_line_with_the_device(evicts):
    board = Board(PRELOAD, evicts=evicts)
    a, b = board.allocate((4, 5), np.int8), board.allocate((8, 5), np.int8)
    board.allocate(8, np.uint8, LINE_BYTES)
    board.allocate_device()
    # The output starts in the line that holds `device->pending`.
    c = board.allocate((4, 8), np.int32, gap=0)
    pointers = ({"data": board.get_pointer(array)} for array in (a, b, c))
    fields = dict(zip(("a", "b_transposed", "c"), pointers, strict=True), m=4, k=5, n=8)
    for _ in range(2):
        a[...] = board.random.integers(-128, 128, a.shape)
        assert board.call_with_job("run_matmul", **fields) == 0
        assert np.array_equal(c, a.astype(np.int32) @ b.T)


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_output_on_the_stack_is_right_or_refused(optimization, tmp_path):
    write_driver(PRELOAD, tmp_path)
    sources = Path(__file__).with_name("stack_output.c"), "accelerator_driver.c"
    subprocess.run(["gcc", optimization, "-I.", *sources], cwd=tmp_path, check=True)
    dirty_count, error_count, refusal_count = map(
        int, subprocess.check_output(tmp_path / "a.out").split()
    )
    assert (dirty_count, error_count) == (0, 0) and 0 < refusal_count < 32


@pytest.mark.parametrize(
    ("macros", "instruction"),
    [
        ("__riscv", "fence iorw, iorw"),
        ("__aarch64__", "dsb sy"),
        ("__arm__ __thumb__ __ARM_ARCH=7", "dsb sy"),
        ("__arm__ __thumb__ __ARM_ARCH=6 __ARM_ARCH_6M__", "dsb sy"),
        ("__arm__ __ARM_ARCH=5", "mcr p15, 0, %0, c7, c10, 4"),
        ("__x86_64__", "mfence"),
    ],
)
def test_default_barrier_orders_device_accesses(macros, instruction, tmp_path):
    write_driver(PRELOAD, tmp_path)
    command = ["gcc", "-E", "-undef", "-ffreestanding", *(f"-D{m}" for m in macros.split())]
    text = subprocess.check_output([*command, "accelerator_driver.c"], cwd=tmp_path, text=True)
    assert instruction in text and "__sync_synchronize" not in text
