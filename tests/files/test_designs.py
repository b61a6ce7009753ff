from pathlib import Path

import pytest

from myhdl_accel import Design, InputError
from myhdl_accel.files.designs import read_design

SHIPPED_DESIGNS = sorted((Path(__file__).parents[2] / "convert").glob("*.toml"))


def read_design_text(tmp_path, text, **overrides):
    (tmp_path / "d.toml").write_bytes(text.encode())
    return read_design(tmp_path / "d.toml", **overrides)


@pytest.mark.parametrize(
    "text",
    [
        'array = "3x5"\nbus_bits = 64\nphase_shift = false\n',
        '\ufeffarray = [3, 5]\r\nBus-Bits = "64"\r\nphase-shift = "off"',
    ],
)
def test_spellings_of_one_design(tmp_path, text):
    assert read_design_text(tmp_path, text) == Design(array=(3, 5), bus_bits=64, phase_shift=False)


def test_overrides_win_and_defaults_follow_them(tmp_path):
    assert read_design_text(tmp_path, 'array = "2x2"\nbits = 16', array="8x8") == Design(
        array=(8, 8), bits=16
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dept = 2", "unknown design key 'dept'; did you mean 'depth'"),
        ("array = 16x16", "not valid TOML.*line 1"),
        ("bus-bits = 32\nbus_bits = 64", "'bus_bits' is given twice"),
        ('engine = "cube"\ndepth = 2', "the cube engine has no option depth"),
        ("bits = 8.5", "bits must be one of 8, 16, 32, not 8.5"),
        ("", "is empty"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"d.toml.*{cause}"):
        read_design_text(tmp_path, text)


def test_the_shipped_designs_load_and_cover_every_engine():
    engines = {read_design(path).engine for path in SHIPPED_DESIGNS}
    assert engines == {"preload", "systolic", "cube", "rowconv"}
