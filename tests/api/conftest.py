import pytest

from myhdl_accel import Accelerator
from tests.support.designs import EVERY_ENGINE


@pytest.fixture(params=EVERY_ENGINE)
def engine_accelerator(request):
    return Accelerator(EVERY_ENGINE[request.param], "verilator")
