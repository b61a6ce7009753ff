"""From base designs and varied options to points."""

import re

import numpy as np
import pytest

from myhdl_accel import Design, InputError
from myhdl_accel.explore.candidates import enumerate_candidates


def test_every_combination_is_a_point():
    vary = {"Phase-Shift": ["on", "off"], "array": [(2, 3)], "stall": ["0.5"]}
    first, second = enumerate_candidates([], {"bits": 16}, vary | {"depth": np.arange(3, 4)})
    assert first.label == "phase_shift=on 2x3 stall=0.5 depth=3"
    assert second.options == {"bits": 16, "phase_shift": False, "array": "2x3", "depth": 3}
    assert second.memory_settings == {"stall": 0.5}


def test_flags_override_files_and_varied_values_override_both(tmp_path):
    (tmp_path / "small.toml").write_text('array = "2x2"\nbits = 16\nrings = 2')
    bases = [tmp_path / "small.toml", {"engine": "cube"}, Design(array=(3, 5))]
    result = enumerate_candidates(bases, {"bits": 8}, {"rings": [4]})
    labels = ["small rings=4", "cube rings=4", "preload 3x5 rings=4"]
    assert [entry.label for entry in result] == labels
    assert result[0].options == {"array": "2x2", "bits": 8, "rings": 4}


def test_files_of_one_name_go_by_their_paths(tmp_path):
    files = [tmp_path / directory / "design.toml" for directory in "ab"]
    for file in files:
        file.parent.mkdir()
        file.write_text("depth = 1")
    assert [entry.label for entry in enumerate_candidates(files, {}, {})] == list(map(str, files))


@pytest.mark.parametrize(
    ("overrides", "vary", "cause"),
    [
        ({}, {"dept": [1]}, "unknown design key 'dept'; did you mean 'depth'?"),
        ({"arrey": "2x2"}, {}, "unknown design key 'arrey'"),
        ({"depth": 1}, {"depth": [2]}, "depth is both given and varied"),
        ({}, {"bus-bits": [32], "bus_bits": [64]}, "bus_bits is varied twice"),
        ({}, {"engine": "cube"}, "engine needs a list of values"),
        ({}, {"depth": []}, "depth has no values"),
        ({}, {"memory_latency": range(99), "depth": range(16)}, "1,584 points; the limit is 1,024"),
    ],
)
def test_refusals(overrides, vary, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        enumerate_candidates([], overrides, vary)
