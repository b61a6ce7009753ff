"""No command overwrites one of its inputs, or writes two outputs to one file."""

import os

import pytest

from tests.support.command_line import run_cli, run_cli_error
from tests.support.designs import TINY, get_design_flags

FILES = {"a.csv": "1,2\n3,4\n", "b.csv": "5,6\n7,8\n", "d.toml": "depth = 2", "m.onnx": "model"}


@pytest.fixture(autouse=True)
def _create_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    os.symlink("a.csv", "symbolic.csv")
    os.link("a.csv", "hard.csv")
    os.symlink(".", "here")
    os.symlink("new.npy", "dangling.npy")


@pytest.mark.parametrize(
    "command_line",
    [
        "simulate a.csv b.csv -o a.csv",
        "simulate a.csv b.csv -o ./here/b.csv",
        "simulate a.csv b.csv -o missing/../a.csv",
        "simulate a.csv b.csv -o symbolic.csv",
        "simulate symbolic.csv b.csv -o hard.csv",
        "simulate a.csv b.csv --vcd a.csv",
        "simulate --bias a.csv -o a.csv",
        "simulate --design d.toml --export d.toml",
        "simulate -o new.npy --export new.npy",
        "simulate -o dangling.npy --export here/new.npy",
        "simulate --vcd new.vcd --export new.gtkw",
        "conv a.csv b.csv -o b.csv",
        "run m.onnx --export m.onnx",
        "run m.onnx -i a.csv -o a.csv",
        "run m.onnx -i x=a.csv -i y=b.csv -o b.csv",
        "explore a.csv --csv a.csv",
        "explore 2x2x2 --design d.toml --report d.toml",
        "explore 2x2x2 --csv new.csv --report new.csv",
        "soak --design d.toml --rerun 0:0 --vcd d.toml",
    ],
)
def test_colliding_paths_are_refused_before_any_work(tmp_path, command_line):
    entries = set(os.listdir())
    assert "would overwrite" in run_cli_error(*command_line.split())
    assert set(os.listdir()) == entries
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES


def test_inputs_may_repeat_and_outputs_may_share_a_device():
    outputs = ["-o", "/dev/null", "--export", "/dev/null"]
    assert (
        run_cli(
            "simulate", "a.csv", "a.csv", *outputs, "--backend=myhdl", *get_design_flags(TINY)
        ).status
        == 0
    )
