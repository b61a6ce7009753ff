import pytest

from tests.sim import copier


@pytest.fixture
def with_copier(monkeypatch):
    """Every back end runs the copier in the accelerator's place."""
    copier.install(monkeypatch.setattr)
    monkeypatch.setenv("MYHDL_ACCEL_BUILD", "quick")
