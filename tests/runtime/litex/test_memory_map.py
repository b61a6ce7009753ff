import pytest

from myhdl_accel.runtime.litex.memory_map import PAGE_BYTES, MemoryMap
from myhdl_accel.util.errors import ImageSizeError

FIRST, SECOND, THIRD = (memoryview(bytes([value]) * (PAGE_BYTES + 1)) for value in range(3))


def store_constants(memory_map, constants):
    offset = memory_map.allocate_constants(len(constants))
    memory_map.record_constants(constants, offset)
    return offset // PAGE_BYTES


@pytest.fixture
def memory_map():
    """Six pages: one of the working area, a free one, and two for each of SECOND and FIRST."""
    memory_map = MemoryMap(6 * PAGE_BYTES + 100)
    memory_map.reserve_working_area(PAGE_BYTES)
    assert [store_constants(memory_map, constants) for constants in (FIRST, SECOND)] == [4, 2]
    return memory_map


def test_constants_are_found_by_content(memory_map):
    assert memory_map.find_constants(memoryview(bytes(FIRST))) == 4 * PAGE_BYTES
    assert memory_map.find_constants(THIRD) is None


def test_constants_that_do_not_fit_evict_the_others(memory_map):
    assert store_constants(memory_map, THIRD) == 4
    assert memory_map.find_constants(FIRST) is None


def test_working_area_evicts_constants_only_if_it_overlaps_them(memory_map):
    memory_map.reserve_working_area(2 * PAGE_BYTES)
    assert memory_map.find_constants(SECOND) == 2 * PAGE_BYTES
    memory_map.reserve_working_area(2 * PAGE_BYTES + 1)
    assert memory_map.find_constants(SECOND) is None


def test_job_larger_than_the_memory_is_refused(memory_map):
    with pytest.raises(ImageSizeError, match=r"needs 28,672 bytes .* has 24,576"):
        memory_map.allocate_constants(5 * PAGE_BYTES + 1)
    with pytest.raises(ImageSizeError):
        memory_map.reserve_working_area(6 * PAGE_BYTES + 1)
