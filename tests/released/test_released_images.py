"""Format-1 images written by release 0.1.0 must keep running, byte for byte, on today's RTL.

Each NAME.img has its design file NAME.toml and its expected output NAME.npy. The header is
decoded here, independently of the package, so that a change to the format cannot hide a break.
"""

import struct
from pathlib import Path

import numpy as np
import pytest

from myhdl_accel.files.designs import read_design
from myhdl_accel.runtime.options import RunOptions
from myhdl_accel.runtime.runner import execute_program

DIRECTORY = Path(__file__).parent
NAMES = ("matmul", "depthwise", "network")
HEADER = struct.Struct("<8s5I")
ENTRY = struct.Struct("<5IfiI8I8I")


def load_design(name):
    return read_design(DIRECTORY / f"{name}.toml")


@pytest.mark.parametrize("name", NAMES)
def test_design_identifier_matches_released_image(name):
    _, version, design_id, *_ = HEADER.unpack_from((DIRECTORY / f"{name}.img").read_bytes())
    assert (version, design_id) == (1, load_design(name).sizes.identifier)


@pytest.mark.parametrize("name", NAMES)
def test_released_image_gives_expected_output(name):
    data = np.fromfile(DIRECTORY / f"{name}.img", np.uint8)
    expected = np.load(DIRECTORY / f"{name}.npy")
    *_, program_offset, tensor_count = HEADER.unpack_from(data)
    entry = ENTRY.unpack_from(data, HEADER.size + (tensor_count - 1) * ENTRY.size)
    offset, strides = entry[2] - program_offset, entry[16 : 16 + expected.ndim]

    options = RunOptions("verilator", stall=0.1)
    result = execute_program(
        load_design(name), data[program_offset:], options, estimated_cycles=20_000
    )
    output = np.ndarray(expected.shape, expected.dtype, result.memory.data, offset, strides)
    assert np.array_equal(output, expected)
