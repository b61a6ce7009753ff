"""`simulate` and `conv`, from files to files."""

import numpy as np
import pytest
from myhdl import always, block

from myhdl_accel.rtl.arithmetic import multiplier
from myhdl_accel.rtl.common.signals import like
from tests.support.command_line import run_cli, run_cli_error, run_cli_json
from tests.support.designs import CUBE, PRELOAD_FLAGS, TINY, get_design_flags


@pytest.fixture(autouse=True)
def _change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_full_range_files_in_and_out():
    random = np.random.default_rng(0)
    a, b = random.integers(-128, 128, (33, 50)), random.integers(-128, 128, (50, 21))
    np.save("a.npy", a.astype(np.int8))
    np.savetxt("b.csv", b, delimiter=",")
    process = run_cli("simulate", "a.npy", "b.csv", "-o", "out/c.npy", *PRELOAD_FLAGS)
    assert process.status == 0
    np.testing.assert_array_equal(np.load("out/c.npy"), (a @ b).astype(np.int32), strict=True)
    for expected in ("holding", "33x21 int32, in out/c.npy", "utilisation", "waiting for", "exact"):
        assert expected in process.out


def test_a_small_result_is_printed(tmp_path):
    (tmp_path / "a.txt").write_text("1 2\n3 4\n")
    assert run_cli("simulate", "a.txt", "a.txt", *PRELOAD_FLAGS).out.startswith(
        "[[ 7 10]\n [15 22]]\n"
    )


def test_json_keys():
    keys = {"cycles", "macs", "peak_macs_per_cycle", "utilization", "bytes_read", "bytes_written"}
    keys |= {"backend", "sim_seconds", "match", "idle_cycles", "limited_by", "held"}
    preload = run_cli_json("simulate", "--random", "9x8x7", "--hold", "B", *PRELOAD_FLAGS)
    assert keys | {"ram_reads", "second_reads"} <= preload.keys()
    assert (preload["macs"], preload["match"], preload["held"]) == (504, True, "b")
    cube = run_cli_json(
        "simulate", "--random", "9x8x7", "--backend", "verilator", *get_design_flags(CUBE)
    )
    assert keys <= cube.keys() and "ram_reads" not in cube
    assert cube["output"] == preload["output"]


def test_the_seed_chooses_the_data():
    first, repeated, other = (
        run_cli_json("simulate", "--seed", seed, *PRELOAD_FLAGS) for seed in (1, 1, 2)
    )
    assert first["output"] == repeated["output"] != other["output"]


def test_a_flag_overrides_the_design_file(tmp_path):
    (tmp_path / "d.toml").write_text('array = "9x9"\ndepth = 3')
    arguments = ["--design", "d.toml", "--array", "3x5", "--backend", "verilator"]
    assert (
        run_cli_json("simulate", *arguments)["cycles"]
        == run_cli_json("simulate", *PRELOAD_FLAGS)["cycles"]
    )


def test_a_column_of_biases_is_one_per_column_of_the_result(tmp_path):
    (tmp_path / "a.txt").write_text("11 12\n13 14\n")
    (tmp_path / "bias.txt").write_text("-100\n100\n")
    options = "--a-zero-point 10 --b-zero-point 11,12 --bias bias.txt --scale 0.5,0.25 --relu"
    result = run_cli_json("simulate", "a.txt", "a.txt", *options.split(), *PRELOAD_FLAGS)
    assert (result["output"], result["dtype"]) == ([[0, 26], [0, 27]], "int8")


def test_conv_options():
    np.save("x.npy", np.arange(1, 17).reshape(1, 1, 4, 4) + 100)
    np.save("w.npy", np.full((1, 1, 3, 3), 3))
    options = "--stride 2,2 --padding 0,0,1,1 --input-zero-point 100 --weight-zero-point 2 -o y.txt"
    result = run_cli_json("conv", "x.npy", "w.npy", *options.split(), *PRELOAD_FLAGS)
    assert result["output"] == [[[[54, 45], [72, 54]]]]
    assert np.loadtxt("y.txt").tolist() == [[54, 45], [72, 54]]


def test_an_overflow_is_bad_input_and_keeps_the_old_result(tmp_path):
    np.save("a.npy", np.full(131_072, -128, np.int8))
    (tmp_path / "c.txt").write_text("old")
    assert "int32" in run_cli_error("simulate", "a.npy", "a.npy", "-o", "c.txt", *PRELOAD_FLAGS)
    assert (tmp_path / "c.txt").read_text() == "old"


def test_a_broken_multiplier_gets_exit_status_1(tmp_path, monkeypatch):
    @block
    def broken(clk, a, b, product):
        pipeline_register = like(product)

        @always(clk.posedge)
        def multiply():
            product.next = pipeline_register
            pipeline_register.next = a * b | 1

        return multiply

    monkeypatch.setattr(multiplier, "output_registered_multiplier", broken)
    process = run_cli(
        "simulate",
        "--random",
        "3x4x3",
        "--backend",
        "myhdl",
        "-o",
        "c.npy",
        *get_design_flags(TINY),
    )
    assert process.status == 1
    assert "WRONG" in process.out and "differs from the reference" in process.err
    assert not (tmp_path / "c.npy").exists()
