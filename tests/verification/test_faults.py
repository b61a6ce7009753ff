from pathlib import Path

import pytest

from tests.verification.faults import FAULTS

RTL = Path(__file__).parents[2] / "myhdl_accel/rtl"


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.file)
def test_a_fault_matches_exactly_once(fault):
    assert (RTL / fault.file).read_text().count(fault.original) == 1
